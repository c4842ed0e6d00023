"""An operator signs a file that no check reads, beside those that are checked."""

import pytest

from attest.drill.forgery import Forgery
from verifier import verify


@pytest.mark.parametrize(
    ("stage", "name"),
    [
        ("start", None),
        ("start", "verdict.json"),
        ("input", "features.csv"),
        ("circuit", "map.qasm"),
        ("execution", "kobs2.npy"),
        ("execution", "y0.npy"),
        ("model", "weights.npy"),
        ("evaluation", "result.json"),
    ],
)
def test_a_file_that_no_check_reads(demo, tmp_path, stage, name):
    forgery = Forgery(demo.run)
    if name:
        forgery[stage].files[name] = forgery["execution"].files["kobs0.npy"]
    demo.add_reference(run := forgery.sign(tmp_path / "run", demo.key("operator")))
    verdict = verify(run, **demo.trust)
    assert (verdict.decision, verdict.claims["item"]) == (("block", "unverified") if name else ("allow", "certified"))
    assert all(f"{stage}/{name} is no file" in finding.message for finding in verdict.findings)
