"""What the pipeline declares, and what its input and model stages record."""

from typing import Annotated, Literal

from msgspec import Meta

from provenance.records import Digest, Record, StageRecord

Count = Annotated[int, Meta(ge=1)]


class Preprocessing(Record, frozen=True):
    """Impute medians, project by truncated SVD, subsample the training rows, scale to [0, 2 pi]."""

    id: str | None
    label: str
    negative: str | None
    drop: list[str]
    dimensions: Count
    train_rows: Count
    seed: int


class Declaration(Record, frozen=True):
    """Every setting that shapes the result, apart from the data and the feature map."""

    preprocessing: Preprocessing
    backend: str
    shots: Count | None
    repair: Literal["identity", "psd"]
    c: Annotated[float, Meta(gt=0)]


class EncodedBatch(Record, frozen=True):
    """Rows of one table after preprocessing. `data` is the digest of the values they came from."""

    data: Digest
    ids: list[str]
    features: list[list[float]]


class Fitted(Record, frozen=True):
    """All that follows from the training table."""

    columns: list[str]
    medians: list[float]
    components: list[list[float]]
    low: list[float]
    high: list[float]
    train: EncodedBatch
    labels: list[str]


class Input(StageRecord, frozen=True, tag="input"):
    preprocessing: Preprocessing
    fitted: Fitted
    batch: EncodedBatch


class Machine(Record, frozen=True):
    """A support-vector machine between two classes. A positive decision value votes for the second."""

    classes: tuple[str, str]
    weights: list[float]
    """The signed dual coefficient of every training row."""
    intercept: float


class Model(StageRecord, frozen=True, tag="model"):
    c: float
    kernel: Digest
    """The digest of the training block of Kobs."""
    machines: list[Machine]
