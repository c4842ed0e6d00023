"""`run.record`, with no SDK."""

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp

from attest import Program
from provenance import load_qasm
from provenance.errors import InputError
from tests.support.jobs import found
from tests.support.results import energy_policy

STATE = 'OPENQASM 3; include "stdgates.inc"; input float z; input float a; qubit[2] q; rx(z) q[0]; rx(a) q[1];'
FLIP = Program(STATE + "bit[2] c; c = measure q;", [np.pi, 0], 100)
SWEEP = Program(STATE, [[0, 1], [2, 3]], observables=["IZ", [("ZI", 2)]])
EXACT = np.cos(SWEEP.values) * [1, 2]


def test_counts_shots_and_values_are_recomputed(bench):
    with bench.run() as run:
        run.record([FLIP, SWEEP, FLIP], [{"01": 100}, EXACT, [[1, 0]] * 100], backend="mine", noiseless=True)
        assert run.conclude("z", np.cos(2), observable="IZ") == np.cos(2)
    verdict = bench.verify()
    assert (verdict.decision, verdict.coverage.checked) == ("allow", 3)
    assert [pub.data.c.get_counts() for pub in bench.jobs()[0].result()] == [{"01": 100}] * 2


@pytest.mark.parametrize(("program", "result", "decision"), [(FLIP, {"10": 100}, "hold"), (SWEEP, EXACT.T, "block")])
def test_results_in_another_order_are_not_allowed(bench, program, result, decision):
    with bench.run() as run:
        run.record(program, result, backend="mine", noiseless=True)
    assert bench.verify().decision == decision


def test_calling_a_backend_noisy_gains_nothing(bench):
    policy = energy_policy(bench, circuit=load_qasm(STATE), observable=SparsePauliOp("IZ"))
    with bench.run() as run:
        run.record(Program(STATE, [1, 1], observables=["IZ"]), -1, backend="mine")
        run.conclude("energy", observable="IZ")
    found(bench.verify(**policy), "hold", "the ideal value is 0.540302")


@pytest.mark.parametrize(
    ("program", "result", "message"),
    [
        (STATE, {}, "takes an attest.Program"),
        (FLIP, {"01": 99}, "add up to the 100 shots"),
        (FLIP, {1: 100}, "strings of 0 and 1, 2 long"),
        (FLIP, [[2, 0]] * 100, "0s and 1s"),
        (FLIP, None, "finite real numbers"),
        (FLIP._replace(shots=None), {}, "shots are a whole number"),
        (FLIP._replace(values=[1]), {}, "rows of length 2"),
        (FLIP._replace(values=[1, np.nan]), {}, "finite real numbers"),
        (FLIP._replace(qasm="nonsense q;"), {}, "cannot be recorded"),
        (FLIP._replace(qasm=STATE), {}, "measures into a register"),
        (SWEEP, EXACT.ravel(), r"shape \(2, 2\)"),
        (SWEEP._replace(observables=["ZII"]), [1, 1], "does not fit its qubits"),
        ([FLIP, FLIP], [{"01": 100}], "one result for each program"),
    ],
)
def test_a_slip_is_named_and_leaves_no_job(bench, program, result, message):
    with bench.run() as run, pytest.raises(InputError, match=message):
        run.record(program, result, backend="mine")
    assert not bench.jobs()


def test_a_failure_is_signed_and_raised(bench):
    with bench.run() as run, pytest.raises(ZeroDivisionError):
        run.record(FLIP, lambda: 1 / 0, backend="mine")
    assert [job.record.status for job in bench.jobs()] == ["failed"]


def test_a_job_that_the_policy_would_block_is_not_run(bench):
    policy = energy_policy(bench, circuit=load_qasm(STATE + "x q[0];"))
    with bench.run(**policy) as run, pytest.raises(InputError, match="Nothing was sent"):
        run.record(SWEEP, lambda: pytest.fail("It ran."), backend="mine")


def test_a_long_loop_is_batched_and_each_job_is_still_checked(bench, monkeypatch):
    monkeypatch.setattr("attest.recording.journal.ALONE", 2)
    for name, slip in (("honest", 0), ("false", 0.1)):
        with bench.run(name) as run:
            for at in range(8):
                value = np.cos(at) + slip * (at == 5)
                run.record(Program(STATE, [at, 0], observables=["IZ"]), value, backend="mine", noiseless=True)
                run.record(FLIP, {"01": 100}, backend="mine", noiseless=True)
            run.conclude("z", np.cos(6), observable="IZ")
        verdict = bench.verify(run.path)
        assert list(run.path.glob("links/_jobs*")) and verdict.decision == ("block" if slip else "allow")
        assert slip or verdict.coverage.checked == 16
