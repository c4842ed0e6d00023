import json
import pickle

import joblib
import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter
from qiskit.circuit.library import RYGate, SXGate, zz_feature_map
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit.providers.basic_provider import BasicSimulator
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import Executor, QuantumProgram, SamplerV2
from qiskit_machine_learning.algorithms import QSVC, PegasosQSVC
from qiskit_machine_learning.kernels import TrainableFidelityQuantumKernel
from qiskit_machine_learning.kernels.algorithms import QuantumKernelTrainer
from qiskit_machine_learning.optimizers import COBYLA
from qiskit_machine_learning.primitives import QMLEstimator, QMLSampler
from sklearn.model_selection import cross_val_score

import attest
from provenance.errors import InputError
from tests.support.jobs import VALUES, ansatz, blind, found

ROWS, LABELS = np.array([[0.1, 0.2], [0.2, 0.1], [1.5, 1.4], [1.4, 1.6]]), np.array([0, 0, 1, 1])


def lopsided():
    circuit = QuantumCircuit(QuantumRegister(3), ClassicalRegister(2, "low"), ClassicalRegister(1, "high"))
    circuit.x(0)
    circuit.ry(0.7, 2)
    circuit.measure([0, 1, 2], [1, 2, 0])
    return circuit


def checked(bench, pubs):
    verdict = bench.verify()
    assert (verdict.decision, verdict.coverage.checked, verdict.coverage.pubs) == ("allow", pubs, pubs), verdict
    assert not blind(verdict, "bypassed")


@pytest.mark.parametrize("simulator", [AerSimulator, BasicSimulator])
@pytest.mark.parametrize("memory", [False, True])
def test_backend_run(bench, simulator, memory):
    with bench.run() as run:
        counts = run.wrap(simulator()).run(lopsided(), shots=300, memory=memory).result().get_counts()
    assert counts == {f"0 {bits}": n for bits, n in bench.jobs()[0].result()[0].data.low.get_counts().items()}
    checked(bench, 1)


def test_backend_run_with_parameter_binds(bench):
    circuit = ansatz()
    with bench.run() as run:
        run.wrap(AerSimulator()).run([circuit], parameter_binds=[dict(zip(circuit.parameters, VALUES.T, strict=True))])
    assert np.array_equal(bench.jobs()[0].pubs()[0].parameter_values.as_array(), VALUES)
    checked(bench, 1)


def test_the_machine_learning_primitives(bench):
    with bench.run() as run:
        exact = run.wrap(QMLSampler()).run([lopsided(), (ansatz(), VALUES)]).result()
        run.wrap(QMLSampler(shots=100)).run([lopsided()])
        run.wrap(QMLEstimator()).run([(ansatz(measured=False), "ZX", VALUES)])
    assert exact[0].data.low.get_probabilities()["11"] == pytest.approx(np.sin(0.35) ** 2)
    checked(bench, 4)


def test_an_executor_of_plain_circuits_is_recomputed(bench):
    program = QuantumProgram(shots=200)
    program.append_circuit_item(lopsided())
    program.append_circuit_item(ansatz(), circuit_arguments=VALUES)
    with bench.run() as run:
        assert run.wrap(Executor(AerSimulator())).run(program).result()[0]["low"][:, 1].all()
    checked(bench, 2)


def test_a_randomised_program_is_only_signed(bench):
    from samplomatic import Twirl, build

    circuit = QuantumCircuit(2, 2)
    with circuit.box([Twirl()]):
        circuit.cx(0, 1)
    with circuit.box([Twirl()]):
        circuit.measure([0, 1], [0, 1])
    template, samplex = build(circuit)
    program = QuantumProgram(shots=8)
    program.append_samplex_item(template, samplex=samplex, shape=(2,))
    with bench.run() as run:
        bits = run.wrap(Executor(AerSimulator())).run(program).result()[0]["c"]
    (kept,) = json.loads((bench.path / "artifacts/_program-000001/result.json").read_bytes())
    assert kept["c"] == {"shape": [2, 8, 2], "bits": np.packbits(bits).tobytes().hex()}
    verdict = bench.verify()
    assert blind(verdict, "only signed") and (verdict.coverage.pubs, verdict.coverage.checked) == (1, 0)


