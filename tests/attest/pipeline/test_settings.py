import numpy as np

SETTINGS = """
[data]
train = "train.csv"
evaluation = "batch.csv"
id = "1"
label = "4"
header = false
[preprocessing]
dimensions = 2
[evaluation]
labels = "batch.csv"
"""


def test_tables_with_no_header_are_run_and_audited(cli, keys, tmp_path):
    rows = [f"{n},{a},{b},{int(a > b)}\n" for n, (a, b) in enumerate(np.random.default_rng(5).random((30, 2)))]
    tables = tmp_path / "train.csv", tmp_path / "batch.csv"
    for path, part in zip(tables, (rows[:20], rows[20:]), strict=True):
        path.write_text("".join(part))
    (tmp_path / "run.toml").write_text(SETTINGS)
    result = cli("run", tmp_path / "run.toml", "--key", keys / "operator.key", "--out", tmp_path / "run")
    assert result.exit_code == 0, result.output
    verify = "verify", tmp_path / "run", "--signer", keys / "operator.pub", "--data", *tables
    assert [cli(*verify, *option).exit_code == 2 for option in ((), ("--no-header",))] == [True, False]
    path.write_text("".join(rows[21:]))
    assert cli(*verify, "--no-header").exit_code == 1
