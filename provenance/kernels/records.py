"""What the two stages of a quantum kernel record, and what a reference signs of a noisy device."""

import re
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from msgspec import Meta

from provenance.format.providers import PROVIDERS
from provenance.format.qubit_layout import Layout
from provenance.format.records import Digest, Record, StageRecord, Versioned

if TYPE_CHECKING:
    from provenance.jobs.records import Backend

Repair: TypeAlias = Literal["identity", "psd"]
Shots = Annotated[int, Meta(ge=1, lt=2**31)]

IDEAL = "aer"
"""The device of exact kernels, and of counts from any noiseless simulator."""

SHOT_NULL = "urn:qattest:shot-null:v1"


def device_name(backend: "Backend") -> str:
    """As a settings file names it: Aer calls its model of a device aer_simulator_from(NAME).

    A model of a real device keeps that long name, or it would pass for the device.
    """
    real = "|".join(provider.devices for provider in PROVIDERS.values())
    model = rf"(?i)^aer_simulator_from\((?!\s*(?:{real}))(.+)\)$"
    return IDEAL if backend.kind == "ideal" else re.sub(model, r"\1", backend.name)


class KernelCircuit(StageRecord, frozen=True, tag="circuit"):
    """A feature map as written and as compiled, both shared QASM files."""

    written: Digest
    compiled: Digest
    overlap: bool
    """Whether what was compiled is the map's compute-uncompute circuit, and not the map itself."""
    target: str
    optimization_level: int | None
    layout: Layout | None
    """Like the two fields above, the compiler's claim: it may speed a proof, and never decides one."""
    ksem: Digest | None
    """The digest of the stage's ksem.npy, the map's kernel on fixed rows. None where that cannot be simulated."""


class Execution(StageRecord, frozen=True, tag="execution", omit_defaults=True):
    """Kernel blocks. Block i has the files xi, khati and kobsi and, unless it is square, yi, each a .npy."""

    circuit: str
    """The name of its circuit stage."""
    backend: str
    shots: Shots | None
    """None for an exact kernel."""
    repair: Repair
    """The post-processing g, from K-hat to Kobs."""
    blocks: Annotated[list[Literal["square", "cross"]], Meta(min_length=1)]
    jobs: list[str]
    """The stages that hold the raw results. Their values, end to end, are the blocks' pairs of rows."""
    shared: dict[str, Digest] = {}
    """Those of its files that are stored as shared files, so that equal arrays are stored once."""


class Estimate(Record, frozen=True):
    """What makes two finite-shot estimates repeats of each other."""

    backend: str
    circuit: Digest
    shots: Shots
    rows: Digest


class Repeats(Record, frozen=True):
    estimate: Estimate
    counts: bytes
    """A .npy file of all-zero counts, with one row for each repeat and one column for each pair."""


class ShotNull(Versioned, frozen=True):
    """Honest repeats of a run's estimates: the null of Proposition 7(iii) on a noisy device."""

    format: Literal[1]
    repeats: list[Repeats]
