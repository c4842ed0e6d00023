"""One cell of the study for the RBF model and one for a quantum model."""

import pandas as pd

from tests.support.examples import run_example

TABLE = "cicids2017/cicids_sample.csv"
CELL = ["split", "seed", "dimensions", "model"]


def responds(changed, clean, *regimes):
    """Whether any decision on a changed batch differs from that on the clean batch of its cell."""
    columns = [
        f"{family} {regime} {rule}"
        for family in ("paper", "default", "lean")
        for regime in regimes
        for rule in ("P1", "P2")
    ]
    before = changed[CELL].merge(clean, how="left", on=CELL)
    return (changed[columns].to_numpy() != before[columns].to_numpy()).any()


def test_a_slice_of_the_study(shared_data, tmp_path, capsys):
    grid = ["--split=1", "--seed=1", "--dimensions=6", "--model=rbf", "--model=zz", "--jobs=1"]
    run_example("study", shared_data / TABLE, tmp_path / "out", *grid)
    assert "Table 2" in capsys.readouterr().out and len(list(tmp_path.glob("out/*.png"))) == 2

    rows = pd.read_csv(tmp_path / "out" / "rows.csv")
    labels = rows[rows.intervention.isin(["label-flip", "prior-preserving-flip"])]
    assert labels["blind I_XF"].all() and not labels[labels.change != 0]["blind M"].any()
    assert set(labels[labels["blind M"]]["equals paired"]) == {True}

    frozen, relabelled = rows[rows.geometry == "frozen"], labels[labels.geometry == "frozen"]
    clean = frozen[frozen.intervention == "clean"]
    assert not responds(relabelled, clean, "I_X", "I_XF") and responds(relabelled, clean, "I_XFY")
    assert not frozen[frozen.intervention == "prior-preserving-flip"]["paper I_Ym P1"].any()
    assert set(frozen[frozen.change != 0].trusted) == {"block"} and set(clean.trusted) == {"allow"}
    flips = labels[(labels.geometry == "exchangeable") & (labels.change != 0)]
    assert flips["default I_XFY P2"].mean() > 2 * flips["paper I_XFY P2"].mean()


def test_a_slice_under_the_pooled_design(shared_data, capsys):
    run_example("study_pooled", shared_data / TABLE, "--split=1", "--seed=1", "--rate=0.1", "--clean=0", "--repeats=1")
    lines = [line.rsplit(maxsplit=2) for line in capsys.readouterr().out.splitlines()[1:]]
    table = {name: [float(value) for value in values] for name, *values in lines}
    assert (table["pooled, default"], table["count"]) == ([1, 1], [2, 2])
