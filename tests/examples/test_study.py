"""One cell of the study for the RBF model and one for a quantum model."""

import importlib

import pandas as pd
from click.testing import CliRunner

from tests.support import ROOT


def test_a_slice_of_the_study(shared_data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    study, report = map(importlib.import_module, ("study", "study_report"))
    grid = ["--split=1", "--seed=1", "--dimensions=6", "--model=rbf", "--model=zz", "--jobs=1"]
    data = shared_data / "cicids2017" / "cicids_sample.csv"
    result = CliRunner().invoke(study.main, [str(data), str(tmp_path / "out"), *grid], catch_exceptions=False)
    assert "Table 2" in result.stdout and len(list(tmp_path.glob("out/*.png"))) == 2

    rows = pd.read_csv(tmp_path / "out" / "rows.csv")
    labels, frozen = rows[rows.intervention.isin(report.LABELS)], rows[rows.geometry == "frozen"]
    assert labels["blind I_XF"].all() and not labels[labels.change != 0]["blind M"].any()
    assert set(labels[labels["blind M"]]["equals paired"]) == {True}
    assert not report.responds(rows, report.pick(rows, "frozen", *report.LABELS), "I_X", "I_XF").any()
    assert report.responds(rows, report.pick(rows, "frozen", *report.LABELS), "I_XFY").any()
    assert not report.pick(rows, "frozen", "prior-preserving-flip")["paper I_Ym P1"].any()
    assert set(frozen[frozen.change != 0].trusted) == {"block"}
    assert set(frozen[frozen.intervention == "clean"].trusted) == {"allow"}
    flips = report.pick(rows, "exchangeable", *report.LABELS, material=True)
    assert flips["default I_XFY P2"].mean() > 2 * flips["paper I_XFY P2"].mean()


def test_a_slice_under_the_pooled_design(shared_data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    pooled = importlib.import_module("study_pooled")
    monkeypatch.setattr(pooled, "RATES", [0.1])
    data = pooled.load(shared_data / "cicids2017" / "cicids_sample.csv")
    held = pooled.cell(*data, 1, 1, "rbf", clean=0, repeats=1)
    assert len(held) == 4 and held["pooled, default"].all()
