"""Texts that ask for far more than their size. The benchmark times how fast each is refused."""

from tests.support.qasm import HEADER


def _tower(first, rest, height, call):
    gates = "".join(f"gate g{i + 1}(t) a {{ {rest.replace('g(', f'g{i}(')} }}\n" for i in range(height))
    return f"input float x; qubit q; gate g0(t) a {{ {first} }}\n{gates}g{height}({call}) q;"


def _inputs(count):
    return f"input array[float, {count}] v; qubit q;"


def _product(first):
    return "*".join(f"(v[{first + i}] - 1)" for i in range(12))


_BOMBS = {
    "characters": lambda: " " * 2**26,
    "statements": lambda: "qubit q;" + "h q;" * 10**6,
    "comments": lambda: "/**/" * 3 * 10**6,
    "operators": lambda: "qubit q;" + f"rz({'1+' * 10**4}1) q;" * 1000,
    "qubits": lambda: "qubit[10**12] q;",
    "physical qubit": lambda: "h $999999999;",
    "classical bits": lambda: "bit[2**40] c;",
    "inputs": lambda: _inputs(10**9),
    "digits": lambda: f"qubit q; rz({'9' * 10**6}) q;",
    "brackets": lambda: f"qubit q; rz({'(' * 10**5}1{')' * 10**5}) q;",
    "signs": lambda: f"qubit q; rz({'-' * 10**6}1) q;",
    "blocks": lambda: "bit c;" + "if (c) " * 10**5,
    "doubling gates": lambda: _tower("h a;", "g(t) a; g(t) a;", 30, 1),
    "distinct gates": lambda: _tower("rz(t) a;", "g(2*t) a; g(2*t + 1) a;", 15, 1),
    "deep gates": lambda: _tower("h a;", "g(t) a;", 2000, 1),
    "doubling angle": lambda: _tower("rz(t) a;", "g(t*t) a;", 30, "x"),
    "branching angle": lambda: _tower("rz(t) a;", "g(sin(t)*cos(t)*tan(t)) a;", 30, "x"),
    "long sum": lambda: f"{_inputs(1)} rz({'+'.join(['v[0]'] * 10**6)}) q;",
    "products of sums": lambda: f"{_inputs(24)} rz({_product(0)} + {_product(12)}) q;",
    "quotients": lambda: (
        _inputs(9) + "".join(f"rz((v[0]+v[1]+v[2]+{i})*(v[3]+v[4]+v[5]+1)/v[6]/v[7]/v[8]) q;" for i in range(1, 2000))
    ),
    "long parity": lambda: f"bit c; if ({'^'.join('c' * 5000)}) {{ }}",
    "power": lambda: "qubit q; pow(1e18) @ h q;",
    "root": lambda: f"qubit[20] q; pow(0.5) @ ctrl(19) @ x {', '.join(f'q[{i}]' for i in range(20))};",
    "controls": lambda: "qubit q; ctrl(10**12) @ x q;",
    "loops": lambda: "qubit q;" + "for int i in [0:999] " * 4 + "h q;",
    "unrolled loops": lambda: "qubit[999] q;" + "for int i in [0:998] for int j in [0:998] rz(j) q[i + 0*j];",
    "broadcast": lambda: "qubit[16384] q;" + "h q;" * 1000,
    "barriers": lambda: "qubit[16384] q;" + "barrier;" * 1000,
    "wide conditions": lambda: "bit[65536] c;" + "if (c == 0) { }" * 1000,
    "wide jumps": lambda: "qubit[16384] q; bit c; while (c) { h q;" + "if (c) break;" * 1000 + "}",
    "Trotter steps": lambda: (
        '@qattest.data {"kind":"evolution","groups":[[["X",[0],1.0]]],"grouped":false,"formula":{"order":30,"reps":1,'
        '"insert_barriers":false,"cx_structure":"chain","wrap":false,"preserve_order":true}}\n'
        "defcal g(float[64] t) a {}"
    ),
}
NAMES = list(_BOMBS)


def bomb(name):
    return HEADER + _BOMBS[name]()
