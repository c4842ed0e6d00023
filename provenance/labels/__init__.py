"""Label stores as evidence: salted commitments, their openings, and what is measured against them.

Items are sorted by the UTF-8 bytes of their ids. Leaf i is `salt || id || 0x00 || label`, and the tree is that of
RFC 6962. Each version has a new secret of 32 random bytes. The salt is AES-256 of i as 16 big-endian bytes, in hex,
under the key HMAC-SHA-256(secret, `qattest labels salt stream`). In a commitment of `format` 1, and in a run's root
of the labels used, it is the first 32 hex digits of SHA-256(key || i in decimal), where the key is the first 40 hex
digits of HMAC-SHA-256(secret, `qattest labels salts`).

A commitment is an in-toto Statement of type `urn:qattest:commitment:v1` in a Sigstore bundle. Its subject is the
opening, a Parquet file with the secrets in its metadata. A standalone reference is of type
`urn:qattest:reference:v1`. A reference's record has `format` 2. One with no `format` is from release 0.1.0, and
holds M0 unless it is for the conclusion alone. `matrix_digest` is 32 bytes of scrypt (N = 16,384, r = 8, p = 1)
over the compact JSON of the sorted `[row, column, count]` of M0's cells that are not zero. Rows and columns count
from 0 in the order of classes. Its salt is the commitment's digest followed by that of the predictions, in hex.

A commitment's `format` names the rules by which values became text, and its amendments keep it. It is 2 for the
rules in docs/labels/stores.md. Where it is 1, times, lists and float32 have the text that their format
gave, so such a store verifies in the format and time zone in which it was committed.

A commitment also holds an X25519 public key. The secret of a run's root is agreed between that key and a one-time
key of the operator's, and is bound to the run's id. So a root can be neither guessed nor copied from another run,
and only the holder of the opening can test it. The reference says whether it matched, and does not hold the true
root.

merkletools is not used: it does not install on Python 3.11, and it hashes leaves like inner nodes, so a node passes
as a leaf.
"""
