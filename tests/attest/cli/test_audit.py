"""`qattest calibrate batches` and `qattest audit` on plain tables."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from attest.interventions import INTERVENTIONS
from tests.support.audit import qattest, rows
from verifier.audit import load_calibration


def frame(batch):
    columns = dict(zip("abcd", batch.features.T, strict=True))
    names = {"label": batch.labels, "prediction": batch.predictions}
    names = {role: [("cat", "dog")[code] for code in codes] for role, codes in names.items()}
    return pd.DataFrame({"id": range(len(batch)), **columns, **names, "score": batch.scores})


@pytest.fixture(scope="module")
def folder(tmp_path_factory, keys):
    folder = tmp_path_factory.mktemp("tables")
    frame(rows(400)).to_csv(folder / "pool.csv")  # with its index, which is no feature
    (folder / "model").write_text("weights")
    options = "--size", 32, "--model", folder / "model", "--key", keys / "custodian.key", "--out", folder / "cal.json"
    assert "label_surprise" in qattest("calibrate", "batches", folder / "pool.csv", *options).stdout
    return folder


@pytest.fixture
def audit(folder, keys, tmp_path):
    def run(table, *options, trust="custodian", model="model", **saving):
        table.to_csv(tmp_path / "batch.csv", index=False, **saving)
        given = "--calibration", folder / "cal.json", "--trust", keys / f"{trust}.pub", "--model", folder / model
        return qattest("audit", tmp_path / "batch.csv", *given, *options)

    return run


def test_allow_hold_and_block(audit, tmp_path):
    clean = rows(32, 1)
    flipped = frame(INTERVENTIONS["label-flip"](clean, 0.3))
    frame(clean).to_csv(tmp_path / "trusted.csv", index=False)
    assert audit(frame(clean)).exit_code == 0
    held = audit(flipped)
    assert held.exit_code == 3 and "label_surprise" in held.stdout
    assert audit(flipped, "--response", "serve-always").exit_code == 0
    assert audit(flipped, "--response", "P0", "--reference", tmp_path / "trusted.csv").exit_code == 1
    assert "Scores are not compared" in audit(frame(clean), "--reference", tmp_path / "trusted.csv").stdout
    unlabelled = flipped.drop(columns="label")
    assert audit(unlabelled, "--regime", "I_XF").exit_code == 3
    assert audit(unlabelled, "--regime", "predictions", "--response", "calibrated").exit_code == 0


def test_the_same_rows_saved_otherwise_give_the_same_verdict(audit):
    table = frame(rows(32, 1))
    other = table.iloc[::-1, ::-1].rename(columns=str.upper).assign(note="x")
    saved = audit(other, "--json", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    assert json.loads(saved.stdout) == json.loads(audit(table, "--json").stdout)
    assert len(json.loads(saved.stdout)["sensors"]) == 10


def test_refusals(audit):
    batch = rows(32, 1)
    table = frame(batch)
    refused = {
        "it may be signed by": audit(table, trust="operator"),
        "Calibrate again": audit(table, model="pool.csv"),
        "this one has 31": audit(table[1:]),
        "has no column 'c'": audit(table.drop(columns="c")),
        "which this batch lacks": audit(table.drop(columns="score")),
        "row 1: 'a' is missing": audit(table.assign(a=[None, *table.a[1:]])),
        "row 32: 'label' is empty": audit(table.assign(label=[*table.label[1:], None])),
        "row 1: 'prediction' is empty (#N/A)": audit(table.assign(prediction=["#N/A", *table.prediction[1:]])),
        "differ only in letter case": audit(table.assign(label=table.label.str.title())),
        "has no rows": audit(table[:0]),
        "no finite reading": audit(frame(replace(batch, features=batch.features * 1e200))),
    }
    for message, result in refused.items():
        assert result.exit_code == 2 and message in result.stderr and not result.stdout


def test_calibrate_overwrites_nothing_and_needs_enough_draws(folder, keys, tmp_path):
    start = "calibrate", "batches", folder / "pool.csv", "--key", keys / "owner.key", "--size", 32
    assert "already exists" in qattest(*start, "--out", folder / "cal.json").stderr
    assert "too few" in qattest(*start, "--out", tmp_path / "new.json", "--draws", 50).stderr
    assert not (tmp_path / "new.json").exists()


def test_dropped_labels_stay_out_of_a_calibration(folder, keys, tmp_path):
    given = "--key", keys / "owner.key", "--size", 32, "--drop", "Label", "--out", tmp_path / "new.json"
    assert qattest("calibrate", "batches", folder / "pool.csv", *given).exit_code == 0
    calibration = load_calibration(tmp_path / "new.json", keys / "owner.pub")
    assert (calibration.reference.labels, calibration.binding.columns) == (None, tuple("abcd"))
