"""A vector on sampled configurations, as qiskit-addon-sqd gives it, in the form in which a run stores it."""

from typing import Any

import numpy as np

from provenance.errors import InputError
from provenance.format.arrays import Array, dump_array
from provenance.format.records import encode, sha256
from provenance.results.operators import Operator
from provenance.results.records import Molecule, Subspace


def subspace(
    given: dict[str, Any], operator: Operator | None, conjugate: bool
) -> tuple[Subspace, list[tuple[str, bytes]]]:
    vector, configurations = given.get("vector"), given.get("configurations")
    try:
        if operator is not None:
            lists, hamiltonian = [_rows(configurations)], operator.dump()
            vector = np.asarray(vector, complex).reshape(-1)
        else:
            if configurations is None:  # an SCIState
                state: Any = vector
                vector, configurations = state.amplitudes, (state.ci_strs_a, state.ci_strs_b)
            one_body, two_body = (np.asarray(each) for each in given["integrals"])
            alpha, beta = ([[int(s) >> p & 1 for p in range(len(one_body))] for s in spin] for spin in configurations)
            lists, vector = [np.array(alpha, np.uint8), np.array(beta, np.uint8)], np.asarray(vector, complex)
            hamiltonian = molecule(one_body, two_body, (sum(alpha[0]), sum(beta[0])), float(given.get("offset", 0)))
    except InputError:
        raise
    except (AttributeError, IndexError, TypeError, ValueError):
        raise InputError(
            "A subspace needs observable=, configurations= (bit strings, or a matrix of bits) and vector=; "
            "or integrals=(one_body, two_body) and an SCIState as vector=."
        ) from None
    arrays = [
        dump_array(each) for each in (*lists, np.stack([vector.real, -vector.imag if conjugate else vector.imag], -1))
    ]
    derivation = Subspace(sha256(hamiltonian), [sha256(data) for data in arrays[:-1]], sha256(arrays[-1]))
    return derivation, [("json", hamiltonian), *(("npy", data) for data in arrays)]


def molecule(one_body: Array, two_body: Array, electrons: tuple[int, int], constant: float) -> bytes:
    n = len(one_body)
    real = all(np.isrealobj(each) and np.isfinite(each).all() for each in (one_body, two_body, constant))
    if not real or (one_body.shape, two_body.shape) != ((n, n), (n,) * 4):
        raise InputError("The integrals must be real arrays of the shapes (n, n) and (n, n, n, n), in chemists' order.")
    return encode(
        Molecule(n, electrons, constant, *(each.astype(float).ravel().tolist() for each in (one_body, two_body)))
    )


def _rows(configurations: Any) -> Array:
    """Qubit 0 is on the right, in a string and in a matrix."""
    return np.array([list(map(int, row))[::-1] for row in configurations], np.uint8)
