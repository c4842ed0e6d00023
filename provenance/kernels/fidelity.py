"""The fidelity kernel of a feature map: K(x, y) = |<phi(x)|phi(y)>|^2."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from provenance.circuits.flatten import unitary_steps
from provenance.circuits.fusion import Plan, fuse
from provenance.circuits.gates import Gate, gates
from provenance.circuits.statevector import batches, split
from provenance.errors import InputError, LimitError, TooWideError
from provenance.format.arrays import Floats

MAX_QUBITS = 24
"""In one entangled part of a map."""
MAX_ENTRIES = 2**27
MAX_WORK = 2**38
"""In amplitudes taken through a pass: some tens of minutes."""

HELD_AMPLITUDES = 2**26
SLAB = 2**12
"""The amplitudes of each state that are multiplied at a time."""
SMALL_PART = 5
PROBES = 6
PROBE_DECIMALS = 8


def fidelity_kernel(feature_map: QuantumCircuit, x: ArrayLike, y: ArrayLike | None = None) -> Floats:
    """The exact kernel between the rows of `x` and those of `y`, by default of `x` again.

    Columns bind to the map's parameters in their order. Idle qubits cost nothing, and parts of the map that
    no gate joins are simulated apart.
    """
    left = feature_rows(x, feature_map.num_parameters)
    right = None if y is None else feature_rows(y, feature_map.num_parameters)
    rows = left if right is None else np.concatenate([left, right])
    columns = range(len(left)) if right is None else range(len(left), len(rows))
    require_size(len(left), len(columns))
    parts = _parts(_without_common_unitary(gates(unitary_steps(feature_map), feature_map.parameters, rows)))
    plans = [fuse(part, qubits, from_zero=True, ordered=False) for qubits, part in parts]
    if sum(_work(plan, len(left), len(columns)) for plan in plans) > MAX_WORK:
        raise LimitError(f"Simulating this map on {len(rows):,} rows is past the limit. Use fewer rows or qubits.")
    kernel = np.ones((len(left), len(columns)))
    for plan in plans:
        _multiply_in(kernel, plan, columns)
    if right is None:
        for row in range(1, len(kernel)):
            kernel[row, :row] = kernel[:row, row]
        np.fill_diagonal(kernel, 1.0)
    return np.minimum(kernel, 1.0, out=kernel)


def probe_kernel(feature_map: QuantumCircuit) -> Floats | None:
    """Ksem on fixed rows, rounded so that rewrites of a map share its digest. None if it cannot be simulated.

    Fixed rows can be dodged, so this names a map's meaning across runs and approves nothing.
    """
    steps = np.arange(1, 1 + PROBES * feature_map.num_parameters) ** 2 * (5**0.5 - 1) / 2
    try:
        return fidelity_kernel(feature_map, 0.05 + 0.9 * (steps % 1).reshape(PROBES, -1)).round(PROBE_DECIMALS)
    except InputError:
        return None


def feature_rows(values: ArrayLike, features: int) -> Floats:
    """A table of finite numbers with one column for each parameter of a map. One row may come flat."""
    try:
        table = np.atleast_2d(np.asarray(values))
        rows = table.astype(float, casting="safe" if table.dtype.kind == "c" else "unsafe")
    except (TypeError, ValueError) as error:
        raise InputError(f"The rows of a kernel must be a table of real numbers: {error}") from None
    if rows.ndim != 2 or rows.shape[1] != features or not rows.size:
        raise InputError(f"The feature map takes {features} features a row; found a table of shape {rows.shape}.")
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise InputError(f"Row {row} has {rows[row, column]} in column {column}; every feature must be finite.")
    return np.ascontiguousarray(rows)


def require_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_ENTRIES:
        raise LimitError(f"A kernel of {rows:,} by {columns:,} is past the limit of {MAX_ENTRIES:,} entries.")


def _without_common_unitary(circuit: Sequence[Gate]) -> list[Gate]:
    """Drop the fixed gates that nothing data-dependent follows: they leave every overlap as it is."""
    kept: list[Gate] = []
    live: set[int] = set()
    for gate in reversed(circuit):
        if gate.varies or not live.isdisjoint(gate.qubits):
            live.update(gate.qubits)
            kept.append(gate)
    return kept[::-1]


def _parts(circuit: Sequence[Gate]) -> list[tuple[list[int], list[Gate]]]:
    """The qubits and gates of each unentangled part. Small ones are joined, as each costs a pass over K."""
    joined: dict[int, frozenset[int]] = {}
    for qubits in {gate.qubits for gate in circuit}:
        union = frozenset(qubits).union(*(joined.get(qubit, ()) for qubit in qubits))
        if len(union) > MAX_QUBITS:
            raise TooWideError(f"The feature map entangles more than {MAX_QUBITS} qubits, where simulation ends.")
        joined.update(dict.fromkeys(union, union))
    groups: list[list[int]] = []
    for members in sorted(map(sorted, set(joined.values()))):
        if groups and len(groups[-1]) + len(members) <= SMALL_PART:
            groups[-1] += members
        else:
            groups.append(members)
    parts: list[tuple[list[int], list[Gate]]] = [(group, []) for group in groups]
    part_of = {qubit: part for group, part in parts for qubit in group}
    for gate in circuit:
        part_of[gate.qubits[0]].append(gate)
    return parts


def _work(plan: Plan, rows: int, columns: int) -> int:
    """One pass may hold any number of gates, and each has a fixed cost for every cache-full of states."""
    width = plan.width
    depth = int(plan.passes) + (plan.gates << 12 >> max(width, 16))
    passes = -(-(rows << width) // HELD_AMPLITUDES)
    return (depth * (rows + passes * columns) + rows * columns // 64) << width


def _multiply_in(kernel: Floats, plan: Plan, columns: range) -> None:
    """Hold as many states as memory allows, and pass the others by them. A square is filled above its diagonal."""
    square, width = columns.start == 0, plan.width
    for held in split(range(len(kernel)), max(1, HELD_AMPLITUDES >> width)):
        states = _states(plan, held)
        others = range(held.stop, columns.stop) if square else columns
        if square:
            _multiply_square(kernel[held.start : held.stop, held.start : held.stop], states)
        for far in split(others, max(1, min(1024, HELD_AMPLITUDES >> width + 2))):
            target = kernel[held.start : held.stop, far.start - columns.start : far.stop - columns.start]
            target *= _fidelities(states, _states(plan, far))
        del states  # before the next block is made


def _multiply_square(kernel: Floats, states: Floats) -> None:
    for rows in split(range(len(kernel)), 256):
        near, block = slice(rows.start, rows.stop), states[:, rows.start : rows.stop]
        kernel[near, near] *= _fidelities(block, block)
        if rows.stop < len(kernel):
            kernel[near, rows.stop :] *= _fidelities(block, states[:, rows.stop :])


def _states(plan: Plan, rows: range) -> Floats:
    """Real parts, then imaginary parts, of the states of `rows`."""
    states = np.empty((2, len(rows), 1 << plan.width))
    for chunk, evolved in batches(plan, rows):
        target = states[:, chunk.start - rows.start : chunk.stop - rows.start]
        target[0], target[1] = evolved.real, evolved.imag
    return states


def _fidelities(left: Floats, right: Floats) -> Floats:
    """From three real products in place of four. The symmetry of a block with itself halves the work."""
    both, first, second = np.zeros((3, left.shape[1], right.shape[1]))
    for start in range(0, left.shape[2], SLAB):
        (a, b), (c, d) = left[:, :, start : start + SLAB], right[:, :, start : start + SLAB]
        total = a + b
        both += total @ (total if left is right else c + d).T
        first += a @ d.T
        if left is not right:
            second += b @ c.T
    second = first.T if left is right else second
    both -= first + second
    imaginary = first - second
    real: Floats = np.square(both, out=both)
    real += np.square(imaginary, out=imaginary)
    return real
