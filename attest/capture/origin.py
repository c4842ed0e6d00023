"""Which program this is: its digest, its commit, and the packages beside it."""

import importlib.metadata
import subprocess
from pathlib import Path

from provenance.format.program import Script
from provenance.format.records import sha256


def origin(source: Path, text: bytes | None) -> Script:
    commit = _git(source, "rev-parse", "--verify", "HEAD")
    dirty = None
    if commit:
        untracked = text is not None and not _git(source, "ls-files", "--", source.name)
        dirty = untracked or _git(source, "status", "--porcelain", "--untracked-files=no") != ""
    found = [each.metadata for each in importlib.metadata.distributions()]
    packages = {each["Name"]: each["Version"] for each in reversed(found) if "Name" in each and "Version" in each}
    return Script(source.name, None if text is None else sha256(text), commit, dirty, packages)


def _git(source: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
    try:
        done = subprocess.run(command, cwd=source.parent, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.decode(errors="replace").strip()
