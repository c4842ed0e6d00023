"""An operator who holds the key and has read the checks."""

import copy

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp

from provenance.errors import InputError
from provenance.format.arrays import dump_array
from provenance.format.records import sha256
from provenance.results.operators import from_pairs
from tests.support.jobs import found
from tests.support.results import (
    ANGLES,
    ANSATZ,
    COST,
    H2,
    QAOA,
    THETA,
    approve,
    cost_policy,
    energy_policy,
    estimate,
    exactly,
    from_trial,
    recomputed,
    sample,
    tampered,
    truth,
)

RESULT, TRUE = "_result-000001", exactly(ANSATZ, H2, THETA)


def point(forgery, stage=RESULT):
    return forgery[stage].record["points"][0]


def reading(forgery):
    return point(forgery)["derivation"]["readings"][0]


def declare(bench, observable=H2, name="run", **options):
    with bench.run(name) as run:
        run.conclude("energy", estimate(run, observable, **options), observable=observable)
    return run.path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: point(f).update(value=-99), "the evidence that it names gives"),
        (lambda f: reading(f).update(weight=2), "not what pub 0 of job-000001 measured"),
        (lambda f: reading(f).update(index=1), "no value 1"),
        (lambda f: reading(f).update(job="job-000009"), "no result for pub"),
        (lambda f: point(f)["derivation"]["readings"].append(reading(f)), "twice"),
        (lambda f: point(f)["derivation"].update(statistic="min"), "cannot follow"),
        (lambda f: f.stages.update({"_result-000002": copy.deepcopy(f[RESULT])}), "two results named energy"),
    ],
)
def test_a_changed_record_blocks(bench, change, message):
    found(bench.verify(bench.forge(change, declare(bench))), "block", message)


def test_another_problem_blocks_and_none_holds(bench):
    policy = energy_policy(bench)
    found(bench.verify(declare(bench, H2 - SparsePauliOp("II", 5), "a"), **policy), "block", "the identity has")
    found(bench.verify(declare(bench, H2.apply_layout([1, 0]), "b"), **policy), "block", "not the policy's")
    found(
        bench.verify(bench.forge(lambda f: f.stages.pop(RESULT), declare(bench)), **policy),
        "hold",
        "requires the result",
    )
    recomputed(bench.verify(**policy), TRUE)


def test_an_observable_on_the_wrong_qubits_is_refused_and_blocks(bench):
    swapped = H2.apply_layout([1, 0])
    with bench.run() as run:
        isa = run.transpile(ANSATZ, GenericBackendV2(3, seed=1), initial_layout=[2, 1])
        value = estimate(run, swapped.apply_layout(isa.layout), isa)
        with pytest.raises(InputError, match="No job of this run measured"):
            run.conclude("energy", value, observable=H2)
        run.conclude("energy", value, observable=swapped)

    def relabel(forgery):
        reading(forgery)["wires"].reverse()
        point(forgery)["derivation"]["observable"] = forgery[RESULT].share(
            from_pairs(H2.to_list()).dump().decode(), "json"
        )

    for given in ({}, energy_policy(bench)):
        found(bench.verify(bench.forge(relabel), **given), "block", "on other qubits")


@pytest.mark.parametrize("kind", ["ideal", "noisy"])
def test_a_loose_precision_widens_nothing(bench, kind):
    with bench.run() as run:
        estimator = run.wrap(tampered(StatevectorEstimator, lambda r: r[0].data.evs.fill(TRUE - 0.4)))
        run.conclude("energy", estimator.run([(ANSATZ, H2, THETA)], precision=1).result()[0].data.evs, observable=H2)
    forged = bench.forge(lambda f: f["job-000001"].record["request"]["backend"].update(kind=kind))
    found(bench.verify(forged, **energy_policy(bench)), "hold", "nothing could check it")
    accepted = bench.verify(forged, **energy_policy(bench, top="accept_unchecked = true"))
    assert [(r.evidence, r.interval) for r in accepted.results] == [(("signed",), None)]


