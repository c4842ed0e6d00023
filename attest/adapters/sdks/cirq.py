"""Cirq's samplers, and its simulators' expectation values. A circuit's symbols are its inputs, ordered by name."""

import math
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cirq
import numpy as np
import sympy

from attest.adapters.recording import Program
from attest.adapters.sdks import common
from attest.adapters.sdks.common import Places, refuse
from provenance.qasm.names import escape
from provenance.results.operators import Operator

NOISELESS = (cirq.Simulator, cirq.DensityMatrixSimulator, cirq.CliffordSimulator)
POWERS: dict[Any, tuple[dict[float, str], str | None]] = {
    cirq.XPowGate: ({1: "x", 0.5: "sx"}, "rx"),
    cirq.YPowGate: ({1: "y"}, "ry"),
    cirq.ZPowGate: ({1: "z", 0.5: "s", -0.5: "sdg", 0.25: "t", -0.25: "tdg"}, "rz"),
    cirq.CZPowGate: ({1: "cz"}, "cp"),
    cirq.XXPowGate: ({}, "xx"),
    cirq.YYPowGate: ({}, "yy"),
    cirq.ZZPowGate: ({}, "zz"),
    cirq.HPowGate: ({1: "h"}, None),
    cirq.CXPowGate: ({1: "cx"}, None),
    cirq.SwapPowGate: ({1: "swap"}, None),
    cirq.CCXPowGate: ({1: "ccx"}, None),
}
"""The gates for some exponents, and the rotation for any. They may differ from Cirq's by a global phase."""


class _Converted(NamedTuple):
    qasm: str
    symbols: list[str]
    keys: list[str]
    places: Places


def run_sweep(run: Any, sampler: Any, /, program: Any, params: Any, repetitions: int = 1) -> Any:
    converted, points = _convert(run, program), list(cirq.to_resolvers(params))
    call = partial(sampler.run_sweep, program, points, repetitions)
    if not (converted.keys and repetitions and points):  # it gives an error of its own, or nothing
        return call()

    def read(results: Any) -> list[Any]:
        return [[np.hstack([result.records[key][:, 0] for key in converted.keys]) for result in results]]

    return _signed(run, sampler, Program(converted.qasm, _values(converted, points), repetitions), call, read)


def run_sweep_iter(run: Any, sampler: Any, /, *args: Any, **kwargs: Any) -> Any:
    return iter(run_sweep(run, sampler, *args, **kwargs))


def expectations(
    run: Any,
    simulator: Any,
    /,
    program: Any,
    observables: Any,
    params: Any,
    qubit_order: Any = cirq.QubitOrder.DEFAULT,
    initial_state: Any = None,
    permit_terminal_measurements: bool = False,
) -> Any:
    if initial_state is not None and not (isinstance(initial_state, int) and initial_state == 0):
        refuse("An initial_state", "Prepare the state with gates.")
    sums = [cirq.PauliSum.wrap(each) for each in (observables if isinstance(observables, list) else [observables])]
    converted = _convert(run, program, frozenset(qubit for each in sums for qubit in each.qubits))
    if converted.keys:
        refuse("An expectation value after a measurement", "Leave the measurement out, or sample the circuit.")
    points, operators = list(cirq.to_resolvers(params)), [_operator(each, converted.places) for each in sums]
    arguments = program, observables, points, qubit_order, initial_state, permit_terminal_measurements
    call = partial(simulator.simulate_expectation_values_sweep, *arguments)
    if not (points and operators):
        return call()
    recorded = Program(converted.qasm, _values(converted, points), observables=operators)
    return _signed(run, simulator, recorded, call, lambda values: [np.real(values)])


def expectations_iter(run: Any, simulator: Any, /, *args: Any, **kwargs: Any) -> Any:
    return iter(expectations(run, simulator, *args, **kwargs))


def observable(run: Any, given: Any) -> Operator:
    terms = cirq.PauliSum.wrap(given)
    return _operator(terms, common.places_in(run, map(_label, terms.qubits)))


def _signed(run: Any, sampler: Any, program: Program, call: Callable[[], Any], read: Callable[[Any], Any]) -> Any:
    kind = type(sampler)
    noiseless = kind in NOISELESS and sampler.noise == cirq.NO_NOISE
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
    # The precision is not public, and is single by default.
    single = getattr(sampler, "_dtype", None) != np.complex128
    return common.signed(run, [program], call, read, backend=name, noiseless=noiseless, single=single)


def _label(qubit: Any) -> Any:
    return qubit.x if isinstance(qubit, cirq.LineQubit) else qubit


def _operator(terms: Any, places: Places) -> Operator:
    pairs = (({_label(qubit): str(pauli) for qubit, pauli in term.items()}, term.coefficient) for term in terms)
    return common.operator(pairs, places)