def test_a_job_that_bypasses_the_run_is_counted_once(bench):
    with bench.run() as run:
        run.wrap(BackendSamplerV2(backend=AerSimulator())).run([lopsided()]).result()
        for _ in range(2):
            BackendSamplerV2(backend=AerSimulator()).run([lopsided()]).result()
        AerSimulator().run(lopsided()).result()
    said = [region.partition(" bypassed")[0] for region in bench.verify().blind_regions if "bypassed" in region]
    assert said == ["1 job of AerSimulator", "2 jobs of BackendSamplerV2"]


def test_a_token_in_metadata_is_not_sent_to_ibm(bench, ibm, backend, isa, monkeypatch):
    monkeypatch.setattr("attest.recording.tokens._seen", {token := "made-up-token-0123456789"})
    circuit = isa.copy(name=token)
    circuit.metadata = {"login": token}
    with bench.run() as run:
        result = run.wrap(SamplerV2(backend)).run([(circuit, VALUES)], shots=20).result()
    assert result[0].metadata["circuit_metadata"]["login"] == "[redacted]" and circuit.metadata["login"] == token
    assert bench.verify().decision == "allow"


@pytest.mark.parametrize("place", ["register", "stage", "file"])
def test_a_token_is_refused_as_a_name(bench, monkeypatch, place):
    token = "made_up_token_abcdefghij" if place == "stage" else "made-up-token-0123456789"
    monkeypatch.setattr("attest.recording.tokens._seen", {token})

    def named(run, name):
        if place == "register":
            circuit = QuantumCircuit(QuantumRegister(1), ClassicalRegister(1, name))
            circuit.measure(0, 0)
            run.wrap(StatevectorSampler()).run([circuit]).result()
        else:
            run.attest(name if place == "stage" else "fit", files={name if place == "file" else "a": b"1"})

    with bench.run() as run:
        with pytest.raises(InputError, match="holds the account's token") as raised:
            named(run, token)
        named(run, "plain")
    kept = str(raised.value).encode() + b"".join(each.read_bytes() for each in bench.path.rglob("*") if each.is_file())
    assert token.encode() not in kept and token.encode().hex().encode() not in kept
    assert bench.verify().decision == "allow"


@pytest.mark.parametrize("place", ["qubits", "parameter", "label"])
def test_a_token_does_not_hide_in_a_compressed_request(bench, ibm, backend, monkeypatch, place):
    monkeypatch.setattr("attest.recording.tokens._seen", {token := "made-up-token-0123456789"})

    def named(name):
        names = {place: name}
        circuit = QuantumCircuit(QuantumRegister(1, names.get("qubits", "q")), ClassicalRegister(1))
        circuit.rz(Parameter(names.get("parameter", "a")), 0)
        circuit.append(SXGate(label=names.get("label")), [0])
        circuit.measure(0, 0)
        return [(circuit, [0.1])]

    # As for a device's own instruction, what loads back is not the same, so the user's own circuit is sent.
    monkeypatch.setattr("attest.providers.ibm.submission.load_qasm", lambda _: QuantumCircuit(1))
    with bench.run() as run:
        with pytest.raises(InputError, match="holds the account's token"):
            run.wrap(SamplerV2(backend)).run(named(token), shots=20)
        assert not ibm.executed and run.stages == ["start"]
        run.wrap(SamplerV2(backend)).run(named("plain"), shots=20).result()
    assert bench.verify().decision == "allow"


@pytest.mark.parametrize("shots", [None, 2000])
def test_a_model_is_saved_and_used_after_its_run_without_the_key(bench, shots):
    with bench.run() as run:
        model = QSVC(quantum_kernel=attest.AttestedKernel(run, zz_feature_map(2), shots=shots)).fit(ROWS, LABELS)
        saved = pickle.dumps(model)
    assert b"Signer" not in saved + pickle.dumps(model)
    for each in (model, pickle.loads(saved)):
        with pytest.warns(UserWarning, match="not signed"):
            assert list(each.predict(ROWS)) == list(LABELS)
    with bench.run("later") as later:
        each.quantum_kernel.attach(later)
        each.predict(ROWS[:2])
    assert "execution-000001" in later.stages and bench.verify(later.path).decision == "allow"


