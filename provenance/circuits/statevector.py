"""Evolving a batch of states by a plan: a few passes, each of them matrix products or one diagonal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenance.circuits.fusion import IDENTITY, Block, Halves, Phases, Plan, matrix_of
from provenance.circuits.gates import Complexes, Gate

CACHED_AMPLITUDES = 2**16
PREPARED_NUMBERS = 2**24
"""Small tables and matrices are made for many batches at once, up to about this size."""

Pass = Callable[[range, Complexes, Complexes], tuple[Complexes, Complexes]]
"""Takes some of the rows that it was made for, their states and a spare array, and gives the new pair."""


def evolve(plan: Plan, start: Complexes | None = None) -> Complexes:
    """One row of 2**width amplitudes for each row of values or of `start`, or one for all. `start` is not changed."""
    rows = range(max(plan.rows, 1 if start is None else len(start)))
    if start is None:
        return _evolved(plan, rows)
    state = np.empty((len(rows), 1 << plan.width), complex)
    state[:] = start
    return _run(_passes(plan, rows), range(len(rows)), state, np.empty_like(state))


def batches(plan: Plan, rows: range) -> Iterator[tuple[range, Complexes]]:
    """The states of these rows from zeros, a cache-full at a time. Each batch overwrites the one before."""
    size = max(1, CACHED_AMPLITUDES >> plan.width)
    state, spare = np.empty((2, min(size, len(rows)), 1 << plan.width), complex)
    halves = plan.start[:2] if isinstance(plan.start, Halves) else [plan]
    tables = (plan.gates + 1) << max(8, (plan.width + 1) // 2)
    most = min(CACHED_AMPLITUDES >> max(half.width for half in halves), PREPARED_NUMBERS // tables)
    for many in split(rows, max(size, most)):
        low, high = _factors(plan, many)
        passes = list(_passes(plan, many)) if len(many) > size else _passes(plan, many)
        for few in split(range(len(many)), size):
            _join(_of(low, few), _of(high, few), state[: len(few)])
            yield many[few.start : few.stop], _run(passes, few, state[: len(few)], spare[: len(few)])


def split(rows: range, size: int) -> Iterator[range]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _of(value: NDArray[Any], rows: range) -> NDArray[Any]:
    return value if len(value) == 1 else value[rows.start : rows.stop]


def _evolved(plan: Plan, rows: range) -> Complexes:
    state = np.empty((len(rows), 1 << plan.width), complex)
    _join(*_factors(plan, rows), state)
    return _run(_passes(plan, rows), range(len(rows)), state, np.empty_like(state))


def _factors(plan: Plan, rows: range) -> tuple[Complexes, Complexes]:
    """The first state as a sum of products. By row and term, a factor on the low bits and one on the high bits."""
    if isinstance(plan.start, Halves):
        low, high = (_evolved(half, rows).reshape(len(rows), 1 << plan.start.cuts, -1) for half in plan.start[:2])
        return low, high
    assert plan.start is not None
    columns = [_of(matrix, rows)[:, None, :, 0] for matrix in plan.start]
    return _kron(columns[: (plan.width + 1) // 2]), _kron(columns[(plan.width + 1) // 2 :])


def _join(low: Complexes, high: Complexes, out: Complexes) -> None:
    product = np.multiply if low.shape[1] == 1 else np.matmul
    product(high.transpose(0, 2, 1), low, out=out.reshape(len(out), -1, low.shape[2]))


def _passes(plan: Plan, rows: range) -> Iterator[Pass]:
    for step in plan.steps:
        if isinstance(step, Block):
            yield partial(_apply_block, step, _block_matrix(step, rows) if step.gates else None)
        else:
            yield partial(_apply_diagonal, *_tables(step, plan.width, rows))


def _run(passes: Iterable[Pass], rows: range, state: Complexes, spare: Complexes) -> Complexes:
    """Passes go to and fro between two arrays: fresh memory would cost as much as the arithmetic."""
    for apply in passes:
        state, spare = apply(rows, state, spare)
    return state


def _kron(matrices: Sequence[Complexes]) -> Complexes:
    """The Kronecker product for each row, with the first matrix on the lowest bits."""
    if len(matrices) < 2:
        return matrices[0] if matrices else np.ones((1, 1, 1), complex)
    low, high = _kron(matrices[: len(matrices) // 2]), _kron(matrices[len(matrices) // 2 :])
    product: Complexes = high[:, :, None, :, None] * low[:, None, :, None, :]
    return product.reshape(len(product), high.shape[1] * low.shape[1], -1)


def _block_matrix(block: Block, rows: range) -> Complexes:
    if len(block.gates) == 1:
        return _of(block.gates[0].value, rows)
    first: dict[int, Complexes] = {}
    later: list[Gate] = []
    for gate in block.gates:
        if len(gate.qubits) == 1 and gate.kind == "matrix" and gate.qubits[0] not in first:
            first[gate.qubits[0]] = _of(gate.value, rows)
        else:
            first = dict.fromkeys(gate.qubits, IDENTITY) | first
            later.append(Gate(gate.kind, gate.qubits, _of(gate.value, rows)))
    matrix, side = _kron([first[wire] for wire in range(block.size)]), 1 << block.size
    for gate in later:
        there, back = _to_top(gate.qubits, block.size)
        moved = matrix.take(there, axis=1).reshape(len(matrix), 1 << len(gate.qubits), -1)
        matrix = (matrix_of(gate) @ moved).reshape(-1, side, side).take(back, axis=1)
    return matrix


@lru_cache(256)
def _to_top(wires: tuple[int, ...], size: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    there = _span([1 << wire for wire in range(size) if wire not in wires] + [1 << wire for wire in wires])
    return there, there.argsort()


def _span(masks: Sequence[int]) -> NDArray[np.intp]:
    """For each number, the XOR of the masks that its bits choose."""
    if len(masks) <= 5:
        return np.array(reduce(lambda low, mask: low + [each ^ mask for each in low], masks, [0]), np.intp)
    return (_span(masks[len(masks) // 2 :])[:, None] ^ _span(masks[: len(masks) // 2])).ravel()


@lru_cache(128)
def _gather(sources: tuple[int, ...], tile: int) -> tuple[int, NDArray[np.intp], list[int]]:
    """How many low bits stay in place, and in stretches of that length: the places in a tile, and each tile's XOR."""
    kept = next((bit for bit in range(tile) if sources[bit] != 1 << bit), tile)
    kept = min([kept] + [(mask & -mask).bit_length() - 1 for mask in sources[kept:]])
    masks = [mask >> kept for mask in sources]
    return kept, _span(masks[kept:tile]), _span(masks[tile:]).tolist()


