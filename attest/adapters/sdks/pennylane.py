"""PennyLane's devices. A tape holds only numbers, so each angle becomes an input, and a loop records one circuit."""

from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane import measurements as kinds

from attest.adapters.recording import Program
from attest.adapters.sdks import common
from attest.adapters.sdks.common import Places, refuse
from provenance.results.operators import Operator

NOISELESS = {
    "default.qubit",
    "default.mixed",
    "reference.qubit",
    "lightning.qubit",
    "lightning.gpu",
    "lightning.kokkos",
}
NAMES = {
    "PauliX": "x",
    "PauliY": "y",
    "PauliZ": "z",
    "Hadamard": "h",
    "S": "s",
    "T": "t",
    "SX": "sx",
    "Adjoint(S)": "sdg",
    "Adjoint(T)": "tdg",
    "RX": "rx",
    "RY": "ry",
    "RZ": "rz",
    "PhaseShift": "p",
    "U3": "u3",
    "CNOT": "cx",
    "CY": "cy",
    "CZ": "cz",
    "CH": "ch",
    "SWAP": "swap",
    "Toffoli": "ccx",
    "CSWAP": "cswap",
    "CRX": "crx",
    "CRY": "cry",
    "CRZ": "crz",
    "ControlledPhaseShift": "cp",
    "IsingXX": "xx",
    "IsingYY": "yy",
    "IsingZZ": "zz",
}
SPELLED = {
    "Rot": "rz({p[0]}) {0}; ry({p[1]}) {0}; rz({p[2]}) {0};",
    # Each gathers its two states onto one qubit, and turns that. Their decompositions would have an input per gate.
    "SingleExcitation": "cx {0}, {1}; cry({p[0]}) {1}, {0}; cx {0}, {1};",
    "DoubleExcitation": "cx {0}, {1}; cx {0}, {2}; cx {0}, {3}; negctrl @ ctrl(2) @ ry({p[0]}) {1}, {2}, {3}, {0}; "
    "cx {0}, {3}; cx {0}, {2}; cx {0}, {1};",
}
IDLE = {"Identity", "GlobalPhase", "Barrier", "Snapshot", "WireCut"}
Wires = tuple[Hashable, ...]


class _Part(NamedTuple):
    program: Program
    read: Callable[[Any], Any]
    """From the tape's results, by group of shots and then by measurement."""


def _sign(method: str, run: Any, device: Any, /, circuits: Any, *args: Any, **kwargs: Any) -> Any:
    alone = isinstance(circuits, qml.tape.QuantumScript)
    tapes = [circuits] if alone else list(circuits)
    with qml.QueuingManager.stop_recording():
        parts = [list(_parts(run, device, tape)) for tape in tapes]

    def read(returned: Any) -> list[Any]:
        results = returned if method == "execute" else returned[0]
        nested = map(_nested, tapes, [results] if alone else results)
        return [part.read(result) for own, result in zip(parts, nested, strict=True) for part in own]

    return common.signed(
        run,
        [part.program for own in parts for part in own],
        partial(getattr(device, method), circuits, *args, **kwargs),
        read,
        backend=f"pennylane.{device.name}",
        noiseless=device.name in NOISELESS and not getattr(device, "readout_err", None),
        # JAX and PyTorch compute in single precision by default, and the device follows them.
        single=getattr(device, "c_dtype", None) == np.complex64 or any(map(_is_single, tapes)),
    )


execute, with_derivatives = partial(_sign, "execute"), partial(_sign, "execute_and_compute_derivatives")
with_jvp, with_vjp = partial(_sign, "execute_and_compute_jvp"), partial(_sign, "execute_and_compute_vjp")


def observable(run: Any, given: Any) -> Operator:
    return _operator(given, common.places_in(run, given.wires))


def _operator(given: Any, places: Places) -> Operator:
    sentence = given.pauli_rep
    if sentence is None:
        if len(given.wires) > 6:
            refuse(f"The observable {given.name} on more than 6 wires", "Write it as a sum of Pauli words.")
        matrix = given.sparse_matrix().toarray() if given.name == "SparseHamiltonian" else _array(qml.matrix(given))
        sentence = qml.pauli_decompose(matrix, wire_order=given.wires, pauli=True, check_hermitian=False)
    return common.operator(((word, complex(_array(weight))) for word, weight in sentence.items()), places)


def _array(value: Any) -> Any:
    """Without what autograd, JAX or PyTorch keep for a gradient."""
    if isinstance(value, float | int | complex | np.ndarray | np.generic):
        return np.asarray(value)
    if qml.math.is_abstract(value):
        refuse("A circuit that is traced for compilation", 'Use diff_method="parameter-shift", or leave out jit.')
    return np.asarray(qml.math.unwrap([value])[0])


def _is_single(tape: Any) -> bool:
    values = (value for op in (*tape.operations, *tape.observables) for value in getattr(op, "data", ()))
    return any(str(kind).endswith(("float32", "complex64")) for kind in {getattr(v, "dtype", None) for v in values})


