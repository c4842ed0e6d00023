"""One writer for a run's folder.

The lock is the system's own, on the folder itself: it ends with its process, and puts no file into the run.
"""

import logging
import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary, finalize

from filelock import lock_descriptor, unlock_descriptor

from provenance.errors import InputError
from provenance.format.records import sha256

_holders: WeakValueDictionary[str, "FolderLock"] = WeakValueDictionary()


class FolderLock:
    """Within one process, a holder that is not `busy` gives way, as a notebook keeps objects that it is done with."""

    def __init__(self, path: Path) -> None:
        self.busy = False
        self.threads = threading.RLock()
        """Held for each write."""
        self._path = path
        self._process = os.getpid()
        self._descriptor = -1
        self._close: finalize[[int], FolderLock] | None = None

    @property
    def inherited(self) -> bool:
        return os.getpid() != self._process

    @property
    def held(self) -> bool:
        return self._close is not None and self._close.alive

    def refuse_child(self) -> None:
        if self.inherited:
            raise InputError(
                f"The run in {self._path} was opened by another process, and a forked child cannot add to it. "
                "Use threads, or give each process a run of its own."
            )

    def take(self) -> None:
        self.refuse_child()
        with self.threads:
            if self.held:
                return
            real = os.path.realpath(self._path)
            if (other := _holders.get(real)) and not other.busy and other.threads.acquire(blocking=False):
                try:
                    other.release()
                finally:
                    other.threads.release()
            descriptor = _open(real)
            close = finalize(self, os.close, descriptor)
            close.atexit = False  # a program may seal its run on the way out
            if not self._lock(descriptor):
                close()
                raise InputError(
                    f"The run in {self._path} is being written by another process or `with` block. "
                    "Let that finish, or stop it, and try again."
                )
            self._descriptor, self._close, _holders[real] = descriptor, close, self

    def _lock(self, descriptor: int) -> bool:
        try:
            return lock_descriptor(descriptor, blocking=False)
        except OSError as error:
            message = "The file system of %s has no locks (%s). Let only one process write this run."
            logging.getLogger("qattest").warning(message, self._path, error.strerror)
            return True

    def release(self) -> None:
        """In a forked child this closes only the child's copy, and the parent keeps its lock."""
        self.busy = False
        if self._close and self._close.detach():
            if not self.inherited:
                with suppress(OSError):
                    unlock_descriptor(self._descriptor)  # a child that was just forked may still have a copy
            os.close(self._descriptor)


def open_elsewhere(folder: Path) -> bool:
    """Whether a writer has the run in `folder` open. Two who ask at once could take each other for one."""
    if any(folder.glob("links/seal.*.link")):
        return False
    try:
        descriptor = _open(os.path.realpath(folder))
    except OSError:
        return False
    try:
        return not lock_descriptor(descriptor, blocking=False)
    except OSError:
        return False
    finally:
        os.close(descriptor)


def _open(folder: str) -> int:
    if os.name == "posix":
        return os.open(folder, os.O_RDONLY)
    # Windows cannot lock a folder.
    name = f"qattest-{sha256(os.fsencode(os.path.normcase(folder)))}.lock"
    return os.open(os.path.join(tempfile.gettempdir(), name), os.O_RDWR | os.O_CREAT)


def _leave_to_parent() -> None:
    """Or a worker that outlived a killed parent would keep the run locked."""
    for lock in list(_holders.values()):
        lock.release()


if os.name == "posix":
    os.register_at_fork(after_in_child=_leave_to_parent)
