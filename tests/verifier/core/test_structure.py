"""Runs that are signed with valid keys, in a shape that qattest would never write."""

import io

import numpy as np
import pytest

from attest.drill.forgery import Draft, Forgery
from provenance.errors import InputError
from provenance.format.arrays import dump_array, load_array
from tests.support.projects import failed, resign_link
from tests.support.runs import assert_verdict, edit_json, one, small_run
from verifier import verify


def test_a_link_under_another_name(copy):
    one(copy.run, "links/model.*").rename(copy.run / "links/model.00000000.link")
    assert_verdict(verify(copy.run, **copy.trust), "block", "holds the link of stage model")


def test_a_link_of_a_later_format_holds(copy):
    resign_link(copy, "seal", lambda link: link["environment"].update(format=2))
    assert_verdict(verify(copy.run, **copy.trust), "hold", "Upgrade")


def test_a_key_id_added_to_a_bundle(copy):
    edit_json(
        copy.run / "attestations/seal.sigstore.json", lambda b: b["dsseEnvelope"]["signatures"][0].update(keyid="x")
    )
    assert_verdict(verify(copy.run, **copy.trust), "block", "was edited")


def test_a_run_that_does_not_begin_with_its_start(demo, tmp_path):
    forgery = Forgery(demo.run)
    forgery.stages["start"] = forgery.stages.pop("start")
    assert_verdict(verify(forgery.sign(tmp_path / "run", demo.key("operator")), **demo.trust), "block", "chain breaks")


@pytest.mark.parametrize(("seal", "words"), [(True, "before the seal"), (False, "but no seal")])
def test_a_reference_that_does_not_follow_a_seal(demo, tmp_path, seal, words):
    forgery = Forgery(demo.run)
    forgery.stages["reference"] = Draft("reference", {}, {}, [], [])
    forged = forgery.sign(tmp_path / "run", demo.key("operator"), seal=seal, reference=demo.key("custodian"))
    assert_verdict(verify(forged, **demo.trust), "block", words)


def test_a_run_with_no_seal(demo, tmp_path):
    forged = Forgery(demo.run).sign(tmp_path / "run", demo.key("operator"), seal=False)
    assert failed(verify(forged, **demo.trust)) == {("seal", "hold")}


@pytest.mark.parametrize(
    ("name", "decision"),
    [("artifacts/reference/x", "hold"), ("artifacts/reference_x", "block"), ("a/" * 6 + "x", "block")],
)
def test_a_file_added_where_no_custodian_is_trusted(keys, tmp_path, name, decision):
    added = small_run(tmp_path / "run", keys / "operator.key") / name
    added.parent.mkdir(parents=True, exist_ok=True)
    added.write_text("unsigned")
    verdict = verify(tmp_path / "run", signer=keys / "operator.pub")
    assert_verdict(verdict, decision, "nested deeper" if name.count("/") > 4 else name)


def test_a_run_past_the_limit_is_not_read(keys, tmp_path):
    with open(small_run(tmp_path / "run", keys / "operator.key") / "artifacts/large", "wb") as sparse:
        sparse.truncate(400 * 2**30)
    assert_verdict(verify(tmp_path / "run", signer=keys / "operator.pub"), "hold", "larger than the limit")


def test_a_policy_and_a_signer_do_not_mix(cli, demo):
    both = "--policy", demo.trust["policy"], "--trust", demo.trust["trust"], "--signer", demo.trust["trust"]
    assert cli("verify", demo.run, *both).exit_code == 2


def test_a_pipeline_stage_that_only_the_layout_requires(demo, tmp_path):
    forgery = Forgery(demo.run)
    del forgery.stages["model"]
    demo.add_reference(forged := forgery.sign(tmp_path / "run", demo.key("operator")))
    assert_verdict(verify(forged, **demo.trust), "hold", "stages that the run lacks: model")


@pytest.mark.parametrize(
    ("stage", "change", "words"),
    [
        ("input", lambda said: said["batch"]["ids"].pop(), "one id of its own"),
        ("input", lambda said: said["fitted"]["labels"].pop(), "needs one label"),
        ("input", lambda said: said["batch"]["features"][0].pop(), "one feature for each dimension"),
        ("input", lambda said: said["fitted"].update(labels=["0"] * 64), "each pair of classes"),
        ("model", lambda said: said["machines"][0]["weights"].pop(), "no machine on the training rows"),
        ("model", lambda said: said["machines"][0]["weights"].pop(), "sizes that do not fit"),
        ("model", lambda said: said["machines"].clear(), "sizes that do not fit"),
        ("circuit", lambda said: said.update(written="0" * 64), "no shared file"),
        ("execution", lambda said: said.update(circuit="input"), "is of kind input"),
        ("execution", lambda said: said.update(circuit="absent"), "no stage absent"),
    ],
)
def test_a_record_whose_parts_do_not_fit(demo, tmp_path, stage, change, words):
    forgery = Forgery(demo.run)
    change(forgery[stage].record)
    assert_verdict(verify(forgery.sign(tmp_path / "run", demo.key("operator")), **demo.trust), "block", words)


def test_an_array_is_numbers_of_the_shape_declared():
    np.save(pickled := io.BytesIO(), np.array([None]))
    honest = dump_array(np.ones((2, 3)))
    negative = honest.replace(b"(2, 3), }  ", b"(-2, -3), }")
    for data, words in ((pickled.getvalue(), "real numbers"), (honest + bytes(8), "not fit"), (negative, "header")):
        with pytest.raises(InputError, match=words):
            load_array(data, "x.npy")
    assert load_array(honest, "x.npy").shape == (2, 3)


def test_the_policy_file_in_place_of_its_layout_is_no_verdict(cli, demo):
    result = cli("verify", demo.run, "--policy", demo.folder / "policy.toml", "--trust", demo.trust["trust"])
    assert (result.exit_code, "not a signed policy" in result.stderr) == (2, True)
