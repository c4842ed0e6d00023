"""Where a compiler says that it put a circuit's qubits, and which blocks it built. QASM carries neither; records do."""

from typing import TYPE_CHECKING

from provenance.format.records import Record

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


class Block(Record, frozen=True, omit_defaults=True):
    """One of Qiskit's library blocks, by the arguments that make it. It is a hint, for the verifier to check."""

    kind: str
    qubits: int
    numbers: tuple[int, ...]
    base: str = ""
    angles: tuple[float, ...] = ()


class Layout(Record, frozen=True):
    """Qubit i of the source starts on qubit `initial[i]` of the compiled circuit, and ends on `final[i]`."""

    initial: tuple[int, ...]
    final: tuple[int, ...]

    def fits(self, width: int) -> bool:
        """Whether each qubit of a source of that width has a place of its own, at the start and at the end."""
        sides = self.initial, self.final
        return all(len(side) == len(set(side)) == width and min(side, default=0) >= 0 for side in sides)


def layout_of(circuit: "QuantumCircuit") -> Layout | None:
    """The layout that Qiskit's compiler left on a circuit, if it left one."""
    if (layout := circuit.layout) is None:
        return None
    return Layout(tuple(layout.initial_index_layout(filter_ancillas=True)), tuple(layout.final_index_layout()))
