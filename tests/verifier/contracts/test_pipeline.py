"""The input and model contracts, against an operator who signs again and does all later stages honestly."""

import numpy as np
import pytest

from attest import run_pipeline, sign_policy
from attest.drill.forgery import Forgery
from attest.pipeline.training import train
from provenance import canonical_qasm, feature_map
from provenance.errors import InputError
from provenance.format.arrays import kernel_digest
from provenance.format.records import decode, encode
from provenance.pipeline import svm
from tests.support.projects import edit, failed
from verifier import verify


def flip(label):
    return "1" if label == "0" else "0"


def change(record, path, how):
    *parents, last = path
    for key in parents:
        record = record[key]
    record[last] = how(record[last])


@pytest.mark.parametrize(
    ("path", "how", "words"),
    [
        (("batch", "features", 3, 0), lambda value: value + 1e-6, "is encoded as"),
        (("fitted", "train", "features", 0, 1), lambda value: value + 1e-6, "training item"),
        (("fitted", "labels", 0), flip, "training labels"),
        (("fitted", "train", "ids", 0), lambda _: "other", "other rows"),
        (("fitted", "train", "data"), lambda _: "0" * 64, "training table"),
        (("batch", "data"), lambda _: "0" * 64, "evaluation table"),
        (("fitted", "columns", 0), lambda _: "other", "columns"),
        (("fitted", "medians", 3), lambda value: value + 1, "medians"),
        (("fitted", "components", 0, 0), lambda value: value + 1e-3, "components"),
        (("fitted", "high", 0), lambda value: value + 1, "high"),
    ],
)
def test_a_changed_input(demo, tmp_path, path, how, words):
    forgery = Forgery(demo.run)
    change(forgery["input"].record, path, how)
    verdict = verify(demo.finish(forgery, "input", tmp_path / "run"), **demo.trust)
    assert failed(verdict) == {("approved_input", "block")}
    assert words in verdict.findings[0].message


def test_another_machines_rounding_is_allowed(demo, tmp_path):
    forgery = Forgery(demo.run)
    change(forgery["input"].record, ("batch", "features", 3, 0), lambda value: value + 1e-11)
    assert verify(demo.finish(forgery, "input", tmp_path / "run"), **demo.trust).findings == []


def test_the_raw_data_pins_a_batch_that_the_policy_does_not(copy, tmp_path):
    edit(copy.folder / "policy.toml", "# pin_batch = true", "pin_batch = false")
    sign_policy(copy.folder / "policy.toml", copy.key("owner"), copy.trust["policy"], force=True)
    data = copy.folder / "data/train.csv", copy.folder / "data/evaluation.csv"
    assert verify(copy.run, **copy.trust, data=data).findings == []
    assert verify(copy.run, **copy.trust).decision == "hold"
    forgery = Forgery(copy.run)
    change(forgery["input"].record, ("batch", "features", 3, 0), lambda value: value + 0.5)
    forged = copy.finish(forgery, "input", tmp_path / "run")
    assert failed(verify(forged, **copy.trust, data=data)) == {("raw_data", "block")}


@pytest.mark.parametrize(
    ("old", "new", "check"),
    [("c = 1.0", "c = 10.0", "approved_settings"), ("seed = 0", "seed = 3", "approved_input")],
)
def test_other_settings(copy, tmp_path, old, new, check):
    edit(copy.folder / "run.toml", old, new)
    with pytest.raises(InputError, match="would block"):
        run_pipeline(copy.folder / "run.toml", tmp_path / "early", copy.key("operator"), **copy.trust)
    run_pipeline(copy.folder / "run.toml", tmp_path / "run", copy.key("operator"))
    assert (check, "block") in failed(verify(tmp_path / "run", **copy.trust))


def test_an_exact_kernel_in_place_of_approved_shots(copy):
    edit(copy.folder / "run.toml", "# shots", "shots")
    sign_policy(copy.folder / "policy.toml", copy.key("owner"), copy.trust["policy"], force=True)
    assert failed(verify(copy.run, **copy.trust)) == {("approved_settings", "block")}


def test_another_approved_circuit_as_the_pipelines_feature_map(copy, tmp_path):
    (copy.folder / "z.qasm").write_text(canonical_qasm(feature_map("z", 4)))
    edit(copy.folder / "policy.toml", '# circuits = ["ansatz.qasm"]', 'circuits = ["z.qasm"]')
    sign_policy(copy.folder / "policy.toml", copy.key("owner"), copy.trust["policy"], force=True)
    assert verify(copy.run, **copy.trust).findings == []
    edit(copy.folder / "run.toml", 'feature_map = "zz"', 'feature_map = "z"')
    run_pipeline(copy.folder / "run.toml", tmp_path / "run", copy.key("operator"))
    copy.add_reference(tmp_path / "run")
    assert failed(verify(tmp_path / "run", **copy.trust)) == {("approval", "block")}