def _apply_block(
    block: Block, matrix: Complexes | None, rows: range, state: Complexes, out: Complexes
) -> tuple[Complexes, Complexes]:
    """Gather each tile with the block's bits on top, and multiply it into its place while it is in the cache."""
    kept, places, offsets = _gather(block.sources, block.lowest + block.size)
    stretches = state.reshape(len(state), -1, 1 << kept)
    tiles = out.reshape(len(state), len(offsets), 1 << block.size, -1)
    for at, offset in enumerate(offsets):
        tile = stretches.take(places ^ offset, axis=1, mode="clip").reshape(len(state), 1 << block.size, -1)
        if matrix is None:
            tiles[:, at] = tile
        else:
            np.matmul(_of(matrix, rows), tile, out=tiles[:, at])
    return out, state


def _tables(phases: Phases, width: int, rows: range) -> tuple[Phases, Complexes | None]:
    """A diagonal in small parts: by each mask of high bits a table over the low bits, and one over the high bits."""
    low = width if width <= 8 else (width + 1) // 2
    groups: dict[int, Phases] = {}
    above: Phases = {}
    for mask, factor in phases.items():
        high, rest = divmod(mask, 1 << low)
        (groups.setdefault(high, {}) if rest else above)[rest or high] = _of(factor, rows)

    def table(factors: Phases, bits: int) -> Complexes:
        out = np.empty((1 << bits, max(map(len, factors.values()))), complex)
        _fill_diagonal(out, factors)
        return out.T.copy()

    return {high: table(group, low) for high, group in groups.items()}, table(above, width - low) if above else None


def _apply_diagonal(
    tables: Phases, above: Complexes | None, rows: range, state: Complexes, spare: Complexes
) -> tuple[Complexes, Complexes]:
    if tables:
        shape = 1 << max(tables).bit_length(), len(state), next(iter(tables.values())).shape[1]
        diagonal = spare.ravel()[: shape[0] * shape[1] * shape[2]].reshape(shape)
        _fill_diagonal(diagonal, {mask: _of(table, rows) for mask, table in tables.items()})
        tiled = state.reshape(len(state), -1, shape[0], shape[2])
        tiled *= diagonal.transpose(1, 0, 2)[:, None]
    if above is not None:
        by_high = state.reshape(len(state), above.shape[1], -1)
        by_high *= _of(above, rows)[:, :, None]
    return state, spare


def _fill_diagonal(out: Complexes, factors: Phases) -> None:
    """Along the first axis, the product over masks of the factor where the parity is even, and its inverse where odd.

    Halving on the top bit needs no trigonometry per amplitude.
    """
    if all(mask.bit_count() < 2 for mask in factors):
        size = min(filter(None, factors), default=len(out))
        out[:size] = reduce(np.multiply, factors.values()) if factors else 1
        while size < len(out):
            np.multiply(out[:size], np.square(factors[size].conj()) if size in factors else 1, out=out[size : 2 * size])
            size *= 2
        return
    top = len(out) // 2
    low, high = out[:top], out[top:]
    _fill_diagonal(low, {mask: factor for mask, factor in factors.items() if mask < top})
    if not (above := {mask ^ top: factor for mask, factor in factors.items() if mask >= top}):
        high[:] = low
        return
    even = np.empty_like(high)
    _fill_diagonal(even, above)
    np.conjugate(even, out=high)
    high *= low
    low *= even
