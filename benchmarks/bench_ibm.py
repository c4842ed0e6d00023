"""What a submission to IBM costs as its run grows, against the stand-in on loopback."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row


def run() -> Iterator[Row]:
    from click.testing import CliRunner
    from qiskit import QuantumCircuit
    from qiskit_ibm_runtime import QiskitRuntimeService, SamplerV2

    import attest
    from attest.cli import main
    from tests.support.ibm_stand_in import StandIn

    circuit, costs = QuantumCircuit(1, 1), []
    circuit.measure(0, 0)
    with StandIn(), tempfile.TemporaryDirectory() as folder:
        CliRunner().invoke(main, ["key", "new", f"{folder}/operator"])
        with attest.Run(Path(folder, "run"), f"{folder}/operator.key") as signed:
            sampler = signed.wrap(SamplerV2(QiskitRuntimeService().backend("ibm_fez")))
            for stages in (100, 900):
                for _ in range(stages):
                    signed.attest("padding", files={"file": b"x"})
                sampler.run([circuit], shots=10).result()  # it syncs the padding, once
                each = []
                for _ in range(5):
                    start = time.thread_time()
                    sampler.run([circuit], shots=10).result()
                    each.append(time.thread_time() - start)
                costs.append(statistics.median(each))
    measured = f"{costs[0]:.3f} s; {costs[1]:.3f} s; {costs[1] / costs[0]:.2f}x"
    yield Row(
        "Median CPU of an IBM job after 100 and 1,000 stages", measured, "at most 1.3x", costs[1] <= 1.3 * costs[0]
    )
