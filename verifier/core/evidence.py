"""An authenticated run. Only `verifier.core.chain` makes one, and it holds signed bytes alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import TYPE_CHECKING, TypeVar

from policies.signers import Key, Principal, party
from provenance.errors import EvidenceError
from provenance.format.kinds import kind_named
from provenance.format.records import StageRecord, decode, kind_of, sha256
from provenance.format.stages import SHARED_PATH, Link, file_path, record_path

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from provenance.format.arrays import Array

R = TypeVar("R", bound=StageRecord)
S = TypeVar("S")
T = TypeVar("T")


def once(derive: Callable[[S], T]) -> Callable[[S], T]:
    """As `cached_property`, for a pure function of a run or a case. Callers share the result: do not change it."""
    name = f"{derive.__module__}.{derive.__name__}"

    @wraps(derive)
    def derived(subject: S) -> T:
        kept: dict[str, T] = vars(subject)
        if name not in kept:
            kept[name] = derive(subject)
        return kept[name]

    return derived


@dataclass(frozen=True)
class Stage:
    """A job inside a batch is one too. It has a name, a kind and files of its own, and the batch's link."""

    name: str
    kind: str
    link: Link
    signer: Principal
    key: Key
    """The one that signed. An identity has one for each run."""
    digest: str
    """Of the link. As each link holds the digest of the one before, it stands for the run so far."""
    products: Mapping[str, bytes]
    wrappers: Mapping[str, bytes] = field(default_factory=dict)
    """The stage's link and Statement as they are stored, with their signatures, by path."""

    @property
    def index(self) -> int:
        return self.link.environment.index

    def record(self, record_type: type[R]) -> R:
        if self.kind != kind_of(record_type):
            raise EvidenceError(f"Stage {self.name} is of kind {self.kind}; expected {kind_of(record_type)}.")
        path = record_path(self.name)
        return decode(self.products[path], record_type, path)

    def read(self, name: str) -> bytes:
        """One of this stage's own files."""
        path = file_path(self.name, name)
        if path not in self.products:
            raise EvidenceError(f"Stage {self.name} lacks {path}.")
        return self.products[path]

    def array(self, name: str) -> "Array":
        """The finite array in this stage's file NAME.npy."""
        from provenance.format.arrays import load_array

        return load_array(self.read(f"{name}.npy"), file_path(self.name, f"{name}.npy"))

    def digests(self) -> dict[str, str]:
        """Of every file that the stage added to the run."""
        products = {path: digests.sha256 for path, digests in self.link.products.items()}
        return products | {path: sha256(data) for path, data in self.wrappers.items()}

    def uses(self, other: "Stage") -> bool:
        return record_path(other.name) in self.link.materials


@dataclass(frozen=True)
class Evidence:
    stages: Mapping[str, Stage]
    """By name, in the order of the chain. A batch is not here: its jobs stand in its place."""
    links: Mapping[str, Stage]
    """The stages as they were signed, batches among them. Only what concerns signatures needs these."""
    unsigned: tuple[str, ...]
    """Paths that no link covers. Their bytes are not here."""
    journaled: Sequence[Stage]
    """The last jobs of an unsealed run, which its journal holds and no link yet."""
    faults: Sequence[EvidenceError]
    """Grows whenever a file that is read again turns out to have changed."""
    _circuits: dict[str, "QuantumCircuit"] = field(default_factory=dict, repr=False, compare=False)

    @property
    def sealed(self) -> bool:
        return "seal" in self.stages

    @property
    def run_id(self) -> str:
        return self.stage("start").link.environment.run

    @property
    def operators(self) -> set[str]:
        """The parties that ran it. An anchor only carries an outside party's word, so anyone may add one."""
        return {party(stage.signer) for stage in self.links.values() if not kind_named(stage.kind).late}

    def stage(self, name: str) -> Stage:
        if name not in self.stages:
            raise EvidenceError(f"The run has no stage {name}.")
        return self.stages[name]

    def of_kind(self, record_type: type[StageRecord]) -> list[Stage]:
        kind = kind_of(record_type)
        return [stage for stage in self.stages.values() if stage.kind == kind]

    def shared(self, digest: str) -> bytes:
        if digest not in self._shared:
            raise EvidenceError(f"The run has no shared file with digest {digest[:12]}.")
        stage, path = self._shared[digest]
        return stage.products[path]

    def circuit(self, digest: str) -> "QuantumCircuit":
        """A stored circuit. It is parsed once and handed to every caller: do not change it."""
        from provenance.qasm.loader import load_qasm

        if digest not in self._circuits:
            self._circuits[digest] = load_qasm(self.shared(digest).decode(errors="replace"))
        return self._circuits[digest]

    @cached_property
    def _shared(self) -> dict[str, tuple[Stage, str]]:
        return {
            shared[1]: (stage, path)
            for stage in self.stages.values()
            for path in stage.products
            if (shared := SHARED_PATH.fullmatch(path))
        }
