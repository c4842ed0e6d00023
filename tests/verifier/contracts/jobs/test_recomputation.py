"""An operator who knows the checks cannot steer around them, nor switch them off."""

import json
from importlib import import_module

import numpy as np
import pytest
import qiskit_ibm_runtime as runtime
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import real_amplitudes
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import EstimatorV2, SamplerV2

from attest import AttestedKernel
from provenance import canonical_qasm, feature_map
from tests.support.jobs import Bench, blind, found

JOB = "job-000001"
H2 = SparsePauliOp.from_list([("II", -1.052), ("IZ", 0.398), ("ZI", -0.398), ("ZZ", -0.011), ("XX", 0.181)])
ANSATZ, ANGLES = real_amplitudes(2, reps=1), [0.1, 0.2, 0.3, 0.4]


def recorded(bench, primitive, *pubs, **options):
    with bench.run() as run:
        run.wrap(primitive).run(pubs, **options).result()
    return bench


def reporting(numbers, dtype):
    def change(forgery):
        new = np.asarray(numbers, dtype).ravel().view(np.uint8)
        forgery[JOB].set_array("results", np.concatenate([new, forgery[JOB].array("results")[len(new) :]]))

    return change


def checked(verdict):
    return verdict.decision == "allow" and verdict.coverage.checked == verdict.coverage.pubs > 0


def coin():
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("t"), 0)
    return circuit.measure_all(inplace=False)


def test_a_cut_is_not_tilted_behind_honest_bits_and_outcomes(bench):
    rng, circuit, outcomes = np.random.default_rng(0), QuantumCircuit(14), np.arange(2**14)
    circuit.h(range(14))
    for qubit in range(14):
        circuit.rzz(0.3, qubit, (qubit + 1) % 14)
    circuit.rx(-0.5, range(14))
    chances = Statevector(circuit).probabilities()
    assert checked(recorded(bench, SamplerV2(), circuit.measure_all(inplace=False), shots=4096).verify())
    tilted = chances * np.exp(0.06 * np.bitwise_count(outcomes ^ (outcomes >> 1 | (outcomes & 1) << 13)))
    forged = rng.choice(outcomes, 4096, p=tilted / tilted.sum())
    found(bench.verify(bench.forge(reporting(forged, ">u2"))), "hold", "do not fit")


@pytest.mark.parametrize(("copied", "text"), [(1, "bits 0 and 1 differ"), (12, "parity of 3 bits")])
def test_independent_bits_are_not_reported_as_correlated(bench, copied, text):
    circuit = QuantumCircuit(10)
    circuit.h(range(10))
    assert checked(recorded(bench, SamplerV2(), circuit.measure_all(inplace=False), shots=500).verify())
    forged = np.random.default_rng(0).integers(0, 1024, 500)
    forged = forged & ~2 | (np.bitwise_count(forged & copied) & 1) << 1
    found(bench.verify(bench.forge(reporting(forged, ">u2"))), "hold", text)


def test_a_bias_that_hides_in_each_row_shows_in_all(bench):
    rows = np.random.default_rng(0).uniform(1.4, 1.7, (400, 1))
    assert checked(recorded(bench, StatevectorSampler(), (coin(), rows), shots=16).verify())
    forged = np.tile(np.arange(16) < 6, 400)
    found(bench.verify(bench.forge(reporting(forged, "u1"))), "hold", "over 400 rows")


def test_a_seed_that_repeats_in_every_row_is_honest_but_worth_one_row(bench):
    verdict = recorded(bench, StatevectorSampler(seed=0), (coin(), np.full((400, 1), np.pi / 2)), shots=16 * 3).verify()
    assert checked(verdict)
    assert blind(bench.verify(bench.forge(reporting(np.tile(np.arange(48) < 20, 400), "u1"))), "repeated its random")
    found(bench.verify(bench.forge(reporting(np.tile(np.arange(48) < 5, 400), "u1"))), "hold", "do not fit")


def test_estimates_do_not_lean_one_way_within_their_precision(bench):
    pub = ANSATZ, H2, np.random.default_rng(0).uniform(0, 3, (300, 4))
    assert checked(recorded(bench, StatevectorEstimator(), pub, precision=0.01).verify())
    exact = StatevectorEstimator().run([pub]).result()[0].data.evs
    found(bench.verify(bench.forge(reporting(exact - 0.01, "<f8"))), "hold", "lean one way")


