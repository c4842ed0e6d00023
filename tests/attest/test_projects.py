"""`qattest init`, and the files that people then edit."""

import json
import random
import re
import shlex

import pandas
import pytest

from attest.pipeline.split import split_table
from attest.policy import read_policy
from provenance.errors import InputError
from provenance.tables import read_table
from tests.support import SECRET
from tests.support.projects import edit


@pytest.fixture
def table(small_table, tmp_path, monkeypatch):
    pandas.DataFrame(small_table).to_csv(tmp_path / "table.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "table.csv"


def follow(cli, printed, **keys):
    for step in (line for line in printed.splitlines() if line.startswith("  qattest")):
        words = [keys.get(word.removesuffix(".key"), word) for word in shlex.split(step)[1:]]
        result = cli(*words, *["--json"] * (words[0] == "verify"))
        assert result.exit_code == 0, (step, result.output)
        assert words[0] != "run" or "Next the custodian" in result.stdout
    return json.loads(result.stdout)


def test_one_person_follows_the_printed_steps(cli, table):
    printed = cli("init", "--data", table, "--negative", "NO").stdout
    assert "self-attested" in printed
    verdict = follow(cli, printed)
    assert (verdict["decision"], verdict["self_attested"]) == ("allow", True)

    edit(table.with_name("policy.toml"), "self_attested = true", "self_attested = false")
    cli("policy", "sign", "--key", "keys/owner.key", "--force")
    result = cli("verify", "runs/first", "--policy", "policy.layout", "--trust", "keys/owner.pub")
    assert (result.exit_code, "separate keys" in result.stdout) == (3, True)


def test_three_parties_follow_the_printed_steps(cli, table, keys):
    others = "--operator", keys / "operator.pub", "--custodian", keys / "custodian.pub"
    printed = cli("init", "--data", table, *others).stdout
    verdict = follow(cli, printed, OPERATOR=keys / "operator.key", CUSTODIAN=keys / "custodian.key")
    assert (verdict["decision"], verdict["self_attested"]) == ("allow", False)


def test_a_project_for_ones_own_scripts(cli, table):
    assert cli("init").exit_code == 0
    policy = read_policy("policy.toml")
    assert (policy.pipeline, policy.evaluation, policy.self_attested) == (None, None, True)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("policy.toml", "self_attested", "self_atested", "closest is self_attested"),
        ("policy.toml", "claim =", "Claim =", "closest is evaluation.claim"),
        ("policy.toml", '"item" ', '"items" ', "evaluation.claim"),
        ("policy.toml", "# level", "self_attested = true #", "at the top level"),
        ("policy.toml", "# level = 0.001", "level = nan", "tolerances.level"),
        ("policy.toml", "expires = ", "# ", "expires is missing"),
        ("policy.toml", "expires = ", 'expires = "01/02/2030" # ', "expires"),
        ("policy.toml", '"keys/operator.pub"', "[]", "names nobody"),
        ("policy.toml", "operator.pub", "operator.key", "not a PEM public key"),
        ("policy.toml", "[roles]", "[roles", "not TOML"),
        ("run.toml", "reps", "rep", "closest is kernel.reps"),
        ("run.toml", '"zz"', '"zzz"', "zzz"),
        ("run.toml", "dimensions = 4", "dimensions = 40", "fewer than 40"),
        ("run.toml", '"benign"', '"good"', "'malignant'"),
        ("run.toml", "drop = []", 'drop = ["nothing"]', "no column 'nothing'"),
    ],
)
def test_a_mistake_is_named(cli, copy, file, old, new, words):
    edit(copy.folder / file, old, new)
    result = cli("policy", "sign", copy.folder / "policy.toml", "--key", copy.key("owner"), "--force")
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_a_claim_in_another_letter_case(copy):
    edit(copy.folder / "policy.toml", '"item" ', '"Aggregate" ')
    assert read_policy(copy.folder / "policy.toml").evaluation.claim == "aggregate"


def test_files_saved_on_windows(demo, copy):
    for name in ("policy.toml", "run.toml"):
        (copy.folder / name).write_text((copy.folder / name).read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_policy(copy.folder / "policy.toml") == read_policy(demo.folder / "policy.toml")


def test_a_table_saved_another_way_is_the_same_data(demo, copy):
    frame = pandas.read_csv(path := copy.folder / "data/train.csv", dtype=str)
    path.write_text("Training rows\n\n" + frame[::-1].to_csv(sep=";", index=False).replace(".", ",") + "\n")
    assert read_policy(copy.folder / "policy.toml") == read_policy(demo.folder / "policy.toml")


def test_identifiers_and_text_are_not_features_but_a_typo_is_an_error(small_table):
    split = split_table({**small_table, "Source Port": [80] * 50, "note": ["fine"] * 50}, "label", secret=SECRET)
    assert (split.features, split.identifiers, split.text) == (["a", "b", "c"], ["Source Port"], ["note"])
    with pytest.raises(InputError, match="1o"):
        split_table({**small_table, "count": ["1o", *map(str, range(49))]}, "label")


@pytest.mark.parametrize("cell", ["(1.5)", "1.5-"])
def test_numbers_in_another_spelling_are_not_left_out_as_text(small_table, cell):
    with pytest.raises(InputError, match="is not a number"):
        split_table({**small_table, "amount": [cell] * 50}, "label")


def test_an_ordinary_table_is_split_as_a_user_would(small_table):
    tickets = [f"PC {n}" if n % 4 else str(n) for n in range(25)] + list(map(str, range(25)))
    table = {**small_table, "Ticket": tickets, "PassengerId": [1] * 50, "ts": [9] * 50, "pay": ["1,630.20"] * 50}
    split = split_table(table, "label", drop=["B"], secret=SECRET)
    assert (split.features, split.identifiers, split.text) == (["a", "c", "pay"], ["PassengerId", "ts"], ["Ticket"])
    assert b",1630.2," in split.files["data/train.csv"]
    with pytest.raises(InputError, match="needs two classes"):
        split_table({**small_table, "label": ["ok"] * 50}, "label")


def test_a_split_writes_no_formula(small_table, tmp_path):
    ids = [f"=A{row}" for row in random.Random(0).sample(range(50), 50)]
    split = split_table(
        {**small_table, "id": ids, "label": ["@yes", "+no"] * 25, "=d": range(50)}, "label", secret=SECRET
    )
    assert not any(re.search(rb"(^|,)[=@+]", data, re.MULTILINE) for data in split.files.values())
    (tmp_path / "train.csv").write_bytes(split.files["data/train.csv"])
    train = read_table(tmp_path / "train.csv")
    assert "=d" in train.names and set(train.text("id")) < set(ids) and set(train.labels("label")) == {"@yes", "+no"}
