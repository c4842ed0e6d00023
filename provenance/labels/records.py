"""What is signed about labels. None of it holds an item's label or a salt, except a disclosure."""

import hashlib
from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Raw
from msgspec.structs import replace

from provenance.errors import InputError
from provenance.format.envelope import Envelope, Statement
from provenance.format.records import Digest, Record, StageRecord, Versioned, decode, encode, sha256
from provenance.labels.precision import Decimals
from provenance.labels.predictions import Predictions
from provenance.metrics import BLANK, DEFAULT_METRIC, METRICS, Confusion, Metric, metric_named
from provenance.tables.cells import canonical_label
from provenance.tables.reading import Source, reading

COMMITMENT_PREDICATE = "urn:qattest:commitment:v1"
REFERENCE_PREDICATE = "urn:qattest:reference:v1"
SECRETS_KEY = "qattest_secrets"
"""Where an opening, a Parquet file, keeps its secrets."""
COMMITMENT_FILE = "commitment.json"
"""The signed commitment, among the files of a run's reference."""

MAX_SIGNED_BYTES = 64 * 2**20
MAX_PROOFS = 25_000

Ids: TypeAlias = str | Sequence[str] | None
"""The column of ids, or the columns whose values together make an id. With None, it is the row's position, from 0."""
Level: TypeAlias = Literal["conclusion", "aggregate", "item"]
Count = Annotated[int, Meta(ge=0)]


class Version(Record, frozen=True):
    digest: Digest
    root: Digest
    items: Count


class Amendment(Record, frozen=True):
    reason: str
    changed: Count
    added: Count
    removed: Count


class Unnamed(str):
    """The usual name of a column that the user did not name. The name at the commitment comes before it."""


ID, LABEL = Unnamed("id"), Unnamed("label")


class Commitment(Versioned, frozen=True):
    """One version of a store. It is named by the digest of the Statement that holds it."""

    format: Literal[1, 2]
    """They differ in how values became text (see `Spelling`), and a leaf has one item in 1 and sixteen in 2.
    Every version of a store keeps the format of the first."""
    store: Digest
    """An X25519 public key, the same in every version. It names the store, and operators salt their roots to it."""
    root: Digest
    items: Annotated[int, Meta(ge=1)]
    by_position: bool
    columns: tuple[str, str]
    """The names that the ids and the labels had. They bind nothing."""
    opening: Digest
    time: str
    """By the custodian's own clock: shown, never relied on."""
    earlier: list[Version]
    amendment: Amendment | None

    @property
    def version(self) -> int:
        return len(self.earlier) + 1

    def id_column(self, named: Ids) -> Ids:
        """A store that was bound by row position is always read that way."""
        return None if self.by_position else named

    def spelt(self, source: Source) -> Source:
        """A table whose values are to be spelt as the committed ones were."""
        return reading(source, spelling=self.format)


def peek_commitment(bundle: bytes, what: str) -> tuple[Commitment, str]:
    """A commitment and its digest with no check of who signed it: for its holder, never for a verifier."""
    envelope = decode(bundle, dict[str, object], what).get("dsseEnvelope")
    if envelope is None:
        raise InputError(f"{what} is not a commitment. Give the .commitment.json of `qattest labels commit`.")
    payload = decode(encode(envelope), Envelope, what).payload
    return decode(bytes(decode(payload, Statement[Raw], what).predicate), Commitment, what), sha256(payload)


class View(Record, frozen=True):
    """How labels become a result. With `negative`, that label counts as 0 and every other as 1."""

    metric: str = DEFAULT_METRIC
    negative: str | None = None
    chosen: str | None = None
    """The positive class, where the user chose it. It counts as 1, and every other label as 0."""

    def __post_init__(self) -> None:
        if self.negative is not None and self.chosen is not None:
            raise InputError("Name the positive class or the negative one, not both.")

    @property
    def scoring(self) -> Metric:
        return metric_named(self.metric)

    @property
    def singled_out(self) -> str | None:
        """The label that stands against all others."""
        return self.negative if self.chosen is None else self.chosen

    def positive(self, matrix: Confusion) -> str | None:
        """None also for an unknown metric, so that a run which names one can still be shown."""
        return self.scoring.positive(matrix) if self.metric in METRICS else None

    def binary(self, labels: list[str]) -> list[str]:
        one, rest = ("0", "1") if self.chosen is None else ("1", "0")
        special = {self.singled_out: one, BLANK: BLANK}
        return [special.get(label, rest) for label in labels]

    def predicted(self, predictions: list[str]) -> list[str]:
        """Predictions in this view. Beside a negative class, those that are all 0 or 1 are in it already."""
        as_they_are = self.chosen is None and (self.negative is None or set(predictions) <= {"0", "1", BLANK})
        return predictions if as_they_are else self.binary(predictions)

    def named(self, positive: str | None) -> str:
        """The result's name, with the class that it depends on."""
        if (positive := self.chosen or positive) is None:
            return self.metric
        which = repr(positive[:40]) if self.negative is None else f"all but {self.negative[:40]!r}"
        return f"{self.metric} (positive: {which})"

    def __str__(self) -> str:
        side = "negative" if self.chosen is None else "positive"
        return self.metric + (f" with {self.singled_out!r} as the {side} class" if self.singled_out is not None else "")


