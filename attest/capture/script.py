"""Running a script as Python would, in this process, inside a run."""

import builtins
import os
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from attest.capture.origin import origin
from attest.capture.session import capture
from attest.recording import tokens
from attest.run import Run
from provenance.errors import InputError
from provenance.files import read_file, shadowing
from provenance.format.records import encode

MAX_SCRIPT_BYTES = 2**28


def execute(
    script: str, args: Sequence[str], out: str, *, text: bool, arguments: bool, variables: Sequence[str], **options: Any
) -> None:
    """Returns, or exits, as the script does. The run closes after the script's threads and exit handlers."""
    path, source = Path(script).absolute(), read_file(script, MAX_SCRIPT_BYTES)
    if path.suffix == ".ipynb":
        raise InputError(f"{script} is a notebook. Put `run = attest.start(key=...)` in its first cell instead.")
    folder = str(path.resolve().parent)
    if message := shadowing(["attest", "policies", "provenance", "verifier"], [folder]):
        raise InputError(message)
    described = origin(path, source)
    run = Run(out, **options)
    run.add(described, name="_script")
    asked = {"script.py": source} if text else {}
    asked |= {"arguments.json": encode(list(args))} if arguments else {}
    asked |= {"environment.json": encode({name: os.environ.get(name) for name in variables})} if variables else {}
    errors: list[BaseException] = []

    def keep_asked() -> None:  # at the end, when the tokens that the script used are known
        if asked:
            run.attest("invocation", files={name: tokens.redacted(data) for name, data in asked.items()})

    capture(run, lambda: next(iter(errors), None), keep_asked)
    main = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", str(path))
    vars(main).update(__file__=str(path), __builtins__=builtins, __loader__=loader, __cached__=None)
    sys.argv = [script, *args]
    if not sys.flags.safe_path:
        sys.path[0] = folder
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))
    except SystemExit as stop:
        errors += [stop] if stop.code else []
        raise
    except BaseException as error:
        errors.append(error)
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)
