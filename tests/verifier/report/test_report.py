"""What the page says, for each kind of run."""

import base64
import copy
import csv
import io
import math
import re
import shutil
import statistics
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from qiskit import QuantumCircuit
from qiskit_aer.primitives import SamplerV2

import provenance
import verifier
from attest.drill.forgery import Forgery
from attest.kernels import attest_kernel
from attest.labels import record_evaluation, record_predictions, reference
from tests.support.report import section, words
from verifier import make_report
from verifier.report.heatmap import MAX_SIDE, picture, signed_picture


def pixels(uri):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("RGBA")).astype(int)


def maps(page):
    return [pixels(uri) for uri in re.findall(r'class="map" src="([^"]*)"', page)]


def grids(page):
    tables = re.findall(r'<table class="grid">(.*?)</table>', page, re.S)
    return [[int(words(cell)) for cell in re.findall(r'<td class="(?!corner).*?</td>', table)] for table in tables]


def test_the_honest_demo(demo):
    report = make_report(demo.run, **demo.trust)
    page, record = report.html, Forgery(demo.run)["evaluation"].record
    assert report.verdict == verifier.verify(demo.run, **demo.trust)
    assert re.findall(r' id="(\w+)"', page) == [
        *("decision", "chain", "claims", "blind", "circuits", "kernels", "result", "passed")
    ]
    assert words(section(page, "decision")).startswith("ALLOW")
    assert re.search(r"Owner key \w{8} policy .* Operator.* seal Custodian key \w{8} reference", words(page))
    assert all(region.replace("`", "") in words(section(page, "blind")) for region in report.verdict.blind_regions)
    assert words(section(page, "claims")).count("certified") == 3
    assert words(section(page, "kernels")).count("No entry differs") == 2
    cells = [count for *_, count in record["matrix"]["cells"]]
    assert grids(page) == [cells, cells, [0, 0, 0, 0]]
    assert len(page) < 100_000
    assert make_report(demo.run, **demo.trust).html == page


def test_the_command_exits_as_the_verdict(cli, demo, swapped, unreferenced, tmp_path):
    trust = [f"--{name}={path}" for name, path in demo.trust.items()]
    for run, status, word in ((demo.run, 0, "ALLOW"), (swapped, 1, "BLOCK"), (unreferenced, 3, "HOLD")):
        result = cli("report", run, *trust, "--out", tmp_path / word)
        assert (result.exit_code, result.stdout.split()[0]) == (status, word)
        top, verdict = words(section((tmp_path / word).read_text(), "decision")), verifier.verify(run, **demo.trust)
        assert top.startswith(word)
        assert all(finding.message.replace("`", "") in top for finding in verdict.findings)


def test_nothing_is_overwritten_or_put_in_the_run(cli, device_run, signer, tmp_path):
    out, command = tmp_path / "page.html", ["report", device_run, "--signer", signer["signer"], "--out"]
    out.write_text("mine")
    assert (cli(*command, out).exit_code, out.read_text()) == (2, "mine")
    assert (cli(*command, out, "--force").exit_code, out.read_text()[:9]) == (0, "<!doctype")
    assert cli(*command, device_run / "page.html").exit_code == 2
    assert cli("report", device_run, "--out", tmp_path / "untrusted.html").exit_code == 2
    assert list(tmp_path.iterdir()) == [out]


def test_an_archive_gives_the_same_evidence(cli, demo, tmp_path):
    assert cli("pack", demo.run, "--out", tmp_path / "run.zip").exit_code == 0
    packed, plain = (make_report(run, **demo.trust).html for run in (tmp_path / "run.zip", demo.run))
    assert packed.partition('id="chain"')[2] == plain.partition('id="chain"')[2] != ""
    assert verifier.diff_runs(demo.run, tmp_path / "run.zip", **demo.trust).status == "same"


