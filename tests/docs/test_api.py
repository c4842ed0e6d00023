"""The reference of the public API says what the docstrings say."""

import runpy

from tests.support import ROOT


def test_the_reference_is_current():
    script = runpy.run_path(ROOT / "docs/generate.py")
    assert script["PAGE"].read_text(encoding="utf-8") == script["render"](), "Run: python docs/generate.py"
