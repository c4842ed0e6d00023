import base64
import json
import subprocess

import pytest

from provenance.labels.opening import Opening
from provenance.labels.records import peek_commitment
from provenance.labels.salts import derive, salt_stream


def stock_in_toto(folder):
    command = ["in-toto-verify", "--layout", "policy.layout", "--verification-keys", "keys/owner.pub"]
    return subprocess.run([*command, "--link-dir", "run/links"], cwd=folder, capture_output=True, text=True)


def verify_json(cli, folder):
    trust = "--policy", folder / "policy.layout", "--trust", folder / "keys/owner.pub"
    result = cli("verify", folder / "run", *trust, "--json")
    return result.exit_code, json.loads(result.stdout)


def test_the_default_demo_allows_the_honest_run_and_blocks_its_frauds(cli, tmp_path, caplog):
    result = cli("demo", tmp_path)
    assert (result.exit_code, "committed labels" in result.stderr + caplog.text) == (0, False)
    assert [line.split()[0] for line in result.stdout.splitlines() if line[:5].isupper()] == [
        "ALLOW",
        *["BLOCK"] * 3,
    ] * 2
    assert result.stdout.splitlines()[2].startswith("  energy = -1.85727")
    status, verdict = verify_json(cli, tmp_path)
    assert (status, verdict["decision"], verdict["self_attested"], verdict["findings"]) == (0, "allow", False, [])
    assert verdict["claims"] == dict.fromkeys(("conclusion", "aggregate", "item"), "certified")
    assert {"best of many", "training data"} <= {
        words for words in ("best of many", "training data") if words in " ".join(verdict["blind_regions"])
    }
    for role in ("owner", "custodian", "operator"):
        assert (tmp_path / f"keys/{role}.key").stat().st_mode & 0o777 == 0o600
    assert stock_in_toto(tmp_path).returncode == 0


@pytest.mark.parametrize("shots", [(), ("--shots", 256)], ids=["exact", "shots"])
def test_cicids_as_it_is(cli, tmp_path, shared_data, shots):
    table = "--data", shared_data / "cicids2017/cicids_sample.csv", "--label", "Label", "--negative", "BENIGN"
    result = cli("demo", tmp_path, *table, *shots)
    assert (result.exit_code, result.stdout.count("BLOCK")) == (0, 3), result.output
    status, verdict = verify_json(cli, tmp_path)
    assert (status, verdict["claims"]["item"]) == (0, "certified")
    assert any("within shot noise" in region for region in verdict["blind_regions"]) == bool(shots)
    assert stock_in_toto(tmp_path).returncode == 0


def test_stock_in_toto_refuses_a_missing_link(copy):
    next(copy.run.glob("links/model.*")).unlink()
    assert stock_in_toto(copy.folder).returncode == 1


def test_three_classes(cli, tmp_path):
    from sklearn.datasets import load_iris

    load_iris(as_frame=True).frame.to_csv(tmp_path / "iris.csv")
    result = cli("demo", tmp_path / "d", "--data", tmp_path / "iris.csv", "--label", "TARGET")
    assert (result.exit_code, result.stdout.count("BLOCK")) == (0, 3), result.output
    assert len(json.loads((tmp_path / "d/run/artifacts/model.json").read_text())["machines"]) == 3


def test_the_run_holds_no_secret(demo):
    stored = b""
    for path in filter(lambda path: path.is_file(), demo.run.rglob("*")):
        stored += (data := path.read_bytes())
        if data.startswith(b"{") and "payload" in (envelope := json.loads(data).get("dsseEnvelope", json.loads(data))):
            stored += base64.b64decode(envelope["payload"])
    commitment, _ = peek_commitment((demo.folder / "labels.commitment.json").read_bytes(), "commitment")
    [secret] = Opening(demo.folder / "labels.opening", commitment).secrets
    for private in (secret, derive(secret, "salt stream"), bytes.fromhex(salt_stream(secret, 0, 1))):
        assert not any(form in stored for form in (private, private.hex().encode(), base64.b64encode(private)))
    for role in ("owner", "custodian", "operator"):
        assert demo.key(role).read_bytes().splitlines()[1] not in stored
    assert b"malignant" not in stored
    record = json.loads((demo.run / "artifacts/input.json").read_text())
    assert set(record["batch"]) == {"data", "ids", "features"}
    assert not set(record["batch"]["ids"]) & set(record["fitted"]["train"]["ids"])


def test_nothing_is_overwritten(cli, copy):
    before = {path: path.read_bytes() for path in copy.folder.rglob("*") if path.is_file()}
    for arguments in (
        ("demo", copy.folder),
        ("init", copy.folder),
        ("key", "new", copy.folder / "keys/owner"),
        ("policy", "sign", copy.folder / "policy.toml", "--key", copy.key("owner")),
        ("run", copy.folder / "run.toml", "--key", copy.key("operator"), "--out", copy.run),
    ):
        result = cli(*arguments)
        assert (result.exit_code, "already exists" in result.stderr) == (2, True), arguments
    assert before == {path: path.read_bytes() for path in copy.folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("header", "cells"), [("a", "{0}"), ("a,b,c,d,e", "{0},{1},{0},0,7")])
def test_a_table_with_few_directions_gets_fewer_qubits(cli, tmp_path, header, cells):
    rows = "".join(f"{cells.format(i * 7 % 31, i * i % 17)},{i % 2}\n" for i in range(30))
    (tmp_path / "narrow.csv").write_text(f"{header},label\n{rows}")
    result = cli("demo", tmp_path / "d", "--data", tmp_path / "narrow.csv")
    assert [line.split()[0] for line in result.stdout.splitlines() if line[:5].isupper()] == ["ALLOW", *["BLOCK"] * 3]


def test_a_table_that_cannot_be_used_leaves_nothing(cli, tmp_path):
    (tmp_path / "one.csv").write_text("a,b,label\n" + "".join(f"{i},{i * i},same\n" for i in range(30)))
    result = cli("demo", tmp_path / "d", "--data", tmp_path / "one.csv")
    assert (result.exit_code, "needs two classes" in result.stderr) == (2, True)
    assert not list(tmp_path.glob("d/*"))