def test_a_broken_chain_or_policy_shows_nothing_from_the_run(demo, tampered, keys):
    for run, trust in ((tampered, demo.trust), (demo.run, demo.trust | {"trust": keys / "stranger.pub"})):
        page = make_report(run, **trust).html
        assert re.findall(r' id="(\w+)"', page) == ["decision", "withheld"]
        assert words(section(page, "decision")).startswith("BLOCK")
        assert not any(text in page for text in ("UNSIGNED", "<img", Forgery(demo.run).run_id[:12]))


def test_an_untrusted_reference_is_not_shown(demo):
    page = make_report(demo.run, signer=demo.folder / "keys" / "operator.pub").html
    assert len(grids(page)) == 1
    assert "Custodian" not in page
    assert "self-attested" in section(page, "decision")


def test_swapped_labels_show_in_the_matrices(demo, swapped, relabel, tmp_path):
    page = make_report(swapped, **demo.trust).html
    assert len(grids(page)) == 1 and "did not publish" in page
    forgery = Forgery(swapped)
    forgery.stages.pop("reference", None)
    run = forgery.sign(tmp_path / "run", demo.key("operator"))
    opened = demo.folder / "labels.commitment.json", demo.folder / "labels.opening"
    reference(run, *opened, demo.key("custodian"), publish_matrix=True, **demo.trust)
    reported, true, difference = grids(make_report(run, **demo.trust).html)
    assert difference == [one - other for one, other in zip(reported, true, strict=True)]
    assert sorted(difference) == [-1, -1, 1, 1]
    assert "only the item claim sees" in make_report(relabel(alike=True), **demo.trust).html


def test_private_labels_appear_only_on_request(cli, demo, swapped, tmp_path):
    with (demo.folder / "private" / "labels.csv").open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    page = make_report(swapped, **demo.trust).html
    assert not any(row["id"] in page for row in rows)

    kept = [f"{row['id']},{row['label']}" for row in rows[2:]]
    (tmp_path / "store.csv").write_text("\n".join(["id,label", f"{rows[0]['id']},<i>other", *kept, "new,benign"]))
    command = ["report", swapped, *(f"--{name}={path}" for name, path in demo.trust.items())]
    command += ["--labels", tmp_path / "store.csv", "--out", out := tmp_path / "private.html"]
    assert cli(*command).exit_code == cli(*command, "--opening", tmp_path / "store.csv").exit_code == 2
    assert not out.exists()
    assert cli(*command, "--opening", demo.folder / "labels.opening").exit_code == 1
    listed = words(section(out.read_text(), "changes"))
    assert "1 changed, 1 missing, 1 extra" in listed
    assert f"{rows[0]['id']} {rows[0]['label']} <i>other" in listed
    assert f"{rows[1]['id']} {rows[1]['label']} absent" in listed
    assert not any(row["id"] in listed for row in rows[2:])
    assert out.stat().st_mode & 0o777 == 0o600


