"""Qiskit first imported on a thread that ends. A crash would end the process, so each case has its own."""

import subprocess
import sys

import pytest

from tests.support import ROOT

SCRIPT = """
import os, sys, threading, time
import {package}

def work():
    {call}
    from qiskit import QuantumCircuit
    for _ in range(50):
        QuantumCircuit(40).measure_all()

def in_turn():
    for _ in range(4):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        time.sleep(0.05)  # until the system has its stack back, to give to the next

in_turn()
if hasattr(os, "fork"):
    if not os.fork():
        in_turn()
        os._exit(0)
    sys.exit(os.wait()[1] != 0)
"""


@pytest.mark.parametrize(
    ("package", "call"),
    [
        ("provenance", "provenance.load_qasm('qubit q; h q;')"),
        ("verifier", "verifier.check_equivalence"),
        ("attest", "attest.AttestedKernel"),
        ("tests.support.ibm_stand_in", "pass"),
    ],
)
def test_successive_threads(package, call):
    script = SCRIPT.format(package=package, call=call)
    command = [sys.executable, "-W", "ignore", "-c", script]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_importing_the_packages_loads_no_qiskit_and_starts_no_thread():
    script = "import attest, verifier, sys, threading; print('qiskit' in sys.modules, threading.active_count())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False 1\n"