@pytest.fixture(scope="module")
def energy(tmp_path_factory, keys):
    return recorded(Bench(tmp_path_factory.mktemp("energy"), keys), StatevectorEstimator(), (ANSATZ, H2, ANGLES))


def request(forgery):
    return forgery[JOB].record["request"]


def with_observables(forgery, qubits=2, more=()):
    stored = next(json.loads(data) for _, data in forgery[JOB].shared if b"terms" in data)
    stored["terms"][0] += more
    request(forgery)["pubs"][0]["observables"] = forgery[JOB].share(json.dumps(stored | {"qubits": qubits}), "json")


def with_reset(forgery):
    circuit = QuantumCircuit(2)
    circuit.reset(0)
    request(forgery)["pubs"][0]["circuit"] = forgery[JOB].share(canonical_qasm(circuit.compose(ANSATZ)))


def with_spare_qubits(forgery):
    circuit = QuantumCircuit(40).compose(ANSATZ, [0, 1])
    for _ in range(2):
        circuit.h(range(2, 40)), circuit.cz(1, range(2, 40)), circuit.cz(1, range(2, 40))
    request(forgery)["pubs"][0]["circuit"] = forgery[JOB].share(canonical_qasm(circuit))
    with_observables(forgery, 40)


DODGES = {
    "a reset": (with_reset, "block"),
    "spare qubits": (with_spare_qubits, "block"),
    "terms of no weight": (lambda f: with_observables(f, more=[["YY", [0, 1], 0.0]]), "block"),
    "a noisy backend": (lambda f: request(f)["backend"].update(kind="noisy"), "hold"),
    "mitigation": (lambda f: request(f).update(rewritten=True), "hold"),
    "a loose precision": (lambda f: request(f)["pubs"][0].update(precision=1.0), "hold"),
}


@pytest.mark.parametrize(("dodge", "decision"), DODGES.values(), ids=DODGES)
def test_no_dodge_hides_a_false_energy(energy, make_policy, dodge, decision):
    policy, lie = make_policy(circuits=[canonical_qasm(ANSATZ)]), reporting([-1.857], "<f8")
    assert checked(energy.verify(energy.forge(dodge)))
    assert energy.verify(energy.forge(lambda f: (dodge(f), lie(f))), **policy).decision == decision


def test_the_owner_may_accept_what_is_unchecked_but_never_what_is_impossible(energy, make_policy):
    noisy, policy = DODGES["a noisy backend"][0], make_policy(accept_unchecked=True)
    verdict = energy.verify(energy.forge(lambda f: (noisy(f), reporting([-1.857], "<f8")(f))), **policy)
    assert verdict.decision == "allow" and verdict.coverage.checked == 0 and blind(verdict, "could not be checked")
    impossible = energy.forge(lambda f: (noisy(f), reporting([-2.0], "<f8")(f)))
    found(energy.verify(impossible, **policy), "hold", "takes values from -1.85")


def test_what_the_budget_leaves_out_holds_under_a_policy(energy, make_policy, monkeypatch):
    monkeypatch.setattr(import_module("verifier.recomputation.recomputer"), "BUDGET", 0)
    assert blind(energy.verify(), "1 of 1 pub could not be checked")
    found(energy.verify(**make_policy()), "hold", "accept_unchecked")


def test_one_shot_checks_nothing(bench, make_policy):
    recorded(bench, SamplerV2(), (coin(), [0.0], 1), (coin(), [0.0], 100))
    assert bench.verify().coverage.checked == 1
    found(bench.verify(**make_policy()), "hold", "pub 0 of job-000001")


@pytest.mark.parametrize(("again", "decision"), [(1.0, "allow"), (2.0, "hold")])
def test_a_job_marked_as_failed_must_have_been_run_again(bench, make_policy, again, decision):
    with bench.run() as run:
        for angle in (1.0, again):
            run.wrap(SamplerV2()).run([(coin(), [angle])]).result()

    def fail(forgery):
        forgery[JOB].record |= {"status": "failed", "results": []}
        del forgery[JOB].files["results.npy"]

    assert bench.verify(bench.forge(fail), **make_policy()).decision == decision


class Subclass(StatevectorSampler):
    pass