def test_no_setting_accepts_a_value_that_no_state_has(bench):
    with bench.run() as run:
        estimator = run.wrap(tampered(StatevectorEstimator, lambda r: r[0].data.evs.fill(-1.95)))
        run.conclude("energy", estimator.run([(ANSATZ, H2, THETA)]).result()[0].data.evs, observable=H2)
    verdict = bench.verify(**energy_policy(bench, top="accept_unchecked = true"))
    assert not verdict and "outside -1.85727" in verdict.results[0].rests_on


def test_one_lucky_shot_is_no_mean(bench):
    with bench.run() as run:
        sampler = run.wrap(StatevectorSampler(seed=np.random.default_rng(1)))
        sampler.run([(QAOA.measure_all(inplace=False), [ANGLES] * 40)], shots=1).result()
        run.conclude("cost", -4, objective=COST)
    found(bench.verify(**cost_policy(bench)), "hold", "shots are too few")


def test_a_witness_must_be_the_best_shot(bench):
    with bench.run() as run:
        sample(run)
        run.conclude("cost", objective=COST, best="min")
    found(bench.verify(bench.forge(lambda f: point(f)["derivation"].update(witness="00000"))), "block", "witness")
    found(bench.verify(bench.forge(lambda f: point(f).update(value=-6))), "block", "gives -4")
    found(bench.verify(**cost_policy(bench, 'method = "mean"')), "block", "its method is min")


def test_bits_cannot_be_read_in_a_basis_that_was_not_measured(bench):
    with bench.run() as run:
        sample(run)
        run.conclude("cost", objective=COST)
    turned = SparsePauliOp([label.replace("Z", "X") for label in COST.paulis.to_labels()])

    def change(forgery):
        reading(forgery)["bases"] = "XXXXX"
        operator = from_pairs(turned.to_list()).dump().decode()
        point(forgery)["derivation"]["observable"] = forgery[RESULT].share(operator, "json")

    for given in ({}, approve(bench, [QAOA], '[results.cost]\nobservable = "x.json"', x=turned)):
        found(bench.verify(bench.forge(change), **given), "block", "other bases")


@pytest.mark.parametrize(
    ("text", "decision", "message"),
    [
        ("max_width = 0.01", "hold", "the policy allows 0.01"),
        ("[bounds]\nmax_precision = 0.005", "hold", "requires 0.005"),
        ("[bounds]\nbackends = ['ibm_fez']", "hold", "allows ibm_fez"),
        ("values = [0, 0, 0, 0]", "block", "not at the policy's"),
        ("points = 2", "block", "requires 2"),
    ],
)
def test_the_owners_bounds(bench, text, decision, message):
    declare(bench, default_precision=0.01, seed=1)
    found(bench.verify(**energy_policy(bench, text)), decision, message)
    recomputed(
        bench.verify(**energy_policy(bench, f"max_width = 0.1\nvalues = {THETA}\n[bounds]\nmax_precision = 0.01"))
    )


def test_a_chsh_sum_cannot_take_each_term_in_its_best_state(bench, cli):
    circuit, signs = QuantumCircuit(2), {"ZZ": 1, "ZX": 1, "XZ": -1, "XX": 1}
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.ry(Parameter("t"), 0)
    for name, angles in (("run", [np.pi / 4] * 4), ("four", [0, np.pi / 2, np.pi / 2, 0])):
        with bench.run(name) as run:
            for label, angle in zip(signs, angles, strict=True):
                run.conclude(label, estimate(run, label, circuit, [angle]), observable=label)
            value = run.conclude("chsh", sum_of=signs)
    policy = from_trial(bench, cli)
    recomputed(bench.verify(**policy), 8**0.5)
    assert value == pytest.approx(4)
    found(bench.verify(run.path, **policy), "block", "different states")


def test_an_extrapolation_cannot_mix_states(bench):
    with bench.run() as run:
        run.conclude("one", estimate(run), observable=H2)
        run.conclude("three", estimate(run, values=[0.4, 1.2, 2.0, 0.4]), observable=H2)
        run.conclude("energy", extrapolate={"one": 1, "three": 3})
    found(bench.verify(), "hold", "not expectation values in one state")


