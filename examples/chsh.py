"""A Bell pair violates the CHSH inequality, by bits sampled in four pairs of bases.

qattest key new operator
python examples/chsh.py runs/chsh operator.key
qattest verify runs/chsh --signer operator.pub
"""

import sys
from math import pi

from qiskit import QuantumCircuit
from qiskit_aer.primitives import SamplerV2

import attest

SIGNS = {"ZZ": 1, "ZX": 1, "XZ": -1, "XX": 1}


def measured(bases):
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.ry(pi / 4, 0)
    for qubit, basis in enumerate(reversed(bases)):
        if basis == "X":
            circuit.h(qubit)
    return circuit.measure_all(inplace=False)


def main(folder, key):
    with attest.Run(folder, key=key) as run:
        results = run.wrap(SamplerV2()).run([measured(bases) for bases in SIGNS], shots=10_000).result()
        parities = [result.data.meas.expectation_values("ZZ") for result in results]
        value = sum(sign * parity for sign, parity in zip(SIGNS.values(), parities, strict=True))
        run.conclude("chsh", value, observable=SIGNS)
    print(f"S = {value:.3f}; no local theory exceeds 2.")


if __name__ == "__main__":
    main(*sys.argv[1:])
