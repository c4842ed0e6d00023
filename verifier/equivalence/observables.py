"""An estimator's observables, as sums of Pauli words."""

import math
from collections.abc import Callable
from typing import TypeAlias

from qiskit.exceptions import QiskitError
from qiskit.primitives.containers import ObservablesArrayLike
from qiskit.primitives.containers.observables_array import ObservablesArray

from provenance.errors import InputError, UndecidedError
from provenance.text import counted
from verifier.equivalence.budget import Budget
from verifier.equivalence.clifford_frame import Word

Sum: TypeAlias = dict[Word, float]


def read_observables(source: ObservablesArrayLike, width: int, budget: Budget) -> list[Sum]:
    """Anything that an estimator takes, flattened."""
    try:
        observables = ObservablesArray.coerce(source).sparse_observables_array().ravel()
    except (QiskitError, TypeError, ValueError) as error:
        raise InputError(f"The observables are not in a form that an estimator takes: {error}") from None
    if not len(observables):
        raise InputError("The list of observables is empty; leave it out to compare the whole final state.")
    sums = []
    for observable in observables:
        if observable.num_qubits != width:
            raise InputError(
                f"An observable is on {counted(observable.num_qubits, 'qubit')}, and its circuit has {width}."
            )
        for letters, _, _ in observable.to_sparse_list():  # each projector doubles the number of words
            budget.spend((10 + len(letters)) * 2 ** min(64, sum(letter not in "XYZ" for letter in letters)))
        total: Sum = {}
        for letters, qubits, coefficient in observable.as_paulis().to_sparse_list():
            word = tuple(sorted(zip(qubits, letters, strict=True)))
            total[word] = total.get(word, 0.0) + coefficient.real
        if not math.isfinite(weight(total) + total.get((), 0.0)):
            raise UndecidedError("an observable has a coefficient that is not a finite number")
        sums.append(total)
    return sums


def renamed(total: Sum, rename: Callable[[int], int]) -> Sum:
    return {tuple(sorted((rename(wire), letter) for wire, letter in word)): c for word, c in total.items()}


def weight(total: Sum) -> float:
    """The most that an observable's value can differ from its constant part. Differences are relative to it."""
    return sum(abs(coefficient) for word, coefficient in total.items() if word) or 1.0
