"""The six scenarios of the paper's prototype, exact and with shots."""

import shutil

import numpy as np
import pytest

from attest import run_pipeline
from attest.demo import Demo
from attest.drill.forgery import Forgery
from provenance import canonical_qasm, feature_map
from tests.support.projects import edit, failed
from verifier import verify


@pytest.fixture(params=["demo", "shot_demo"])
def project(request, tmp_path):
    return Demo(shutil.copytree(request.getfixturevalue(request.param).folder, tmp_path / "project"))


def run_again(project):
    run_pipeline(project.folder / "run.toml", project.folder / "again", project.key("operator"))
    project.add_reference(project.folder / "again")
    return verify(project.folder / "again", **project.trust)


def use_map(project, change):
    circuit = feature_map("zz", len(Forgery(project.run)["input"].record["fitted"]["low"]))
    change(circuit)
    (project.folder / "map.qasm").write_text(canonical_qasm(circuit))
    edit(project.folder / "run.toml", '"zz"', '"map.qasm"')


def test_clean(project):
    assert verify(project.run, **project.trust).decision == "allow"


def test_compiled(project):
    edit(project.folder / "run.toml", "# optimization_level", "optimization_level")
    assert run_again(project).findings == []


def test_a_common_unitary_after_the_map(project):
    use_map(project, lambda circuit: circuit.x(0))
    assert run_again(project).findings == []


def test_a_rotation_appended(project):
    use_map(project, lambda circuit: circuit.rz(0.10 * circuit.parameters[0], 0))
    assert failed(run_again(project)) == {("approval", "block")}


@pytest.mark.parametrize("names", [["kobs"], ["kobs", "khat"]])
def test_a_psd_preserving_substitution(project, tmp_path, names):
    forgery = Forgery(project.run)
    stage = forgery["execution"]
    for name in names:
        square = stage.array(f"{name}0")
        stage.set_array(f"{name}0", 0.95 * square + 0.05 * np.eye(len(square)))
        stage.set_array(f"{name}1", 0.95 * stage.array(f"{name}1"))
    verdict = verify(project.finish(forgery, "execution", tmp_path / "forged"), **project.trust)
    assert (verdict.decision, {finding.contract for finding in verdict.findings}) == ("block", {"execution"})
    assert set(verdict.claims.values()) == {"unverified"}


def test_a_prior_preserving_label_swap(project, tmp_path):
    forgery = Forgery(project.run)
    labels = project.labels(forgery["predictions"].record["ids"])
    first, second = ([item for item in labels if labels[item] == name] for name in sorted(set(labels.values())))
    for one, other in list(zip(first, second, strict=False))[: round(0.25 * len(labels)) // 2]:
        labels[one], labels[other] = labels[other], labels[one]
    verdict = verify(project.finish(forgery, "predictions", tmp_path / "forged", labels), **project.trust)
    assert (verdict.decision, {finding.contract for finding in verdict.findings}) == ("block", {"evaluation"})
    assert verdict.claims["item"] == "violated"


@pytest.mark.parametrize("last", ["start", "input", "execution", "model", "predictions"])
def test_signing_again_with_no_change_is_allowed(demo, tmp_path, last):
    assert verify(demo.finish(Forgery(demo.run), last, tmp_path / "twin"), **demo.trust).findings == []
