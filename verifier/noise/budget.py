"""A circuit's error budget: how many faults a device is expected to make in one shot, and which qubits they reach.

Gates that only add noise must not earn a wider band, so a circuit has two budgets: as it ran, and as it needed to run.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from provenance.format.arrays import Floats
from verifier.noise.devices import Device

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from provenance.circuits.flatten import Step

VIRTUAL = frozenset(("rz", "p", "u1", "z", "s", "sdg", "t", "tdg", "id", "global_phase"))
NATIVE = frozenset(("cx", "cz", "ecr"))
MOST_PULSES, MOST_GATES = 3, 3
"""Any operation on one qubit takes two pulses and perhaps a flip, and any on a pair at most three gates."""
SPREAD = 0.5
"""The share of an observable on one qubit of a gate that is taken to reach the other."""
MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "ps": 1e-6, "dt": 4e-3}


class Op(NamedTuple):
    """Pulses on a qubit, gates on a pair, or with a count of 0 a measurement or a reset."""

    qubits: tuple[int, ...]
    times: int


@dataclass(frozen=True)
class Outline:
    """What of a circuit costs fidelity."""

    ran: tuple[Op, ...]
    needed: tuple[Op, ...]
    measured: dict[int, int]
    """By classical bit, the qubit that it read last."""
    delays: dict[int, float]
    branches: bool
    parameters: int

    @property
    def gates(self) -> int:
        return sum(op.times for op in self.needed if len(op.qubits) == 2)

    @property
    def skeleton(self) -> tuple[object, ...]:
        """Equal for circuits that differ in their angles and bases alone."""
        return *(op for op in self.ran if len(op.qubits) == 2), *self.measured.values()


@dataclass(frozen=True)
class Budget:
    total: float
    """Of gates and waiting, without the last readout."""
    reaching: dict[int, float]
    """By qubit, the part of the total that reaches its final state."""
    device: Device

    def of(self, qubits: Iterable[int] | None = None, flips: int = 2) -> float:
        """For an observable on those qubits, by default on all in use. A flip negates a term, so counts twice."""
        on = set(self.reaching if qubits is None else qubits)
        gates = min(self.total, sum(self.reaching.get(qubit, 0.0) for qubit in on))
        return gates + flips * sum(map(self.device.readout.worst, on))

    def parts(self, qubits: Sequence[int]) -> tuple[Floats, Floats]:
        """For each qubit, the faults that reach it and its error of readout."""
        gates = np.array([self.reaching.get(qubit, 0.0) for qubit in qubits])
        return gates, np.array([self.device.readout.worst(qubit) for qubit in qubits])


def outline(circuit: "QuantumCircuit") -> Outline:
    ran: list[Op] = []
    pulses: dict[int, int] = {}
    measured: dict[int, int] = {}
    branches, pairs = False, _Cancelling()
    for step in _steps(circuit):
        name, on = step.standard, step.qubits
        if len(on) == 1 and (name or step.is_gate):
            pairs.open.pop(on[0], None)
            if name not in VIRTUAL:
                pulses[on[0]] = pulses.get(on[0], 0) + 1
            continue
        ran += [Op((qubit,), pulses.pop(qubit)) for qubit in on if qubit in pulses]
        pairs.add(name, on, len(ran))
        if not name and step.item.is_control_flow():
            branches = True
        elif len(on) == 1:
            ran.append(Op(on, 0))
            measured |= dict.fromkeys(step.clbits, on[0])
        elif on:  # of a wider gate, which no device has, this is a rough count for an approved source
            times = 1 if name in NATIVE else 3 if name == "swap" or not name else 2
            ran += [Op((min(a, b), max(a, b)), times) for at, a in enumerate(on) for b in on[:at]]
    ran += [Op((qubit,), count) for qubit, count in pulses.items()]
    needed = _needed([op for at, op in enumerate(ran) if at not in pairs.cancelled])
    return Outline(tuple(ran), needed, measured, _delays(circuit), branches, circuit.num_parameters)


class _Cancelling:
    """Finds the gates that their neighbour undoes. Each native gate on a pair is its own inverse."""

    def __init__(self) -> None:
        self.cancelled: set[int] = set()
        self.open: dict[int, list[tuple[str, tuple[int, ...], int]]] = {}
        """By qubit, the native gates since its last step of any other kind, each with its place."""

    def add(self, name: str, on: tuple[int, ...], place: int) -> None:
        stacks = [self.open.setdefault(qubit, []) for qubit in on]
        undone = name in NATIVE and all(stacks) and stacks[0][-1] is stacks[1][-1] and stacks[0][-1][:2] == (name, on)
        gate = name, on, place
        for stack in stacks:
            if undone:
                self.cancelled |= {stack.pop()[2], place}
            else:
                stack.append(gate)


def _steps(circuit: "QuantumCircuit", outer: "Step | None" = None) -> Iterator["Step"]:
    """With the body of every branch, as if each were taken once."""
    from provenance.circuits.flatten import Flattener

    for step in Flattener().steps(circuit, *((outer.qubits, outer.clbits) if outer else ())):
        yield step
        if not step.standard and step.item.is_control_flow():
            for block in step.item.operation.blocks:
                yield from _steps(block, step)


def _needed(ran: Sequence[Op]) -> tuple[Op, ...]:
    """Without what no compiler needs: long runs on one qubit or one pair, and measurements or resets in a row."""
    kept: list[Op] = []
    runs: dict[int, list[Op]] = {}  # by qubit, the latest gates on one pair, or measurements, that it took part in
    waiting: dict[int, int] = {}
    for op in ran:
        on, times = op
        if len(on) == 1 and times:
            waiting[on[0]] = waiting.get(on[0], 0) + times
            continue
        run = runs.get(on[0])
        if run is None or run[0].qubits != on or run is not runs[on[-1]]:
            run = runs[on[0]] = runs[on[-1]] = []
        elif not times or len(run) == MOST_GATES:
            continue
        kept += [Op((qubit,), min(waiting.pop(qubit), MOST_PULSES)) for qubit in on if qubit in waiting]
        run.append(op)
        kept.append(op)
    return *kept, *(Op((qubit,), min(count, MOST_PULSES)) for qubit, count in waiting.items())


def _delays(circuit: "QuantumCircuit") -> dict[int, float]:
    """In microseconds, on qubits that have left their ground state."""
    delays: defaultdict[int, float] = defaultdict(float)
    used = set()
    for item in circuit.data if "delay" in circuit.count_ops() else ():
        if item.name == "delay" and item.qubits[0] in used:
            time = item.params[0] if isinstance(item.params[0], int | float) else np.inf
            delays[circuit.find_bit(item.qubits[0]).index] += min(time * MICROSECONDS.get(item.operation.unit, 1), 1e9)
        elif item.name not in ("delay", "barrier"):
            used.update(item.qubits)
    return dict(delays)


def allowance(approved: Outline, circuit: Outline) -> int:
    """The most two-qubit gates that `circuit` can need, if it is the approved one routed, and perhaps then undone."""
    pairs = {op.qubits for op in approved.ran if len(op.qubits) == 2}
    degrees = Counter(qubit for pair in pairs for qubit in pair)
    on_a_line = max(degrees.values(), default=0) <= 2 and len(pairs) < max(len(degrees), 1)
    doubled = bool(circuit.measured) and approved.parameters not in (0, circuit.parameters)
    return approved.gates * (1 + doubled) * (1 if on_a_line else 1 + len(degrees) // 2)


def fits(circuit: Outline, device: Device) -> bool:
    """Whether the device has the circuit's qubits and couplings."""
    return all(
        op.qubits[-1] < device.qubits and (len(op.qubits) == 1 or op.qubits in device.pairs) for op in circuit.ran
    )


