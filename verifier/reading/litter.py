"""What file managers and notebooks leave in a folder. It is named and never opened, so no check can rest on it."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress

from provenance.errors import InputError
from provenance.format.envelope import Envelope
from provenance.format.records import decode
from provenance.format.stages import FILE_NAME
from provenance.text import some
from verifier.core.verdict import BlindRegion

FINDER_FOLDER = "__MACOSX"
"""Finder puts only `._` files here. Any other name in it could pass for part of a run, and is no litter."""
LITTER = re.compile(r"(.*/)?(\.DS_Store|(?ai:thumbs\.db|desktop\.ini)|\._[^/]+|\.ipynb_checkpoints/[^/]+)")


class RunFiles(dict[str, bytes]):
    """The bytes of a run's files by path, in sorted order, and the paths of the litter that was passed over."""

    litter: tuple[str, ...] = ()

    def unread(self) -> Iterator[BlindRegion]:
        if self.litter:
            yield BlindRegion(f"Not read, as a desktop or notebook leaves such files: {some(self.litter)}.")


def is_litter(path: str) -> bool:
    return LITTER.fullmatch(path) is not None


def read_past_litter(paths: Collection[str], read: Callable[[str], bytes]) -> RunFiles:
    """Read all but the litter. A file that a stage signed is evidence, whatever its name."""
    litter = _without_orphans(set(filter(is_litter, paths)), paths)
    files = {path: read(path) for path in paths if path not in litter}
    signed = _signed(litter, files)
    files |= {path: read(path) for path in signed}
    found = RunFiles(sorted(files.items()))
    found.litter = tuple(sorted(litter - signed))
    return found


def _without_orphans(litter: set[str], paths: Collection[str]) -> set[str]:
    """`._NAME` holds what macOS notes about NAME. With no NAME beside it, it is an added file like any other."""
    if not litter:
        return litter
    folders = {path.rpartition("/")[0] for path in paths}
    present = {*paths, *folders, *(folder.partition("/")[0] for folder in folders)}
    kept = set()
    for path in litter:
        *folder, name = path.split("/")
        if FINDER_FOLDER in folder or "/".join([*folder, name.removeprefix("._")]) in present:
            kept.add(path)
    return kept


def _signed(litter: set[str], files: Mapping[str, bytes]) -> set[str]:
    """A link's unchecked word is enough here: a file that is read must then pass as evidence, or the run blocks."""
    by_stage: dict[str, list[str]] = {}
    for path in litter:
        match path.split("/"):
            case ["artifacts", stage, name] if FILE_NAME.fullmatch(name):
                by_stage.setdefault(f"links/{stage}", []).append(path)
    signed = set()
    for link, data in files.items() if by_stage else ():
        if paths := by_stage.get(link.partition(".")[0]):
            with suppress(InputError):
                payload = decode(data, Envelope, link).payload
                signed |= {path for path in paths if f'"{path}"'.encode() in payload}
    return signed
