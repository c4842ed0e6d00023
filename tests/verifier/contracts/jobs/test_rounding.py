"""A compiler's rounding is admitted where a job cannot show it, and a library block is proved by its hint."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import IntegerComparatorGate
from qiskit.primitives import StatevectorEstimator, StatevectorSampler

from attest import Run
from attest.drill.forgery import Forgery
from policies.policy import Tolerances
from provenance import canonical_qasm
from tests.support.equivalence_cases import scrambled
from verifier import verify

BASIS = {"basis_gates": ["rz", "sx", "x", "cz"], "optimization_level": 2, "seed_transpiler": 1}


def steps(count, angle):
    """Rotations that no merging can join. Without them, the state is the same as with an angle of zero."""
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    for step in range(count):
        if angle:
            circuit.rzz(angle, step % 2, 2)
        circuit.rx(0.001, 2)
    circuit.sx(2)
    return circuit


def estimate(keys, tmp_path, source, ran, precision):
    with Run(tmp_path / "run", keys / "operator.key") as run:
        run.declare(ran, source)
        estimator = run.wrap(StatevectorEstimator(default_precision=precision, seed=1))
        run.conclude("y", float(estimator.run([(ran, "YIZ")]).result()[0].data.evs), observable="YIZ")
    return run.path


@pytest.mark.parametrize("approved", [False, True])
def test_rounding_below_the_noise_is_allowed_stated_and_added_to_the_interval(keys, make_policy, tmp_path, approved):
    source, ran, widths = steps(100, 5e-5), steps(100, 0), []
    for name, claimed in (("rounded", source), ("same", ran)):
        path = estimate(keys, tmp_path / name, claimed, ran, 0.01)
        verdict = verify(path, **make_policy(circuits=[canonical_qasm(claimed)] if approved else []))
        assert verdict.decision == "allow"
        assert ("rounded away small angles" in str(verdict.to_dict())) == (name == "rounded")
        widths.append(np.ptp(verdict.results[0].interval))
    assert widths[0] - widths[1] == pytest.approx(2 * 2 * 100 * 5e-5 / 2, rel=0.05)


@pytest.mark.parametrize(
    ("count", "precision", "tolerance"), [(100, 0, 1e-4), (100, 1e-3, 1e-4), (800, 0.5, 1e-4), (100, 0.01, 9e-5)]
)
def test_more_rounding_than_the_job_hides_holds_with_the_total_and_the_remedy(
    keys, make_policy, tmp_path, count, precision, tolerance
):
    path = estimate(keys, tmp_path, steps(count, 5e-5), steps(count, 0), precision)
    verdict = verify(path, **make_policy(tolerances=Tolerances(circuit=tolerance)))
    (finding,) = (finding for finding in verdict.findings if finding.check == "compilation")
    assert "optimization_level=1" in finding.message and "agree to within" in finding.message
    assert finding.decision == "hold"


def test_a_loose_precision_buys_no_change_that_is_not_a_rounding(keys, make_policy, tmp_path):
    path = estimate(keys, tmp_path, steps(1, 4e-3), steps(1, 0), 0.5)
    assert verify(path, **make_policy()).decision == "block"


def test_the_operator_is_told_before_the_job_runs(keys, make_policy, tmp_path):
    source, ran = (steps(100, angle).measure_all(inplace=False) for angle in (5e-5, 0))
    trust = make_policy(circuits=[canonical_qasm(source)])
    with Run(tmp_path / "run", keys / "operator.key", **trust) as run, pytest.warns(match="agree to within"):
        run.wrap(StatevectorSampler(seed=1)).run([run.declare(ran, source)], shots=400_000)


def test_a_wide_comparator_is_proved_by_the_hint_that_the_run_stores(keys, make_policy, tmp_path):
    circuit = scrambled(26, 4)
    circuit.append(IntegerComparatorGate(5, 11), range(6))
    with Run(tmp_path / "run", keys / "operator.key") as run:
        run.transpile(circuit, None, **BASIS)
    verdict = verify(run.path, **make_policy())
    assert not [
        finding for finding in verdict.findings if finding.contract == "circuit" and finding.decision != "allow"
    ]
    assert b'"comparator"' in b"".join(path.read_bytes() for path in run.path.rglob("*") if path.is_file())


@pytest.mark.parametrize("angle", [0, 5e-5])
def test_binding_a_rounded_circuit_hides_no_rounding_from_the_interval(keys, make_policy, tmp_path, angle):
    source, compiled, turn = steps(100, angle), steps(100, 0), Parameter("a")
    for circuit in (source, compiled):
        circuit.ry(turn, 1)
    estimator, words = StatevectorEstimator(), ["YIZ", "ZIZ"]
    with Run(tmp_path / "run", keys / "operator.key") as run:
        bound = run.declare(compiled, source).assign_parameters([0.3])
        for word in words:
            run.conclude(word, float(run.wrap(estimator).run([(bound, word)]).result()[0].data.evs), observable=word)
    verdict = verify(run.path, **make_policy())
    assert verdict.decision == "allow"
    for result, true in zip(verdict.results, estimator.run([(source, words, [0.3])]).result()[0].data.evs, strict=True):
        assert result.interval[0] <= true <= result.interval[1]
        assert (np.ptp(result.interval) < 1e-5) == (not angle)


@pytest.mark.parametrize(("angle", "decision"), [(0, "allow"), (5e-5, "hold")])
def test_shots_written_on_an_exact_value_buy_no_rounding(keys, make_policy, tmp_path, angle, decision):
    forgery = Forgery(estimate(keys, tmp_path, steps(100, angle), steps(100, 0), 0))
    forgery["job-000001"].record["request"]["pubs"][0]["shots"] = 100
    assert verify(forgery.sign(tmp_path / "forged", keys / "operator.key"), **make_policy()).decision == decision
