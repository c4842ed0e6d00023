"""Decoding what IBM holds of a job, in both of its formats: the `executor`, and the older `sampler` and `estimator`.

Only answers from the service come here, never bytes from a run folder. The client's own JSON decoder is not
used, as it builds whatever objects the data names: this one knows arrays, circuits and results, and nothing else.
"""

import io
import json
import zlib
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from qiskit import QuantumCircuit, primitives
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.sampler_pub import SamplerPub

from provenance.errors import WireError
from provenance.jobs.records import NONCE_KEY
from verifier.providers.ibm import client
from verifier.providers.ibm.circuits import load_circuits, unzip

ROLES: dict[object, Literal["sampler", "estimator"]] = {
    "sampler": "sampler",
    "estimator": "estimator",
    "sampler_v2": "sampler",
    "estimator_v2": "estimator",
}


def rewrites(primitive: str, options: dict[str, Any]) -> bool:
    """Whether IBM's primitive changes circuits before they run. Its estimator always does."""
    switches = (("twirling", "enable_gates"), ("twirling", "enable_measure"), ("dynamical_decoupling", "enable"))
    return primitive == "estimator" or any(options.get(group, {}).get(switch) is True for group, switch in switches)


@dataclass(frozen=True)
class Inputs:
    primitive: Literal["sampler", "estimator"]
    pubs: list[SamplerPub | EstimatorPub] | None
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


def decode_inputs(program: str, params: dict[str, Any]) -> Inputs:
    if program == "executor":
        return _executor_inputs(params)
    if program not in ROLES:
        raise WireError(f"The job ran the program {program[:40]}, which is neither a sampler nor an estimator.")
    kind = SamplerPub if program == "sampler" else EstimatorPub
    pubs = [kind.coerce(_legacy_pub(pub)) for pub in _revive(params["pubs"])]
    return Inputs(ROLES[program], pubs, params.get("options") or {}, [pub.circuit.metadata for pub in pubs])


def _legacy_pub(pub: object) -> object:
    return tuple(pub) if isinstance(pub, list) else pub


def executor_model(params: dict[str, Any]) -> Any:
    if params.get("schema_version") != "v2.0":
        raise WireError(f"The job has the executor schema {str(params.get('schema_version'))[:20]}; only v2.0 is read.")
    return client.params_models["v2.0"].model(**params).quantum_program


def executor_circuits(program: Any) -> list[QuantumCircuit]:
    return load_circuits(unzip(program.circuits.b64_data))


def _executor_inputs(params: dict[str, Any]) -> Inputs:
    program = executor_model(params)
    if program.semantic_role not in ("sampler_v2", "estimator_v2"):
        raise WireError("The job is an executor program that came from neither a sampler nor an estimator.")
    said, pubs = params["quantum_program"]["passthrough_data"]["post_processor"], None
    whole = all(item.item_type == "circuit" for item in program.items) and not said.get("twirling")
    if whole and program.semantic_role == "sampler_v2":
        pairs = zip(executor_circuits(program), program.items, strict=True)
        pubs = [SamplerPub.coerce((qc, item.circuit_arguments.to_numpy(), program.shots)) for qc, item in pairs]
    return Inputs(ROLES[program.semantic_role], pubs, said.get("options") or {}, said.get("circuits_metadata") or [])


def decode_result(program: str, data: bytes) -> primitives.PrimitiveResult:
    result = _executor_result(data) if program == "executor" else _revive(json.loads(data))
    if not isinstance(result, primitives.PrimitiveResult):
        raise WireError("The job's result is not that of a V2 sampler or estimator.")
    return result


def _executor_result(data: bytes) -> object:
    convert, model = client.result_models["v2.0"]
    result = convert(model.model_validate_json(data))
    # The first decoder is the one that was just replaced. The others only compute on arrays.
    return next((each.decode(result) for each in client.decoders["executor"][1:] if each.is_applicable(result)), None)


def _revive(value: Any) -> Any:
    if isinstance(value, list):
        return [_revive(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "__type__" not in value:
        return {key: _revive(item) for key, item in value.items()}
    content = _revive(value.get("__value__"))
    match value["__type__"]:
        case "ndarray":
            return content if isinstance(content, list | int) else _array(content)
        case "QuantumCircuit":
            return load_circuits(unzip(content))[0]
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
        return np.load(io.BytesIO(unzip(text)), allow_pickle=False)
    except (ValueError, zlib.error):  # the client labels the name of an extrapolator as an array
        return text


def holds(held: object, sent: object) -> bool:
    """Whether the service holds all that was sent. It may add defaults of its own, and drop nulls."""
    if isinstance(sent, dict):
        return isinstance(held, dict) and all(holds(held.get(key), item) for key, item in sent.items())
    if isinstance(sent, list):
        return isinstance(held, list) and len(held) == len(sent) and all(map(holds, held, sent))
    return bool(held == sent)
