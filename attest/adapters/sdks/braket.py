"""Amazon Braket's local simulators. A circuit's free parameters are its inputs, ordered by name."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from braket.circuits import Circuit, observables, result_types
from braket.circuits.serialization import IRType
from braket.devices import LocalSimulator
from braket.ir.openqasm import Program as BraketProgram

from attest.adapters.recording import Program, loaded
from attest.adapters.sdks import common
from attest.adapters.sdks.common import refuse
from provenance.results.operators import Operator

NOISELESS = {"StateVectorSimulator", "DensityMatrixSimulator"}
LETTERS = {observables.X: "X", observables.Y: "Y", observables.Z: "Z"}
TURNS = {"X": "h {0};", "Y": "sdg {0}; h {0};", "H": "ry(-pi / 4) {0};", "Z": "", "I": ""}
"""What Braket does to a qubit before it samples an observable."""
INPUT = re.compile(r"\binput\s+float(?:\[\d+\])?\s+(\w+)\s*;")
Terms = list[tuple[dict[int, str], complex]]


class _Part(NamedTuple):
    program: Program
    read: Callable[[Any], Any]


class _Same:
    """A circuit as a key, which is equal while it holds the very same instructions. Writing it out takes longer."""

    def __init__(self, circuit: Any) -> None:
        self.circuit, self._items = circuit, (*circuit.instructions, *circuit.result_types)
        self._ids = tuple(map(id, self._items))

    def __hash__(self) -> int:
        return hash(self._ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self._ids == other._ids


def run_task(
    run: Any, device: Any, /, task_specification: Any, shots: Any = None, inputs: Any = None, *args: Any, **kwargs: Any
) -> Any:
    _require_local(device)
    call = partial(device.run, task_specification, shots, inputs, *args, **kwargs)
    return _signed(run, device, [_part(task_specification, shots, inputs)], call, lambda task: [task.result()])


def run_batch(
    run: Any,
    device: Any,
    /,
    task_specifications: Any,
    shots: Any = 0,
    max_parallel: Any = None,
    inputs: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    _require_local(device)
    tasks = task_specifications if isinstance(task_specifications, list | tuple) else None
    rows = inputs if inputs and not isinstance(inputs, dict) else None
    count = len(tasks if tasks is not None else rows or [None])
    pairs = zip(tasks or [task_specifications] * count, rows or [inputs] * count, strict=False)
    call = partial(device.run_batch, task_specifications, shots, max_parallel, inputs, *args, **kwargs)
    return _signed(run, device, [_part(task, shots, row) for task, row in pairs], call, lambda batch: batch.results())


def observable(run: Any, given: Any) -> Operator:
    return _operator(_terms(given))


def _require_local(device: Any) -> None:
    if not isinstance(device, LocalSimulator):
        refuse(f"A task on {type(device).__name__}", "Run it unwrapped, and give its result to run.record.")


def _signed(run: Any, device: Any, parts: list[_Part], call: Callable[[], Any], results: Callable[[Any], Any]) -> Any:
    def read(returned: Any) -> list[Any]:
        return [part.read(result) for part, result in zip(parts, results(returned), strict=True)]

    noiseless = device.name in NOISELESS and not getattr(device, "_noise_model", None)  # it has no public name
    programs = [part.program for part in parts]
    return common.signed(run, programs, call, read, backend=f"braket.{device.name}", noiseless=noiseless)


def _part(task: Any, shots: int | None, inputs: Any) -> _Part:
    if not isinstance(task, Circuit | BraketProgram):
        refuse(f"A task of the kind {type(task).__name__}", "Run a Circuit, or an OpenQASM Program.")
    own = isinstance(task, Circuit)
    source = _program(_Same(task)) if own else task
    text, names = _text(source.source, own)
    given = {**(source.inputs or {}), **(inputs or {})}
    if missing := [name for name in names if name not in given]:
        refuse(f"A circuit with no value for {missing[0]}", "Give it in inputs.")
    values, asked = [given[name] for name in names], task.result_types if own else []
    if asked and not shots:
        operators = [each for kind in asked for each in _exact(kind, sorted(map(int, task.qubits)))]
        return _Part(Program(text, values, observables=operators), lambda result: np.hstack(result.values))
    if not shots:
        refuse("A task with no shots, unless it is a Circuit with result types,")
    if asked:
        text += _readout(asked, sorted(map(int, task.qubits)))
        return _Part(Program(text, values, shots), lambda result: result.measurements)
    qubits = _measured(text)

    def read(result: Any) -> Any:
        return result.measurements[:, [result.measured_qubits.index(qubit) for qubit in qubits]]

    return _Part(Program(text, values, shots), read)


@lru_cache(maxsize=32)
def _program(same: _Same) -> Any:
    return same.circuit.to_ir(IRType.OPENQASM)


@lru_cache(maxsize=256)
def _text(source: str, generated: bool) -> tuple[str, list[str]]:
    """With the names of its inputs. Braket declares those in an order that differs from one process to the next."""
    if not generated:
        return source, INPUT.findall(re.sub(r"//[^\n]*|/\*.*?\*/", "", source, flags=re.DOTALL))
    names = sorted(INPUT.findall(source), key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))
    body = re.sub(r"(?m)^(#pragma braket (result .*|verbatim)|OPENQASM 3.0;)$", "", INPUT.sub("", source))
    if pragma := re.search(r"#pragma braket (\w+)", body):
        refuse(f"A circuit with a {pragma[1]} instruction", "Use named gates, and give noise to the simulator.")
    return "\n".join(["OPENQASM 3.0;", *(f"input float {name};" for name in names), body, ""]), names


@lru_cache(maxsize=256)
def _measured(text: str) -> list[int]:
    """The qubit behind each bit."""
    circuit = loaded(text).circuit
    pairs = [(item.clbits[0], item.qubits[0]) for item in circuit.data if item.name == "measure"]
    read = dict(pairs)
    if not 0 < len(set(read.values())) == len(pairs) == circuit.num_clbits:
        refuse("A program that does not measure one qubit of its own into each bit")
    return [circuit.find_bit(read[bit]).index for bit in circuit.clbits]


def _factors(given: Any, qubits: list[int]) -> Iterator[tuple[Any, list[int]]]:
    """The factors of a product, each with its qubits."""
    for factor in given.factors if isinstance(given, observables.TensorProduct) else [given]:
        yield factor, qubits[: factor.qubit_count]
        qubits = qubits[factor.qubit_count :]


def _targets(kind: Any, every: list[int]) -> list[list[int]]:
    """An observable with no target is measured on each qubit in turn."""
    if isinstance(kind.observable, observables.Sum) or kind.observable.coefficient != 1:
        refuse("An observable with coefficients, which the local simulators do not take,", "Ask for each term.")
    return [list(map(int, kind.target))] if kind.target else [[qubit] for qubit in every]


def _exact(kind: Any, every: list[int]) -> list[Operator]:
    if isinstance(kind, result_types.Probability):
        return common.projectors(list(map(int, kind.target)) or every)
    if not isinstance(kind, result_types.Expectation):
        refuse(f"The exact result {kind.name}", "Ask for expectation or probability, or use shots.")
    return [_operator(_terms(kind.observable, qubits)) for qubits in _targets(kind, every)]


def _readout(asked: list[Any], every: list[int]) -> str:
    """Braket works result types out from shots of every qubit, in the basis of its observables."""
    turns = {}
    for kind in (kind for kind in asked if hasattr(kind, "observable")):
        for factor, on in (pair for qubits in _targets(kind, every) for pair in _factors(kind.observable, qubits)):
            if factor.name not in TURNS:
                refuse(f"Shots of a {factor.name} observable", "Use X, Y, Z and H.")
            if factor.name != "I":
                turns[on[0]] = TURNS[factor.name].format(f"q[{on[0]}]")
    return "\n".join([*turns.values(), common.measured(every, "b")])


def _terms(given: Any, qubits: list[int] | None = None) -> Terms:
    if isinstance(given, observables.Sum):
        return [term for summand in given.summands for term in _terms(summand)]
    terms: Terms = [({}, given.coefficient)]
    for factor, on in _factors(given, qubits or list(map(int, given.targets or ()))):
        if isinstance(factor, observables.I):
            continue
        if not on:
            refuse(f"The observable {factor.name} with no qubit", "Name its qubit, as in Z(0).")
        parts: Terms = [({on[0]: LETTERS[type(factor)]}, 1)] if type(factor) in LETTERS else _paulis(factor, on)
        terms = [(letters | more, weight * share) for letters, weight in terms for more, share in parts]
    return terms


def _paulis(factor: Any, qubits: list[int]) -> Terms:
    from qiskit.quantum_info import SparsePauliOp

    pairs = SparsePauliOp.from_operator(factor.to_matrix() / factor.coefficient, atol=1e-12, rtol=0).to_list()
    return [({q: a for q, a in zip(qubits, label, strict=True) if a != "I"}, weight) for label, weight in pairs]


def _operator(terms: Terms) -> Operator:
    return common.operator(terms, {qubit: qubit for letters, _ in terms for qubit in letters})