def test_one_forged_entry_of_a_large_kernel_stays_in_sight(make_run, forge, signer):
    rows = np.random.default_rng(0).uniform(0, 3, (600, 2))
    run = make_run(
        lambda run: attest_kernel(run, provenance.feature_map("zz", 2), [(rows, rows[:300])], name="execution")
    )

    def change(forgery):
        kobs = forgery["execution"].array("kobs0")
        kobs[450, 75] -= 1e-6
        forgery["execution"].set_array("kobs0", kobs)

    page = make_report(forge(run, change), **signer).html
    assert np.argwhere(maps(page)[2][..., 3]).tolist() == [[MAX_SIDE * 3 // 4, MAX_SIDE // 4]]
    assert "is 1e-06, at (450, 75)" in words(page)
    assert len(page) < 100_000


def test_a_pipeline_with_shots(shot_demo):
    page = make_report(shot_demo.run, **shot_demo.trust).html
    assert "compute, then uncompute" in words(section(page, "circuits"))
    assert "256 shots on aer" in words(section(page, "kernels"))
    assert len(maps(page)) == 6
    assert "Most frequent outcomes" not in section(page, "jobs")


def test_wrapped_jobs_and_the_device(device_run, signer):
    from attest.jobs import resolve_backend

    page, properties = make_report(device_run, **signer).html, resolve_backend("fake_manila").properties()
    assert "2 of 5 qubits" in words(section(page, "circuits"))
    assert re.search(r"sampler fake_manila noisy done 1 1 200 ", words(section(page, "jobs")))
    assert f"The last is {math.cos(3):.8g}" in words(section(page, "jobs"))
    assert "energy -0.99" in words(section(page, "steps"))
    used, whole = (statistics.median(1e6 * properties.t1(q) for q in qubits) for qubits in ((3, 4), range(5)))
    assert f"T1 (µs) {used:.3g} whole device {whole:.3g}" in words(section(page, "devices"))
    assert f"gate error {properties.gate_error('cx', (3, 4)):.3g}" in words(section(page, "devices"))


def test_the_shot_null(make_run, keys, signer, tmp_path):
    from attest.kernels.shot_null import calibrate_shots

    block, settings = (np.array([[0.1, 0.5], [1.0, 2.0], [2.0, 0.3]]), None), {"backend": "fake_manila", "shots": 32}
    run = make_run(lambda run: attest_kernel(run, provenance.feature_map("z", 2), [block], seed=1, **settings))
    calibrate_shots(run, keys / "operator.key", tmp_path / "null.json", 19, seed=2, **signer)
    (tmp_path / "other.json").write_text("{}")
    page = make_report(run, calibration=[tmp_path / "null.json", tmp_path / "other.json"], **signer).html
    assert "19 repeats on fake_manila 32 shots" in words(section(page, "nulls"))
    assert 'class="strip"' in section(page, "nulls")
    assert "A calibration does not count" in section(page, "nulls")
    assert len(maps(page)) == 3  # with a Ksem that the verdict did not need


def test_the_audit(cli, demo, tmp_path):
    folder = shutil.copytree(demo.folder, tmp_path / "demo")
    owner, calibration = folder / "keys" / "owner.key", folder / "calibration.json"
    options = ["--pipeline", folder / "run.toml", "--key", owner, "--out", calibration]
    assert cli("calibrate", "batches", folder / "private" / "pool.csv", *options).exit_code == 0
    with (folder / "policy.toml").open("a") as stream:
        stream.write('\n[audit]\ncalibration = "calibration.json"\n')
    assert cli("policy", "sign", folder / "policy.toml", "--key", owner, "--out", tmp_path / "layout").exit_code == 0
    report = make_report(demo.run, tmp_path / "layout", demo.trust["trust"])
    (said,) = (f.message for f in (*report.verdict.passed, *report.verdict.findings) if f.check == "sensors")
    assert f"over {section(report.html, 'audit').count('<line')} sensors" in said
    assert "clean draws of 113 rows" in words(section(report.html, "audit"))


def test_many_jobs_on_156_qubits_make_a_small_page(make_run, forge, signer):
    ones = QuantumCircuit(156)  # only a certain outcome can honestly come 300 times alike
    ones.x(ones.qubits)
    ones.measure_all()
    run = make_run(lambda run: run.wrap(SamplerV2()).run([ones], shots=16).result())

    def repeat(forgery):
        forgery.stages |= {f"job-{number:06}": forgery["job-000001"] for number in range(2, 301)}

    one, many = make_report(run, **signer), make_report(forge(run, repeat), **signer)
    assert one.verdict.decision == many.verdict.decision == "allow"
    assert "job ×300" in words(many.html)  # noqa: RUF001
    assert "156 qubits" in words(many.html)
    assert "1" * 156 in section(many.html, "jobs")
    assert len(many.html) < len(one.html) + 500 < 60_000


def test_many_classes_are_cut_to_twelve(make_run, signer):
    ids, labels = [str(item) for item in range(200)], [f"class {item % 40}" for item in range(200)]

    def work(run):
        record_predictions(run, {"id": ids, "prediction": labels})
        record_evaluation(run, {"id": ids, "label": labels})

    page = make_report(make_run(work), **signer).html
    assert grids(page) == [(5 * np.eye(12, dtype=int)).ravel().tolist()]
    assert "of 40" in words(section(page, "result"))


@pytest.mark.parametrize("last", ["start", "execution"])
def test_an_incomplete_run(demo, forge, last):
    run = forge(demo.run, lambda forgery: forgery.stop_after(last), demo.key("operator"), seal=False)
    page = make_report(run, **demo.trust).html
    assert words(section(page, "decision")).startswith("HOLD")
    assert "passed" not in words(section(page, "decision"))
    assert "nothing in them was checked" in section(page, "chain")
    assert len(maps(page)) == (4 if last == "execution" else 0)


def test_a_run_with_no_stage(demo, tmp_path):
    (tmp_path / "links").mkdir()
    assert re.findall(r' id="(\w+)"', make_report(tmp_path, **demo.trust).html) == ["decision", "withheld"]


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        (lambda f: f["execution"].files.update({"kobs0.npy": b"junk"}), "kernels"),
        (lambda f: f["execution"].set_array("kobs1", np.ones(3)), "kernels"),
        (lambda f: f["evaluation"].record.update(matrix=None), "result"),
        (lambda f: f["circuit"].record.update(compiled=f["circuit"].share("no circuit")), "circuits"),
    ],
)
def test_malformed_evidence_costs_one_section(demo, forge, change, lost):
    report = make_report(forge(demo.run, change, demo.key("operator")), **demo.trust)
    assert report.verdict.decision == "block"
    assert [name for name in ("circuits", "kernels", "result") if "unreadable" in section(report.html, name)] == [lost]


