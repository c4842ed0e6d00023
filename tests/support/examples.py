import runpy
import sys

import pytest

from tests.support import ROOT


def run_example(name, *arguments):
    """As `python examples/NAME.py ARGUMENTS`, but in this process, which has the libraries loaded already."""
    program = ROOT / "examples" / f"{name}.py"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(program.parent)
        patch.setattr(sys, "argv", list(map(str, (program, *arguments))))
        try:
            runpy.run_path(str(program), run_name="__main__")
        except SystemExit as end:
            assert not end.code
