"""From rows to the pairs that are measured, from those to K-hat, and from K-hat to Kobs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from provenance.format.arrays import Floats
from provenance.kernels.records import Repair


@dataclass(frozen=True)
class Rows:
    """The rows of one block. With no `y` it is square: measured above its diagonal, and mirrored."""

    x: Floats
    y: Floats | None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.x), len(self.x if self.y is None else self.y)

    @property
    def pairs(self) -> int:
        rows, columns = self.shape
        return rows * (rows - 1) // 2 if self.y is None else rows * columns

    def measured(self, kernel: Floats) -> Floats:
        """The entries of a kernel in the order of the pairs."""
        return kernel[np.triu_indices(len(self.x), 1)] if self.y is None else kernel.ravel()


def pair_values(blocks: Sequence[Rows]) -> Floats:
    """The values of the compute-uncompute circuit: for each pair, the features of one row and then the other."""
    parts = []
    for block in blocks:
        left, right = np.triu_indices(len(block.x), 1) if block.y is None else np.indices(block.shape).reshape(2, -1)
        parts.append(np.hstack([block.x[left], (block.x if block.y is None else block.y)[right]]))
    return np.concatenate(parts)


def assemble(blocks: Sequence[Rows], estimates: Floats) -> list[Floats]:
    """K-hat of each block, from one estimate for each pair."""
    kernels = []
    for block, values in zip(blocks, np.split(estimates, np.cumsum([b.pairs for b in blocks])[:-1]), strict=True):
        if block.y is None:
            upper = np.zeros(block.shape)
            upper[np.triu_indices(len(upper), 1)] = values
            kernels.append(upper + upper.T + np.eye(len(upper)))
        else:
            kernels.append(values.reshape(block.shape))
    return kernels


def post_process(repair: Repair, block: Rows, khat: Floats) -> Floats:
    """g. `psd` takes a square block to the nearest positive semidefinite matrix, and leaves others alone."""
    if repair == "identity" or block.y is not None:
        return khat
    values, vectors = np.linalg.eigh(khat)
    factor = vectors * np.sqrt(np.maximum(values, 0))
    nearest: Floats = factor @ factor.T
    return nearest
