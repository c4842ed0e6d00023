"""The kernel object in QSVC and scikit-learn, and resuming a run."""

import pickle

import joblib
import numpy as np
import pytest
from qiskit.primitives import StatevectorSampler
from qiskit_aer.primitives import SamplerV2
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.kernels import BaseKernel, FidelityQuantumKernel, FidelityStatevectorKernel
from qiskit_machine_learning.primitives import QMLSampler
from qiskit_machine_learning.state_fidelities import ComputeUncompute
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import attest
from attest.jobs import sampling
from attest.kernels import attest_kernel
from provenance.errors import InputError
from provenance.kernels.records import Execution
from tests.support.kernels import BLOCKS, TEST, TRAIN, ZZ, caught, interrupt_sampler, rotated
from verifier import verify

LABELS = np.arange(len(TRAIN)) % 2
MODELS = {
    "QSVC": lambda kernel: QSVC(quantum_kernel=kernel),
    "SVC": lambda kernel: SVC(kernel=kernel.evaluate),
}


@pytest.fixture
def run(keys, tmp_path):
    return attest.Run(tmp_path / "run", keys / "operator.key")


def executions(run):
    return [stage.record(Execution) for stage in run.evidence().of_kind(Execution)]


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_it_drops_in_and_signs_each_evaluation(run, approve, model):
    expected = model(FidelityStatevectorKernel(feature_map=ZZ)).fit(TRAIN, LABELS).decision_function(TEST)
    with run:
        kernel = attest.AttestedKernel(run, feature_map=ZZ)
        assert model(kernel).fit(TRAIN, LABELS).decision_function(TEST) == pytest.approx(expected)
    assert isinstance(kernel, BaseKernel)
    assert [execution.blocks for execution in executions(run)] == [["square"], ["cross"]]
    assert verify(run.path, **approve()).findings == []


@pytest.mark.parametrize("model", [*MODELS.values(), lambda kernel: SVC(kernel=kernel)], ids=[*MODELS, "callable"])
def test_clones_in_threads_sign_into_one_run(run, approve, model):
    with run, joblib.parallel_config(backend="threading"):
        kernel = attest.AttestedKernel(run, ZZ, shots=64, seed=1)
        assert len(cross_val_score(model(kernel), TRAIN, LABELS, cv=3, n_jobs=2, error_score="raise")) == 3
    assert len(executions(run)) == 6
    assert len({execution.circuit for execution in executions(run)}) == 1
    assert verify(run.path, **approve()).findings == []


def test_a_forged_evaluation_among_many_is_blocked(run, approve, forge):
    with run:
        cross_val_score(SVC(kernel=attest.AttestedKernel(run, ZZ)), TRAIN, LABELS, cv=3)

    def change(forgery):
        for name in ("khat0", "kobs0"):
            forgery["execution-000004"].set_array(name, 0.95 * forgery["execution-000004"].array(name))

    assert caught(verify(forge(run.path, change), **approve())) == {"fit": "block"}


@pytest.mark.parametrize(
    ("sampler", "shots"),
    [
        (SamplerV2(default_shots=512, seed=1), 512),
        (StatevectorSampler(default_shots=400, seed=1), 400),
        (QMLSampler(shots=300, seed=1), 300),
        (QMLSampler(), None),
    ],
)
def test_it_takes_the_arguments_of_fidelity_quantum_kernel(run, approve, sampler, shots):
    arguments = {"feature_map": ZZ, "fidelity": ComputeUncompute(sampler), "max_circuits_per_job": 50}
    with run:
        found = attest.AttestedKernel(run, **arguments).evaluate(TRAIN[:5])
    assert np.abs(found - FidelityQuantumKernel(feature_map=ZZ).evaluate(TRAIN[:5])).max() < (0.1 if shots else 1e-10)
    assert executions(run)[0].shots == shots
    assert verify(run.path, **approve()).findings == []


def test_the_signing_key_is_never_pickled(run):
    assert b"Signer" not in pickle.dumps(SVC(kernel=attest.AttestedKernel(run, ZZ).evaluate))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shots": 0}, "whole number"),
        ({"shots": 1.5}, "whole number"),
        ({"backend": "fake_manila"}, "give the shots"),
        ({"shots": 8, "backend": "nowhere"}, "no backend"),
        ({"shots": 8, "backend": object()}, "V2 sampler"),
        ({"optimization_level": 4}, "from 0 to 3"),
        ({"evaluate_duplicates": "all"}, "evaluate_duplicates"),
        ({"fidelity": ComputeUncompute(QMLSampler(), local=True)}, "global fidelity"),
        ({"shots": 10**9}, "limit"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_signed(run, settings, message):
    with pytest.raises(InputError, match=message):
        attest.AttestedKernel(run, ZZ, **settings).evaluate(TRAIN)
    assert run.stages == ["start"]


def test_a_sealed_run_takes_no_more_evaluations(run):
    with run:
        kernel = attest.AttestedKernel(run, ZZ)
    with pytest.warns(UserWarning, match="not signed"):
        kernel.evaluate(TRAIN)
    assert run.stages == ["start", "seal"]


def test_a_kernel_split_into_jobs_resumes_from_the_one_that_failed(run, keys, approve, monkeypatch):
    monkeypatch.setattr(sampling, "LOCAL_EXECUTIONS", 50 * 64)
    calls = interrupt_sampler(monkeypatch, at=3)
    settings = {"name": "execution", "shots": 64, "seed": 1, "optimization_level": 1}
    with pytest.raises(KeyboardInterrupt):
        attest_kernel(run, ZZ, BLOCKS, **settings)
    first = attest_kernel(attest.Run.resume(run.path, keys / "operator.key"), ZZ, BLOCKS, **settings)
    with attest.Run.resume(run.path, keys / "operator.key") as resumed:
        for feature_map, blocks in ((rotated(0.1), BLOCKS), (ZZ, BLOCKS[:1])):
            with pytest.raises(InputError, match="new run"):
                attest_kernel(resumed, feature_map, blocks, **settings)
        assert all(map(np.array_equal, attest_kernel(resumed, ZZ, BLOCKS, **settings), first))
    assert (len(calls), len(executions(resumed)[0].jobs)) == (4, 3)
    assert verify(run.path, **approve()).findings == []


def test_a_resumed_script_gets_its_earlier_evaluations_back(run, keys, approve):
    first = attest.AttestedKernel(run, ZZ, shots=64, seed=1).evaluate(TRAIN)
    with attest.Run.resume(run.path, keys / "operator.key") as resumed:
        kernel = attest.AttestedKernel(resumed, ZZ, shots=64, seed=2)
        assert np.array_equal(kernel.evaluate(TRAIN), first)
        kernel.evaluate(TEST, TRAIN)
    assert len(executions(resumed)) == 2
    assert verify(run.path, **approve()).findings == []
