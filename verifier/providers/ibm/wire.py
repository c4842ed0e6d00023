"""Reading the inputs that IBM holds of a job: any schema of the `executor`, and the older `sampler` and `estimator`.

The client's decoders are not used: they load QPY in this process, and build whatever objects the data names.
"""

import base64
import io
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from qiskit import QuantumCircuit, primitives
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.observables_array import ObservablesArray

from provenance.errors import InputError, LimitError, ProviderError, WireError
from provenance.format.arrays import dump_array
from provenance.jobs.objects import Shared, pack_pubs
from provenance.jobs.records import NONCE_KEY, Pub
from provenance.qasm import load_qasm
from provenance.qasm.parser import Parser, without_comments
from provenance.qasm.syntax import Declare
from verifier.core.fetched import Circuits, CircuitText
from verifier.providers.ibm import client
from verifier.providers.ibm.circuits import look_up, unzip
from verifier.providers.ibm.qpy import as_text

T = TypeVar("T")
Role = Literal["sampler", "estimator"]

ROLES: dict[object, Role] = {"sampler": "sampler", "estimator": "estimator"}
EXACT_INTEGERS = 2**53
"""The service parses numbers as doubles, so a larger integer may come back rounded."""


def decoded(decoding: Callable[[], T]) -> T:
    """What cannot be decoded holds. A panic in Qiskit's Rust is no Exception, and would otherwise escape."""
    try:
        return decoding()
    except (KeyboardInterrupt, WireError, ProviderError, LimitError):
        raise
    except InputError as error:
        raise WireError(f"IBM's record of a job does not decode. {error}") from None
    except BaseException as error:
        reader = f"qiskit-ibm-runtime {client.version()}"
        raise WireError(f"IBM's record of a job does not decode with {reader} ({type(error).__name__}).") from None


def rewrites(primitive: str, options: dict[str, Any]) -> bool:
    """Whether IBM's primitive changes circuits before they run. Its estimator always does."""
    switches = (("twirling", "enable_gates"), ("twirling", "enable_measure"), ("dynamical_decoupling", "enable"))
    return primitive == "estimator" or any(options.get(group, {}).get(switch) is True for group, switch in switches)


class HeldPubs:
    """Pubs in the form in which a run stores them. No circuit is built, as most need only be compared."""

    def __init__(self) -> None:
        self.pubs: list[Pub] = []
        self.values: list[NDArray[np.float64]] = []
        self.shared = Shared()
        self.metadata: list[object] = []

    def add(self, circuit: CircuitText, array: NDArray[np.float64], **rest: Any) -> None:
        digest = self.shared.add("qasm", circuit.qasm.encode())
        self.pubs.append(Pub(digest, array.shape[:-1], len(circuit.parameters), **rest))
        self.values.append(array)
        self.metadata.append(circuit.metadata)

    def packed_values(self) -> bytes:
        return dump_array(np.concatenate([np.empty(0), *(array.reshape(-1) for array in self.values)]))


@dataclass(frozen=True)
class Inputs:
    primitive: Role
    pubs: HeldPubs | None
    """None where the client sent templates, from which the service draws random circuits."""
    options: dict[str, Any]
    metadata: list[object]
    """Of each pub's circuit."""

    @property
    def rewritten(self) -> bool:
        return self.pubs is None or rewrites(self.primitive, self.options)

    @property
    def decoupled(self) -> bool:
        return self.options.get("dynamical_decoupling", {}).get("enable") is True

    @property
    def nonce(self) -> object:
        first = self.metadata[0] if self.metadata else None
        return first.get(NONCE_KEY) if isinstance(first, dict) else None


def program_of(job: dict[str, Any]) -> str:
    return str((job.get("program") or {}).get("id"))


def decode_inputs(program: str, params: dict[str, Any], circuits: Circuits) -> Inputs:
    if program == "executor":
        return _executor_inputs(params, circuits)
    if program not in ROLES:
        raise WireError(f"The job ran the program {program[:40]}, which is neither a sampler nor an estimator.")
    held = HeldPubs()
    for pub in params["pubs"]:
        circuit, *rest = pub if isinstance(pub, list) else [pub]
        text = _from_qasm(circuit) if isinstance(circuit, str) else _Held.of(look_up(circuits, circuit["__value__"])[0])
        first, second, third = [*revive(rest), None, None, None][:3]
        if program == "sampler":
            held.add(text.circuit, text.ordered(first), shots=None if second is None else int(second))
        else:
            terms = held.shared.add("json", stored_observables(first))
            precision = None if third is None else float(third)
            held.add(text.circuit, text.ordered(second), observables=terms, precision=precision)
    return Inputs(ROLES[program], held, params.get("options") or {}, held.metadata)


@dataclass(frozen=True)
class _Held:
    circuit: CircuitText
    columns: list[str]
    """The order in which the service takes an array of values."""

    @classmethod
    def of(cls, circuit: CircuitText) -> "_Held":
        return cls(circuit, circuit.parameters)

    def ordered(self, values: Any) -> NDArray[np.float64]:
        places = {name: place for place, name in enumerate(self.columns)}
        return _bound(self.columns, values)[..., [places[name] for name in self.circuit.parameters]]


def _from_qasm(text: str) -> _Held:
    """IBM's schemas load text with Qiskit, which sorts inputs by name. A run keeps them as they are declared."""
    circuit = load_qasm(text)
    statements = Parser(without_comments(text)).program() if circuit.num_parameters else []
    names = [each.name for each in statements if type(each) is Declare and each.role == "input"]
    if len(names) != circuit.num_parameters:
        raise WireError("A circuit has inputs other than single angles, so the order of its values is not known.")
    return _Held(CircuitText(as_text(circuit).qasm, names), sorted(names))