def _gates(operations: Any) -> Iterator[Any]:
    for op in operations:
        if (name := op.name) in NAMES or name in SPELLED or name in IDLE:
            yield op
        elif op.has_decomposition and not isinstance(op, qml.ops.Conditional):
            yield qml.Identity(op.wires)  # its wires count in this order, whether or not its gates reach them all
            yield from _gates(op.decomposition())
        else:
            refuse(f"The operation {name}", "Only gates, and what PennyLane decomposes into them, are.")


@lru_cache(maxsize=256)
def _qasm(gates: tuple[tuple[str, int, Wires], ...], known: Wires, read: Wires) -> tuple[str, Places]:
    """From each gate's name, number of angles and wires; the device's wires; and those that are measured."""
    places = common.place(list(dict.fromkeys([*known, *(wire for *_, wires in gates for wire in wires), *read])))
    lines, inputs = [], 0
    for name, count, wires in (gate for gate in gates if gate[0] not in IDLE):
        angles, on = [f"p{inputs + at}" for at in range(count)], [f"q[{places[wire]}]" for wire in wires]
        inputs += count
        if name in SPELLED:
            lines.append(SPELLED[name].format(*on, p=angles))
        else:
            lines.append(f"{NAMES[name]}{'(' + ', '.join(angles) + ')' if count else ''} {', '.join(on)};")
    return "\n".join([*common.header(inputs, 1 + max(places.values(), default=0)), *lines, ""]), places


def _parts(run: Any, device: Any, tape: Any) -> Iterator[_Part]:
    gates, angles = [], list[Any]()
    for op in _gates(tape.operations):
        data = () if (name := op.name) in IDLE else op.data
        gates.append((name, len(data), op.wires.labels))
        angles += data
    read = tuple(wire for item in tape.measurements for wire in item.wires.labels)
    text, places = _qasm(tuple(gates), device.wires.labels if device.wires else (), read)
    common.remember(run, places)
    rows = (tape.batch_size,) if tape.batch_size else ()
    values = np.empty((*rows, len(angles)))
    for at, value in enumerate(angles):
        values[..., at] = value if isinstance(value, float) else _array(value).real
    for group, shots in enumerate(list(tape.shots) or [None]):
        operators, estimated = list[Operator](), []
        for at, item in enumerate(tape.measurements):
            qubits = [places[wire] for wire in item.wires or device.wires or _every_wire(tape)]
            bitwise = item.obs is None and isinstance(item, kinds.ProbabilityMP | kinds.SampleMP | kinds.CountsMP)
            averaged = item.obs is not None and isinstance(item, kinds.ExpectationMP | kinds.SampleMP | kinds.CountsMP)
            if item.mv is not None or not (bitwise or averaged):
                refuse(f"The measurement {item!r:.60}", "Return expval, probs of wires, sample or counts.")
            if bitwise and shots:
                program = Program(text + common.measured(qubits), values, shots)
                yield _Part(program, partial(_bits, item, len(qubits), shots, rows, group, at))
            else:
                operators += common.projectors(qubits) if bitwise else [_operator(item.obs, places)]
                estimated.append((at, item))
        if estimated:
            yield _Part(Program(text, values, shots, operators), partial(_estimates, estimated, rows, group))


def _every_wire(tape: Any) -> list[Any]:
    """In the order of the bits of a measurement that names none, on a device that names none either."""
    standard = tape.map_to_standard_wires()
    return [wire for _, wire in sorted(zip(standard.wires, tape.wires, strict=True))]


def _nested(tape: Any, result: Any) -> list[Any]:
    groups = result if tape.shots.has_partitioned_shots else [result]
    return [group if len(tape.measurements) > 1 else [group] for group in groups]


def _estimates(items: list[tuple[int, Any]], rows: tuple[int, ...], group: int, results: Any) -> Any:
    columns = []
    for at, item in items:
        value = results[group][at]
        if isinstance(item, kinds.CountsMP):
            value = [np.average(list(each), weights=list(each.values())) for each in (value if rows else [value])]
        value = (np.asarray(value) if isinstance(value, list) else _array(value)).reshape(*rows, -1)
        columns.append(value.mean(-1, keepdims=True) if isinstance(item, kinds.SampleMP) else value)
    return np.concatenate(columns, axis=-1)


def _bits(item: Any, width: int, shots: int, rows: tuple[int, ...], group: int, at: int, results: Any) -> Any:
    value = results[group][at]
    if isinstance(item, kinds.SampleMP):
        return _array(value).reshape(*rows, shots, width)
    if isinstance(item, kinds.ProbabilityMP):
        table = np.rint(_array(value).astype(float).reshape(-1, 2**width) * shots).astype(int)
        each = [{f"{outcome:0{width}b}": row[outcome] for outcome in np.flatnonzero(row)} for row in table]
    else:
        each = value if rows else [value]
    counts = [{str(bits)[::-1]: int(count) for bits, count in row.items()} for row in each]  # the first wire is left
    return counts if rows else counts[0]
