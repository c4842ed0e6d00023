"""How much more a run can take and still be read, with its running jobs signed and its seal.

Before a job starts, room is set aside for its result, as estimated from its pubs and shots. The run also keeps 512
bytes a file for its seal, and 128 MiB and 1,000 files for a reference and anchors.
"""

from collections.abc import Hashable, Mapping

from provenance.errors import LimitError
from provenance.format.batches import BATCH
from verifier.reading import runs as runfiles

OWED = ("receipt", "job", BATCH)
"""Kinds of stage whose room was promised before the job began."""
CLOSING = ("interrupted", "seal", "anchor", "reference")

SPARE_BYTES, SPARE_FILES = 2**27, 1000
"""For a reference and anchors, and for a result that is larger than was expected."""
LISTING_BYTES = 512
"""What the seal and its anchor take to list one file, at most."""
JOB_FILES = 16


class Room:
    """Folders count as files, as they do for a reader."""

    def __init__(self) -> None:
        self.size = self.files = 0
        self._promised: dict[Hashable, int] = {}

    def require(self, size: int, files: int = JOB_FILES, kind: str = "") -> None:
        """Refuse work or a stage of `size` bytes that would leave the run unreadable, or unable to close."""
        total, files = self.size + size, self.files + files
        if kind in OWED:
            total, files = total + LISTING_BYTES * files + SPARE_BYTES // 2, files + SPARE_FILES // 2
        elif kind not in CLOSING:
            files += JOB_FILES * len(self._promised)
            total += sum(self._promised.values()) + LISTING_BYTES * files + SPARE_BYTES
            files += SPARE_FILES
        for found, limit, what in ((total, runfiles.MAX_RUN_BYTES, "bytes"), (files, runfiles.MAX_FILES, "files")):
            if found > limit:
                raise LimitError(
                    f"This needs {size:,} bytes, and would take the run too near the limit of {limit:,} {what} that "
                    "a verifier reads. What is signed so far is kept. Split the work over several runs."
                )

    def promise(self, sizes: Mapping[Hashable, int]) -> None:
        """Set bytes aside for a job that is about to start, until each key is released."""
        new = {key: size for key, size in sizes.items() if key not in self._promised}
        self.require(sum(new.values()), JOB_FILES * len(new))
        self._promised |= new

    def release(self, key: Hashable) -> None:
        self._promised.pop(key, None)