def stored_observables(observables: Any) -> bytes:
    """As a run stores them."""
    array = ObservablesArray.coerce(observables)
    packed = pack_pubs([EstimatorPub(QuantumCircuit(array.num_qubits), array)])
    return packed.shared[str(packed.pubs[0].observables)][1]


def _bound(names: list[str], values: Any) -> NDArray[np.float64]:
    """With a last axis that follows `names`."""
    if isinstance(values, dict):
        if values.keys() != set(names):
            raise WireError("A pub has values for other parameters than its circuit has.")
        values = np.stack(np.broadcast_arrays(*(values[name] for name in names)), axis=-1) if names else None
    array = np.asarray(() if values is None else values, dtype=float)
    if len(names) == 1 and array.shape[-1:] != (1,):
        array = array[..., None]
    if array.shape[-1:] != (len(names),) or not np.isfinite(array).all():
        raise WireError(f"A pub has values of shape {array.shape}; its circuit needs {len(names)} finite ones a row.")
    return array


def post_processor(holder: dict[str, Any]) -> dict[str, Any]:
    """What the client noted for itself in an executor's program or result."""
    data = holder.get("passthrough_data")
    said = data.get("post_processor") if isinstance(data, dict) else None
    return said if isinstance(said, dict) else {}


def role_of(holder: dict[str, Any]) -> Role | None:
    """Composer and the first clients name the role in their notes alone. A bare executor program has none."""
    said = holder.get("semantic_role") or post_processor(holder).get("context")
    return ROLES.get(str(said).replace("-", "_").removesuffix("_v2"))


def _executor_held(params: dict[str, Any], circuits: Circuits) -> list[_Held]:
    client.require_schema(params.get("schema_version"))
    program = params["quantum_program"]
    if params["schema_version"] in client.CIRCUIT_AN_ITEM:
        return [_Held.of(look_up(circuits, item["circuit"]["circuit_b64"])[0]) for item in program["items"]]
    if program["circuits"].keys() >= {"b64_data", "data"}:
        raise WireError("The job has its circuits as both QPY and text, so which of them ran is not known.")
    if "b64_data" in program["circuits"]:
        return [*map(_Held.of, look_up(circuits, program["circuits"]["b64_data"]))]
    return [*map(_from_qasm, program["circuits"]["data"])]


def executor_circuits(params: dict[str, Any], circuits: Circuits) -> list[str]:
    return [each.circuit.qasm for each in _executor_held(params, circuits)]


def _executor_inputs(params: dict[str, Any], circuits: Circuits) -> Inputs:
    client.require_schema(params.get("schema_version"))
    program = params["quantum_program"]
    said, role, held = post_processor(program), role_of(program) or "sampler", None
    if role == "sampler" and not said.get("twirling") and all(map(_is_circuit, program["items"])):
        held = HeldPubs()
        for text, item in zip(_executor_held(params, circuits), program["items"], strict=True):
            values = text.ordered(tensor(item["circuit_arguments"], params["schema_version"]))
            held.add(text.circuit, values, shots=int(program["shots"]))
    metadata = said.get("circuits_metadata") or (held.metadata if held else [])
    return Inputs(role, held, said.get("options") or {}, metadata)


def _is_circuit(item: dict[str, Any]) -> bool:
    return item.get("item_type", "circuit") == "circuit" and "samplex" not in item


def is_tensor(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == {"data", "shape", "dtype"}


def tensor(value: dict[str, Any], schema: str) -> NDArray[Any]:
    """An executor's array. The schema says whether it is compressed: the same bytes could be read in both ways."""
    data, count, kind = base64.b64decode(value["data"]), math.prod(value["shape"]), value["dtype"]
    dtype = np.dtype("u1" if kind == "bool" else f"<{kind[0]}{int(kind[1:]) // 8}")
    flat = np.frombuffer(data if schema in client.UNCOMPRESSED else unzip(data), dtype)
    array = np.unpackbits(flat, bitorder="little")[:count].view(bool) if kind == "bool" else flat
    return array.reshape(value["shape"])


def revive(value: Any) -> Any:
    """The older programs' JSON. This knows arrays and results, and builds nothing else."""
    if isinstance(value, list):
        return [revive(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "__type__" not in value:
        return {key: revive(item) for key, item in value.items()}
    content = revive(value.get("__value__"))
    match value["__type__"]:
        case "ndarray":
            return content if isinstance(content, list | int) else _array(content)
        case "complex":
            return complex(*content)
        case "BitArray":
            return primitives.BitArray(content["array"], content["num_bits"])
        case "DataBin":
            return primitives.DataBin(shape=tuple(content["shape"] or ()), **content["fields"])
        case "PubResult" | "SamplerPubResult" | "EstimatorPubResult":
            return primitives.PubResult(content["data"], content["metadata"])
        case "PrimitiveResult":
            return primitives.PrimitiveResult(content["pub_results"], content["metadata"])
    return content


def _array(text: str) -> object:
    try:
        return np.load(io.BytesIO(unzip(base64.b64decode(text))), allow_pickle=False)
    except LimitError:
        raise
    except (ValueError, zlib.error):  # the client labels the name of an extrapolator as an array
        return text


def holds(held: object, sent: object) -> bool:
    """Whether the service holds all that was sent. It may add defaults of its own, drop nulls and round integers."""
    if isinstance(sent, dict):
        return isinstance(held, dict) and all(holds(held.get(key), item) for key, item in sent.items())
    if isinstance(sent, list):
        return isinstance(held, list) and len(held) == len(sent) and all(map(holds, held, sent))
    if isinstance(sent, int) and isinstance(held, int | float) and EXACT_INTEGERS < abs(sent) < 1e308 > abs(held):
        return float(held) == float(sent)
    return bool(held == sent)
