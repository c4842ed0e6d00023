"""A run that lasts until the interpreter ends."""

import atexit
import concurrent.futures.thread  # noqa: F401  its exit handler must be registered before ours, to run after it
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from attest.adapters import watching
from attest.capture.origin import origin
from attest.run import Run
from attest.signing import KeySource
from provenance.files import StrPath


def start(key: KeySource, path: StrPath | None = None, **options: Any) -> Run:
    """Start a run that signs every job and compilation from here on, across a notebook's cells.

    It is sealed by `run.seal()`, by the next `start`, or when the interpreter ends. By default its folder is
    `runs/NOTEBOOK-DATE-TIME`. `options` are those of `Run`.
    """
    main = vars(sys.modules["__main__"])
    source = Path(main.get("__file__") or _notebook(main))
    if isinstance(earlier := watching.capturing(), Run):
        earlier.seal()
    if path is None:
        stem = f"runs/{source.stem}-{time.strftime('%Y%m%d-%H%M%S')}"
        path = next(name for n in count(1) if not os.path.lexists(name := stem if n == 1 else f"{stem}-{n}"))
    described = origin(source, source.read_bytes() if "__file__" in main else None)
    run = Run(path, key, **options)
    run.add(described, name="_script")
    shell = main["get_ipython"]() if "get_ipython" in main else None
    interactive = bool(shell) or hasattr(sys, "ps1")  # there an error ends a cell, and not the program
    capture(run, lambda: None if interactive else getattr(sys, "last_value", None))
    if shell:  # a kernel may be killed, so what has ended is signed after each cell
        shell.events.register("post_run_cell", lambda _: _sign_ended(run))
    return run


def current_run() -> Run | None:
    """The run of `qattest exec` or `start`, or else the newest that is open in this process, or None."""
    run = watching.capturing() or next(reversed(watching.open_runs()), None)
    return run if isinstance(run, Run) else None


def _sign_ended(run: Run) -> None:
    for job in list(run.ledger.open) if run.writing else ():
        if ended := getattr(job, "sign_if_ended", None):  # a provider keeps its jobs, and a resumed run finds them
            ended()


def _notebook(main: dict[str, Any]) -> str:
    """As Jupyter or VS Code names it."""
    return main.get("__session__") or main.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME") or "notebook"


def capture(run: Run, failure: Callable[[], BaseException | None], last: Callable[[], None] = lambda: None) -> None:
    """Sign every job into `run` and close it at exit, after `last`. `failure` tells what stopped the program."""

    def finish_jobs() -> None:
        if run.writing and not failure():
            with suppress(Exception):  # `close` meets the same error, and reports it
                run.ledger.close(failed=False)

    def close() -> None:
        if not run.writing:
            return
        try:
            last()
            run.__exit__(type(error) if (error := failure()) else None, error, None)
        except Exception as error:
            print(f"Error: The run in {run.path} could not be sealed. {error}", file=sys.stderr)
            sys.stdout.flush()
            os._exit(2)  # an exit handler has no other way to set the status

    watching.watch(run.__enter__(), capture=True)
    # A job that was not read may still need a new thread, which none gets once `atexit` has begun.
    threading._register_atexit(finish_jobs)  # type: ignore[attr-defined]
    atexit.register(close)
