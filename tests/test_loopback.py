import subprocess
import sys

import pytest

# Raises the audit event alone: no socket is opened, whether or not the guard works.
EVENT = "import sys; sys.audit('socket.connect', None, ('192.0.2.1', 443))"


def test_the_tests_refuse_other_addresses_and_so_do_their_children():
    with pytest.raises(OSError, match="loopback only"):
        exec(EVENT)
    assert b"loopback only" in subprocess.run([sys.executable, "-c", EVENT], capture_output=True).stderr
