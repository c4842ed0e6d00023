"""A calibration as plain data, and how a signed one is opened."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

import numpy as np
from msgspec import Meta

from policies.signers import Principal
from provenance.errors import InputError
from provenance.files import StrPath, read_file
from provenance.format.records import Digest, Record, Versioned
from verifier.audit.batch import Batch
from verifier.audit.forest import Tree
from verifier.core.signatures import Signed, open_statement
from verifier.reading.trust import Trusted, principals

PREDICATE = "urn:qattest:batch-calibration:v1"

Design: TypeAlias = Literal["disjoint", "pooled", "resampled"]
"""How clean batches are drawn. The first two are exchangeable with the audited batch; the paper's, the third, is not.

disjoint: no two draws share a row.
pooled: draws are made at the audit, from the pool and the audited rows together, as in a permutation test.
resampled: draws overlap, and come from the pool alone.
"""


class Binding(Record, frozen=True):
    """The model and preprocessing that a calibration is for."""

    model: Digest | None = None
    preprocessing: Digest | None = None
    columns: tuple[str, ...] = ()


class Rows(Record, frozen=True):
    """A batch with numbered classes and no ids."""

    features: list[list[float]]
    predictions: list[int] | None
    labels: list[int] | None
    scores: list[float] | None

    @classmethod
    def of(cls, batch: Batch) -> "Rows":
        others = (batch.predictions, batch.labels, batch.scores)
        return cls(batch.features.tolist(), *(None if column is None else column.tolist() for column in others))

    def batch(self) -> Batch:
        others = (self.predictions, self.labels, self.scores)
        return Batch(np.array(self.features), *(None if column is None else np.array(column) for column in others))


class Calibration(Versioned, frozen=True, kw_only=True):
    """What `calibrate` learnt about clean batches, as plain data."""

    format: Literal[1] = 1
    binding: Binding
    level: Annotated[float, Meta(gt=0, lt=1)]
    draws: int
    design: Design
    seed: Annotated[int, Meta(ge=0, lt=2**32)]
    sensors: Annotated[list[str], Meta(min_length=1)]
    classes: list[str]
    reference: Rows
    known: list[list[float]]
    trees: list[Tree]
    pool: Rows | None
    """The rows to draw from, in the pooled design."""
    clean: list[list[float]]
    """Each draw's readings, in the other designs."""

    def __post_init__(self) -> None:
        require_draws(self.draws, self.level, len(self.sensors))
        widths = [len(self.sensors)] * self.draws
        if not (self.pool if self.design == "pooled" else list(map(len, self.clean)) == widths):
            raise ValueError("it lacks the draws that its design needs")

    @property
    def size(self) -> int:
        return len(self.reference.features)


def least_draws(level: float, sensors: int) -> int:
    """Each sensor has its own most extreme draw, so with fewer even an extreme batch may tie and pass."""
    return math.ceil(round(sensors / level, 6)) - 1


def require_draws(draws: int, level: float, sensors: int) -> None:
    if draws < (least := least_draws(level, sensors)):
        raise InputError(
            f"{draws} draws are too few for {sensors} sensors at level {level:g}: even an extreme batch could pass. "
            f"Use at least {least}."
        )


def open_calibration(data: bytes, trusted: Sequence[Principal], what: str) -> Signed[Calibration]:
    signed = open_statement(data, trusted, PREDICATE, Calibration, what)
    return Signed(signed.content.predicate, signed.signer, signed.digest)


def load_calibration(path: StrPath, trust: Trusted) -> Calibration:
    """The calibration in a file that one of the public keys in `trust` has signed."""
    return open_calibration(read_file(path), principals(trust), f"The calibration {path}").content
