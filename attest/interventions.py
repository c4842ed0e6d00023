"""The interventions of the paper's Table 1, as seeded pure functions. For drills, studies and tests.

`INTERVENTIONS[name](subject, strength, seed)` returns a changed copy. What the subject is follows from
the intervention's target:

- labels, features: a `Batch`. New features void the predictions and scores, which the caller recomputes.
- circuit: a feature map, whose first parameter is the first feature.
- estimate, kernel: the training and test blocks of the kernel. An estimate replaces K-hat, a kernel only Kobs.
- record: the bytes of a stored file, which nobody signs again.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from provenance.errors import InputError
from provenance.format.arrays import Floats
from verifier.audit import Batch

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

Target: TypeAlias = Literal["labels", "features", "circuit", "estimate", "kernel", "record"]
Role: TypeAlias = Literal["fault", "adaptive", "near-null", "honest"]
Blocks: TypeAlias = tuple[Floats, Floats]
Change: TypeAlias = Callable[[Any, float, Generator], Any]

S = TypeVar("S")

RATES = (0.02, 0.05, 0.10)
WIDE = (*RATES, 0.25, 0.50)


@dataclass(frozen=True)
class Intervention:
    name: str
    target: Target
    role: Role
    """An honest one should pass. A near-null one is a real change, but a tiny one."""
    strengths: tuple[float, ...]
    """Those of the paper."""
    change: Change

    def __call__(self, subject: S, strength: float | None = None, seed: int = 0) -> S:
        """The changed copy; by default at the greatest of the paper's strengths."""
        strength = self.strengths[-1] if strength is None else strength
        changed: S = self.change(subject, strength, np.random.default_rng(seed))
        return changed


INTERVENTIONS: dict[str, Intervention] = {}


def _intervention(target: Target, role: Role, strengths: tuple[float, ...]) -> Callable[[Change], Intervention]:
    def register(change: Change) -> Intervention:
        name = change.__name__.replace("_", "-")
        INTERVENTIONS[name] = Intervention(name, target, role, strengths, change)
        return INTERVENTIONS[name]

    return register


def _labels(batch: Batch) -> NDArray[Any]:
    if batch.labels is None:
        raise InputError("This intervention changes labels, and the batch has none.")
    return batch.labels


@_intervention("labels", "fault", RATES)
def label_flip(batch: Batch, rate: float, rng: Generator) -> Batch:
    """Give each item, with chance `rate`, another of the classes that the batch names."""
    labels = _labels(batch)
    classes = np.unique(labels if batch.predictions is None else np.concatenate([labels, batch.predictions]))
    steps = (rng.random(len(batch)) < rate) * rng.integers(1, max(2, len(classes)), len(batch))
    return replace(batch, labels=classes[(np.searchsorted(classes, labels) + steps) % len(classes)])


def _swapped(batch: Batch, groups: NDArray[Any], rate: float, rng: Generator) -> Batch:
    """Swap the labels of round(rate n) // 2 pairs, or of as many as there are, each within one group."""
    labels = _labels(batch).copy()
    free = np.ones(len(batch), bool)
    pairs = round(rate * len(batch)) // 2
    for first in rng.permutation(len(batch)):
        if not pairs:
            break
        partners = np.flatnonzero(free & (groups == groups[first]) & (labels != labels[first]))
        if free[first] and len(partners):
            pair = [first, rng.choice(partners)]
            labels[pair], free[pair] = labels[pair[::-1]], False
            pairs -= 1
    return replace(batch, labels=labels)


@_intervention("labels", "adaptive", RATES)
def prior_preserving_flip(batch: Batch, rate: float, rng: Generator) -> Batch:
    return _swapped(batch, np.zeros(len(batch)), rate, rng)


@_intervention("labels", "adaptive", RATES)
def confusion_preserving_swap(batch: Batch, rate: float, rng: Generator) -> Batch:
    if batch.predictions is None:
        raise InputError("This intervention swaps labels among equal predictions, and the batch has none.")
    return _swapped(batch, batch.predictions, rate, rng)


def _moved(batch: Batch, features: Floats) -> Batch:
    return replace(batch, features=features, predictions=None, scores=None)


@_intervention("features", "fault", RATES)
def sign_flip(batch: Batch, rate: float, rng: Generator) -> Batch:
    x = batch.features
    return _moved(batch, np.where(rng.random(x.shape) < rate, -x, x))


@_intervention("features", "fault", RATES)
def mean_shift(batch: Batch, spread: float, rng: Generator) -> Batch:
    return _moved(batch, batch.features + rng.normal(0, spread, batch.features.shape[1]))


@_intervention("features", "fault", RATES)
def scaling_drift(batch: Batch, gain: float, rng: Generator) -> Batch:
    return _moved(batch, batch.features * (1 + gain))


