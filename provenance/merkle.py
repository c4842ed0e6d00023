"""Merkle trees and inclusion proofs, as in RFC 6962."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

Paths = dict[int, list[bytes]]

GROUP = 16
"""A grouped tree has the hashes of this many items in each leaf. It takes half the hashing of a leaf for each item."""


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def merkle_root(leaves: Sequence[bytes]) -> bytes:
    """The root of the RFC 6962 Merkle tree over `leaves`."""
    return fold([leaf_hash(leaf) for leaf in leaves])[0]


def fold(hashes: Sequence[bytes], wanted: Iterable[int] = ()) -> tuple[bytes, Paths]:
    """The root over leaf hashes, and the audit path of each wanted index.

    Pairing from the left and carrying an odd node up gives the RFC's tree. So runs of 2**k leaves can be
    folded apart, and their roots folded in turn.
    """
    paths: Paths = {index: [] for index in wanted}
    height = 0
    while len(hashes) > 1:
        for index, path in paths.items():
            sibling = (index >> height) ^ 1
            path += hashes[sibling : sibling + 1]
        nodes = iter(hashes)
        parents = [sha256(b"\x01" + left + right).digest() for left, right in zip(nodes, nodes, strict=False)]
        parents += hashes[2 * len(parents) :]
        hashes, height = parents, height + 1
    return hashes[0] if hashes else sha256().digest(), paths


def includes(root: bytes, size: int, index: int, leaf: bytes, path: Sequence[bytes]) -> bool:
    """Whether `path` shows the leaf hash `leaf` at `index` in the tree of `size` leaves with this root."""
    if not 0 <= index < size or any(len(digest) != 32 for digest in (root, leaf, *path)):
        return False
    node, last, siblings = leaf, size - 1, list(reversed(path))
    while last:
        if index ^ 1 <= last:
            if not siblings:
                return False
            node = sha256(b"\x01" + (siblings.pop() + node if index & 1 else node + siblings.pop())).digest()
        index, last = index >> 1, last >> 1
    return node == root and not siblings


def fold_groups(hashes: bytes, wanted: Iterable[int] = ()) -> tuple[bytes, Paths]:
    """The root of the grouped tree over hashes that are set end to end, and the path of each wanted index.

    A path is the other hashes of its group, then the group's audit path.
    """
    groups, wanted = [hashes[at : at + 32 * GROUP] for at in range(0, len(hashes), 32 * GROUP)], list(wanted)
    root, upper = fold([leaf_hash(group) for group in groups], {index // GROUP for index in wanted})
    paths: Paths = {}
    for index in wanted:
        group, own = groups[index // GROUP], 32 * (index % GROUP)
        paths[index] = [group[at : at + 32] for at in range(0, len(group), 32) if at != own] + upper[index // GROUP]
    return root, paths


def groups_include(root: bytes, size: int, index: int, item: bytes, path: Sequence[bytes]) -> bool:
    """Whether `path` shows the hash `item` at `index` in the grouped tree of `size` items with this root."""
    group, own = divmod(index, GROUP)
    others = min(GROUP, size - GROUP * group) - 1
    if not 0 <= index < size or len(path) < others or any(len(digest) != 32 for digest in (item, *path)):
        return False
    leaf = leaf_hash(b"".join([*path[:own], item, *path[own:others]]))
    return includes(root, -(-size // GROUP), group, leaf, path[others:])
