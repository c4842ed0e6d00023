"""A box or a loop does not switch recomputation off."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorEstimator

from provenance import canonical_qasm
from tests.support.jobs import VALUES, ansatz, found


@pytest.mark.parametrize("block", [lambda c: c.box(), lambda c: c.for_loop(range(1))], ids=["box", "for"])
def test_a_value_forged_inside_a_block_is_blocked(bench, block):
    with block(nested := QuantumCircuit(2)):
        nested.compose(ansatz(False), inplace=True)
    with bench.run() as run:
        run.wrap(StatevectorEstimator()).run([(ansatz(False), "ZZ", VALUES)]).result()

    def nest(forgery):
        job = forgery["job-000001"]
        job.record["request"]["pubs"][0]["circuit"] = job.share(canonical_qasm(nested))

    def lie(forgery):
        nest(forgery)
        raw = forgery["job-000001"].array("results")
        raw[:8] = np.array([0.123]).view(np.uint8)
        forgery["job-000001"].set_array("results", raw)

    assert bench.verify(bench.forge(nest)).decision == "allow"
    found(bench.verify(bench.forge(lie)), "block", "is off by")