SAMPLERS = {
    "a subclass": Subclass,
    "matrix product states": lambda: SamplerV2(options={"backend_options": {"method": "matrix_product_state"}}),
    "single precision": lambda: SamplerV2.from_backend(AerSimulator(precision="single")),
    "IBM's sampler": lambda: runtime.SamplerV2(AerSimulator()),
}


@pytest.mark.parametrize("make", SAMPLERS.values(), ids=SAMPLERS)
def test_a_noiseless_simulator_is_noiseless_however_it_is_reached(bench, make):
    assert checked(recorded(bench, make(), (coin(), [1.0]), shots=200).verify())
    found(bench.verify(bench.forge(reporting(np.ones(200), "u1"))), "hold", "do not fit")


def test_single_precision_is_not_taken_for_a_forgery(bench):
    ansatz, estimator = real_amplitudes(8, reps=6), EstimatorV2.from_backend(AerSimulator(precision="single"))
    rows = np.random.default_rng(0).uniform(0, 6, (20, ansatz.num_parameters))
    assert checked(recorded(bench, estimator, (ansatz, "ZIIIIIII", rows)).verify())


def test_a_wide_state_made_by_feed_forward_is_checked(bench):
    circuit = QuantumCircuit(49, 49)
    circuit.h(range(0, 49, 2))
    for link in range(1, 49, 2):
        circuit.cx([link - 1, link + 1], link), circuit.measure(link, link)
        with circuit.if_test((circuit.clbits[link], True)):
            circuit.x(link + 1)
    circuit.measure(range(0, 49, 2), range(0, 49, 2))
    assert checked(recorded(bench, SamplerV2(), circuit, shots=60).verify())
    junk = np.random.default_rng(0).integers(0, 256, (60, 7)) & [1, *[255] * 6]
    found(bench.verify(bench.forge(reporting(junk, "u1"))), "hold", "do not fit")


def test_a_hundred_qubits_are_checked_through_light_cones(bench):
    circuit = QuantumCircuit(100)
    for _ in range(3):
        circuit.rx(0.5, range(100)), circuit.rzz(-np.pi / 2, range(99), range(1, 100))
    sampler = SamplerV2(options={"backend_options": {"method": "matrix_product_state"}})
    assert checked(recorded(bench, sampler, circuit.measure_all(inplace=False), shots=400).verify())
    found(bench.verify(bench.forge(reporting(np.zeros((400, 13)), "u1"))), "hold", "do not fit")


@pytest.mark.parametrize(("shots", "decision"), [(1, "hold"), (64, "allow")])
def test_a_kernel_of_one_shot_checks_nothing(bench, make_policy, shots, decision):
    circuit = feature_map("zz", 2)
    with bench.run() as run:
        AttestedKernel(run, circuit, shots=shots, seed=1).evaluate([[0.1, 0.2], [1.0, 2.0]])
    assert bench.verify(**make_policy(circuits=[canonical_qasm(circuit)])).decision == decision
    assert checked(bench.verify()) == (decision == "allow")


@pytest.mark.parametrize(("value", "decision"), [(None, "allow"), (0.9, "hold")])
def test_the_source_stands_in_for_a_circuit_that_ran_wider(energy, monkeypatch, value, decision):
    wider = QuantumCircuit(3)
    wider.cx(2, 1), wider.compose(ANSATZ, [1, 0], inplace=True)
    with energy.run(f"source {value}") as run:
        isa = run.transpile(ANSATZ, "aer")
        run.wrap(StatevectorEstimator()).run([(isa, "ZI", ANGLES)])

    def change(forgery):
        digest = forgery["transpile-000001"].share(canonical_qasm(wider))
        forgery["transpile-000001"].record |= {"compiled": digest, "layout": {"initial": [1, 0], "final": [1, 0]}}
        observables = forgery[JOB].share('{"shape":[],"qubits":3,"terms":[[["Z",[0],1]]]}', "json")
        request(forgery)["pubs"][0] |= {"circuit": digest, "observables": observables}
        if value:
            reporting([value], "<f8")(forgery)

    for name in ("NARROW", "WIDE", "WIDEST"):
        monkeypatch.setattr(f"verifier.recomputation.model.{name}", 2)
    verdict = energy.verify(energy.forge(change, energy.folder / f"source {value}"))
    assert verdict.decision == decision and (value or checked(verdict)), verdict.findings