def _values(converted: _Converted, points: list[Any]) -> Any:
    try:
        rows = [[float(point.value_of(name)) for name in converted.symbols] for point in points]
    except TypeError:
        refuse("A circuit with a symbol that has no real value", f"Give a number for each of {converted.symbols}.")
    return np.reshape(rows, (len(points), len(converted.symbols)))


def _convert(run: Any, circuit: Any, more: frozenset[Any] = frozenset()) -> _Converted:
    frozen = circuit.freeze()
    try:
        hash(frozen)
    except TypeError:  # a gate of the user's own need not be hashable
        converted = _converted.__wrapped__(frozen, more)
    else:
        converted = _converted(frozen, more)
    common.remember(run, converted.places)
    return converted


@lru_cache(maxsize=256)
def _converted(circuit: Any, more: frozenset[Any]) -> _Converted:
    qubits = sorted(circuit.all_qubits() | more)
    if any(qubit.dimension != 2 for qubit in qubits):
        refuse("A circuit of qudits")
    places = common.place([_label(qubit) for qubit in qubits])
    symbols = sorted(cirq.parameter_names(circuit), key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))
    inputs = {sympy.Symbol(name): sympy.Symbol(f"p{at}") for at, name in enumerate(symbols)}
    lines, keys, flipped = common.header(len(symbols), 1 + max(places.values(), default=0)), list[str](), set[int]()
    for whole in circuit.all_operations():
        for op in [whole] if _is_written(whole) else cirq.decompose(whole, keep=_is_written, on_stuck_raise=None):
            on = [places[_label(qubit)] for qubit in op.qubits]
            lines += [f"x q[{qubit}];" for qubit in on if qubit in flipped]
            flipped -= set(on)
            if isinstance(gate := op.gate, cirq.MeasurementGate):
                if gate.key in keys or gate.confusion_map:
                    refuse(f"The measurement {gate.key}, which is repeated or has a confusion map,")
                # An inverted bit is read from a flipped qubit, which is flipped back if it is used again.
                inverted = [qubit for qubit, invert in zip(on, gate.full_invert_mask(), strict=True) if invert]
                lines += [*(f"x q[{qubit}];" for qubit in inverted), common.measured(on, escape(gate.key))]
                keys.append(gate.key)
                flipped.update(inverted)
            elif on:
                lines.append(_statement(op, ", ".join(f"q[{qubit}]" for qubit in on), inputs))
    return _Converted("\n".join(lines), symbols, keys, places)


def _power(gate: Any) -> tuple[str | None, bool]:
    """Its name in OpenQASM, and whether that takes an angle."""
    for kind, (named, rotation) in POWERS.items():
        if isinstance(gate, kind):
            name = None if isinstance(gate, cirq.Rx | cirq.Rz) else named.get(gate.exponent)
            return name or rotation, not name
    return None, False


def _is_written(op: Any) -> bool:
    if isinstance(op.untagged, cirq.ClassicallyControlledOperation):
        return _is_written(op.untagged.without_classical_controls())
    whole = isinstance(op.gate, cirq.MeasurementGate | cirq.ResetChannel) or not op.qubits
    return bool(whole or _power(op.gate)[0] or (len(op.qubits) == 1 and cirq.has_unitary(op)))


def _statement(op: Any, on: str, inputs: dict[Any, Any]) -> str:
    if conditions := sorted(op.classical_controls, key=str):
        if not all(isinstance(each, cirq.KeyCondition) for each in conditions):
            refuse(f"The condition of {op!s:.60}", "Control it by a measurement's key alone.")
        text = _statement(op.without_classical_controls(), on, inputs)
        for condition in conditions:
            text = f"if ({escape(str(condition.key))} != 0) {{ {text} }}"
        return text
    name, turns = _power(op.gate)
    if name and turns:
        exponent = op.gate.exponent
        if cirq.is_parameterized(op):  # in decimals, as OpenQASM would divide 1/2 as whole numbers
            return f"{name}({(exponent * sympy.pi).xreplace(inputs).evalf(17)}) {on};"
        return f"{name}({float(exponent) * math.pi}) {on};"
    if name or isinstance(op.gate, cirq.ResetChannel):
        return f"{name or 'reset'} {on};"
    if len(op.qubits) > 1 or not cirq.has_unitary(op):
        refuse(f"The operation {op!s:.60}", "Only gates, measurements and resets are; give noise to the simulator.")
    before, tilt, after = cirq.deconstruct_single_qubit_matrix_into_angles(cirq.unitary(op))
    return f"u3({float(tilt)}, {float(after)}, {float(before)}) {on};"
