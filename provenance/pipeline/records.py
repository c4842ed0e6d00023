"""What the pipeline declares, and what its input and model stages record."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from msgspec import UNSET, Meta, UnsetType

from provenance.errors import InputError
from provenance.format.records import Digest, Record, StageRecord

Count = Annotated[int, Meta(ge=1)]
Penalty = Annotated[float, Meta(ge=1e-3, le=1e5)]
"""The SVC's C, in the range where the solver's tolerance pins the model down."""
PAPER_ANGLES = (0.0, math.tau)
"""The range of the angles in the paper, and wherever settings or a stored run name none."""


class Declared(Record, frozen=True):
    def departures(self, used: Self) -> Iterator[str]:
        """In words, each setting that `used` has otherwise."""
        for name in self.__struct_fields__:
            mine, theirs = getattr(self, name), getattr(used, name)
            if isinstance(mine, Declared):
                yield from mine.departures(theirs)
            elif mine != theirs:
                yield f"the setting {name} is {theirs!r}, not {mine!r}"


class Preprocessing(Declared, frozen=True, omit_defaults=True):
    """Impute medians, project by truncated SVD, subsample the training rows, scale to the range `angles`."""

    id: str
    label: str
    negative: str | None
    drop: list[str]
    dimensions: Count
    train_rows: Count
    seed: int
    angles: tuple[float, float] = PAPER_ANGLES
    """The default is not written, so that the digests in earlier calibrations still match."""

    def __post_init__(self) -> None:
        if not -100 <= self.angles[0] < self.angles[1] <= 100:
            raise InputError(f"The angles are a low and a higher number within 100 of zero; found {list(self.angles)}.")


class Declaration(Declared, frozen=True):
    """Every setting that shapes the result, apart from the data and the feature map."""

    preprocessing: Preprocessing
    backend: str
    shots: Count | None
    repair: Literal["identity", "psd"]
    c: Penalty


class EncodedBatch(Record, frozen=True):
    """Rows of one table after preprocessing. `data` is the digest of the values they came from."""

    data: Digest
    ids: list[str]
    features: list[list[float]]

    def __post_init__(self) -> None:
        if not len(self.ids) == len(set(self.ids)) == len(self.features) > 0:
            raise ValueError("a batch needs at least one row, and one id of its own for each")


class Fitted(Record, frozen=True):
    """All that follows from the training table."""

    columns: list[str]
    medians: list[float]
    components: list[list[float]]
    low: list[float]
    high: list[float]
    train: EncodedBatch
    labels: list[str]

    def __post_init__(self) -> None:
        if len(self.labels) != len(self.train.ids):
            raise ValueError("each training row needs one label")


class Input(StageRecord, frozen=True, tag="input"):
    preprocessing: Preprocessing
    fitted: Fitted
    batch: EncodedBatch

    def __post_init__(self) -> None:
        rows = (*self.fitted.train.features, *self.batch.features)
        if {len(row) for row in rows} != {self.preprocessing.dimensions}:
            raise ValueError("each row needs one feature for each dimension")


class Machine(Record, frozen=True):
    """A support-vector machine between two classes. A positive decision value votes for the second."""

    classes: tuple[str, str]
    weights: list[float]
    """The signed dual coefficient of every training row."""
    intercept: float


class Transform(Record, frozen=True):
    """One step before the model: `(row - shift) @ components.T * scale + offset`."""

    kind: Literal["standard", "minmax", "maxabs", "robust", "pca", "normalize"]
    shift: list[float]
    scale: list[float]
    components: list[list[float]] | None = None
    offset: float = 0.0
    span: tuple[float, float] | None = None
    """The range of `minmax`, or the percentiles of `robust`."""
    centred: bool = True
    scaled: bool = True
    """For `pca`, whether it whitens."""
    clip: bool = False


class Machines(Record, frozen=True, tag="machines"):
    """How a user's support-vector machines were set up, and the executions that hold their kernels."""

    training: str
    evaluation: str
    epsilon: Annotated[float, Meta(ge=0)] | None = None
    """Set for regression."""
    class_weights: dict[str, Annotated[float, Meta(gt=0, le=1e5)]] = {}


class Network(Record, frozen=True, tag="network"):
    """A variational model. The rows of one job are its forward pass on the evaluation rows."""

    job: str
    inputs: list[Annotated[int, Meta(ge=0)]]
    """Which of the circuit's parameters takes each feature. The others are weights."""
    readout: Literal["remainder", "sign", "value"]
    """The likeliest remainder of the outcome by `modulus`; the sign of an estimate; or the estimate."""
    classes: list[str]
    modulus: Annotated[int, Meta(ge=2)] = 2


class Own(Record, frozen=True):
    """A user's model, with the rows as they were before its steps."""

    train: list[list[float]]
    labels: list[str]
    ids: list[str]
    batch: list[list[float]]
    steps: Annotated[list[Transform], Meta(max_length=20)]
    learner: Machines | Network

    def __post_init__(self) -> None:
        if not (len(self.train) == len(self.labels) > 0 and len(self.batch) == len(self.ids) == len(set(self.ids)) > 0):
            raise ValueError("each training row needs one label, and each evaluation row an id of its own")
        if len({len(row) for row in (*self.train, *self.batch)}) != 1 or not self.train[0]:
            raise ValueError("all rows need the same features")


class Tables(Record, frozen=True):
    """The digests of the rows that a user's model is trained on, and of those that it is evaluated on."""

    train: Digest
    evaluation: Digest


class Model(StageRecord, frozen=True, tag="model"):
    c: Penalty
    kernel: Digest | None
    """The digest of the training block of Kobs. A network has no kernel and no machines, and makes no use of `c`."""
    machines: list[Machine]
    own: Own | UnsetType = UNSET
    """Absent from the built-in pipeline's model, whose rows are in the input stage."""
