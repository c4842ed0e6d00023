"""Opt-in: spends a few seconds of a real account's QPU time. Set QATTEST_LIVE_BACKEND to the name of a device."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.live
@pytest.mark.timeout(0)
@pytest.mark.skipif("QATTEST_LIVE_BACKEND" not in os.environ, reason="QATTEST_LIVE_BACKEND is not set")
def test_a_job_on_a_live_account(bench):
    # The test process itself may reach loopback only.
    arguments = [bench.path, bench.key, bench.public, os.environ["QATTEST_LIVE_BACKEND"]]
    output = subprocess.check_output([sys.executable, ROOT / "examples/ibm_submission.py", *arguments], text=True)
    assert output.endswith("allow\n"), output
