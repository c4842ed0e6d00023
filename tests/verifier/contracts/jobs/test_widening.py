"""An operator who names a poor device gets a wide band. It must buy nothing for junk or for a value past the ideal."""

from types import SimpleNamespace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import BaseEstimatorV2, DataBin, PrimitiveJob, PrimitiveResult, PubResult
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from tests.support.hardware import Replay
from tests.support.jobs import blind
from tests.support.results import approve

POOR = "fake_cambridge"
pytestmark = pytest.mark.filterwarnings("ignore:.*no signal to check")


class Told(BaseEstimatorV2):
    """Returns the values that it is given."""

    def __init__(self, values):
        self.backend, self._values = SimpleNamespace(name=POOR), np.asarray(values, float)

    def run(self, pubs, *, precision=None):
        data = DataBin(evs=self._values, stds=0 * self._values, shape=self._values.shape)
        job = PrimitiveJob(lambda: PrimitiveResult([PubResult(data)]))
        job._submit()
        return job


def turned(rounds):
    """Z on qubit 0 is the cosine of the angle, after many gates that leave it alone."""
    circuit = QuantumCircuit(3)
    circuit.ry(Parameter("a"), 0)
    for _ in range(rounds):
        circuit.cx([0, 1], [1, 2])
    return circuit


Z = SparsePauliOp("IIZ")


def estimated(bench, ideals, values, rounds=6, precision=1 / 64, declare=False):
    circuit = turned(rounds)
    with bench.run(f"run-{len(list(bench.folder.iterdir()))}") as run:
        pub = circuit, Z, np.arccos(ideals).reshape(-1, 1), precision
        run.wrap(Told(values)).run([pub]).result()
        if declare:
            run.conclude("z", values[-1], observable=Z)
    return bench.verify(run.path, **approve(bench, [circuit]))


def test_a_hair_from_junk_is_junk_at_any_stated_precision(bench):
    assert estimated(bench, [1], [0.6], precision=1e-9, declare=True).decision == "allow"
    verdict = estimated(bench, [1], [0.02], rounds=20, precision=1e-9, declare=True)
    assert (verdict.decision, verdict.coverage.checked, verdict.results[0].evidence) == ("hold", 0, ("signed",))


def test_a_value_past_a_weak_ideal_is_not_plausible(bench):
    assert estimated(bench, [1, 0.1], [0.6, 0.06]).decision == "allow"
    verdict = estimated(bench, [1, 0.1], [0.6, 0.35])
    assert verdict.decision == "hold" and blind(verdict, "past the ideal one")


def test_a_declared_value_cannot_pass_the_ideal_by_even_a_slight_bias(bench):
    honest, forged = (estimated(bench, [1, 0.3], [0.6, value], declare=True) for value in (0.2, 0.42))
    assert honest.decision == "allow" and "plausible" in honest.results[0].evidence
    assert (forged.decision, forged.results[0].evidence) == ("hold", ("signed",))


def test_a_loose_precision_excuses_no_value_past_the_ideal(bench):
    assert estimated(bench, [1, 0.2], [0.8, 0.25], precision=0.15).decision == "allow"
    assert estimated(bench, [1, 0.2], [0.8, 0.8], precision=0.15).decision == "hold"


@pytest.mark.parametrize("ideals", [[0.45], [0.22] * 30], ids=["alone", "together"])
def test_one_good_value_does_not_cover_for_junk(bench, ideals):
    assert estimated(bench, [1, *ideals], [0.6, *np.multiply(ideals, 0.6)]).decision == "allow"
    verdict = estimated(bench, [1, *ideals], [0.6, *np.zeros(len(ideals))])
    assert verdict.decision == "hold" and blind(verdict, "no evidence of the circuit")


def sampled(bench, ideals, values, shots):
    """Each row is its own job, so that no job's mean is tested."""
    circuit = QuantumCircuit(3, 1).compose(turned(6))
    circuit.measure(0, 0)
    with bench.run(f"run-{len(list(bench.folder.iterdir()))}") as run:
        for ideal, value in zip(ideals, values, strict=True):
            table = (np.arange(shots) >= shots * (1 + value) / 2)[:, None]
            run.wrap(Replay(POOR, [table])).run([(circuit, [np.arccos(ideal)])]).result()
    return bench.verify(run.path, **approve(bench, [circuit]))


