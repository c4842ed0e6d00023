"""The work of `qattest labels commit` and `verify` done with merkletools: read, sort, salt, hash.

It has every advantage: no signature, no opening, no check of the table, random salts, and no garbage collector.
Run as `python peer_merkletools.py STORE.csv`.
"""

import csv
import gc
import os
import sys

from merkletools import MerkleTools


def root(path):
    with open(path, newline="") as stream:
        rows = csv.reader(stream)
        next(rows)
        items = sorted(map(tuple, rows))
    tree = MerkleTools()
    salts = os.urandom(16 * len(items)).hex(",", 16).split(",")
    leaves = [f"{salt}{item}\0{label}" for salt, (item, label) in zip(salts, items, strict=True)]
    tree.add_leaf(leaves, do_hash=True)
    tree.make_tree()
    return tree.get_merkle_root()


if __name__ == "__main__":
    gc.disable()
    print(root(sys.argv[1]))