def test_a_wrapped_sampler_is_saved_as_a_plain_one(bench):
    with bench.run() as run:
        sampler = run.wrap(StatevectorSampler(default_shots=9))
        pickle.loads(pickle.dumps(sampler)).run([lopsided()])
    assert len(bench.jobs()) == 1
    loaded = pickle.loads(pickle.dumps(sampler))
    assert type(loaded) is StatevectorSampler and loaded.default_shots == 9


def test_workers_of_n_jobs_are_refused(bench):
    with bench.run() as run, joblib.parallel_config(backend="multiprocessing"):
        model = QSVC(quantum_kernel=attest.AttestedKernel(run, zz_feature_map(2)))
        # One split: joblib can hang if an error makes it end a second worker that is just sending its answer.
        with pytest.raises(InputError, match="threading"):
            cross_val_score(model, ROWS, LABELS, cv=[([0, 2], [1, 3])], n_jobs=2, error_score="raise")


def test_pegasos_and_the_kernel_trainer(bench):
    feature_map = QuantumCircuit(2)
    feature_map.ry(angle := Parameter("z"), [0, 1])
    feature_map.compose(zz_feature_map(2), inplace=True)

    def trained(kernel):
        return QuantumKernelTrainer(kernel, optimizer=COBYLA(maxiter=4), initial_point=[0.4]).fit(ROWS, LABELS)

    theirs = trained(TrainableFidelityQuantumKernel(feature_map=feature_map, training_parameters=[angle]))
    with bench.run() as run:
        ours = trained(attest.AttestedKernel(run, feature_map, training_parameters=[angle]))
        PegasosQSVC(quantum_kernel=ours.quantum_kernel, num_steps=5).fit(ROWS, LABELS).predict(ROWS)
    assert ours.optimal_value == pytest.approx(theirs.optimal_value, abs=1e-6)
    assert bench.verify().decision == "allow"


def test_a_wrapped_backend_inside_a_wrapped_sampler_is_one_job(bench):
    with bench.run() as run:
        run.wrap(BackendSamplerV2(backend=run.wrap(AerSimulator()))).run([lopsided()])
    assert len(bench.jobs()) == 1


def test_a_noise_learner_is_signed_and_a_policy_does_not_pass_it(bench, make_policy):
    from qiskit_ibm_runtime.executor_noise_learner import NoiseLearnerV3
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2
    from samplomatic import InjectNoise, Twirl

    circuit = QuantumCircuit(5)
    with circuit.box([Twirl(), InjectNoise("layer")]):
        circuit.cx(0, 1)
    learner = NoiseLearnerV3(
        FakeManilaV2(), {"num_randomizations": 2, "shots_per_randomization": 16, "layer_pair_depths": [0, 2]}
    )
    with bench.run() as run:
        (layer,) = run.wrap(learner).run(list(circuit.data)).result()
    (kept,) = json.loads((bench.path / "artifacts/_program-000001/result.json").read_bytes())
    assert [term[2] for term in kept] == list(layer.to_pauli_lindblad_map().rates)
    given = make_policy(self_attested=True)
    found(bench.verify(**given), "hold", "cannot be checked")
    with bench.run("second", **given) as run, pytest.raises(InputError, match="Nothing was run"):
        run.wrap(learner).run(list(circuit.data))


@pytest.mark.parametrize("start", [lambda run: run.wrap(AerSimulator()), lambda run: run.wrap(QMLSampler())])
def test_a_result_of_another_circuit_is_not_allowed(bench, start):
    other = lopsided()
    other.data[1] = other.data[1].replace(operation=RYGate(2.5))
    with bench.run() as run:
        for circuit in (lopsided(), other):
            start(run).run([circuit]).result()

    def swap(forgery):
        forgery.stages["job-000001"].files["results.npy"] = forgery.stages["job-000002"].files["results.npy"]

    assert bench.verify().decision == "allow" and bench.verify(bench.forge(swap)).decision != "allow"
