"""JUnit, Markdown and the list of runs."""

import json
from xml.etree import ElementTree

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from provenance.text import plain
from verifier.core.verdict import BlindRegion, Finding, decide
from verifier.fleet.ci import junit, markdown


def test_junit_and_markdown(cli, mixed, trust, tmp_path):
    (tmp_path / "summary").touch()
    runs = [mixed / name for name in ("allow.zip", "hold", "block")]
    command = "verify", *runs, *trust, "--workers", 1, "--junit", tmp_path / "x.xml", "--markdown", tmp_path / "summary"
    assert cli(*command).exit_code == 1
    suite = ElementTree.parse(tmp_path / "x.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("3", "2")
    assert [failure.get("type") for failure in suite.iter("failure")] == ["hold", "block"]
    text = (tmp_path / "summary").read_text()
    assert text.startswith("## qattest: 1 allow, 1 hold, 1 block")
    assert text.index("**block**") < text.index("**hold**") < text.index("**allow**")
    assert (cli(*command).exit_code, cli(*command, "--force").exit_code) == (2, 1)
    assert cli("verify", runs[1], *trust, "--junit", runs[1] / "x.xml").exit_code == 2


@given(st.text(st.sampled_from("`|\\<>&[]()!*#\n\r\x00\x1b\ud800\ufffe a@:") | st.characters(), max_size=30))
@example("`` <img src=x> [a](http://x) | **allow** |\n# allow ]]>")
def test_evidence_stays_text(text):
    judged = [(text, decide([Finding("chain", "x", "block", text), BlindRegion(text)]))]
    [case] = ElementTree.fromstring(junit(judged)).iter("testcase")
    assert (case.get("name"), [child.tag for child in case]) == (plain(text), ["failure", "system-out"])

    def shape(judged):
        tokens = MarkdownIt("commonmark").enable("table").parse(markdown(judged).decode())
        return [(token.type, [child.type for child in token.children or ()]) for token in tokens]

    assert shape(judged) == shape([("x", decide([Finding("chain", "x", "block", "x"), BlindRegion("x")]))])


def listed(cli, *arguments):
    return [json.loads(line) for line in cli("list", *arguments, "--json").stdout.splitlines()]


def test_listing_and_filtering(cli, mixed, trust):
    everything = listed(cli, mixed)
    assert [entry["decision"] for entry in everything] == ["unverified"] * 4
    assert everything[0]["overview"]["metric"] == "balanced_accuracy"
    held = listed(cli, mixed, *trust, "--workers", 1, "--decision", "HOLD")
    assert [entry["run"] for entry in held] == [str(mixed / "hold"), str(mixed / "older/hold")]
    assert len(listed(cli, mixed, "--backend", "AER", "--since", "2020-01-01")) == 3
    assert listed(cli, mixed, "--until", "2020-01-01") == []
    assert cli("list", mixed).stdout.splitlines()[-1].split()[1:3] == ["unverified", "(incomplete)"]
    assert cli("list", mixed, "--decision", "allow").exit_code == 2
