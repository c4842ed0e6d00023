"""Names that must survive (classical registers, variables, a backend's own gates), as identifiers."""

import re

from provenance.qasm import limits
from provenance.qasm.standard_gates import STANDARD

KEYWORDS = frozenset(
    """OPENQASM include defcalgrammar def cal defcal gate opaque extern box let break continue if else end return for
    while in switch case default nop pragma input output const readonly mutable qreg qubit creg bool bit int uint
    float angle complex array void duration stretch gphase inv pow ctrl negctrl durationof delay reset measure
    barrier im true false""".split()  # noqa: SIM905
)
_BUILT_IN = frozenset(
    """pi tau euler arccos arcsin arctan ceiling cos exp floor log mod popcount rotl rotr sin sqrt tan real imag
    sizeof abs sign""".split()  # noqa: SIM905
)
_PLAIN = re.compile(r"(?!(?:q|[apqi]\d+|g_[0-9a-f]{16})\Z)[A-Za-z][A-Za-z0-9_]*")
_ESCAPED = re.compile(r"_u((?:[0-9a-f]{2})*)")

ALL_CLBITS = "_c"  # holds the classical bits when the registers do not simply divide them up


def escape(name: str) -> str:
    """The name itself, or its bytes in hex if it is no identifier or is taken."""
    limits.check(len(name.encode()), 500, "bytes in a name")
    if _PLAIN.fullmatch(name) and not (name in KEYWORDS or name in _BUILT_IN or name in STANDARD):
        return name
    return f"_u{name.encode().hex()}"


def unescape(identifier: str) -> str:
    escaped = _ESCAPED.fullmatch(identifier)
    return bytes.fromhex(escaped[1]).decode() if escaped else identifier
