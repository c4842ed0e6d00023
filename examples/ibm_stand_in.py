"""Run a command against a stand-in for IBM Quantum on 127.0.0.1, the one that the tests use.

    python examples/ibm_stand_in.py COMMAND...

Every IBM address and credential in the command's environment is replaced by the stand-in's.
"""

import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tests/support/ibm_stand_in.py"), run_name="__main__")