def places(value):
    for key in value if isinstance(value, dict) else range(min(len(value), 2)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@given(st.data())
def test_any_signed_record_gives_a_page_and_a_diff(device_run, forge, signer, data):
    def change(forgery):
        holder, key = data.draw(st.sampled_from([at for d in forgery.stages.values() for at in places(d.record)]))
        holder[key] = copy.copy(data.draw(st.sampled_from([None, 0, 7, 1e308, "<q>\x1b", [], {}, "0" * 64])))

    run = forge(device_run, change)
    report = make_report(run, **signer)
    assert words(section(report.html, "decision")).startswith(report.verdict.decision.upper())
    assert "<q>" not in report.html
    assert "\x1b" not in report.html
    assert verifier.diff_runs(device_run, run, **signer).status in ("same", "different", "undecided")


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from([-1.0, 1.0]), st.integers(0))
def test_a_signed_picture_keeps_a_lone_entry_and_its_sign(rows, columns, sign, place):
    matrix = np.zeros((rows, columns))
    matrix.flat[place % matrix.size] = sign
    image = pixels(signed_picture(matrix, 1.0).image)
    assert image.shape[:2] == (min(rows, MAX_SIDE), min(columns, MAX_SIDE))
    ((red, _, blue, opacity),) = image[image[..., 3] > 0]
    assert (opacity, red > blue) == (255, sign > 0)


def test_a_picture_rises_in_lightness_and_clips():
    lightness = pixels(picture(np.linspace(0, 1, 20)[None]).image)[0, :, :3] @ [0.21, 0.72, 0.07]
    assert (np.diff(lightness) > 0).all()
    assert picture(np.array([[-5.0, 1e300]])).image == picture(np.array([[0.0, 1.0]])).image


def test_a_report_needs_no_extras(demo):
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['matplotlib', 'pandas', 'PIL', 'IPython']));"
        "import verifier; print(verifier.make_report(*sys.argv[1:]).html.count('class=\"map\"'))"
    )
    command = [sys.executable, "-c", code, demo.run, *demo.trust.values()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "4\n", result.stderr
