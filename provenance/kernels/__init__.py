"""Fidelity kernels: feature maps, the exact kernel, its estimate from shots, and their records.

What the stages of a kernel hold:

- `circuit`: the map as written and as compiled, in canonical OpenQASM 3; the compiler's layout; the hash of Ksem
- `job`: one compute-uncompute circuit, its values (a pair of rows each) and every shot's bits
- `execution`: backend, shots and g; for block `i`, the rows `xi.npy` and `yi.npy`, `khati.npy` and `kobsi.npy`

A square block is measured above its diagonal and mirrored. An exact kernel is simulated from the map as written.
The hash of Ksem is that of the kernel on six fixed rows, to eight decimals, so rewrites of one map share it. Fixed
rows can be dodged: the hash is for comparing runs, and approves nothing.
"""
