"""Qiskit's standard gates: their names in the text, and definitions for those that stdgates.inc lacks.

The definitions are written out here, exact in global phase, so that the text does not follow Qiskit's releases.
"""

from collections.abc import Callable
from functools import cache

from qiskit.circuit import CircuitInstruction, Gate
from qiskit.circuit.library import get_standard_gate_name_mapping

from provenance.qiskit_private import standard_maker

STDGATES = frozenset(
    "p x y z h s sdg t tdg sx rx ry rz cx cy cz cp crx cry crz ch swap ccx cswap cu id u1 u2 u3 CX phase cphase".split()  # noqa: SIM905
)

# OpenQASM 3 and Qiskit give these names different global phases, so the canonical text avoids them.
PHASE_DISPUTED = frozenset({"U", "u2", "u3"})
RENAMED = {"u2": "qiskit_u2", "u3": "qiskit_u3"}


def _zz(angle: str, before: str = "", after: str = "") -> str:
    return f"{before}cx q0, q1; rz({angle}) q1; cx q0, q1;{after}"


def _xx(angle: str) -> str:
    return _zz(angle, "h q0; h q1; ", " h q0; h q1;")


def _yy(angle: str) -> str:
    return _zz(angle, "rx(pi/2) q0; rx(pi/2) q1; ", " rx(-pi/2) q0; rx(-pi/2) q1;")


_BODIES = {
    "c3sx": "ctrl(3) @ sx q0, q1, q2, q3;",
    "ccz": "h q2; ccx q0, q1, q2; h q2;",
    "cs": "cp(pi/2) q0, q1;",
    "csdg": "cp(-pi/2) q0, q1;",
    "csx": "h q1; cp(pi/2) q0, q1; h q1;",
    "cu1": "cp(a0) q0, q1;",
    "cu3": "cu(a0, a1, a2, 0) q0, q1;",
    "dcx": "cx q0, q1; cx q1, q0;",
    "ecr": "gphase(-pi/4); s q0; sx q1; cx q0, q1; x q0;",
    "iswap": "s q0; s q1; cz q0, q1; swap q0, q1;",
    "qiskit_u2": "p(a1) q0; ry(pi/2) q0; p(a0) q0;",
    "qiskit_u3": "p(a2) q0; ry(a0) q0; p(a1) q0;",
    "r": "rz(-a1) q0; rx(a0) q0; rz(a1) q0;",
    "rcccx": "ctrl(2) @ rz(-pi) q0, q1, q3; ctrl(3) @ x q0, q1, q2, q3; ctrl(2) @ s q0, q1, q2;",
    "rccx": "cz q0, q2; ccx q0, q1, q2; cp(pi/2) q0, q1;",
    "rxx": _xx("a0"),
    "ryy": _yy("a0"),
    "rzx": _zz("a0", "h q1; ", " h q1;"),
    "rzz": _zz("a0"),
    "sxdg": "h q0; sdg q0; h q0;",
    "u": "p(a2) q0; ry(a0) q0; p(a1) q0;",
    "xx_minus_yy": f"rz(-a1) q1; {_xx('a0/2')} {_yy('-a0/2')} rz(a1) q1;",
    "xx_plus_yy": f"rz(a1) q0; {_xx('a0/2')} {_yy('a0/2')} rz(-a1) q0;",
}
_ALIASES = {"U": "u", "CX": "cx", "phase": "p", "cphase": "cp", "gphase": "global_phase"}
_ALIASES |= {written: name for name, written in RENAMED.items()}
_ALIASES |= {"c3sqrtx": "c3sx", "rc3x": "rcccx"}  # as OpenQASM 2 has them
_QISKIT = get_standard_gate_name_mapping()

# A specimen of each standard gate, by every name that a text may call it.
STANDARD: dict[str, Gate] = {name: _QISKIT[_ALIASES.get(name, name)] for name in (*STDGATES, *_BODIES, *_ALIASES)}


@cache
def makers() -> dict[str, tuple[int, int, Callable[..., CircuitInstruction]]]:
    return {name: standard_maker(specimen) for name, specimen in STANDARD.items()}


def signature(angles: int, qubits: int, kind: str = "") -> str:
    """What follows the name in the declaration of a gate."""
    arguments = f"({', '.join(f'{kind}a{i}' for i in range(angles))})" if angles else ""
    return f"{arguments} {', '.join(f'q{i}' for i in range(qubits))}"


DEFINITIONS = {
    name: f"gate {name}{signature(len(STANDARD[name].params), STANDARD[name].num_qubits)} {{ {body} }}"
    for name, body in _BODIES.items()
}
