"""What the kernel matrices must satisfy with no circuit at hand: their algebra, and Kobs = g(K-hat)."""

from collections.abc import Iterator

import numpy as np

from provenance.format.arrays import Floats
from provenance.kernels.blocks import post_process
from verifier.core.case import Case
from verifier.core.verdict import Finding, Outcome
from verifier.decoded.kernels import Executed

ROUNDING = 1e-14
"""Of one entry, under any BLAS."""


def algebra(case: Case, executed: Executed) -> Iterator[Outcome]:
    """An estimate from shots is rarely positive semidefinite, and repairing that moves its diagonal."""
    exact, tolerance = executed.record.shots is None, case.tolerances.kernel
    for index, block in enumerate(executed.blocks):
        square = block.y is None
        repaired = square and executed.record.repair == "psd"
        matrices = [("The measured kernel", block.khat, False)]
        if repaired or not np.array_equal(block.khat, block.kobs):
            matrices.append(("The kernel that was used", block.kobs, repaired))
        for name, matrix, free in matrices:
            fault = None if free else _not_fidelities(matrix, square, tolerance)
            if square and not fault:
                fault = _asymmetric(matrix, tolerance) or (_indefinite(matrix, tolerance) if exact or free else None)
            if fault:
                yield Finding("execution", "algebra", "block", f"{name} in block {index} of {executed.name} {fault}.")
    yield Finding("execution", "algebra", "allow", "the kernels have the algebra of fidelities")


def anchor(case: Case, executed: Executed) -> Iterator[Outcome]:
    """Proposition 7(ii): only this sees a substitute that keeps the algebra."""
    repair = executed.record.repair
    for index, block in enumerate(executed.blocks):
        expected = post_process(repair, block, block.khat)
        tolerance = 0.0 if expected is block.khat else max(case.tolerances.kernel, ROUNDING * len(expected))
        if gap := difference(block.kobs, expected, tolerance):
            message = (
                f"The kernel was changed after it was measured. Block {index} of {executed.name} is not "
                f"the measured kernel after the declared repair ({repair}): {gap}."
            )
            yield Finding("execution", "anchor", "block", message)
    yield Finding("execution", "anchor", "allow", f"the kernel used is the measured one, with the repair: {repair}")


def difference(found: Floats, expected: Floats, tolerance: float) -> str | None:
    """The worst entry, if any is out of tolerance."""
    gaps = np.abs(found - expected)
    row, column = np.unravel_index(gaps.argmax(), gaps.shape)
    if gaps[row, column] <= tolerance:
        return None
    return f"entry ({row}, {column}) is {found[row, column]:.12g}; expected {expected[row, column]:.12g}"


def _not_fidelities(matrix: Floats, square: bool, tolerance: float) -> str | None:
    if gap := difference(matrix, np.clip(matrix, 0, 1), tolerance):
        return f"leaves the range from 0 to 1: {gap}"
    if square and np.abs(np.diag(matrix) - 1).max() > tolerance:
        return f"does not have a unit diagonal: its least entry is {np.diag(matrix).min():.12g}"
    return None


def _asymmetric(matrix: Floats, tolerance: float) -> str | None:
    gap = difference(matrix, matrix.T, tolerance)
    return gap and f"is not symmetric: {gap}"


def _indefinite(matrix: Floats, tolerance: float) -> str | None:
    """Entries within a tolerance move an eigenvalue by at most that times the size."""
    try:
        np.linalg.cholesky(matrix + len(matrix) * max(tolerance, ROUNDING) * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return f"is not positive semidefinite: its least eigenvalue is {np.linalg.eigvalsh(matrix)[0]:.3g}"
    return None
