"""A user's own model, recorded as plain data, against an operator who changes it and signs again."""

import numpy as np
import pandas as pd
import pytest
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit_machine_learning.algorithms import QSVC, QSVR, VQC, NeuralNetworkClassifier, NeuralNetworkRegressor
from qiskit_machine_learning.neural_networks import EstimatorQNN
from qiskit_machine_learning.optimizers import COBYLA, L_BFGS_B
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, PowerTransformer, RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR

import attest
from attest.labels import commit, record_evaluation, reference
from provenance import canonical_qasm
from provenance.errors import InputError
from tests.support.jobs import Bench, blind, found

pytestmark = pytest.mark.filterwarnings("ignore")

MAP, ANSATZ = zz_feature_map(2, reps=1), real_amplitudes(2, reps=1)
IRIS = load_iris()
TRAIN, TEST, SPECIES, TRUTH = train_test_split(
    IRIS.data, IRIS.target_names[IRIS.target], train_size=24, test_size=12, random_state=1
)
IDS = [f"flower {row}" for row in range(len(TEST))]
WIDTHS, SIGNS = TRAIN[:, 3] + 0.123, np.where(SPECIES == "setosa", 1, -1)


@pytest.fixture
def bench(tmp_path, keys):
    return Bench(tmp_path, keys)


def steps():
    return StandardScaler(), PCA(2), MinMaxScaler((0, 1.5))


def qnn(run):
    circuit, estimator = MAP.compose(ANSATZ), run.wrap(StatevectorEstimator(seed=1))
    return EstimatorQNN(
        circuit=circuit,
        input_params=MAP.parameters,
        weight_params=ANSATZ.parameters,
        estimator=estimator,
    )


def vqc(run):
    sampler = run.wrap(StatevectorSampler(default_shots=64, seed=np.random.default_rng(1)))
    return VQC(feature_map=MAP, ansatz=ANSATZ, optimizer=COBYLA(maxiter=6), sampler=sampler)


def kernel(run, **options):
    return attest.AttestedKernel(run, MAP, **options)


MODELS = {
    "QSVC": lambda run: (make_pipeline(*steps(), QSVC(quantum_kernel=kernel(run))), SPECIES),
    "shots": lambda run: (make_pipeline(*steps(), QSVC(quantum_kernel=kernel(run, shots=32, seed=1))), SIGNS),
    "weighted": lambda run: (
        make_pipeline(RobustScaler(), PCA(2, whiten=True), SVC(kernel=kernel(run), C=7, class_weight="balanced")),
        np.where(SIGNS > 0, "9", "10"),
    ),
    "QSVR": lambda run: (make_pipeline(Normalizer(), PCA(2), MaxAbsScaler(), QSVR(quantum_kernel=kernel(run))), WIDTHS),
    "SVR": lambda run: (make_pipeline(PCA(2), MinMaxScaler(clip=True), SVR(kernel=kernel(run), epsilon=0.01)), WIDTHS),
    "search": lambda run: (
        GridSearchCV(make_pipeline(*steps(), SVC(kernel=kernel(run))), {"svc__C": [1, 9]}, cv=2),
        SIGNS,
    ),
    "VQC": lambda run: (make_pipeline(*steps(), vqc(run)), SPECIES),
    "gradients": lambda run: (
        make_pipeline(*steps(), NeuralNetworkClassifier(qnn(run), optimizer=L_BFGS_B(1, 1))),
        SIGNS,
    ),
    "regressor": lambda run: (make_pipeline(*steps(), NeuralNetworkRegressor(qnn(run), optimizer=COBYLA(6))), WIDTHS),
}
APPROVED = [canonical_qasm(MAP), canonical_qasm(MAP.compose(ANSATZ))]


def record(bench, name):
    with bench.run() as run:
        model, labels = MODELS[name](run)
        said = attest.record_model(run, model.fit(TRAIN, labels), TRAIN, labels, TEST, IDS)
        if name in ("gradients", "regressor"):  # scikit-learn's Pipeline.predict refuses these
            return said, np.ravel(model[-1].predict(model[:-1].transform(TEST)))
        return said, None if name in ("shots", "VQC") else model.predict(TEST)


@pytest.mark.parametrize("name", MODELS)
def test_the_predictions_are_the_librarys_and_recompute(bench, make_policy, name):
    said, expected = record(bench, name)
    if expected is not None and expected.dtype.kind == "f" and name != "gradients":
        assert said.scores == pytest.approx(expected)
    elif expected is not None:
        assert said.labels == [str(label).removesuffix(".0") for label in expected]
    verdict = bench.verify(**make_policy(circuits=APPROVED))
    assert verdict.decision == "allow", verdict.findings
    assert [(each.name, each.value, each.evidence) for each in verdict.results] == [
        ("predictions", 12, ("recomputed",))
    ]
    assert blind(verdict, "Nothing pins the model's rows") and "operator's word" in verdict.results[0].rests_on


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, keys):
    benches = {name: Bench(tmp_path_factory.mktemp(name), keys) for name in ("QSVC", "SVR", "VQC")}
    for name, bench in benches.items():
        record(bench, name)
    return benches


def change(stage, *path, to):
    def apply(forgery):
        part = forgery[stage].record
        for key in path[:-1]:
            part = part[key]
        part[path[-1]] = to(part[path[-1]])

    return apply