def test_one_good_row_of_shots_does_not_cover_for_junk(bench):
    ideals = [1, *[0.45] * 8]
    assert sampled(bench, ideals, np.multiply(ideals, 0.6), 200).decision == "allow"
    verdict = sampled(bench, ideals, [0.6, *[0] * 8], 200)
    assert (verdict.decision, verdict.coverage.checked) == ("hold", 1)


def test_a_share_of_shots_past_the_ideal_is_not_plausible(bench):
    assert sampled(bench, [0.2], [0.14], 8000).decision == "allow"
    verdict = sampled(bench, [0.2], [0.4], 8000)
    assert verdict.decision == "hold" and blind(verdict, "past the ideal one")


def test_a_value_near_the_ideal_still_shows_its_band(bench):
    verdict = estimated(bench, [0.9], [0.88], declare=True)
    assert verdict.results[0].evidence == ("recomputed", "plausible")
    assert any(each.name == "z" and each.band[0] < 0.88 < each.band[1] for each in verdict.envelope)


def test_a_loose_precision_is_no_evidence_against_a_declared_value(bench):
    verdict = estimated(bench, [1, 0.6], [0.8, 0.85], precision=0.15, declare=True)
    assert verdict.results[0].evidence == ("signed",)
    assert not any("this device should give" in each.message for each in verdict.findings)


def test_terms_that_pull_against_each_other_may_pass_the_ideal_by_a_hair(bench):
    circuit, observable = turned(1), SparsePauliOp(["IIZ", "ZII"], [1, -0.2])
    for value, decision in ((0.801, "allow"), (1.0, "hold")):
        with bench.run(decision) as run:
            run.wrap(Told(value)).run([(circuit, observable, [0.0], 1e-9)]).result()
        assert bench.verify(run.path, **approve(bench, [circuit])).decision == decision


def test_a_tail_better_than_the_ideal_is_not_plausible(bench):
    circuit = QuantumCircuit(3, 1).compose(turned(6)).assign_parameters([np.arccos(0.6)])
    circuit.measure(0, 0)
    for ones, decision in ((0.15, "hold"), (0.27, "allow")):  # noise takes 0.2 towards a half
        with bench.run(decision) as run:
            run.wrap(Replay(POOR, [(np.arange(8000) < 8000 * ones)[:, None]])).run([circuit]).result()
            run.conclude("tail", (0.9 - 2 * (ones - 0.1)) / 0.9, objective=SparsePauliOp("Z"), best="max", cvar=0.9)
        verdict = bench.verify(run.path, **approve(bench, [circuit]))
        assert (verdict.decision, verdict.coverage.checked) == (decision, 1)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_state_needs_few_shots(bench, seed):
    circuit = QuantumCircuit(3)
    circuit.h(0)
    circuit.cx([0, 1], [1, 2])
    circuit.measure_all()
    with bench.run() as run:
        sampler = run.wrap(SamplerV2.from_backend(device := FakeManilaV2(), seed=seed))
        sampler.run([run.transpile(circuit, device)], shots=200).result()
    assert bench.verify(**approve(bench, [circuit])).decision == "allow"


def test_the_policys_backends_bind_a_job_that_no_result_reads(bench):
    circuit = QuantumCircuit(1, 1)
    circuit.x(0)
    circuit.measure(0, 0)
    given = approve(bench, [circuit], '[bounds]\nbackends = ["fake_manila"]')
    for name, decision in (("fake_manila", "allow"), (POOR, "hold")):
        with bench.run(name) as run:
            run.wrap(Replay(name, [(np.arange(1000) < 950)[:, None]])).run([circuit]).result()
        verdict = bench.verify(run.path, **given)
        assert (verdict.decision, verdict.coverage.checked) == (decision, 1)
