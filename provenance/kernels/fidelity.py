"""The fidelity kernel of a feature map: K(x, y) = |<phi(x)|phi(y)>|^2."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from provenance.circuits.flatten import unitary_steps
from provenance.circuits.gates import Gate, gates
from provenance.circuits.statevector import Layer, evolve, fuse
from provenance.errors import InputError, LimitError, TooWideError
from provenance.format.arrays import Floats

MAX_QUBITS = 24
"""In one entangled part of a map."""
MAX_ENTRIES = 2**27
MAX_WORK = 2**37
"""In amplitudes passed through a layer: some tens of minutes."""

HELD_AMPLITUDES = 2**26
CACHED_AMPLITUDES = 2**16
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
    split = _parts(_without_common_unitary(gates(unitary_steps(feature_map), feature_map.parameters, rows)))
    parts = [(fuse(part, qubits), len(qubits)) for qubits, part in split]
    if sum(_work(layers, width, len(left), len(columns)) for layers, width in parts) > MAX_WORK:
        raise LimitError(f"Simulating this map on {len(rows):,} rows is past the limit. Use fewer rows or qubits.")
    kernel = np.ones((len(left), len(columns)))
    for layers, width in parts:
        _multiply_in(kernel, layers, width, columns)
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


def _work(layers: Sequence[Layer], width: int, rows: int, columns: int) -> int:
    """One layer may hold any number of gates, and each phase has a fixed cost for every cache-full of states."""
    depth = sum(1 + len(layer.wide) + (len(layer.phases) << 12 >> max(width, 16)) for layer in layers)
    passes = -(-(rows << width) // HELD_AMPLITUDES)
    return (depth * (rows + passes * columns) + rows * columns // 64) << width


def _multiply_in(kernel: Floats, layers: Sequence[Layer], width: int, columns: range) -> None:
    """Hold as many states as memory allows, and pass the others by them. A square is filled above its diagonal."""
    square = columns.start == 0
    for held in _blocks(range(len(kernel)), max(1, HELD_AMPLITUDES >> width)):
        states = _states(layers, width, held)
        others = range(held.stop, columns.stop) if square else columns
        if square:
            _multiply_square(kernel[held.start : held.stop, held.start : held.stop], states)
        for far in _blocks(others, max(1, min(1024, HELD_AMPLITUDES >> width + 2))):
            target = kernel[held.start : held.stop, far.start - columns.start : far.stop - columns.start]
            target *= _fidelities(states, _states(layers, width, far))
        del states  # before the next block is made


def _multiply_square(kernel: Floats, states: Floats) -> None:
    for rows in _blocks(range(len(kernel)), 256):
        near, block = slice(rows.start, rows.stop), states[:, rows.start : rows.stop]
        kernel[near, near] *= _fidelities(block, block)
        kernel[near, rows.stop :] *= _fidelities(block, states[:, rows.stop :])


def _blocks(rows: range, size: int) -> Iterator[range]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _states(layers: Sequence[Layer], width: int, rows: range) -> Floats:
    """Real parts, then imaginary parts, of the states of `rows`, evolved a cache-full at a time."""
    states = np.empty((2, len(rows), 1 << width))
    for chunk in _blocks(rows, max(1, CACHED_AMPLITUDES >> width)):
        evolved = evolve(layers, width, slice(chunk.start, chunk.stop))
        target = states[:, chunk.start - rows.start : chunk.stop - rows.start]
        target[0], target[1] = evolved.real, evolved.imag
    return states


def _fidelities(left: Floats, right: Floats) -> Floats:
    """In real arithmetic, where the symmetry of a block with itself halves the work."""
    real: Floats = left[0] @ right[0].T
    real += left[1] @ right[1].T
    imaginary = left[0] @ right[1].T
    imaginary = imaginary - (imaginary.T if left is right else left[1] @ right[0].T)
    real *= real
    real += np.square(imaginary, out=imaginary)
    return real
