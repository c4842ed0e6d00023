"""Jobs that a program starts on objects that it did not wrap.

Once a run has opened, the methods of `ADAPTERS` pass through `outside`. A run that captures signs such a job, any
other counts it, and with no run open the call goes on as it is.
"""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from wrapt import register_post_import_hook

from attest.adapters.table import ADAPTERS, WORKERS, Adapter, adapters_of
from attest.jobs.ledger import JobWriter
from attest.recording.lock import open_elsewhere
from provenance.errors import InputError, RefusedOperationError

OURS = ("attest.adapters.", "attest.jobs.", "attest.kernels.", "attest.providers.", "verifier.")

_runs: WeakKeyDictionary[JobWriter, bool] = WeakKeyDictionary()
"""Whether each captures."""
_parents: list[Path] = []
"""In a worker process, the capturing run of the process that started it."""


def watch(run: JobWriter, *, capture: bool = False) -> None:
    _install()
    _runs[run] = capture
    if capture:
        import multiprocessing

        # A process hands this table to each that it spawns, through multiprocessing or joblib's loky.
        vars(multiprocessing.current_process())["_config"]["qattest"] = _Parent(run.path)


def open_runs() -> list[JobWriter]:
    """Those that this process is writing, the oldest first."""
    return [run for run in list(_runs) if run.writing]


def capturing() -> JobWriter | None:
    return next((run for run, captures in reversed(list(_runs.items())) if captures and run.writing), None)


def refusal(path: Path) -> str:
    return (
        f"The run in {path} is open in another process, and this worker cannot sign into it. Nothing was run. "
        'Use threads; for n_jobs, work inside `with joblib.parallel_config(backend="threading")`.'
    )


def outside(adapter: Adapter, target: Any, call: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """What becomes of `call(*args, **kwargs)`, which starts a job on `target`."""
    if run := capturing():
        args = [list(each) if isinstance(each, Iterator) else each for each in args]  # they may be needed twice
        try:
            return adapter.sign(run, target, *args, **kwargs)
        except RefusedOperationError:  # it has not run, and the program is not ours to stop
            if run.policy:
                raise
    elif _parents and not open_runs() and open_elsewhere(_parents[-1]):
        raise InputError(refusal(_parents[-1]))
    job = call(*args, **kwargs)
    count_bypass(target)
    return job


def count_bypass(target: object) -> None:
    for run in open_runs():
        run.ledger.bypassed.append(type(target).__name__)


def signed_by(run: JobWriter, target: object) -> None:
    """A run that captures is meant to have every job, so it says when one went to another run."""
    if (other := capturing()) and other is not run:
        other.ledger.bypassed.append(type(target).__name__)


@functools.cache
def _install() -> None:
    for row in ADAPTERS:
        register_post_import_hook(functools.partial(_cover_row, row), row.module)
    register_post_import_hook(lambda module: _cover(module.PassManager, "run", _compiling), "qiskit.transpiler")
    if os.name == "posix":
        os.register_at_fork(after_in_child=lambda: _parents.extend(run.path for run in _runs if _runs[run]))


def _cover_row(row: Adapter, _: object) -> None:
    if row.base:
        _cover(row.base, row.method, _running)


def _cover(base: Any, name: str, interpose: Callable[[Any, str], Any]) -> None:
    """Interpose on a method of `base` and of all its subclasses, those that are defined later too."""

    def patch(kind: Any) -> None:
        method = vars(kind).get(name)
        if callable(method) and not hasattr(method, "_watched") and not hasattr(kind, "_unattested"):
            setattr(kind, name, watched := functools.wraps(method)(interpose(method, name)))
            vars(watched)["_watched"] = True

    earlier = vars(base).get("__init_subclass__")

    def on_subclass(kind: Any, /, **options: Any) -> None:
        (earlier.__get__(None, kind) if earlier else super(base, kind).__init_subclass__)(**options)
        patch(kind)

    base.__init_subclass__ = classmethod(on_subclass)
    kinds = [base]
    while kinds:
        patch(kind := kinds.pop())
        kinds += type.__subclasses__(kind)


def _running(method: Callable[..., Any], name: str) -> Callable[..., Any]:
    def watched(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (_runs or _parents) or part_of_a_job(sys._getframe(1)):
            return method(self, *args, **kwargs)
        return outside(adapters_of(self)[name], self, functools.partial(method, self), args, kwargs)

    return watched


def _compiling(method: Callable[..., Any], name: str) -> Callable[..., Any]:
    def watched(self: Any, /, circuits: Any, *args: Any, **kwargs: Any) -> Any:
        compiled = method(self, circuits, *args, **kwargs)
        inner = sys._getframe(1).f_globals.get("__name__", "").startswith("qiskit.transpiler.")
        if not inner and (runs := open_runs()) and not part_of_a_job(sys._getframe(1)):
            from attest.jobs.compilations import remember

            for run in runs:
                remember(run, self, circuits, compiled, captured=_runs[run])
        return compiled

    return watched


def part_of_a_job(frame: FrameType | None) -> bool:
    """Read from the stack, as Qiskit's jobs run on threads that inherit no context."""
    while frame:
        if frame.f_globals.get("__name__", "").startswith(OURS + WORKERS):
            return True
        caller, code = frame.f_back, frame.f_code
        on_worker = caller and caller.f_globals.get("__name__") == "concurrent.futures.thread"
        if on_worker and code.co_varnames[:1] == ("self",) and adapters_of(frame.f_locals.get("self")):
            return True
        frame = caller
    return False


class _Parent:
    """Unpickled in a new worker, this has the worker refuse the jobs that its parent's run would miss."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return _as_worker, (self.path,)


def _as_worker(path: Path) -> _Parent:
    _install()
    _parents.append(path)
    return _Parent(path)
