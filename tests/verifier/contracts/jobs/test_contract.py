"""A dishonest operator with a valid key, against the checks that need no provider."""

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.primitives import StatevectorEstimator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2, SamplerV2

import verifier.equivalence
from provenance import canonical_qasm
from provenance.errors import InputError
from provenance.jobs.records import Backend
from provenance.kernels.records import device_name
from tests.support.jobs import VALUES, Bench, ansatz, blind, found

SAMPLED, EXACT, ESTIMATED = "job-000001", "job-000002", "job-000003"
DEVICE = GenericBackendV2(4, coupling_map=[[0, 1], [1, 2], [2, 3]], noise_info=False, seed=1)
APPROVED = [canonical_qasm(ansatz()), canonical_qasm(ansatz(False))]


@pytest.fixture(scope="module")
def honest(tmp_path_factory, keys):
    bench = Bench(tmp_path_factory.mktemp("honest"), keys)
    with bench.run() as run:
        measured, state = run.transpile([ansatz(), ansatz(False)], DEVICE, initial_layout=[3, 1], seed_transpiler=1)
        observable = SparsePauliOp(["ZZ", "YI"], [1, 0.5]).apply_layout(state.layout)
        run.wrap(SamplerV2(seed=1)).run([(measured, VALUES)], shots=500).result()
        estimator = run.wrap(StatevectorEstimator(seed=1))
        estimator.run([(state, observable, VALUES)]).result()
        estimator.run([(state, observable, VALUES)], precision=0.01).result()
    return bench


def test_the_honest_run_is_allowed_also_when_signed_again(honest, make_policy):
    assert honest.verify(honest.forge(lambda forgery: None)).decision == "allow"
    verdict = honest.verify(**make_policy(circuits=APPROVED))
    assert verdict.decision == "allow" and not verdict.self_attested
    assert {"approval", "compilation", "results", "simulation"} <= {finding.check for finding in verdict.passed}
    assert blind(honest.verify(), "No circuit is approved")


def pub(stage, **changes):
    return lambda forgery: forgery[stage].record["request"]["pubs"][0].update(changes)


def record(stage, **changes):
    return lambda forgery: forgery[stage].record.update(changes)


def backend(**changes):
    return lambda forgery: forgery[SAMPLED].record["request"]["backend"].update(changes)


def array(stage, name, change, view=None):
    def apply(forgery):
        stored = forgery[stage].array(name)
        forgery[stage].set_array(name, change(stored.view(view or stored.dtype)).view(stored.dtype))

    return apply


def source(forgery):
    draft = forgery["transpile-000001"]
    draft.record["source"] = draft.share(canonical_qasm(ansatz(angle=0.41)))


def layout(forgery):
    forgery["transpile-000002"].record["layout"]["final"].reverse()


def field(stage, **changes):
    return lambda forgery: forgery[stage].record["results"][0]["fields"][0].update(changes)


def signals(forgery):
    field(SAMPLED, dtype="<f8", shape=[2], bits=None)(forgery)
    forgery[SAMPLED].set_array("results", np.array([0, np.nan]).view(np.uint8))


def observables(text):
    return lambda forgery: pub(EXACT, observables=forgery[EXACT].share(text, "json"))(forgery)


