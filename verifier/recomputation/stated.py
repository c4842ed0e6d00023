"""What a job says of its own randomness. It is the operator's word: a check must cap what it can buy."""

from typing import Any, NamedTuple

from policies.policy import Policy
from provenance.errors import InputError
from provenance.format.records import decode
from verifier.core.evidence import Evidence, once
from verifier.recomputation.pubs import PubRef

DEFAULT_PRECISION = 1 / 64
"""Of an estimator that takes shots and is told nothing."""
EXACT, ROUNDED = 1e-7, 1e-4
"""How far an exact value may be off for each unit of its observable's weight, and one from a simulator that rounds."""
COARSEST = 0.05
"""The error, in the same unit, past which a truncated simulation checks nothing."""


class Floor(NamedTuple):
    """Fewer shots or a looser precision than these widen nothing that passes."""

    shots: int = 1000
    precision: float = 1 / 30
    least_weight: float = 0.0
    """An owner's precision is meant as an estimator means it, so it does not shrink with a weight under 1."""

    @classmethod
    def of(cls, policy: Policy | None) -> "Floor":
        floor = cls(policy.bounds.min_shots) if policy and policy.bounds.min_shots else cls()
        if policy is None or policy.bounds.max_precision is None:
            return floor
        return cls(floor.shots, policy.bounds.max_precision, 1.0)


class Stated(NamedTuple):
    precision: float
    seeded: bool
    """A seeded simulator may repeat its random numbers in every job, and even in every row."""
    rounded: bool
    """The simulator computes in single precision, or with matrix product states, or rounds angles."""


def default_precision(options: dict[str, Any]) -> float:
    precision, shots = options.get("default_precision"), options.get("default_shots")
    if not isinstance(precision, int | float) or (isinstance(shots, int) and precision):
        return float(shots**-0.5) if isinstance(shots, int) and shots > 0 else DEFAULT_PRECISION
    return precision


def stated(run: Evidence, pub: PubRef) -> Stated:
    known, digest = _known(run), pub.job.record.request.options
    if digest not in known:
        options = decode(run.shared(digest), dict[str, Any], "A file of options")
        leaves = _leaves(options)
        seeded = any("seed" in name and value is not None for name, value in leaves)
        rounded = ("precision", "single") in leaves or ("method", "matrix_product_state") in leaves
        rounded |= any(name == "angle_decimals" for name, _ in leaves)
        known[digest] = Stated(default_precision(options), seeded, rounded)
    found = known[digest] if pub.record.precision is None else known[digest]._replace(precision=pub.record.precision)
    if not found.precision >= 0:
        raise InputError(f"The precision of {pub} is {found.precision}.")
    return found


def evolves_exactly(pub: PubRef) -> bool:
    """Qiskit's statevector primitives apply an evolution's exponential, and all others its product formula."""
    return pub.job.record.request.backend.name == "statevector"


@once
def _known(run: Evidence) -> dict[str, Stated]:
    return {}


def _leaves(options: dict[str, Any]) -> list[tuple[str, object]]:
    nested = (leaf for value in options.values() if isinstance(value, dict) for leaf in _leaves(value))
    return [*options.items(), *nested]
