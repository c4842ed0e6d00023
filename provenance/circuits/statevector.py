"""Evolving a batch of states through gates fused into layers.

A layer is a one-qubit matrix on each qubit, then any wider matrices, then a run of phase and CX gates. Such
a run is one diagonal and one permutation however long it is, which is what makes Pauli feature maps cheap.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenance.circuits.gates import Complexes, Gate

GROUP = 4
"""One-qubit matrices are applied this many at a time, as one matrix product."""

IDENTITY = np.eye(2, dtype=complex)[None]


@dataclass
class Layer:
    parities: list[int]
    """For each qubit, the mask of incoming bits whose parity it holds after the CX gates so far."""
    sources: list[int]
    """The inverse: for each outgoing bit, the mask of incoming bits that it flips."""
    local: dict[int, Complexes] = field(default_factory=dict)
    wide: list[Gate] = field(default_factory=list)
    phases: dict[int, Complexes] = field(default_factory=dict)
    """For each parity, the factor where it is even. In a sum of angles, a huge one would swallow the others."""


def fuse(gates: Iterable[Gate], qubits: Sequence[int]) -> list[Layer]:
    """Put each gate in the earliest layer that can take it. Bit k of a state's index is `qubits[k]`."""
    bit = {qubit: k for k, qubit in enumerate(qubits)}
    units = [1 << k for k in bit.values()]
    reached = [0] * len(qubits)  # 3 x layer, + 0 in its local part, + 1 in its wide part, + 2 in its run
    layers: list[Layer] = []
    for gate in gates:
        wires = tuple(bit[qubit] for qubit in gate.qubits)
        part = (0 if len(wires) == 1 else 1) if gate.kind == "matrix" else 2
        step = max(reached[wire] for wire in wires)
        if gate.kind == "phase" and len(wires) == 1 and step % 3 == 0:
            part = 0
        step += (part - step) % 3
        if step // 3 == len(layers):
            layers.append(Layer(units.copy(), units.copy()))
        _place(layers[step // 3], part, gate._replace(qubits=wires))
        for wire in wires:
            reached[wire] = step
    return layers


def _place(layer: Layer, part: int, gate: Gate) -> None:
    if part == 0:
        (wire,), matrix = gate.qubits, gate.value
        if gate.kind == "phase":
            matrix = np.exp(np.multiply.outer(matrix, [[-0.5j], [0.5j]])) * IDENTITY
        earlier = layer.local.get(wire, IDENTITY)
        layer.local[wire] = matrix[:, :, :1] * earlier[:, :1] + matrix[:, :, 1:] * earlier[:, 1:]
    elif part == 1:
        layer.wide.append(gate)
    elif gate.kind == "cx":
        control, target = gate.qubits
        layer.parities[target] ^= layer.parities[control]
        layer.sources[control] ^= layer.sources[target]
    else:
        mask = reduce(int.__xor__, (layer.parities[wire] for wire in gate.qubits))
        layer.phases[mask] = layer.phases.get(mask, 1.0) * np.exp(-0.5j * gate.value)


def evolve(layers: Sequence[Layer], width: int, rows: slice, start: Complexes | None = None) -> Complexes:
    """The states of those rows, from `start` or all zeros: one row of 2**width amplitudes each, or one for all."""

    def take(value: NDArray[Any]) -> NDArray[Any]:
        return value if len(value) == 1 else value[rows]

    state = np.ones((1, 1), complex) if start is None else start
    for index, layer in enumerate(layers):
        local = [take(layer.local.get(wire, IDENTITY)) for wire in range(width)]
        if index == 0 and start is None:
            state = _kron([matrix[:, :, :1] for matrix in local])[:, :, 0]
        elif layer.local:
            starts = _windows(layer.local)
            sparse = width > 2 * GROUP and len(starts) < width / GROUP
            state = _apply_windows(state, local, starts) if sparse else _apply_local(state, local)
        for gate in layer.wide:
            state = _apply_wide(state, gate, width)
        if layer.phases:
            diagonal = _diagonal({mask: take(factor)[:, None] for mask, factor in layer.phases.items()})
            state = state.reshape(len(state), -1, diagonal.shape[1]) * diagonal[:, None]
            state = state.reshape(len(state), -1)
        if layer.sources != [1 << wire for wire in range(width)]:
            source = reduce(lambda low, mask: np.concatenate([low, low ^ mask]), layer.sources, np.zeros(1, np.intp))
            state = state.take(source, axis=1)
    return state


def _kron(matrices: Sequence[Complexes]) -> Complexes:
    """The Kronecker product for each row, with the first matrix on the lowest bits."""
    if len(matrices) == 1:
        return matrices[0]
    low, high = _kron(matrices[: len(matrices) // 2]), _kron(matrices[len(matrices) // 2 :])
    product: Complexes = high[:, :, None, :, None] * low[:, None, :, None, :]
    return product.reshape(len(product), high.shape[1] * low.shape[1], -1)


def _apply_local(state: Complexes, local: Sequence[Complexes]) -> Complexes:
    """Each product moves the lowest group of bits to the top, so that all end where they began."""
    for start in range(0, len(local), GROUP):
        matrix = _kron(local[start : start + GROUP])
        state = matrix @ state.reshape(len(state), -1, matrix.shape[1]).transpose(0, 2, 1)
    return state.reshape(len(state), -1)


def _windows(wires: Iterable[int]) -> list[int]:
    """The lowest wire of each of the fewest groups that cover these."""
    starts: list[int] = []
    for wire in sorted(wires):
        if not starts or wire >= starts[-1] + GROUP:
            starts.append(0 if wire < GROUP else wire)
    return starts


def _apply_windows(state: Complexes, local: Sequence[Complexes], starts: Sequence[int]) -> Complexes:
    """For a layer that leaves most qubits alone, as in a ladder of gates."""
    for start in starts:
        group = list(local[start : start + GROUP])
        while start and group[-1] is IDENTITY:
            group.pop()
        matrix = _kron(group)
        if start:
            state = matrix[:, None] @ state.reshape(len(state), -1, matrix.shape[1], 1 << start)
        else:
            state = state.reshape(len(state), -1, matrix.shape[1]) @ matrix.transpose(0, 2, 1)
    return state.reshape(len(state), -1)


def _apply_wide(state: Complexes, gate: Gate, width: int) -> Complexes:
    axes, last = [width - wire for wire in reversed(gate.qubits)], range(-len(gate.qubits), 0)
    moved = np.moveaxis(state.reshape(-1, *[2] * width), axes, last)
    applied: Complexes = moved.reshape(-1, gate.value.shape[1]) @ gate.value[0].T
    applied = np.moveaxis(applied.reshape(moved.shape), last, axes)
    return applied.reshape(state.shape)


def _diagonal(factors: dict[int, Complexes]) -> Complexes:
    """The product over masks of the factor where the index has even parity, and its inverse where odd.

    It spans the bits up to the highest in a mask. Halving on that bit needs no trigonometry per amplitude.
    """
    top = 1 << max(factors).bit_length() >> 1
    if not top:
        return factors[0]
    high = _diagonal({mask ^ top: factor for mask, factor in factors.items() if mask & top})
    below = {mask: factor for mask, factor in factors.items() if not mask & top}
    low = _diagonal(below) if below else np.ones((1, 1), complex)
    halves = np.empty((max(len(low), len(high)), 2, top), complex)
    high, low = (part if part.shape[1] in (1, top) else np.tile(part, top // part.shape[1]) for part in (high, low))
    np.multiply(low, high, out=halves[:, 0])
    np.multiply(low, high.conj(), out=halves[:, 1])
    return halves.reshape(len(halves), -1)