@pytest.mark.parametrize("statistic", [{}, {"cvar": 0.5}])
def test_a_forger_who_tries_100_times_stays_in_the_interval(bench, statistic):
    """Shots are moved to the best cut, at any number of shots and under either name for the backend."""
    rng, policy, allowed = np.random.default_rng(7), cost_policy(bench), 0
    for attempt in range(50):
        shots = int(rng.choice([1, 30, 1000, 8000]))

        def steer(result, moved=round(shots * rng.choice([0.01, 0.03, 0.1, 0.3, 1]) * rng.random())):  # noqa: B008
            result[0].data.meas.array[:moved] = 0b01011

        with bench.run(f"try{attempt}") as run:
            sampler = run.wrap(tampered(StatevectorSampler, steer, seed=attempt))
            sampler.run([(QAOA.measure_all(inplace=False), ANGLES)], shots=shots).result()
            run.conclude("cost", objective=COST, **statistic)
        kind = ("ideal", "noisy")[attempt % 2]
        forged = bench.forge(
            lambda f, kind=kind: f["job-000001"].record["request"]["backend"].update(kind=kind), run.path
        )
        if verdict := bench.verify(forged, **policy):
            allowed += 1
            result = recomputed(verdict, truth(**statistic))
            assert abs(result.value - truth(**statistic)) < 0.5
    assert 0 < allowed < 50


def test_a_tail_cannot_be_extrapolated_as_a_mean(bench):
    with bench.run() as run:
        for name in ("one", "three"):
            sample(run, seed=len(name))
            run.conclude(name, objective=COST, cvar=0.5)
        run.conclude("cost", extrapolate={"one": 1, "three": 3})
    policy = approve(bench, [QAOA], "[results.cost]\nobservable = 'c.json'\nextrapolate = {one = 1, three = 3}", c=COST)
    found(bench.verify(**policy), "hold", "not expectation values")


def test_a_noisy_device_gives_a_plausible_result_and_a_better_one_is_held(bench):
    from qiskit.primitives import BackendSamplerV2
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2

    def improve(result):
        result[0].data.meas.array[:5000] = 0b01011

    device, policy, true = FakeManilaV2(), cost_policy(bench), exactly(QAOA, COST, ANGLES)
    for name, change in (("run", id), ("better", improve)):
        with bench.run(name) as run:
            isa = run.transpile(QAOA.measure_all(inplace=False), device, seed_transpiler=1)
            sampler = run.wrap(tampered(BackendSamplerV2, change, backend=device, options={"seed_simulator": 1}))
            sampler.run([(isa, ANGLES)], shots=8000).result()
            run.conclude("cost", objective=COST)
    verdict = bench.verify(**policy)
    (result,) = verdict.results
    assert (verdict.decision, result.evidence) == ("allow", ("plausible",)), verdict.findings
    assert result.interval[0] < true < result.value < result.interval[1] < 0
    assert [each.evidence for each in bench.verify(run.path, **policy).results] == [("signed",)]


def test_the_owners_shots_are_required(bench):
    with bench.run() as run:
        sample(run, shots=2000)
        run.conclude("cost", objective=COST)
    found(bench.verify(**cost_policy(bench, "[bounds]\nmin_shots = 4000")), "hold", "has 2000 shots")
    recomputed(bench.verify(**cost_policy(bench, "[bounds]\nmin_shots = 2000")))


def test_a_vector_cannot_be_scaled_doubled_or_given_more_electrons(bench, cli):
    integrals = -np.ones((3, 3)) - np.eye(3), np.zeros((3,) * 4)
    for name, strings in (("run", [1, 2]), ("more", [3, 5])):
        with bench.run(name) as run:
            value = run.conclude("e", integrals=integrals, configurations=[strings] * 2, vector=np.full((2, 2), 9.0))
    policy = from_trial(bench, cli)
    assert recomputed(bench.verify(**policy)).value == pytest.approx(-6) and value < -6
    found(bench.verify(run.path, **policy), "block", "numbers of electrons")
    found(bench.verify(bench.forge(lambda f: point(f).update(value=-7))), "block", "gives -6")

    def double(forgery):
        forgery[RESULT].shared.append(("npy", rows := dump_array(np.array([[1, 0, 0]] * 2, np.uint8))))
        point(forgery)["derivation"]["configurations"][0] = sha256(rows)

    found(bench.verify(bench.forge(double)), "block", "listed twice")