def other(label):
    return "setosa" if label != "setosa" else "virginica"


def own_weights(forgery):
    job = forgery[forgery["model"].record["own"]["learner"]["job"]]
    job.set_array("values", job.array("values") + 0.5 * (np.arange(len(job.array("values"))) == 5))


@pytest.mark.parametrize(
    ("name", "fraud", "text"),
    [
        ("QSVC", change("predictions", "labels", 0, to=other), "predicts otherwise"),
        ("QSVC", change("model", "own", "steps", 0, "shift", 0, to=lambda x: x + 0.01), "standard step"),
        ("QSVC", change("model", "own", "steps", 1, "components", to=lambda x: x[::-1]), "pca step"),
        ("QSVC", change("model", "own", "steps", 2, "offset", to=lambda x: x + 0.01), "minmax step"),
        ("QSVC", change("model", "own", "batch", to=lambda x: x[::-1]), "other rows"),
        ("QSVC", change("model", "own", "labels", to=lambda x: x[::-1]), "not the one that training"),
        ("QSVC", change("model", "machines", 2, "intercept", to=lambda x: x + 0.5), "not the one that training"),
        ("QSVC", change("model", "machines", to=lambda x: x[:1]), "classes"),
        ("QSVC", change("model", "c", to=lambda x: 2 * x), "not the one that training"),
        ("SVR", change("model", "own", "learner", "epsilon", to=lambda x: 0.2), "not the one that training"),
        ("SVR", change("predictions", "scores", 0, to=lambda x: x + 1e-3), "not the model's decision values"),
        ("VQC", change("predictions", "labels", 0, to=other), "predicts otherwise"),
        ("VQC", change("model", "own", "learner", "job", to=lambda _: "job-000001"), "other rows"),
        ("VQC", own_weights, "other weights"),
    ],
)
def test_a_changed_model_blocks(recorded, name, fraud, text):
    found(recorded[name].verify(recorded[name].forge(fraud)), "block", text)


def test_what_cannot_be_recorded_is_refused_and_leaves_the_run_sound(bench):
    with bench.run() as run:
        model = MODELS["QSVC"](run)[0].fit(TRAIN, SPECIES)
        for arguments, text in [
            ((model, TRAIN[1:], SPECIES[1:], TEST), "does not follow from these training rows"),
            ((model, TRAIN, SPECIES[::-1], TEST), "not the one that training"),
            ((model, TRAIN, SPECIES, TEST, IDS[1:]), "an id of its own"),
            ((model, TRAIN, SPECIES, TEST * np.nan), "finite"),
            ((SVC().fit(TRAIN, SPECIES), TRAIN, SPECIES, TEST), "no attest.AttestedKernel"),
            ((make_pipeline(PowerTransformer(), SVC()), TRAIN, SPECIES, TEST), "found PowerTransformer"),
            ((make_pipeline(PCA(), SVC()), TRAIN, SPECIES, TEST), "not fitted"),
        ]:
            with pytest.raises(InputError, match=text):
                attest.record_model(run, *arguments)
    assert bench.verify().decision == "allow"


def evaluated(bench, keys, data, rows=TEST):
    """Under a policy that requires the item claim, and has `data` added."""
    folder, store = bench.folder, {"id": IDS, "label": TRUTH.tolist()}
    pd.DataFrame(TRAIN).add_prefix("x").assign(id=range(24), label=SPECIES)[::-1].to_csv(folder / "a.csv", index=False)
    pd.DataFrame(TEST).add_prefix("x").assign(id=IDS).to_csv(folder / "b.csv", index=False)
    (folder / "map.qasm").write_text(APPROVED[0])
    roles = "".join(f'{role} = "{keys / role}.pub"\n' for role in ("operator", "custodian"))
    (folder / "p.toml").write_text(f'expires = 2099-01-01\ncircuits = "map.qasm"\n[roles]\n{roles}[evaluation]\n{data}')
    attest.sign_policy(folder / "p.toml", keys / "owner.key", folder / "p.layout")
    commit(store, keys / "custodian.key", folder / "labels")
    trust = {"policy": folder / "p.layout", "trust": keys / "owner.pub"}
    with bench.run() as run:
        attest.record_model(run, MODELS["QSVC"](run)[0].fit(TRAIN, SPECIES), TRAIN, SPECIES, rows, IDS)
        record_evaluation(run, store, folder / "labels.commitment.json")
    opened = folder / "labels.commitment.json", folder / "labels.opening"
    reference(bench.path, *opened, keys / "custodian.key", force=True, **trust)
    return bench.verify(**trust)


DATA = '[data]\ntrain = "a.csv"\nevaluation = "b.csv"\n'


def test_on_approved_rows_it_earns_every_claim(bench, keys):
    verdict = evaluated(bench, keys, DATA)
    assert verdict.decision == "allow" and set(verdict.claims.values()) == {"certified"}, verdict.findings
    assert not blind(verdict, "signed, not recomputed")


def test_rows_that_are_dealt_out_to_other_ids_block(bench, keys):
    found(evaluated(bench, keys, DATA, TEST[::-1]), "block", "not those of data.evaluation")


def test_no_claim_is_certified_while_nothing_pins_the_rows(bench, keys):
    found(verdict := evaluated(bench, keys, ""), "hold", "nothing pins the rows")
    assert "certified" not in verdict.claims.values()
