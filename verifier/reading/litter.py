"""What file managers and notebooks leave in a folder. It is named and never opened, so no check can rest on it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from io import BytesIO

from provenance.errors import InputError, LimitError
from provenance.format.envelope import Envelope
from provenance.format.records import decode
from provenance.format.stages import FILE_NAME
from provenance.text import some
from verifier.core.vault import Streamed
from verifier.core.verdict import BlindRegion

FINDER_FOLDER = "__MACOSX"
"""Finder puts only `._` files here. Any other name in it could pass for part of a run, and is no litter."""
LITTER = re.compile(r"(.*/)?(\.DS_Store|(?ai:thumbs\.db|desktop\.ini)|\._[^/]+|\.ipynb_checkpoints/[^/]+)")


BLOCK = 2**20
MAX_FILE_BYTES = 4 * 2**30
"""Of one file that is read whole."""


class RunFiles(Streamed):
    """A run's files by path, in sorted order, and the paths of the litter. Each is read whenever it is asked for."""

    def __init__(
        self, sizes: Mapping[str, int], blocks: Callable[[str], Iterable[bytes]], litter: Iterable[str] = ()
    ) -> None:
        self.sizes = dict(sorted(sizes.items()))
        self.litter = tuple(sorted(litter))
        self._blocks = blocks

    def blocks(self, path: str) -> Iterable[bytes]:
        return self._blocks(path)

    def without(self, paths: Collection[str]) -> "RunFiles":
        return RunFiles({path: size for path, size in self.sizes.items() if path not in paths}, self._blocks)

    def __getitem__(self, path: str) -> bytes:
        if self.sizes[path] > MAX_FILE_BYTES:
            raise LimitError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes for one file.")
        whole = BytesIO()  # which, unlike a join, never holds the bytes twice
        whole.writelines(self._blocks(path))
        return whole.getvalue()

    def __contains__(self, path: object) -> bool:
        return path in self.sizes

    def __iter__(self) -> Iterator[str]:
        return iter(self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def unread(self) -> Iterator[BlindRegion]:
        if self.litter:
            yield BlindRegion(f"Not read, as a desktop or notebook leaves such files: {some(self.litter)}.")


def is_litter(path: str) -> bool:
    return LITTER.fullmatch(path) is not None


def read_past_litter(sizes: Mapping[str, int], blocks: Callable[[str], Iterable[bytes]]) -> RunFiles:
    """All but the litter. A file that a stage signed is evidence, whatever its name."""
    if litter := _without_orphans(set(filter(is_litter, sizes)), sizes):
        litter -= _signed(litter, RunFiles(sizes, blocks).without(litter))
    return RunFiles({path: size for path, size in sizes.items() if path not in litter}, blocks, litter)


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
    for link in files if by_stage else ():
        if paths := by_stage.get(link.partition(".")[0]):
            with suppress(InputError):
                payload = decode(files[link], Envelope, link).payload
                signed |= {path for path in paths if f'"{path}"'.encode() in payload}
    return signed
