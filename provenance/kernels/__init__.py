"""Fidelity kernels: feature maps, the exact kernel, its estimate from shots, and their records.

What the stages of a kernel hold:

- `circuit`: the map as written and as compiled, in canonical OpenQASM 3; the compiler's layout; the hash of Ksem
- `job`: one compute-uncompute circuit, its values (a pair of rows each) and every shot's bits
- `execution`: backend, shots and g; for block `i`, the rows `xi.npy` and `yi.npy`, `khati.npy` and `kobsi.npy`,
  each in its own folder or, if its record's `shared` lists it, among the shared files

A square block is measured above its diagonal and mirrored. An exact kernel is simulated from the map as written.
The hash of Ksem is that of the kernel on six fixed rows, to eight decimals, so rewrites of one map share it. Fixed
rows can be dodged: the hash is for comparing runs, and approves nothing.

The limits:

- simulable width: 24 qubits in one entangled part of the map; idle qubits and further parts are free
- a block: 2^27 entries
- a feature map: 500,000 gates, and 2^24 angles over all the rows of a block; RX, RY and U count as four
- one simulation: 2^38 amplitudes taken through a pass of fused gates. Each block has its own.
- one stage's kernels and jobs: 2 GiB
- a calibration: at least 19 repeats, and at most 2^25 counts
- the simulated null: 400,000 draws or 4 x 10^8 binomials, but at least 999 draws; this bounds the level from below
"""
