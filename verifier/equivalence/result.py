"""The answer of an equivalence check.

To replay a witness, bind `witness.values` to the reference and `witness.candidate_values` to the candidate. If
`witness.prepare` is not empty, start qubit i of the reference, and its place in the candidate, with `U(theta, phi,
0)`. Then compute its `quantity`:

- `probability`: The probability of `witness.bits`, where bit 0 is on the right and `-` is either value
- `expectation`: The value of observable number `witness.index`
- `fidelity`: The fidelity of the two final states, with the reference's placed by the layout among qubits in zero
- `kernel`: The kernel between the two rows of values
- `measurement`: Which of the reference's qubits classical bit `witness.index` reads; -1 is none
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from provenance.format.records import Printable

Row = tuple[float, ...]


@dataclass(frozen=True)
class Witness:
    """An experiment on which the two circuits give different numbers."""

    quantity: Literal["probability", "expectation", "fidelity", "kernel", "measurement"]
    reference: float
    candidate: float
    values: tuple[Row, ...] = ()
    """The reference's parameters: one row, or two for a kernel entry."""
    candidate_values: tuple[Row, ...] = ()
    prepare: tuple[tuple[float, float], ...] = ()
    """Qubit i of the reference starts as U(theta, phi, 0)|0>. Empty for the all-zero state."""
    bits: str = ""
    """An outcome, with classical bit 0 on the right and `-` for either value."""
    index: int | None = None
    """Which observable, or which classical bit."""

    def __str__(self) -> str:
        if self.quantity == "fidelity":
            start = "a product state" if self.prepare else "the all-zero state"
            return f"from {start}, the two final states have an infidelity of {1 - self.candidate:.3g}"
        if self.quantity == "measurement":
            ours, theirs = (f"qubit {side:.0f}" if side >= 0 else "no qubit" for side in self._sides)
            return f"classical bit {self.index} reads {ours} of the reference, but {theirs} in the candidate"
        what = {
            "probability": f"the probability of {self._outcome()}",
            "expectation": f"the value of observable {self.index}",
            "kernel": "the kernel of two rows",
        }[self.quantity]
        return f"{what} is {self.reference:.8g} for the reference and {self.candidate:.8g} for the candidate"

    @property
    def _sides(self) -> tuple[float, float]:
        return self.reference, self.candidate

    def _outcome(self) -> str:
        if "-" not in self.bits:
            return f"outcome {self.bits}"
        return ", ".join(f"bit {index} = {bit}" for index, bit in enumerate(self.bits[::-1]) if bit != "-")


@dataclass(frozen=True)
class Gap:
    """What one method found: the difference is at most `upper`, and `witness` shows at least `lower`."""

    method: str
    upper: float
    proof: bool = False
    lower: float = 0.0
    witness: Witness | None = None
    rounded: bool = False
    """Whether `upper` is made only of changes as small as those that a compiler rounds away."""
    suspects: frozenset[int] = frozenset()
    """The parameters of what did not cancel."""


@dataclass(frozen=True)
class Equivalence(Printable):
    status: Literal["equivalent", "different", "undecided"]
    message: str
    method: str = "none"
    proof: bool = False
    """False for a sampled check, which holds on the probes alone."""
    bound: float | None = None
    """The most that equivalent circuits differ by, or the least that different ones do."""
    witness: Witness | None = None
    parameters: tuple[int | None, ...] = ()
    """For each parameter of the candidate, the reference's that it stands for."""
    radius: float | None = None
    """A proof of equivalence holds for all parameter values up to this magnitude."""
    rounded: bool = False
    """Whether they differ only by a compiler's roundings, which add up to `bound` and to more than the tolerance."""

    def __bool__(self) -> bool:
        return self.status == "equivalent"

    def covers(self, values: ArrayLike) -> bool:
        """Whether this is a proof of equivalence that also holds on other rows of parameter values."""
        return self.radius is not None and bool((np.abs(np.asarray(values, dtype=float)) <= self.radius).all())
