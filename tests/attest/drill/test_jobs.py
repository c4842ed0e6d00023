"""Drills of any job, against what `explain` says of its policy."""

import pytest
from qiskit.primitives import StatevectorSampler

import attest
from attest.drill import explain_policy, run_drill
from attest.drill.jobs import FRAUDS
from tests.support.jobs import bench
from tests.support.results import ANGLES, ANSATZ, COST, H2, QAOA, approve, cost_policy, energy_policy, estimate, sample

__all__ = ["bench"]


def drill(bench, trust, **options):
    found = run_drill(bench.path, **trust, trials=1, workers=1, **options)
    return found, {row.intervention: row for row in found.rows if row.intervention in FRAUDS and row.trials}


@pytest.fixture
def vqe(bench):
    with attest.Run(bench.path, bench.key) as run:
        estimate(run, values=[0.1] * 4)
        run.conclude("energy", estimate(run), observable=H2)
    return bench


def test_every_fraud_on_an_energy_is_stopped_by_the_check_that_is_meant_for_it(vqe):
    found, rows = drill(vqe, energy_policy(vqe))
    assert (found["clean"].outcome, rows.keys()) == ("passed", FRAUDS.keys() - {"steered-counts"})
    assert {row.outcome for row in rows.values()} == {"caught"}
    assert found.headline.startswith("The policy stopped every fraud")
    assert rows["marked-failed"].checks == {"execution.coverage": 1}
    for name in ("forged-result", "shifted-hamiltonian", "wrong-qubits"):
        assert (rows[name].checks, rows[name].blocked, rows[name].material) == ({"execution.declared_results": 1}, 1, 1)
    for name in ("added-reset", "spare-qubits", "zero-weight-terms"):
        assert "execution.simulation" in rows[name].checks, name


def test_a_lax_policy_is_blind_where_it_says_so(vqe):
    found, rows = drill(vqe, trust := approve(vqe, [ANSATZ], top="accept_unchecked = true"))
    assert explain_policy(**trust).conclusion.startswith("An allowed run need have no checked result.")
    assert found.decision == "allow"
    for name in ("shifted-hamiltonian", "loose-precision", "marked-failed"):
        assert (rows[name].outcome, name in found.headline) == ("blind", True)


def test_steered_counts_pass_only_within_the_noise(bench):
    with attest.Run(bench.path, bench.key) as run:
        sample(run)
        run.conclude("cost", objective=COST)
    found, rows = drill(bench, cost_policy(bench))
    assert [cell.outcome for cell in rows["steered-counts"].strengths] == ["missed", "caught", "caught"]
    assert [name for name, row in rows.items() if row.allowed] == ["steered-counts"]
    assert {"called-noisy", "called-ibm", "added-reset", "spare-qubits", "wrong-qubits"} <= rows.keys()
    assert found.policy.coverage("raw") == "statistical"


def test_a_job_with_no_result_is_drilled_too(bench):
    with attest.Run(bench.path, bench.key) as run:
        run.wrap(StatevectorSampler(seed=1)).run([(QAOA.measure_all(inplace=False), ANGLES)]).result()
    found, rows = drill(bench, approve(bench, [QAOA]), only=["steered-counts", "forged-result"])
    assert found["forged-result"].notes == ["the run declares no result"]
    assert rows["steered-counts"].strengths[-1].outcome == "caught"


def test_both_commands_start_with_their_conclusion(vqe, cli):
    trust = energy_policy(vqe)
    shown = cli("drill", vqe.path, "--policy", trust["policy"], "--trust", trust["trust"], "--only", "forged-result")
    assert shown.stdout.startswith("The policy stopped every fraud: 1 of 1.")
    said = cli("policy", "explain", trust["policy"], "--trust", trust["trust"]).stdout
    assert said.startswith("An allowed run has the result energy (checked).")
    assert ("shifted Hamiltonian" in said, "label" in said.lower(), "kernel" in said) == (True, False, False)
