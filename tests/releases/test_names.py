"""Every name that a release's manual showed, kept in its `names.txt`, imports or has an upgrade step."""

import pkgutil
from pathlib import Path

import pytest

from tests.support import ROOT

NAMES = sorted({name for path in Path(__file__).parent.glob("[0-9]*/names.txt") for name in path.read_text().split()})


@pytest.mark.parametrize("name", NAMES)
def test_a_documented_name_imports(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        assert f"`{name}`" in (ROOT / "CHANGELOG.md").read_text(), f"{error}. Restore it, or give the upgrade step."
