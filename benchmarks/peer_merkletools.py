"""The work of `qattest labels commit` and `verify` done with merkletools: read, sort, salt, hash.

It is given every advantage: no signature, no opening, no check of the table, and the cheapest keyed salt.
Run as `python peer_merkletools.py STORE.csv [ROOT]`; with ROOT, the exit status says whether it matched.
"""

import csv
import sys
from hashlib import sha256

from merkletools import MerkleTools

SECRET = bytes(32)


def root(path):
    with open(path, newline="") as stream:
        rows = csv.reader(stream)
        next(rows)
        items = sorted(map(tuple, rows))
    tree = MerkleTools()
    leaves = [f"{sha256(SECRET + item.encode()).hexdigest()[:32]}{item}\0{label}" for item, label in items]
    tree.add_leaf(leaves, do_hash=True)
    tree.make_tree()
    return tree.get_merkle_root()


if __name__ == "__main__":
    found = root(sys.argv[1])
    print(found)
    sys.exit(sys.argv[2:] not in ([], [found]))