def as_run(circuit: Outline, device: Device) -> Budget:
    waits = {qubit: time * device.decay.worst(qubit) for qubit, time in circuit.delays.items()}
    return _budget(circuit.ran, device, 1.0, waits)


def as_needed(circuit: Outline, ran: Budget, most_gates: int | None) -> Budget:
    excess, device = most_gates is not None and circuit.gates > most_gates, ran.device
    if not (excess or circuit.delays) and sorted(circuit.needed) == sorted(circuit.ran):
        return ran
    return _budget(circuit.needed, device, (most_gates or 0) / circuit.gates if excess else 1.0, {})


def _budget(ops: Sequence[Op], device: Device, share: float, waits: dict[int, float]) -> Budget:
    """Each gate starts as soon as it can. Then each qubit's observable goes back through the circuit, spreading."""
    clock: defaultdict[int, float] = defaultdict(float)
    pending = defaultdict(float, waits)  # faults on a qubit since its last gate
    entangled: set[int] = set()
    read: set[int] = set()
    costs: list[tuple[int, int, float]] = []
    for on, times in ops:
        a, b = on[0], on[-1]
        if a in read:  # so that measurement was not the last
            pending[a] += device.readout.worst(a) + device.readout_time * device.decay.worst(a)
            read.discard(a)
        if a == b:
            pending[a] += 1.5 * times * device.pulse.worst(a)
            clock[a] += times * device.pulse_time if times else device.readout_time * (a in entangled)
            if not times:
                read.add(a)
            continue
        start = max(clock[a], clock[b])
        idle = sum((start - clock[qubit]) * device.decay.worst(qubit) for qubit in on if qubit in entangled)
        costs.append((a, b, share * (1.25 * times * device.gate.worst(on) + idle + pending[a] + pending[b])))
        if share < 1:  # the pulses of a circuit that needs no gate still count
            pending[a], pending[b] = (min(pending[q], 1.5 * MOST_PULSES * device.pulse.worst(q)) for q in on)
        else:
            pending[a] = pending[b] = 0.0
        clock[a] = clock[b] = start + times * device.gate_time
        entangled.update(on)
    qubits = list(pending)
    support = dict(zip(qubits, np.eye(len(qubits)), strict=True))
    reaching = np.array([pending[qubit] for qubit in qubits])
    for a, b, cost in reversed(costs):
        first, second = support[a], support[b]
        either = np.maximum(first, second)
        reaching += cost * either
        support[a], support[b] = first + SPREAD * (either - first), second + SPREAD * (either - second)
    total = sum(cost for _, _, cost in costs) + sum(pending.values())
    return Budget(total, dict(zip(qubits, reaching.tolist(), strict=True)), device)