def make_view(
    metric: str | None = None, negative: object = None, default: View | None = None, positive: object = None
) -> View:
    """A view as a user spells it. What they leave out is as in `default`."""
    default = default or View()
    name = metric_named((metric or default.metric).strip().lower().replace("-", "_")).name
    if negative is None and positive is None:
        return replace(default, metric=name)
    return View(name, *(None if label is None else canonical_label(label) for label in (negative, positive)))


def predictions_digest(predictions: Predictions, view: View) -> str:
    """Of the predictions in any order, with their scores where the result depends on them."""
    by_class = sorted((predictions.by_class or {}).items()) if view.scoring.reads_classes else []
    columns = [predictions.scores] if predictions.scores and view.scoring.reads_scores else []
    scores = [(score + 0.0 for score in column) for column in (*columns, *(column for _, column in by_class))]
    given = zip(predictions.ids, predictions.labels, *scores, strict=True)
    rows = iter(sorted(given)) if predictions.listed else given
    # The JSON of all the rows, a few at a time.
    frame = encode({"classes": [name for name, _ in by_class], "rows": []} if by_class else [])
    before, _, after = frame.rpartition(b"[]")
    digest, opening = hashlib.sha256(before), b"["
    while block := list(islice(rows, 512)):
        digest.update(opening + encode(block)[1:-1])
        opening = b","
    digest.update(b"]" + after)
    return digest.hexdigest()


def matrix_digest(matrix: Confusion, commitment: str, predictions: str) -> str:
    """Of the counts by row and column, as a reported matrix names no classes. It is slow, to make guessing dear."""
    place = {name: index for index, name in enumerate(matrix.classes)}
    cells = sorted((place[true], place[said], count) for true, said, count in matrix.cells)
    return hashlib.scrypt(encode(cells), salt=f"{commitment}{predictions}".encode(), n=2**14, r=8, p=1, dklen=32).hex()


class Used(Record, frozen=True):
    """The labels that an operator used, salted so that only the custodian of `store` can test them."""

    store: Digest
    ephemeral: Digest
    """The operator's half of the key agreement."""
    root: Digest
    ranking: Digest | None
    """Of the metric's own aggregate, where that is not M. In the clear it would give labels away."""


class Evaluated(StageRecord, frozen=True, tag="evaluation"):
    view: View
    matrix: Confusion
    result: float
    used: Used | None

    @property
    def name(self) -> str:
        return self.view.named(self.view.positive(self.matrix))


class Reference(StageRecord, frozen=True, tag="reference"):
    """What the custodian found from the true labels. It holds no more than `level` calls for."""

    commitment: Digest
    run: Digest | None
    predictions: Digest
    items: Count
    """How many of the committed items have a prediction."""
    level: Level
    view: View
    result: float
    matrix: Confusion | None
    """M0. Beside the predictions it can spell out every label, so it is here only if the custodian asked."""
    same_ranking: bool | None
    same_items: bool | None
    """Whether the operator's root is that of the true labels. The true root would let the operator test guesses."""
    format: Literal[1, 2] = 1
    """Version 1 has none of the fields below, and holds M0 at every level above the conclusion."""
    positive: str | None = None
    """The positive class, where the result depends on one."""
    same_matrix: bool | None = None
    """For a run: whether the operator's matrix is M0."""
    matrix_digest: Digest | None = None
    """For a table of predictions: what a matrix that is reported later is tested against."""
    decimals: Decimals | None = None
    """Those to which `result` is rounded. With None it is exact, or what the run itself reported."""
    too_lucky: bool | None = None
    """For a model on shots from a noiseless simulator: whether it scores better than every simulated honest repeat."""

    @property
    def positive_class(self) -> str | None:
        """Also of version 1, as far as that shows it."""
        return self.view.positive(self.matrix) if self.matrix else self.positive

    @property
    def name(self) -> str:
        return self.view.named(self.positive_class)

    def beside(self, reported: Evaluated) -> "Reference":
        """With M0 filled in, where the custodian found the run's own matrix to be it."""
        return replace(self, matrix=reported.matrix) if self.same_matrix and self.matrix is None else self


class Proof(Record, frozen=True):
    id: str
    label: str
    index: Count
    salt: Annotated[str, Meta(pattern="^[0-9a-f]{32}$")]
    path: list[bytes]


class Disclosure(Versioned, frozen=True):
    """Chosen items of a commitment, each with its inclusion proof."""

    format: Literal[1]
    commitment: Digest
    proofs: Annotated[list[Proof], Meta(min_length=1)]
