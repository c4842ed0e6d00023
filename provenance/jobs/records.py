"""What a run says of its jobs.

A local job is one stage, `job`. A provider's is three: the `intent`, signed before the request leaves,
the `receipt`, which holds the id that the service gave, and the `job`.
"""

import math
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta

from provenance.errors import InputError
from provenance.format.providers import PROVIDERS, BackendKind
from provenance.format.qubit_layout import Block, Layout
from provenance.format.records import Digest, Record, StageRecord, Versioned, encode, sha256

Size = Annotated[int, Meta(ge=0, lt=2**40)]
Shape = Annotated[tuple[Size, ...], Meta(max_length=30)]
PROVIDER_ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}"
"""An id becomes part of a URL, so it has no character that could change the path."""

LETTERS = frozenset("XYZ+-rl01")
"""Of a term of an observable. It leaves out the identity, so that each term has one spelling."""

Status: TypeAlias = Literal["done", "failed", "cancelled", "rejected", "abandoned", "lost"]

VALUES, RESULTS, WIRE, RESPONSE = "values.npy", "results.npy", "request.json", "response.json"
NONCE_KEY = "qattest_nonce"
"""Where the nonce travels: in the metadata of a job's first circuit."""


class Backend(Record, frozen=True):
    name: str
    kind: BackendKind
    """`noisy` is any backend that is neither a provider's service nor known to be a noiseless simulator."""
    calibration: Digest | None = None
    """A shared JSON file: the device's properties as they were known at submission."""

    @property
    def remote(self) -> bool:
        return self.kind in PROVIDERS


class Observables(Versioned, frozen=True):
    """An array of observables. Each is a list of terms: letters, the qubits they act on, a coefficient."""

    shape: Shape
    qubits: Size
    terms: list[list[tuple[str, list[Size], float]]]

    def __post_init__(self) -> None:
        if len(self.terms) != math.prod(self.shape):
            raise InputError("The observables do not fill their shape.")
        for letters, on, _ in (term for observable in self.terms for term in observable):
            fits = len(letters) == len(on) == len(set(on)) and max(on, default=-1) < self.qubits
            if not fits or not LETTERS.issuperset(letters):
                raise InputError(f"The term {letters[:40]!r} of an observable does not fit its qubits.")


class Pub(Record, frozen=True, omit_defaults=True):
    """One circuit with its values, which are the next `shape + (parameters,)` numbers of values.npy."""

    circuit: Digest
    shape: Shape
    parameters: Size
    observables: Digest | None = None
    """A shared JSON file of `Observables`."""
    shots: Annotated[int, Meta(ge=1)] | None = None
    precision: float | None = None
    """Like `shots`, None where the primitive's default applies."""
    layout: Layout | None = None
    """What a compiler left on the circuit. It is a hint, for the verifier to prove."""


class Request(Record, frozen=True):
    primitive: Literal["sampler", "estimator"]
    implementation: str
    backend: Backend
    options: Digest
    """A shared JSON file."""
    rewritten: bool
    """Whether the options have circuits changed before they run: twirling, decoupling, mitigation."""
    pubs: list[Pub]
    label: str | None = None
    """Names a part of a larger computation, so that a resumed run finds it."""


class Field(Record, frozen=True, omit_defaults=True):
    """One array of a result: the next bytes of results.npy. With `bits`, it is a packed BitArray."""

    name: str
    dtype: Literal["|u1", "|b1", "<i8", "<f8", "<c16"]
    shape: Shape
    bits: Size | None = None


class PubResult(Record, frozen=True):
    shape: Shape
    fields: list[Field]
    metadata: dict[str, Any]


class Duplicate(Record, frozen=True):
    """A second job that the service made from one intent. Its result is not read."""

    id: str
    status: str


class Job(StageRecord, frozen=True, tag="job", omit_defaults=True):
    request: Request
    id: str | None
    """None for a request that was rejected."""
    status: Status
    times: dict[str, str]
    results: list[PubResult] = []
    metadata: dict[str, Any] = {}
    error: str | None = None
    intent: str | None = None
    imported: bool = False
    """Fetched by its id after the fact, so nothing binds it to this run."""
    duplicates: list[Duplicate] = []
    calibration: Digest | None = None
    """A shared JSON file: the device's properties when the job ran, as the service reported them."""


class Intent(StageRecord, frozen=True, tag="intent"):
    """Its files are values.npy and request.json, the very body of the HTTP request."""

    request: Request
    salt: Digest
    instance: Digest
    """The digest of the name of the instance that is charged."""


class Receipt(StageRecord, frozen=True, tag="receipt"):
    intent: str
    id: str


class Transpile(StageRecord, frozen=True, tag="transpile"):
    """A compiler's claim, for the verifier to prove."""

    source: Digest
    compiled: Digest
    layout: Layout | None
    backend: str | None
    options: dict[str, Any]
    blocks: Annotated[tuple[Block, ...], Meta(max_length=256)] = ()
    """The library blocks of the source, of which its text keeps only the definitions."""


def nonce(run_id: str, salt: str, request: Request, values: bytes) -> str:
    """What travels with a job. It commits to the run, and to the circuits and values as they were written."""
    return sha256(encode(["qattest-nonce", run_id, salt, request.primitive, request.pubs, sha256(values)]))


def tag(job_nonce: str) -> str:
    """How a job is found at the service. Tags can be changed, so this is an index and never evidence."""
    return f"qattest-{job_nonce[:16]}"
