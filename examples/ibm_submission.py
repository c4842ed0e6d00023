"""A GHZ state on an IBM device: compile, submit, and verify against IBM's own record.

This uses your saved account and its QPU time. To try it with neither:

    qattest key new operator
    python examples/ibm_stand_in.py python examples/ibm_submission.py runs/ghz operator.key operator.pub
"""

import sys

from qiskit import QuantumCircuit
from qiskit_ibm_runtime import QiskitRuntimeService, SamplerV2

import attest
import verifier


def main(folder, key, public_key, device="ibm_fez"):
    ghz = QuantumCircuit(3)
    ghz.h(0)
    ghz.cx([0, 1], [1, 2])
    ghz.measure_all()

    service = QiskitRuntimeService()
    backend = service.backend(device)
    with attest.Run(folder, key=key) as run:
        isa = run.transpile(ghz, backend, optimization_level=2)
        job = run.wrap(SamplerV2(backend)).run([isa], shots=100)
        print(f"job {job.job_id()}: {job.result()[0].data.meas.get_counts()}")

    verdict = verifier.verify(folder, signer=public_key, service=service)
    print(verdict.decision, *(finding.message for finding in verdict.findings))


if __name__ == "__main__":
    main(*sys.argv[1:])
