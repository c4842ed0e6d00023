"""The type `angle`, and sized integers, against the values in the OpenQASM 3 specification."""

from math import pi, sin

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provenance.errors import InputError
from provenance.qasm import load_qasm
from tests.support.qasm import HEADER

SIZED = "const angle[4] a = 7*(pi/8); const angle[4] b = pi/8; const angle[4] c = 5*(pi/4); const uint[4] two = 2;"


def turned(text, *values):
    circuit = load_qasm(f"{HEADER}qubit q; {text}").assign_parameters(values)
    return [item.params[0] for item in circuit.data]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("a + b", pi),
        ("b - a", 5 * pi / 4),
        ("a / two", 3 * pi / 8),
        ("two * c", pi / 2),
        ("c * 2 / 2", pi / 4),
        ("c / b", 10),
        ("-b", 15 * pi / 8),
        ("c + pi", pi / 4),
        ("float(c) * 2", 5 * pi / 2),
        ("sin(c)", sin(5 * pi / 4)),
    ],
)
def test_arithmetic_wraps(expression, value):
    assert turned(f"{SIZED} rz({expression}) q;") == [pytest.approx(value)]


@given(st.integers(1, 30), st.integers(-(2**31), 2**31), st.integers(0, 2**31), st.integers(0, 2**31))
def test_an_angle_is_an_unsigned_integer(width, first, second, factor):
    size = 2**width
    first, second, factor = first % (2 * size) - size, second % size, factor % size
    declared = f"const angle[{width}] a = tau*{first}/{size}; const angle[{width}] b = tau*{second}/{size};"
    expected = (first - second * factor) % size * 2 * pi / size
    assert turned(f"{declared} rz(a - b * {factor}) q;") == [pytest.approx(expected)]


def test_constants_counters_and_inputs():
    assert turned("const angle[3] a = 0.7; const angle[1] b = a * 3; rz(a) q; rz(b) q;") == [pi / 4, pi]
    assert turned("const angle a = 1e-7; rz(a) q;") == [1e-7]
    assert turned("for angle a in {pi/2, -pi/2} { rz(3 * a) q; }") == pytest.approx([3 * pi / 2, pi / 2])
    assert turned("input angle t; rz(t) q; rz(t / 4) q; rz(3 * float(t)) q;", 5.0) == [5, 1.25, 15]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("input angle t; rz(2 * t) q;", "wraps round"),
        ("input angle t; rz(-t) q;", "wraps round"),
        ("input angle[4] t; rz(t / 2) q;", "wraps round"),
        ("input array[angle[32], 2] t; rz(t[0] + t[1]) q;", "wraps round"),
        ("input float x; const angle a = 1; rz(x + 1 + a) q;", "wraps round"),
        ("const angle a = 1; rz(a * 0.5) q;", "wraps round"),
        ("const angle a = 1; rz(a * a) q;", "wraps round"),
        ("const angle a = 1; rz(2 / a) q;", "wraps round"),
        ("const angle a = 1; rz(a ** 2) q;", "wraps round"),
        ("const angle a = 1; rz(exp(a)) q;", "wraps round"),
        ("const angle a = 1; rz(a / 0) q;", "not valid"),
        ("const angle a = 1e999;", "not valid"),
        ("const angle[4] a = 1; const angle[5] b = 1; rz(a + b) q;", "same width"),
        ("const angle[999] a = 1;", "bits in an angle"),
        ("const uint[3] k = 8;", "does not fit"),
        ("const int[3] k = 4;", "does not fit"),
        ("const uint k = -2;", "does not fit"),
    ],
)
def test_what_cannot_be_kept_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        load_qasm(f"{HEADER}qubit q; {text}")


@pytest.mark.parametrize(
    ("expression", "value"),
    [("m - n", 9), ("m + wide", 212), ("m * 2", 24), ("n - m", None), ("m * n / n", None), ("m + n + n", None)],
)
def test_sized_integers_never_outgrow_their_type(expression, value):
    text = f"const uint[4] m = 12; const uint[4] n = 3; const uint[8] wide = 200; rz({expression}) q;"
    if value is None:
        with pytest.raises(InputError, match="wraps round"):
            turned(text)
    else:
        assert turned(text) == [value]
