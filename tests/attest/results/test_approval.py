"""`[results.NAME]` as owners write it, and as `init` does."""

import pytest

from attest.results.approval import read_observables
from provenance.errors import InputError
from provenance.results.operators import from_pairs
from tests.support.results import ANSATZ, COST, H2, THETA, approve, estimate, from_trial, recomputed, sample


@pytest.mark.parametrize(
    "text",
    ['[["ZI", 2], ["IX", -0.5]]', '\ufeff{"IX": -0.5,\r\n"ZI": 2.0}', '[["ZI", "(1+0j)"], ["ZI", 1], ["IX", "-0.5"]]'],
)
def test_spellings_of_one_observable(tmp_path, text):
    (tmp_path / "h.json").write_text(text, encoding="utf-8")
    (operator,) = read_observables(tmp_path / "h.json")
    assert operator.same(from_pairs([("ZI", 2), ("IX", -0.5)]))


@pytest.mark.parametrize(
    "text",
    ["", "[]", "[[]]", "3", '[["ZQ", 1]]', '[["Z", 1], ["ZZ", 1]]', '[["Z", "nan"]]', '[["Z", "1j"]]', '{"Z":1,"Z":2}'],
)
def test_a_bad_observable_is_named(tmp_path, text):
    (tmp_path / "h.json").write_text(text)
    with pytest.raises(InputError, match=r"h\.json"):
        read_observables(tmp_path / "h.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "give one of"),
        ("objective = 'h.json'", "X or Y"),
        ("observable = 'h.json'\nmethod = 'min'", "method is one of"),
        ("sum_of = {a = 1}", "could be anything"),
        ("observable = 'h.json'\npoints = 3\nvalues = [[1], [2]]", "differ in number"),
    ],
)
def test_a_section_that_fixes_nothing_is_refused(bench, text, message):
    with pytest.raises(InputError, match=message):
        approve(bench, [ANSATZ], f"[results.e]\n{text}", h=H2)


def test_a_trial_gives_a_policy_and_loosens_no_default(bench, cli):
    with bench.run() as run:
        sample(run, shots=900)
        run.conclude("tail", objective=COST, cvar=0.5)
        run.conclude("hit", outcomes="01011")
        run.conclude("curve", estimate(run, values=[THETA, [0, 1, 2, 3]]), observable=H2)
        run.conclude("pair", estimate(run, ["ZZ", "XX"]), observable=["ZZ", "XX"])
    policy = from_trial(bench, cli)
    recomputed(bench.verify(**policy))
    assert "\n# min_shots = 900\nmax_precision = 0.0\n" in (bench.folder / "project/policy.toml").read_text()
    given = "--policy", policy["policy"], "--trust", policy["trust"]
    assert cli("report", bench.path, *given, "--out", bench.folder / "r.html").exit_code == 0
    assert cli("diff", bench.path, bench.path, *given).exit_code == 0


def test_a_trial_with_bound_values_asks_for_its_source(bench, cli):
    with bench.run() as run:
        for angle in (0.3, 0.7):
            estimate(run, circuit=ANSATZ.assign_parameters([angle] * 4), values=[])
        run.conclude("energy", observable=H2)
    assert "--circuit" in cli("init", bench.folder / "p", "--trial", bench.path, "--operator", bench.public).stderr
