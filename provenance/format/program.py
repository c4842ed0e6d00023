"""What a run says of the program that made it, and of jobs that it could not record in full."""

from typing import Annotated

from msgspec import Meta

from provenance.format.records import Digest, StageRecord

PROGRAM_RESULT = "result.json"


class Script(StageRecord, frozen=True, tag="_script"):
    """The script or notebook. Its text, arguments and environment may hold secrets, and are not here."""

    name: str
    digest: Digest | None
    """None for a notebook, whose file changes as it runs."""
    commit: Annotated[str, Meta(pattern="^[0-9a-f]{40,64}$")] | None
    dirty: bool | None
    """Whether a tracked file differed from the commit, or the script was not tracked. None outside git."""
    packages: dict[str, str]


class Bypassed(StageRecord, frozen=True, tag="_bypassed"):
    """Jobs that the process started while the run was open, and that the run does not have."""

    jobs: dict[str, Annotated[int, Meta(ge=1)]]
    """How many, by the class that started them."""


class Program(StageRecord, frozen=True, tag="_program"):
    """A job whose circuits are not recorded, such as a noise learner's. If it is done, its file is result.json."""

    implementation: str
    backend: str
    id: str
    done: bool