FRAUDS = {
    "another source": (source, "block", "declared source"),
    "a false layout": (layout, "block", "declared source"),
    "more shots": (pub(SAMPLED, shots=5000), "block", "500 shots"),
    "a missing circuit": (pub(SAMPLED, circuit="0" * 64), "block", "no shared file"),
    "another shape": (pub(SAMPLED, shape=[1, 2]), "block", "another shape"),
    "a huge shape": (pub(SAMPLED, shape=[2**39, 2**39]), "block", "its record needs"),
    "fewer parameters": (pub(SAMPLED, shape=[4], parameters=1), "block", "does not fit its circuit"),
    "another register": (field(SAMPLED, name="other"), "block", "other registers"),
    "a wider register": (field(SAMPLED, bits=3), "block", "another size"),
    "signals that are NaN": (signals, "block", "not finite"),
    "no estimates": (field(EXACT, name="other"), "block", "lacks expectation values"),
    "no id": (record(SAMPLED, id=None), "block", "must have an id"),
    "two numbers of parameters": (pub(EXACT, shape=[4], parameters=1), "block", "different numbers of parameters"),
    "too many observables": (observables('{"shape":[3],"qubits":4,"terms":[[],[],[]]}'), "block", "do not broadcast"),
    "bits beyond the register": (array(SAMPLED, "results", lambda bits: bits | 4), "block", "2 bits a shot"),
    "dropped shots": (array(SAMPLED, "results", lambda bits: bits[:-1]), "block", "its record needs"),
    "a result of a failed job": (record(SAMPLED, status="failed"), "block", "is failed, with 1 result "),
    "a value that is NaN": (array(SAMPLED, "values", lambda values: values * np.nan), "block", "finite"),
    "other counts": (array(SAMPLED, "results", lambda bits: bits ^ 1), "hold", "do not fit"),
    "other values for counts": (array(SAMPLED, "values", lambda values: values + 0.4), "hold", "do not fit"),
    "a lower energy": (array(EXACT, "results", lambda evs: evs - 1e-5, float), "block", "off by 1e-05"),
    "other values for energies": (array(EXACT, "values", lambda values: values + 1e-3), "block", "off by"),
    "a lower estimate": (array(ESTIMATED, "results", lambda evs: evs - 0.1, float), "hold", "off by"),
    "an estimate that is NaN": (array(ESTIMATED, "results", lambda evs: evs * np.nan, float), "hold", "not finite"),
    "another observable": (observables('{"shape":[],"qubits":4,"terms":[[["Z",[0],1]]]}'), "block", "off by"),
    "a narrow observable": (observables('{"shape":[],"qubits":1,"terms":[[["Z",[0],1]]]}'), "block", "as wide"),
    "a malformed observable": (observables('{"shape":[],"qubits":4,"terms":[[["Z",[9],1]]]}'), "block", "malformed"),
    "a device's name": (backend(name="IBM_fez"), "block", "says it ran locally"),
    "a device with no intent": (backend(name="ibm_fez", kind="ibm"), "block", "must have an intent"),
}


@pytest.mark.parametrize(("change", "decision", "text"), FRAUDS.values(), ids=FRAUDS)
def test_frauds(honest, change, decision, text):
    found(honest.verify(honest.forge(change)), decision, text)


def test_honest_counts_are_held_no_more_often_than_the_level(bench):
    with bench.run() as run:
        rows = np.random.default_rng(0).uniform(0, 6, (150, 2)).round(0) * np.pi / 4
        run.wrap(SamplerV2(seed=2)).run([(ansatz(angle=0), rows, shots) for shots in (1, 3, 100)])
    assert bench.verify().decision == "allow"


def test_a_policy_blocks_other_circuits_even_with_no_declared_source(honest, make_policy):
    other = make_policy(circuits=[canonical_qasm(ansatz(measured, 0.5)) for measured in (True, False)])
    found(honest.verify(**other), "block", "any circuit that the policy approves")
    undeclared = honest.forge(lambda forgery: forgery.stages.pop("transpile-000001"))
    found(honest.verify(undeclared, **other), "block", "any circuit that the policy approves")
    assert honest.verify(undeclared, **make_policy(circuits=APPROVED)).decision == "allow"


def test_a_policy_is_not_met_by_a_run_with_no_job_or_with_local_ones(bench, honest, make_policy):
    bench.run().seal()
    found(bench.verify(**make_policy(circuits=APPROVED)), "hold", "has no job")
    found(bench.verify(**make_policy(refetch=True)), "hold", "requires results from IBM")
    found(honest.verify(**make_policy(refetch=True)), "hold", "requires results from IBM")


def test_an_estimator_cannot_hide_a_phase_behind_a_measurement(bench, make_policy):
    approved, turned = QuantumCircuit(1), QuantumCircuit(1)
    approved.h(0)
    turned.h(0)
    turned.z(0)
    with bench.run() as run:
        run.wrap(StatevectorEstimator()).run([(turned, "X")])

    def measure(forgery):
        pub(SAMPLED, circuit=forgery[SAMPLED].share(canonical_qasm(turned.measure_all(inplace=False))))(forgery)

    policy = make_policy(circuits=[canonical_qasm(approved.measure_all(inplace=False))])
    assert bench.verify(bench.forge(measure), **policy).decision != "allow"


