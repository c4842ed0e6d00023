import json
from base64 import b64decode
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provenance import merkle_root
from provenance.labels import items as items_module
from provenance.labels.items import read_items
from provenance.labels.salts import leaf, salt, salt_key, salt_stream
from provenance.merkle import fold, fold_groups, groups_include, includes, leaf_hash
from provenance.tables import Reading


def by_definition(leaves):
    if len(leaves) < 2:
        return sha256(b"\0" + leaves[0] if leaves else b"").digest()
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\1" + by_definition(leaves[:split]) + by_definition(leaves[split:])).digest()


def grouped(items):
    return [b"".join(map(leaf_hash, items[at : at + 16])) for at in range(0, len(items), 16)]


def test_published_roots(shared_data):
    vectors = json.loads((shared_data / "rfc6962/roots.json").read_text())
    leaves = [bytes.fromhex(text) for text in vectors["leaves_hex"]]
    assert [merkle_root(leaves[:size]).hex() for size in range(9)] == vectors["root_hex_by_tree_size"]


def test_published_inclusion_proofs(shared_data):
    vectors = json.loads((shared_data / "rfc6962/inclusion.json").read_text())
    assert len(vectors) == 98
    for case in vectors:
        root, hashed, *path = (
            b64decode(text or "") for text in (case["root"], case["leafHash"], *(case["proof"] or ()))
        )
        assert includes(root, case["treeSize"], case["leafIdx"], hashed, path) != case["wantErr"], case["desc"]


@given(st.lists(st.binary(max_size=8), min_size=1, max_size=40, unique=True))
def test_each_path_proves_its_own_leaf_and_no_other(leaves):
    hashes = [leaf_hash(data) for data in leaves]
    root, paths = fold(hashes, range(len(leaves)))
    assert root == by_definition(leaves)
    for index, path in paths.items():
        assert [includes(root, len(leaves), index, hashed, path) for hashed in hashes] == [
            hashed == hashes[index] for hashed in hashes
        ]


@pytest.mark.parametrize("size", [1, 2, 15, 16, 17, 32, 49, 83])
def test_a_grouped_path_proves_its_own_item_at_its_own_place_and_nothing_else(size):
    items = [bytes([number]) for number in range(size)]
    hashes = [leaf_hash(item) for item in items]
    root, paths = fold_groups(b"".join(hashes), range(size))
    assert root == by_definition(grouped(items))
    for index, path in paths.items():
        assert [hashed for hashed in hashes if groups_include(root, size, index, hashed, path)] == [hashes[index]]
        assert [at for at in range(-1, size + 17) if groups_include(root, size, at, hashes[index], path)] == [index]
        wrong = [[*path, hashes[0]], [*path, b""], [b"", *path]]
        wrong += [path[1:], path[:-1]] if path else []
        wrong += [[path[0] + path[1], b"", *path[2:]]] if len(path) > 1 else []
        assert not any(groups_include(root, size, index, hashes[index], each) for each in wrong)


def test_a_whole_group_is_not_an_item():
    root, paths = fold_groups(b"".join(leaf_hash(bytes([number])) for number in range(32)), [0])
    group = leaf_hash(grouped([bytes([number]) for number in range(16)])[0])
    assert not groups_include(root, 32, 0, group, paths[0][15:])


def test_an_inner_node_is_not_a_leaf():
    assert merkle_root([leaf_hash(b"a") + leaf_hash(b"b")]) != merkle_root([b"a", b"b"])


@pytest.mark.parametrize("size", [1, 16, 17, 32, 33, 150])
def test_a_store_hashed_in_blocks_has_the_plain_tree(monkeypatch, size):
    monkeypatch.setattr(items_module, "BLOCK", 32)
    pairs = [("aZé😀\uffff"[n % 5] + str(n), f"class {'ü' * (n % 3)}{n % 3}") for n in range(size)]
    secret = bytes(range(32))
    leaves = [leaf(salt_stream(secret, place, 1), *pair) for place, pair in enumerate(sorted(pairs))]
    root, paths = read_items(dict(zip(("id", "label"), zip(*pairs, strict=True), strict=True))).tree(
        secret, range(size)
    )
    assert (bytes.fromhex(root), paths) == fold_groups(b"".join(map(leaf_hash, leaves)), range(size))


@pytest.mark.parametrize("spelling", [1, 2])
def test_a_store_of_several_full_blocks(tmp_path, spelling):
    """Large enough for DuckDB to split it between threads."""
    pairs = [(str(n), str(n % 7)) for n in range(140_000)]
    (tmp_path / "s.csv").write_text("id,label\n" + "\n".join(map(",".join, pairs)))
    key = salt_key(secret := bytes(32))
    places = range(len(pairs))
    salts = [salt(key, place) for place in places] if spelling == 1 else salt_stream(secret, 0, len(pairs)).split(",")
    assert len(set(salts)) == len(pairs)
    leaves = [leaf(salts[place], *pair) for place, pair in enumerate(sorted(pairs))]
    root, paths = read_items(Reading(tmp_path / "s.csv", spelling=spelling)).tree(secret, [139_999])
    assert root == merkle_root(leaves if spelling == 1 else grouped(leaves)).hex()
    shows = includes if spelling == 1 else groups_include
    assert shows(bytes.fromhex(root), 140_000, 139_999, leaf_hash(leaves[-1]), paths[139_999])
