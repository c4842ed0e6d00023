"""Where a job holds the qubits of its source, and in which bases, going by what the run declares.

The operator's side proposes readings from this. Where circuits are approved, the verifier uses proofs instead.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, reduce
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from provenance.circuits.paulis import PAULIS
from provenance.format.arrays import Array
from provenance.format.qubit_layout import Layout
from provenance.jobs import Transpile
from provenance.results.records import Reading
from verifier.core.evidence import Evidence
from verifier.recomputation import PubRef

if TYPE_CHECKING:
    from qiskit.circuit import CircuitInstruction, QuantumCircuit

Wires: TypeAlias = tuple[int | None, ...]
Turn: TypeAlias = tuple[str, tuple[float, ...]]
"""A gate on one qubit that may be a change of basis: its name and angles."""

TURNS = frozenset({"h", "s", "sdg", "sx", "sxdg", "rx", "ry", "rz"})


class Readout(NamedTuple):
    """A sampler's circuit, in three parts."""

    body: Hashable
    turns: tuple[tuple[Turn, ...], ...]
    """For each qubit of the source, the quarter turns that follow the body."""
    wires: Wires


class Wiring:
    def __init__(self, run: Evidence) -> None:
        self._run, self._claims = run, defaultdict[str, list[Transpile]](list)
        for stage in run.of_kind(Transpile):
            claim = stage.record(Transpile)
            self._claims[claim.compiled].append(claim)
        self._readout = cache(self._read)

    def qubits(self, pub: PubRef) -> list[Wires]:
        """Each declared place of the source's qubits at the end of an estimator's circuit."""
        layouts = [claim.layout for claim in self._claims[pub.record.circuit]] or [pub.record.layout]
        whole = tuple(range(self._run.circuit(pub.record.circuit).num_qubits))
        return list(dict.fromkeys(layout.final if layout else whole for layout in layouts))

    def readout(self, pub: PubRef) -> Readout:
        claims = self._claims[pub.record.circuit]
        return self._readout(*((claims[0].source, None) if claims else (pub.record.circuit, pub.record.layout)))

    def gates(self, pub: PubRef, reading: Reading) -> Hashable:
        """Equal for two readings only if, at equal values, they are of one state."""
        if pub.record.observables:
            claims = self._claims[pub.record.circuit]
            placed = (claim for claim in claims if not claim.layout or claim.layout.final == reading.wires)
            return next((claim.source for claim in placed), (pub.record.circuit, reading.wires))
        body, turns, _ = self.readout(pub)
        starts = []
        for own, letter in zip(turns, reading.bases.ljust(len(turns), "Z"), strict=False):
            starts.append(own[: next((at for at in range(len(own), -1, -1) if _basis(own[at:]) == letter), None)])
        return body, tuple(starts)

    def _read(self, digest: str, layout: Layout | None) -> Readout:
        circuit = self._run.circuit(digest)
        body, turns, bits = _split(circuit)
        qubits = layout.final if layout else range(circuit.num_qubits)
        return Readout(body, tuple(tuple(turns[qubit]) for qubit in qubits), tuple(map(bits.get, qubits)))


def skeleton(circuit: "QuantumCircuit") -> Hashable:
    """Equal for the circuits that come of binding values into one. A custom gate's name changes with its angles."""
    gates = (item for item in circuit.data if item.name not in ("measure", "barrier"))
    return tuple((item.is_standard_gate() and item.name, len(item.qubits)) for item in gates)


def _split(circuit: "QuantumCircuit") -> tuple[Hashable, dict[int, list[Turn]], dict[int, int]]:
    body: list[Hashable] = []
    turns, bits, closed, written = defaultdict[int, list[Turn]](list), dict[int, int](), set[int](), set[int]()
    for item in reversed(circuit.data):
        if item.name == "barrier":
            continue
        on, into = ([circuit.find_bit(bit).index for bit in side] for side in (item.qubits, item.clbits))
        if item.name == "measure" and on[0] not in {*closed, *bits} and not turns[on[0]] and into[0] not in written:
            bits[on[0]] = into[0]
        elif closed.isdisjoint(on) and _is_turn(item):
            turns[on[0]].insert(0, (item.name, tuple(map(float, item.params))))
        else:
            closed.update(on)
            body.append((item.name, tuple(map(str, item.params)), tuple(on), tuple(into)))
        written.update(into)
    return tuple(body), turns, bits


def _is_turn(item: "CircuitInstruction") -> bool:
    quarters = (isinstance(angle, float) and math.isclose(abs(angle), math.pi / 2) for angle in item.params)
    return item.name in TURNS and item.is_standard_gate() and all(quarters)


def bases(turns: Sequence[tuple[Turn, ...]]) -> Iterator[str]:
    """Each way to take one qubit's turns in several circuits as a shared start and a change to a basis for each.

    The longest shared start comes first.
    """
    for cut in range(min(map(len, turns)), -1, -1):
        if len({each[:cut] for each in turns}) == 1:
            letters = "".join(_basis(each[cut:]) for each in turns)
            if len(letters) == len(turns):
                yield letters


@cache
def _basis(turns: tuple[Turn, ...]) -> str:
    """The Pauli that these gates turn into Z, if there is one."""
    from qiskit.circuit.library import get_standard_gate_name_mapping

    gates = get_standard_gate_name_mapping()
    matrices = [gates[name].base_class(*angles).to_matrix() for name, angles in reversed(turns)]
    unitary: Array = reduce(np.matmul, matrices, np.eye(2))
    read = unitary.conj().T @ PAULIS["Z"] @ unitary
    return "".join(letter for letter, matrix in PAULIS.items() if np.allclose(read, matrix, 0, 1e-8))