@pytest.mark.parametrize(("observable", "decision"), [("IZ", "allow"), ("IX", "block"), ("ZZ", "block")])
def test_an_estimator_may_lose_a_phase_that_its_observables_cannot_see(bench, observable, decision):
    """Qiskit's QAOA tutorial gives the estimator a measured circuit, from which a compiler drops final phases."""
    source = QuantumCircuit(2, 1)
    source.h(0)
    source.t(0)
    source.measure(0, 0)
    with bench.run() as run:
        isa = run.transpile(source, "aer", optimization_level=2)
        run.wrap(EstimatorV2()).run([(isa, observable)])
    assert "t" not in isa.count_ops() and bench.verify().decision == decision


@pytest.mark.parametrize(("names", "decision"), [("ab", "allow"), ("cd", "allow"), ("ba", "block"), ("bc", "block")])
def test_registers_cannot_trade_names(bench, make_policy, names, decision):
    def circuit(names):
        made = QuantumCircuit(QuantumRegister(2), *(ClassicalRegister(1, name) for name in names))
        made.x(0)
        made.measure([0, 1], [0, 1])
        return made

    with bench.run() as run:
        run.wrap(SamplerV2()).run([circuit(names)], shots=50)
    assert bench.verify(**make_policy(circuits=[canonical_qasm(circuit("ab"))])).decision == decision


def test_a_policy_is_not_met_by_jobs_that_all_failed(honest, make_policy):
    def failed(forgery):
        for stage in (SAMPLED, EXACT, ESTIMATED):
            forgery[stage].record.update(status="failed", results=[])

    found(honest.verify(honest.forge(failed), **make_policy(circuits=APPROVED)), "hold", "no job with a result")


def test_a_verdict_says_how_much_a_stated_precision_hides_and_that_nothing_was_fetched(honest):
    assert blind(honest.verify(honest.forge(pub(ESTIMATED, precision=100.0))), "a precision of 100.")
    assert blind(honest.verify(refetch=True), "Only 0 of 3 jobs ran on IBM")


def test_a_local_model_of_a_device_does_not_pass_for_it():
    assert device_name(Backend("aer_simulator_from(fake_fez)", "noisy")) == "fake_fez"
    for name in ("aer_simulator_from(ibm_fez)", "aer_simulator_from( IBM_fez)"):
        assert device_name(Backend(name, "noisy")) == name


def test_a_circuit_that_was_bound_and_then_compiled_unseen_draws_a_warning_with_the_remedy(bench, make_policy):
    unseen = transpile(ansatz().assign_parameters(VALUES[0]), DEVICE)
    with bench.run(**make_policy(circuits=APPROVED)) as run, pytest.warns(match="run.transpile"):
        run.wrap(SamplerV2()).run([unseen])


def test_a_run_that_knows_the_policy_runs_only_what_it_approves(bench, make_policy):
    policy = make_policy(circuits=APPROVED)
    with bench.run(**policy) as run:
        sampler = run.wrap(SamplerV2())
        with pytest.raises(InputError, match="Nothing was sent"):
            sampler.run([(ansatz(angle=0.5), VALUES)])
        sampler.run([(run.declare(transpile(ansatz(), DEVICE), ansatz()), VALUES)], shots=10)
    assert len(bench.jobs()) == 1 and bench.verify(**policy).decision == "allow"


def test_each_distinct_circuit_is_proved_once(bench, make_policy, monkeypatch):
    with bench.run() as run:
        sampler = run.wrap(SamplerV2())
        for step in range(5):
            sampler.run([(run.transpile(ansatz(), DEVICE, seed_transpiler=1), VALUES + step)], shots=10)
    calls, real = [], verifier.equivalence.check_equivalence
    monkeypatch.setattr(verifier.equivalence, "check_equivalence", lambda *a, **k: calls.append(k) or real(*a, **k))
    assert bench.verify(**make_policy(circuits=APPROVED)).decision == "allow"
    assert [call["values"].shape for call in calls] == [(10, 2)]
