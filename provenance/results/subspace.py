"""The energy of a vector on some configurations. Whatever the vector, the ground energy is no higher.

Configurations are rows of bits, with column i for qubit or orbital i. A qubit Hamiltonian has one list of them. A
molecule has one for each spin, and a vector with an axis for each. Its last axis is the real and imaginary part.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from provenance.circuits.paulis import LETTERS
from provenance.errors import InputError, LimitError
from provenance.format.arrays import Array
from provenance.results.operators import Bits, Operator
from provenance.results.records import Molecule

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Ints = NDArray[np.int64]
MAX_WORK, MAX_PAIRS = 2**37, 2**26


def energy(hamiltonian: Operator | Molecule, configurations: list[Array], vector: Array) -> float:
    for rows in configurations:
        if rows.ndim != 2 or rows.dtype != np.uint8 or not rows.size or rows.max() > 1:
            raise InputError("The configurations of a subspace must be rows of bits.")
        if len(np.unique(_keys(rows))) != len(rows):
            raise InputError("A configuration of the subspace is listed twice.")
    if vector.shape != (*map(len, configurations), 2) or not vector.any():
        raise InputError("The vector needs one amplitude for each configuration, and not all of them zero.")
    vector = vector / np.abs(vector).max()
    vector /= np.linalg.norm(vector)
    if isinstance(hamiltonian, Operator):
        return _of_qubits(hamiltonian, configurations[0], vector[:, 0] + 1j * vector[:, 1])
    parts = [part for part in (vector[..., 0], vector[..., 1]) if part.any()]  # the integrals are real
    return hamiltonian.constant + sum(_of_electrons(hamiltonian, configurations, part) for part in parts)


def _keys(rows: Bits) -> NDArray[Any]:
    packed = np.ascontiguousarray(np.packbits(rows, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


def _of_qubits(operator: Operator, rows: Bits, vector: NDArray[np.complex128]) -> float:
    if operator.width > rows.shape[1]:
        raise InputError(f"The Hamiltonian acts on qubit {operator.width - 1}, which the configurations lack.")
    _afford(64 * rows.size * len(operator.weights), MAX_WORK)
    order = np.argsort(keys := _keys(rows))
    keys, total = keys[order], 0j
    for word, weight in operator.weights.items():
        moved, amplitudes = rows.copy(), vector.copy()
        for qubit, letter in word:
            if letter not in "XYZ01":
                raise InputError("A Hamiltonian on a subspace may have the letters X, Y, Z, 0 and 1 only.")
            moved[:, qubit] ^= letter in "XY"
            amplitudes *= LETTERS[letter][moved[:, qubit], rows[:, qubit]]
        at = np.minimum(np.searchsorted(keys, sought := _keys(moved)), len(keys) - 1)
        inside = keys[at] == sought
        total += weight * np.vdot(vector[order[at[inside]]], amplitudes[inside])
    return float(total.real)


def _of_electrons(molecule: Molecule, spins: list[Bits], vector: Array) -> float:
    """Of H = sum h[p,q] p+ q + 1/2 sum g[p,q,r,s] p+ r+ s q, over both spins of (p, q) and of (r, s)."""
    n = molecule.orbitals
    h, g = np.reshape(molecule.one_body, (n, n)), np.reshape(molecule.two_body, (n,) * 4)
    g = (g + g.transpose(2, 3, 0, 1)) / 2
    for rows, electrons in zip(spins, molecule.electrons, strict=True):
        if rows.shape[1] != n or (rows.sum(axis=1) != electrons).any():
            raise InputError(f"Each configuration must have {electrons} electrons of its spin in {n} orbitals.")
    total, hops = 0.0, []
    for rows, amplitudes in zip(spins, (vector, vector.T), strict=True):
        hops.append(single := _moves(rows, 1))
        i, j, sign, (p,), (q,) = single
        matrix = _sparse(i, j, sign * h[p, q], len(rows))
        i, j, sign, (p, r), (q, s) = _moves(rows, 2)
        matrix += _sparse(i, j, sign * (g[p, q, r, s] - g[p, s, r, q]), len(rows))
        _afford(matrix.nnz * amplitudes.shape[1], MAX_WORK)
        total += float(np.vdot(amplitudes, matrix @ amplitudes))
    (i, j, sign, (p,), (q,)), (k, m, other, (r,), (s,)) = hops
    _afford(len(i) * len(k), MAX_WORK)
    for pair in np.unique(p * n + q):
        here = np.flatnonzero(p * n + q == pair)
        matrix = _sparse(k, m, other * g[pair // n, pair % n, r, s], vector.shape[1])
        total += float(np.vdot(vector[i[here]].T * sign[here], matrix @ vector[j[here]].T))
    return total


def _moves(rows: Bits, count: int) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """Each way to take `count` electrons from a row j and put them back to give a row i.

    Returns i, j, the sign, and in rising order the orbitals that are filled and those that were emptied.
    """
    occupied = np.nonzero(rows)[1].reshape(len(rows), int(rows[0].sum()))
    ranks = np.array(np.triu_indices(occupied.shape[1], 1) if count == 2 else [np.arange(occupied.shape[1])])
    _afford(rows.size * ranks.shape[1], 16 * MAX_PAIRS)
    owner = np.repeat(np.arange(len(rows)), ranks.shape[1])
    taken = occupied[:, ranks].transpose(1, 0, 2).reshape(count, len(owner))
    sign = np.tile(1 - 2 * (ranks.sum(axis=0) % 2), len(rows))
    rest = rows[owner]
    rest[np.arange(len(owner)), taken] = 0
    _, group, sizes = np.unique(_keys(rest), return_inverse=True, return_counts=True)
    _afford(int(sizes @ sizes), MAX_PAIRS)
    order, repeats = np.argsort(group), sizes[group]
    left = np.repeat(np.arange(len(group)), repeats)
    within = np.arange(len(left)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
    right = order[(np.cumsum(sizes) - sizes)[group[left]] + within]
    return owner[left], owner[right], sign[left] * sign[right], taken[:, left], taken[:, right]


def _sparse(rows: Ints, columns: Ints, values: Array, size: int) -> "csr_array":
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape=(size, size))


def _afford(work: int, limit: int) -> None:
    if work > limit:
        raise LimitError("The subspace is too large for its energy to be worked out. Drop its smallest amplitudes.")
