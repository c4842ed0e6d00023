"""The manual sends its readers only to code that is there."""

import re

import pytest

from tests.support import ROOT

PATH = re.compile(r"`((?:attest|verifier|policies|provenance|tests|examples|schemas|docs|fuzz|\.ci)/[\w./-]*)`")
NAME_IN_FILE = re.compile(r"`(\w+)`\s+in\s+`([\w/]+\.py)`")
MAP = ROOT / "docs/code.md"


def test_every_path_in_the_manual_exists():
    named = {(page.name, path) for page in ROOT.glob("docs/**/*.md") for path in PATH.findall(page.read_text())}
    assert (MAP.name, "verifier/core/chain.py") in named
    assert {(page, path) for page, path in named if not (ROOT / path).exists()} == set()


@pytest.mark.parametrize(("name", "path"), NAME_IN_FILE.findall(MAP.read_text()))
def test_a_name_is_defined_where_the_map_says(name, path):
    assert re.search(rf"^(class |def )?{name}\b", (ROOT / path).read_text(), re.MULTILINE)
