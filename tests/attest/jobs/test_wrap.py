"""A wrapped primitive is still that primitive, and what it ran loads back."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, primitives
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit.quantum_info import Pauli, SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer import primitives as aer

import attest
from attest.jobs import resolve_backend, sample, sampling
from provenance import circuit_digest
from provenance.errors import InputError
from provenance.jobs.objects import pack_result, plain
from provenance.jobs.stored import split_results
from tests.support.jobs import VALUES, ansatz, blind


def runtime(name):
    import qiskit_ibm_runtime

    return getattr(qiskit_ibm_runtime, name)(AerSimulator(), options={"default_shots": 64})


SAMPLERS = {
    "statevector": lambda: primitives.StatevectorSampler(seed=1),
    "backend": lambda: primitives.BackendSamplerV2(backend=AerSimulator(seed_simulator=1)),
    "aer": lambda: aer.SamplerV2(seed=1),
    "runtime": lambda: runtime("SamplerV2"),
}
ESTIMATORS = {
    "statevector": primitives.StatevectorEstimator,
    "noisy statevector": lambda: primitives.StatevectorEstimator(default_precision=0.05, seed=1),
    "backend": lambda: primitives.BackendEstimatorV2(backend=AerSimulator(seed_simulator=1)),
    "aer": aer.EstimatorV2,
    "runtime": lambda: runtime("EstimatorV2"),
}


def two_registers():
    circuit = QuantumCircuit(QuantumRegister(3), ClassicalRegister(1, "flag"), ClassicalRegister(10, "wide"))
    circuit.h(0)
    circuit.x(2)
    circuit.measure([0, 2], [0, 10])
    return circuit


@pytest.mark.parametrize("make", SAMPLERS.values(), ids=SAMPLERS)
def test_every_sampler_and_pub_form_loads_back(bench, make):
    circuit, plain_sampler = ansatz(), make()
    first, second = circuit.parameters
    pubs = [two_registers(), (circuit, VALUES[0]), (circuit, VALUES.reshape(2, 1, 2)), (circuit, {second: 1, first: 2})]
    with bench.run() as run:
        sampler = run.wrap(plain_sampler)
        job = sampler.run(iter(pubs), shots=40)
        result = job.result()
    assert isinstance(sampler, type(plain_sampler)) and isinstance(job, primitives.BasePrimitiveJob)
    (loaded,) = bench.jobs()
    assert loaded.record.id == job.job_id()
    for ours, theirs in zip(loaded.result(), result, strict=True):
        assert dict(ours.data) == dict(theirs.data) and ours.data.shape == theirs.data.shape
    assert circuit_digest(loaded.pubs()[1].circuit) == circuit_digest(circuit)
    assert loaded.pubs()[3].parameter_values.as_array().tolist() == [2, 1]
    assert bench.verify().decision == "allow" and bench.verify().self_attested


@pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)
def test_every_estimator_broadcasts_and_loads_back(bench, make):
    observables = [[SparsePauliOp(["ZZ", "XI"], [1, -0.5])], ["IZ"], [Pauli("YZ")]]
    with bench.run() as run:
        estimator = run.wrap(make())
        result = estimator.run([(ansatz(False), observables, VALUES), (ansatz(False), "ZZ", VALUES[0])]).result()
    (loaded,) = bench.jobs()
    assert result[0].data.evs.shape == (3, 2)
    assert all(np.array_equal(a.data.evs, b.data.evs) for a, b in zip(loaded.result(), result, strict=True))
    assert loaded.pubs()[0].observables.tolist() == [[{"ZZ": 1, "XI": -0.5}], [{"IZ": 1}], [{"YZ": 1}]]
    assert bench.verify().decision == "allow"


def test_options_are_shared_and_recorded_with_each_job(bench):
    original = primitives.BackendSamplerV2(backend=AerSimulator())
    with bench.run() as run:
        sampler = run.wrap(run.wrap(original))
        for shots in (7, 9):
            original.options.default_shots = shots
            assert sampler.run([two_registers()]).result()[0].data.flag.num_shots == shots
        original.run([two_registers()]).result()
        evidence = run.evidence()
    options = [evidence.shared(job.record.request.options) for job in bench.jobs()]
    assert len(options) == 2 and b'"default_shots":7' in options[0] and b'"default_shots":9' in options[1]
    assert len(list(bench.path.glob("artifacts/shared/*.qasm"))) == 1


def test_what_the_user_changes_later_is_not_what_was_signed(bench):
    values, circuit = VALUES.copy(), ansatz()
    with bench.run() as run:
        sampler = run.wrap(aer.SamplerV2())
        bits = sampler.run([(circuit, values)], shots=50).result()[0].data.meas
        kept = bits.array.copy()
        bits.array[:], values[:] = 3, 0
        circuit.data.insert(0, circuit.data[1])
        sampler.run([(circuit, values)], shots=50)
    first, second = bench.jobs()
    assert np.array_equal(first.result()[0].data.meas.array, kept)
    assert np.array_equal(first.pubs()[0].parameter_values.as_array(), VALUES)
    assert first.record.request.pubs[0].circuit != second.record.request.pubs[0].circuit


def test_threads_copies_and_unread_jobs(bench):
    with bench.run() as run:
        sampler = run.wrap(primitives.StatevectorSampler())
        copies = [sampler, copy.copy(sampler), copy.deepcopy(sampler)] * 4
        with ThreadPoolExecutor(4) as pool:
            jobs = list(pool.map(lambda each: each.run([(ansatz(), VALUES)], shots=5), copies))
            list(pool.map(lambda job: job.result(), jobs[:3] * 3))
        assert pickle.loads(pickle.dumps(jobs[3])).result()[0].data.meas.num_shots == 5
        assert b"Signer" not in pickle.dumps(sampler)
    assert sorted(job.record.id for job in bench.jobs()) == sorted(job.job_id() for job in jobs)
    assert jobs[-1].result()[0].data.meas.num_shots == 5
    assert bench.verify().decision == "allow"
    with pytest.warns(UserWarning, match="not signed"):
        sampler.run([two_registers()])


class Slow(primitives.StatevectorSampler):
    """Its jobs wait for `go`, in a queue that takes one at a time."""

    def __init__(self):
        super().__init__()
        self.go, self.queue = threading.Event(), ThreadPoolExecutor(1)

    def run(self, pubs, *, shots=None):
        job = primitives.PrimitiveJob(None)
        job._future = self.queue.submit(lambda: self.go.wait() and super(Slow, self).run(pubs).result())
        return job


def test_jobs_do_not_block_and_failed_and_cancelled_ones_are_recorded(bench):
    reused = QuantumCircuit(1, 1)
    reused.measure(0, 0)
    reused.x(0)
    with bench.run() as run:
        slow = run.wrap(Slow())
        running, queued = slow.run([two_registers()]), slow.run([two_registers()])
        assert queued.cancel()
        slow.go.set()
        with pytest.raises(Exception, match="mid-circuit"):
            run.wrap(primitives.StatevectorSampler()).run([reused]).result()
    statuses = {job.record.id: job.record.status for job in bench.jobs()}
    assert (statuses.pop(running.job_id()), statuses.pop(queued.job_id())) == ("done", "cancelled")
    assert list(statuses.values()) == ["failed"]
    verdict = bench.verify()
    assert verdict.decision == "allow" and blind(verdict, "1 of 3 jobs are recorded as failed")


def test_an_exception_leaves_finished_jobs_signed_and_the_run_incomplete(bench):
    slow = Slow()
    with pytest.raises(ZeroDivisionError), bench.run() as run:
        sampler = run.wrap(primitives.StatevectorSampler())
        sampler.run([two_registers()]).result()
        sampler.run([two_registers()])._future.result()
        run.wrap(slow).run([two_registers()])
        raise ZeroDivisionError
    slow.go.set()
    assert [job.record.status for job in bench.jobs()] == ["done", "done", "abandoned"]
    verdict = bench.verify()
    assert verdict.decision == "hold" and "incomplete" in verdict.findings[0].message


def test_bad_input_is_refused_before_it_runs(bench):
    with bench.run() as run:
        with pytest.raises(InputError, match="V2 sampler or estimator"):
            run.wrap(ansatz())
        with pytest.raises(InputError, match="finite"):
            run.wrap(aer.SamplerV2()).run([(ansatz(), [0, np.nan])])
        with pytest.raises(InputError, match="no backend 'fake_nowhere'"):
            resolve_backend("fake_nowhere")
    assert bench.jobs() == []


def test_a_fake_device_leaves_its_calibration_once(bench):
    with bench.run() as run:
        backend = resolve_backend(" Fake_Manila ")
        isa, sampler = run.transpile(ansatz(), backend), run.wrap(primitives.BackendSamplerV2(backend=backend))
        for _ in range(2):
            sampler.run([(isa, VALUES)], shots=10)
    (snapshot,) = {job.record.request.backend.calibration for job in bench.jobs()}
    assert b'"T1"' in (bench.path / "artifacts" / "shared" / f"{snapshot}.json").read_bytes()
    verdict = bench.verify()
    assert verdict.decision == "allow"


def test_sampling_splits_in_order_with_fresh_seeds_and_resumes(bench, monkeypatch):
    monkeypatch.setattr(sampling, "LOCAL_EXECUTIONS", 400)
    rows = np.tile(VALUES[1], (5, 1))
    jobs = sample(bench.run(), "aer", ansatz(), rows, 200, label="kernel", seed=1)
    assert [len(job.values[0]) for job in jobs] == [2, 2, 1]
    assert not np.array_equal(jobs[0].results[0]["meas"], jobs[1].results[0]["meas"])
    assert jobs[0].zero_counts(0)[1] == bench.jobs()[0].result()[0].data.meas[1].get_counts()["00"]
    with attest.Run.resume(bench.path, bench.key) as run:
        assert [job.name for job in sample(run, "aer", ansatz(), rows, 200, label="kernel")] == [j.name for j in jobs]
        with pytest.raises(InputError, match="other values"):
            sample(run, "aer", ansatz(), rows + 1, 200, label="kernel")
    assert len(bench.jobs()) == 3 and bench.verify().decision == "allow"


@given(st.lists(st.integers(0, 3), max_size=2), st.lists(st.integers(1, 20), min_size=1, max_size=3), st.integers(0, 9))
def test_any_bits_survive_packing(shape, widths, seed):
    random = np.random.default_rng(seed)
    raw = [BitArray(random.integers(0, 256, (*shape, 3, (n + 7) // 8), np.uint8), n) for n in widths]
    data = DataBin(shape=tuple(shape), **{f"c{index}": bits for index, bits in enumerate(raw)})
    records, packed = pack_result(PrimitiveResult([SamplerPubResult(data)]))
    for bits, stored in zip(raw, split_results(records, packed, "results")[0].values(), strict=True):
        assert np.array_equal(BitArray(stored, bits.num_bits).to_bool_array(), bits.to_bool_array())


def test_objects_in_options_are_named_and_not_printed():
    class Account:
        def __repr__(self):
            return "token=secret"

    assert plain({"a": Account(), 1: (np.float32(0.5), float("nan"), 2**70)}) == {
        "a": "<Account>",
        "1": [0.5, "nan", str(2**70)],
    }
