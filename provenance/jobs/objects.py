"""Between Qiskit's pubs and results and the plain data that a run stores."""

import dataclasses
import datetime
import enum
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qiskit import QuantumCircuit, primitives
from qiskit.primitives.containers.bindings_array import BindingsArray
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.observables_array import ObservablesArray
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.quantum_info import SparseObservable

from provenance.errors import InputError
from provenance.format.arrays import dump_array
from provenance.format.qubit_layout import Layout, layout_of
from provenance.format.records import decode, encode, sha256
from provenance.jobs.recent import written
from provenance.jobs.records import Field, Observables, Pub, PubResult
from provenance.jobs.stored import StoredJob
from provenance.qasm import canonical_qasm

DTYPES: dict[str, Any] = {"b": "|b1", "i": "<i8", "u": "<i8", "f": "<f8", "c": "<c16"}
MAX_DEPTH = 12


class Shared(dict[str, tuple[str, bytes]]):
    """The shared files of one stage: suffix and content, by digest."""

    def add(self, suffix: str, data: bytes) -> str:
        self[digest := sha256(data)] = (suffix, data)
        return digest

    def circuit(self, circuit: QuantumCircuit) -> str:
        return self.add("qasm", canonical_qasm(circuit).encode())

    def json(self, value: object) -> str:
        return self.add("json", encode(value))


@dataclass(frozen=True)
class PackedPubs:
    pubs: list[Pub]
    values: bytes
    shared: Shared
    circuits: dict[str, QuantumCircuit]


def pack_pubs(pubs: Iterable[SamplerPub | EstimatorPub]) -> PackedPubs:
    """A copy of what the pubs hold now, which later changes to their arrays do not reach."""
    shared, records, values, circuits = Shared(), [], [np.empty(0)], {}
    seen: dict[int, tuple[str, list[str], Layout | None]] = {}  # a kernel sends thousands of pubs with one circuit
    for pub in pubs:
        if id(pub.circuit) not in seen:
            digest, text, names = written(pub.circuit)
            shared[digest], seen[id(pub.circuit)] = ("qasm", text), (digest, names, layout_of(pub.circuit))
        digest, names, layout = seen[id(pub.circuit)]
        circuits[digest] = pub.circuit
        values.append(_rows(pub.parameter_values, names).reshape(-1))
        shape = tuple(map(int, pub.parameter_values.shape))
        if isinstance(pub, EstimatorPub):
            precision = None if pub.precision is None else float(pub.precision)
            observables = shared.json(_terms(pub.observables))
            records.append(Pub(digest, shape, len(names), observables, precision=precision, layout=layout))
        else:
            shots = None if pub.shots is None else int(pub.shots)
            records.append(Pub(digest, shape, len(names), shots=shots, layout=layout))
    flat = np.concatenate(values)
    if not np.isfinite(flat).all():
        raise InputError(f"A parameter value is {flat[~np.isfinite(flat)][0]}; every value must be finite.")
    return PackedPubs(records, dump_array(flat), shared, circuits)


def _rows(bindings: BindingsArray, names: list[str]) -> Any:
    """Values that were given as one array are in order already, and Qiskit would sort them by name again."""
    whole = bindings.data.get(tuple(names)) if len(bindings.data) == 1 else None
    return whole if whole is not None and whole.shape == (*bindings.shape, len(names)) else bindings.as_array(names)


def _terms(array: ObservablesArray) -> Observables:
    observables = array.sparse_observables_array().reshape(-1)
    terms = [sorted((text, qubits, weight.real) for text, qubits, weight in o.to_sparse_list()) for o in observables]
    if not all(math.isfinite(term[2]) for observable in terms for term in observable):
        raise InputError("An observable has a coefficient that is not finite.")
    return Observables(tuple(array.shape), array.num_qubits, terms)


def load_observables(data: bytes) -> ObservablesArray:
    stored = decode(data, Observables, "A file of observables")
    array = np.empty(len(stored.terms), dtype=object)
    try:
        for index, terms in enumerate(stored.terms):
            # An ObservablesArray would keep only the last of two like terms.
            array[index] = SparseObservable.from_sparse_list(terms, stored.qubits).simplify(0)
        return ObservablesArray(array.reshape(stored.shape), stored.qubits, copy=False, validate=False)
    except (ValueError, OverflowError) as error:
        raise InputError(f"A file of observables is malformed: {error}") from None


def load_pub(
    pub: Pub, values: NDArray[Any], circuit: QuantumCircuit, shared: Callable[[str], bytes]
) -> SamplerPub | EstimatorPub:
    bindings = BindingsArray({tuple(circuit.parameters): values} if pub.parameters else None, pub.shape)
    if pub.observables is None:
        return SamplerPub(circuit, bindings, pub.shots)
    return EstimatorPub(circuit, load_observables(shared(pub.observables)), bindings, pub.precision)


def pack_result(result: primitives.PrimitiveResult) -> tuple[list[PubResult], bytes]:
    records, parts = [], [np.empty(0, np.uint8)]
    for pub in result:
        fields = []
        for name, value in pub.data.items():
            bits = value.num_bits if isinstance(value, primitives.BitArray) else None
            array = np.asarray(value if bits is None else value.array)
            if array.dtype.kind not in DTYPES:
                raise InputError(f"The result {name} holds {array.dtype}; only numbers and bits can be signed.")
            dtype: Any = DTYPES[array.dtype.kind] if bits is None else "|u1"
            flat = array.astype(dtype, order="C").reshape(-1).view(np.uint8)
            if bits is not None and bits % 8:  # Qiskit leaves the unused bits of a BitArray undefined
                flat[:: array.shape[-1]] &= (1 << bits % 8) - 1
            fields.append(Field(name, dtype, array.shape, bits))
            parts.append(flat)
        records.append(PubResult(tuple(map(int, pub.data.shape)), fields, plain(pub.metadata)))
    return records, dump_array(np.concatenate(parts))


def load_result(job: StoredJob) -> primitives.PrimitiveResult:
    if job.record.status != "done":
        raise InputError(f"{job.name} has no result: its status is {job.record.status}.")
    kind = primitives.SamplerPubResult if job.record.request.primitive == "sampler" else primitives.PubResult
    results = []
    for record, arrays in zip(job.record.results, job.results, strict=True):
        data = {name: array.copy() for name, array in arrays.items()}
        data |= {f.name: primitives.BitArray(data[f.name], f.bits) for f in record.fields if f.bits is not None}
        results.append(kind(primitives.DataBin(shape=record.shape, **data), record.metadata))
    return primitives.PrimitiveResult(results, job.record.metadata)


def plain(value: Any, depth: int = 0) -> Any:
    """Options and metadata as JSON. Any other object is named by its type alone, as it may hold a secret."""
    kind = type(value)  # the usual kinds come first, as every job has some
    if (
        value is None
        or kind is bool
        or (kind is str and value.isascii())
        or (kind in (int, float) and abs(value) < 2**63)
    ):
        return value
    if kind is dict and depth < MAX_DEPTH:
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return value
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, int | complex):
        return str(value)
    if depth < MAX_DEPTH:
        if isinstance(value, list | tuple):
            return [plain(item, depth + 1) for item in value]
        if isinstance(value, Mapping):
            return plain(dict(value.items()), depth)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return plain({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, depth + 1)
        if hasattr(type(value), "model_dump"):  # pydantic, which the IBM client uses for its options
            return plain(dict(value), depth + 1)
    return f"<{type(value).__name__}>"
