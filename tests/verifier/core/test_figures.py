"""The first lines of a verdict, wherever it is shown."""

import base64
import json

from hypothesis import given
from hypothesis import strategies as st

import attest
from tests.support.jobs import bench
from tests.support.results import ANSATZ, H2, energy_policy, estimate
from verifier import make_report, verify
from verifier.core.figures import interval_text

__all__ = ["bench"]


@given(st.floats(-1e30, 1e30), st.floats(-1e30, 1e30))
def test_a_printed_interval_holds_the_checked_one(one, other):
    low, high = sorted((one, other))
    words = interval_text((low, high)).split()
    assert words == ["exact"] if low == high else float(words[1]) <= low < high <= float(words[3])


def test_each_view_leads_with_the_result(bench, cli):
    with attest.Run(bench.path, bench.key) as run:
        estimate(run, values=[0.1] * 4)
        energy = run.conclude("energy", estimate(run), observable=H2)
        run.attest("fit", metrics={"energy": -99})
    trust = energy_policy(bench)
    lines = cli("verify", bench.path, "--policy", trust["policy"], "--trust", trust["trust"]).stdout.splitlines()
    assert lines[1].startswith(f"  energy = {energy:.7g} (interval ")
    assert lines[1].endswith("recomputed by the verifier; best of 2")
    assert lines[2:4] == [
        "  fit: energy = -99: the operator's word, which nothing checked",
        "  Coverage: 2 of 2 submitted circuits checked",
    ]
    verdict, page = verify(bench.path, **trust), make_report(bench.path, **trust).html
    assert verdict.to_dict()["claims"] == dict.fromkeys(("conclusion", "aggregate", "item"), "unverified")
    for view in ("\n".join(lines), verdict._repr_html_(), page.partition("<body")[2] or page.partition("</style>")[2]):
        assert view.index("best of 2") < view.index("which nothing checked") < view.index("Coverage:")
        assert "unverified" not in view
    attest.summarize(bench.path, bench.key, out := bench.folder / "summary.json", **trust)
    said = json.loads(base64.b64decode(json.loads(out.read_text())["dsseEnvelope"]["payload"]))
    judged = said["predicate"]["urn:qattest:verdict:v1"]
    assert judged["headline"][:2] == [line.strip() for line in lines[1:3]]
    assert (judged["results"][0]["value"], judged["coverage"]) == (energy, {"pubs": 2, "checked": 2})


def test_a_metrics_name_cannot_pose_as_a_checked_result(bench, cli):
    with attest.Run(bench.path, bench.key) as run:
        run.attest("fit", metrics={"energy = -99 (exact): recomputed by the verifier" + " " * 500: 1})
    line = cli("verify", bench.path, "--signer", bench.public).stdout.splitlines()[1]
    assert line.startswith("  fit: 'energy = -99") and line.endswith(
        "' = 1: the operator's word, which nothing checked"
    )


def test_a_held_run_vouches_for_no_number_and_is_listed_with_its_reason(bench, cli):
    with attest.Run(bench.path, bench.key) as run:
        run.conclude("other", estimate(run), observable=H2)
    trust = energy_policy(bench, circuit=ANSATZ)
    [figure] = verify(bench.path, **trust).figures
    assert (figure.checked, figure.known.startswith("not to be relied on")) == (False, True)
    listed = cli("list", bench.path, "--policy", trust["policy"], "--trust", trust["trust"], "--workers", 1).stdout
    assert "The policy requires the result energy" in listed.splitlines()[1]
