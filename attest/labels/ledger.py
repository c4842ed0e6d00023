"""The custodian's count of what a store has answered. Every answer tells something of the labels, so it can be capped.

The file lies beside the opening and is named for the store, so versions whose openings share a folder share it.
"""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from msgspec.structs import replace

from provenance.clock import now
from provenance.errors import InputError, UsageError
from provenance.files import StrPath, read_file, write_file
from provenance.format.records import Digest, Record, Versioned, decode, encode, sha256
from provenance.labels.opening import Opening
from provenance.labels.records import Count, peek_commitment
from provenance.text import counted
from verifier.toolkit import SignedCommitment, read_given

BITS_AN_ANSWER = 13
"""Four decimals hold this many, so chosen predictions can learn about as many labels of two classes from one result."""
FEW_ANSWERS = 50

logger = logging.getLogger("qattest")


class Answer(Record, frozen=True):
    time: str
    version: int
    name: str
    digest: Digest
    """Of what was signed. The same answer, given again, tells nothing new and is not counted again."""


class Answered(Versioned, frozen=True):
    """The references that a store has answered, over all its versions, and the most that it will."""

    answers: list[Answer] = []
    cap: Count | None = None
    withheld: bool = False
    """Whether a table has a private part that is not scored yet."""


class Ledger:
    def __init__(self, opening: StrPath, commitment: SignedCommitment) -> None:
        self._path, self._version = _path(opening, commitment.content.store), commitment.content.version
        self._items = commitment.content.items

    def charge(self, answers: Iterable[tuple[str, object]], *, withheld: bool | None = None) -> Answered:
        """Count these named answers before they are given. If they would pass the cap, none is.

        Answers in parts say whether the private one is `withheld`. Any others are on all the items.
        """
        with _locked(self._path) as before:
            if before.withheld and withheld is None:
                raise InputError(
                    "The store has a private part that is not scored yet, and a score on all items would give it "
                    "away. Use `qattest labels score` with the same parts, or first end the round with its --final."
                )
            known, time = {answer.digest for answer in before.answers}, now("seconds")
            asked = {sha256(encode(said)): name for name, said in answers}
            new = [Answer(time, self._version, name, digest) for digest, name in asked.items() if digest not in known]
            if new and before.cap is not None and len(before.answers) + len(new) > before.cap:
                raise InputError(
                    f"The store has answered {counted(len(before.answers), 'reference')}, and {len(new):,} more would "
                    f"pass its cap of {before.cap:,}. To raise that, run `qattest labels answered --cap N`."
                )
            total = len(before.answers) + len(new)
            if new and not withheld and before.cap is None and total > max(FEW_ANSWERS, self._items / BITS_AN_ANSWER):
                logger.warning(
                    "The store has now given %s answers. From chosen predictions, so many could spell out all its "
                    "labels. Keep a private part with --public, or set a limit with `qattest labels answered --cap N`.",
                    f"{total:,}",
                )
            return _save(self._path, replace(before, answers=[*before.answers, *new], withheld=bool(withheld)))


def answered(commitment: StrPath, opening: StrPath, *, cap: int | None = None) -> Answered:
    """The references that the store has answered. `cap` sets the most that it will answer in all."""
    if cap is not None and cap < 0:
        raise UsageError(f"A cap is a number from 0 up; found {cap}.")
    content, _ = peek_commitment(read_given(commitment), os.fspath(commitment))
    Opening(opening, content)  # a mistyped path would show an empty count
    with _locked(path := _path(opening, content.store)) as found:
        return found if cap is None else _save(path, replace(found, cap=cap))


def _path(opening: StrPath, store: str) -> Path:
    return Path(opening).resolve().with_name(f"{store[:12]}.answered")


@contextmanager
def _locked(path: Path) -> Iterator[Answered]:
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield decode(read_file(path), Answered, str(path)) if path.exists() else Answered()


def _save(path: Path, ledger: Answered) -> Answered:
    write_file(path, encode(ledger), private=True, force=True)
    return ledger