def test_a_second_kernel_to_choose_from(demo, tmp_path):
    forgery = Forgery(demo.run)
    forgery.stages["execution-000001"] = forgery["execution"]
    demo.add_reference(forged := forgery.sign(tmp_path / "run", demo.key("operator")))
    assert failed(verify(forged, **demo.trust)) == {("approved_settings", "block")}


def test_a_true_kernel_of_other_rows(demo, tmp_path):
    forgery = Forgery(demo.run)
    change(forgery["input"].record, ("batch", "features", 3, 0), lambda value: value + 0.5)
    forgery = Forgery(demo.finish(forgery, "input", tmp_path / "first"))
    forgery.stages["input"] = Forgery(demo.run)["input"]
    demo.add_reference(forged := forgery.sign(tmp_path / "run", demo.key("operator")))
    assert failed(verify(forged, **demo.trust)) == {("kernel_rows", "block")}


def retrained(forgery, kernel=lambda k: k, labels=lambda y: y, anchor=True):
    kobs = forgery["execution"].array("kobs0")
    model = decode(encode(train(kernel(kobs), labels(forgery["input"].record["fitted"]["labels"]), 1.0)), dict, "")
    forgery["model"].record = model | ({"kernel": kernel_digest(kobs)} if anchor else {})


def shifted_weights(forgery):
    """Still feasible, and with the intercept that belongs to them."""
    machine = forgery["model"].record["machines"][0]
    machine["weights"] = [0.999 * weight for weight in machine["weights"]]
    [(_, signs)] = svm.class_pairs(forgery["input"].record["fitted"]["labels"])
    kernel = svm.solver_kernel(forgery["execution"].array("kobs0"))
    machine["intercept"] = svm.intercept(kernel, signs, np.array(machine["weights"]))


@pytest.mark.parametrize(
    "fraud",
    [
        lambda forgery: retrained(forgery, kernel=lambda k: 0.95 * k, anchor=False),
        lambda forgery: retrained(forgery, kernel=lambda k: 0.95 * k),
        lambda forgery: retrained(forgery, labels=lambda y: [flip(label) for label in y[:5]] + y[5:]),
        lambda forgery: change(forgery["model"].record, ("kernel",), lambda _: "0" * 64),
        lambda forgery: change(forgery["model"].record, ("machines", 0, "intercept"), lambda b: b + 1e-9),
        lambda forgery: change(forgery["model"].record, ("machines", 0, "classes"), lambda pair: pair[::-1]),
        lambda forgery: change(forgery["model"].record, ("machines",), lambda machines: machines * 2),
        shifted_weights,
    ],
)
def test_another_model(demo, tmp_path, fraud):
    fraud(forgery := Forgery(demo.run))
    assert failed(verify(demo.finish(forgery, "model", tmp_path / "run"), **demo.trust)) == {("model", "block")}


def test_the_same_model_trained_again(demo, tmp_path):
    retrained(forgery := Forgery(demo.run))
    assert verify(demo.finish(forgery, "model", tmp_path / "run"), **demo.trust).findings == []


@pytest.mark.parametrize(
    ("path", "how"),
    [(("labels", 7), flip), (("scores", 7), lambda score: score + 1e-9), (("ids",), lambda ids: ids[::-1])],
)
def test_other_predictions(demo, tmp_path, path, how):
    forgery = Forgery(demo.run)
    change(forgery["predictions"].record, path, how)
    verdict = verify(demo.finish(forgery, "predictions", tmp_path / "run"), **demo.trust)
    assert failed(verdict) == {("predictions", "block")}


@pytest.mark.parametrize("stage", ["input", "circuit", "execution", "model", "predictions", "evaluation"])
def test_a_stage_left_out(demo, tmp_path, stage):
    forgery = Forgery(demo.run)
    del forgery.stages[stage]
    forged = forgery.sign(tmp_path / "run", demo.key("operator"))
    if stage not in ("predictions", "evaluation"):
        demo.add_reference(forged)
    assert verify(forged, **demo.trust).decision != "allow"


def numbers(value, path=()):
    """The path of the first number in every field."""
    if isinstance(value, float):
        yield path
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from numbers(item, (*path, key))
    elif isinstance(value, list) and value:
        yield from numbers(value[0], (*path, 0))


@pytest.mark.parametrize("bad", [float("nan"), float("inf")])
def test_nan_anywhere(demo, tmp_path, bad):
    honest, forgeries = Forgery(demo.run), []
    for name, draft in honest.stages.items():
        for path in numbers(draft.record):
            forgeries.append(forgery := Forgery(demo.run))
            change(forgery[name].record, path, lambda _: bad)
        for array in (file.removesuffix(".npy") for file in draft.files):
            forgeries.append(forgery := Forgery(demo.run))
            (values := draft.array(array)).flat[-2] = bad
            forgery[name].set_array(array, values)
    assert len(forgeries) > 15
    for number, forgery in enumerate(forgeries):
        assert verify(forgery.sign(tmp_path / str(number), demo.key("operator")), **demo.trust).decision == "block"
