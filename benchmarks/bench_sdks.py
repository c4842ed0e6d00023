"""What attestation adds to a loop of small jobs in PennyLane, Cirq and Braket, beside devqubit.

devqubit has its own environment. Name that environment's Python in DEVQUBIT_SDKS_PYTHON, or one is built in the
temporary folder.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

DEVQUBIT = ("devqubit[braket,cirq,pennylane]==0.1.12",)
LOOP, QUBITS, LAYERS, SHOTS = 60, 4, 3, 256
PLACES = [(layer, qubit) for layer in range(LAYERS) for qubit in range(QUBITS)]
NAMES = [f"t{at}" for at in range(len(PLACES))]


def in_pennylane():
    import pennylane as qml

    def circuit(values):
        for value, (_, qubit) in zip(values, PLACES, strict=True):
            qml.RY(value, qubit)
            qml.CNOT([qubit, (qubit + 1) % QUBITS])
        return qml.counts()

    def job(device, values):
        return qml.QNode(circuit, device, shots=SHOTS)(values)

    return lambda: qml.device("default.qubit", wires=QUBITS), job


def in_cirq():
    import cirq
    import sympy

    qubits, circuit = cirq.LineQubit.range(QUBITS), cirq.Circuit()
    for name, (_, at) in zip(NAMES, PLACES, strict=True):
        circuit += [cirq.ry(sympy.Symbol(name))(qubits[at]), cirq.CX(qubits[at], qubits[(at + 1) % QUBITS])]
    circuit += cirq.measure(*qubits, key="m")

    def job(sampler, values):
        return sampler.run(circuit, param_resolver=dict(zip(NAMES, values, strict=True)), repetitions=SHOTS)

    return cirq.Simulator, job


def in_braket():
    from braket.circuits import Circuit, FreeParameter
    from braket.devices import LocalSimulator

    circuit = Circuit()
    for name, (_, qubit) in zip(NAMES, PLACES, strict=True):
        circuit.ry(qubit, FreeParameter(name)).cnot(qubit, (qubit + 1) % QUBITS)

    def job(device, values):
        return device.run(circuit, shots=SHOTS, inputs=dict(zip(NAMES, values, strict=True))).result()

    return LocalSimulator, job


SDKS = {"PennyLane": in_pennylane, "Cirq": in_cirq, "Braket": in_braket}


def added(job, plain, wrapped, close):
    """CPU seconds added to a job: the median over pairs of jobs that take turns, and a share of closing the run."""
    differences = []
    for _ in range(LOOP + 3):
        values, spent = [random.uniform(0, 6) for _ in NAMES], []
        for device in (plain, wrapped):
            start = time.process_time()
            job(device, values)
            spent.append(time.process_time() - start)
        differences.append(spent[1] - spent[0])
    start = time.process_time()
    close()
    return statistics.median(differences[3:]) + (time.process_time() - start) / LOOP


def qattest_loop(folder, name, make, job):
    import attest

    run = attest.Run(Path(folder, name), Path(folder, "operator.key"))
    return added(job, make(), run.wrap(make()), run.seal)


def devqubit_loop(folder, name, make, job):
    """By default it logs only the first job of a loop."""
    os.environ["DEVQUBIT_HOME"] = str(Path(folder, "devqubit"))
    from devqubit import track

    stack = ExitStack()
    run = stack.enter_context(track(project=name))
    return added(job, make(), run.wrap(make(), log_every_n=-1), stack.close)


def run():
    from attest.signing import new_key
    from benchmarks.bench_jobs import devqubit_python
    from benchmarks.harness import Row

    peer_python = os.environ.get("DEVQUBIT_SDKS_PYTHON") or devqubit_python("qattest-devqubit-sdks", DEVQUBIT)
    with tempfile.TemporaryDirectory() as folder:
        new_key(Path(folder, "operator"))
        ours, peers = (
            json.loads(subprocess.check_output([python, "-W", "ignore", "-P", __file__, loop, folder], cwd=folder))
            for python, loop in ((sys.executable, "qattest_loop"), (peer_python, "devqubit_loop"))
        )
    for name, own, peer in zip(SDKS, ours, peers, strict=True):
        measured = f"{own * 1e3:.2f} ms, signed; devqubit {peer * 1e3:.1f} ms, unsigned; {peer / own:.1f}x"
        yield Row(f"Added to each small {name} job", measured, "10x", own * 10 <= peer)


if __name__ == "__main__":
    print(json.dumps([globals()[sys.argv[1]](sys.argv[2], name, *sdk()) for name, sdk in SDKS.items()]))
