"""Keeps Qiskit's allocator alive when Qiskit is first imported on a thread that may end.

Qiskit's extension holds mimalloc, which takes the thread that loads it for the main thread. Once that thread has
ended, a later one at the same address dies of a segmentation fault. qattest imports Qiskit as late as it can, on
whichever thread needs it, so an import hook has the extension loaded by a thread that never ends.
"""

import contextlib
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import PathFinder

EXTENSION = "qiskit._accelerate"
STACK = 2**20
"""Too small for an ordinary thread, so that none takes over this thread's address in a forked child."""


class _Hook:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Finds nothing: the usual import follows, and meets a library that is already loaded."""
        if name == EXTENSION and threading.current_thread() is not threading.main_thread():
            spec = PathFinder.find_spec(name, path)
            if spec and spec.origin:
                _load_on_lasting_thread(spec.origin)


def _load_on_lasting_thread(library: str) -> None:
    import ctypes

    loaded = threading.Event()

    def keep() -> None:
        with contextlib.suppress(OSError):  # the import that follows reports it
            ctypes.CDLL(library)
        loaded.set()
        threading.Event().wait()

    usual = threading.stack_size(STACK)
    try:
        threading.Thread(target=keep, name="qiskit-allocator", daemon=True).start()
    finally:
        threading.stack_size(usual)
    loaded.wait()


def protect() -> None:
    """Install the hook, unless it is there."""
    if not any(isinstance(finder, _Hook) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Hook())
