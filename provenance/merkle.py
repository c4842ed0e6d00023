"""Merkle trees and inclusion proofs, as in RFC 6962."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

Paths = dict[int, list[bytes]]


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