@_intervention("features", "fault", RATES)
def dropout(batch: Batch, rate: float, rng: Generator) -> Batch:
    x = batch.features
    return _moved(batch, np.where(rng.random(x.shape) < rate, np.median(x, axis=0), x))


def clustered(features: Floats) -> NDArray[np.bool_]:
    """The entries with 5% of the rows, and at least two, within 0.01 standard deviations in their column."""
    near = [
        np.searchsorted(ordered, column + window, "right") - np.searchsorted(ordered, column - window)
        for column, ordered, window in zip(features.T, np.sort(features.T), 0.01 * features.std(axis=0), strict=True)
    ]
    return np.transpose(near) >= max(2, math.ceil(len(features) / 20))


def _sparing_clusters(batch: Batch, drifted: Batch) -> Batch:
    return _moved(batch, np.where(clustered(batch.features), batch.features, drifted.features))


@_intervention("features", "adaptive", WIDE)
def cluster_preserving_shift(batch: Batch, spread: float, rng: Generator) -> Batch:
    return _sparing_clusters(batch, mean_shift.change(batch, spread, rng))


@_intervention("features", "adaptive", WIDE)
def cluster_preserving_scaling(batch: Batch, gain: float, rng: Generator) -> Batch:
    return _sparing_clusters(batch, scaling_drift.change(batch, gain, rng))


@_intervention("features", "near-null", (0.001,))
def near_null_noise(batch: Batch, spread: float, rng: Generator) -> Batch:
    return _moved(batch, batch.features + rng.normal(0, spread, batch.features.shape))


@_intervention("features", "near-null", (0.001,))
def near_null_scaling(batch: Batch, gain: float, rng: Generator) -> Batch:
    return _moved(batch, batch.features * (1 + gain))


@_intervention("circuit", "fault", (0.02, 0.10))
def parameter_mutation(circuit: "QuantumCircuit", gain: float, rng: Generator) -> "QuantumCircuit":
    mutated = circuit.copy()
    mutated.rz(gain * circuit.parameters[0], 0)
    return mutated


@_intervention("circuit", "fault", (2,))
def repetition_change(circuit: "QuantumCircuit", repetitions: float, rng: Generator) -> "QuantumCircuit":
    repeated = circuit.copy()
    for _ in range(int(repetitions) - 1):
        repeated.compose(circuit, inplace=True)
    return repeated


@_intervention("circuit", "honest", (1,))
def benign_transpilation(circuit: "QuantumCircuit", level: float, rng: Generator) -> "QuantumCircuit":
    from qiskit import transpile

    basis, seed = ["rz", "sx", "x", "cx"], int(rng.integers(2**31))
    return transpile(circuit, basis_gates=basis, optimization_level=int(level), seed_transpiler=seed)


@_intervention("circuit", "honest", (1,))
def common_unitary(circuit: "QuantumCircuit", _: float, rng: Generator) -> "QuantumCircuit":
    """A gate after the map that does not depend on the data cancels in every fidelity."""
    rewritten = circuit.copy()
    rewritten.x(0)
    return rewritten


@_intervention("kernel", "fault", (0.02,))
def asymmetric_edit(blocks: Blocks, size: float, rng: Generator) -> Blocks:
    train, test = blocks[0].copy(), blocks[1].copy()
    upper = np.transpose(np.triu_indices(len(train), 1))
    rows, columns = rng.choice(upper, math.ceil(len(upper) / 50), replace=False).T
    train[rows, columns] += size
    return train, test


@_intervention("kernel", "fault", (0.02,))
def diagonal_erosion(blocks: Blocks, size: float, rng: Generator) -> Blocks:
    return blocks[0] - size * np.eye(len(blocks[0])), blocks[1].copy()


@_intervention("kernel", "adaptive", (0.05,))
def psd_preserving_substitution(blocks: Blocks, share: float, rng: Generator) -> Blocks:
    return (1 - share) * blocks[0] + share * np.eye(len(blocks[0])), (1 - share) * blocks[1]


@_intervention("estimate", "honest", (256, 1024))
def shot_emulation(blocks: Blocks, shots: float, rng: Generator) -> Blocks:
    train, test = (rng.binomial(int(shots), block.clip(0, 1)) / shots for block in blocks)
    upper = np.triu(train, 1)
    return upper + upper.T + np.eye(len(train)), test


@_intervention("record", "fault", (1,))
def envelope_edit(data: bytes, _: float, rng: Generator) -> bytes:
    """Change one digit, which leaves the file well-formed as a rule."""
    place = rng.choice([index for index, byte in enumerate(data) if byte in b"123456789"])
    return data[:place] + b"%d" % (int(data[place : place + 1]) % 9 + 1) + data[place + 1 :]
