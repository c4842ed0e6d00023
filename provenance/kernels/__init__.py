"""Fidelity kernels: feature maps, the exact kernel, its estimate from shots, and their records."""
