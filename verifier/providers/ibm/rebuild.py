"""Whether an executor program is what the client makes of some pubs.

With twirling or an estimator, the client sends templates and not the circuits as written. Its preparation is
repeated here on the recorded pubs, and the two programs are compared.
"""

import base64
import json
import re
import warnings
from typing import Any

from provenance.qasm import circuit_digest
from verifier.providers.ibm import client
from verifier.providers.ibm.circuits import load_circuits
from verifier.providers.ibm.wire import Inputs, executor_circuits, executor_model

BASIS = re.compile(r"(?<=basis_changes\.basis)\d+")


def repeatable(options: dict[str, Any]) -> bool:
    """PEC and PEA depend on a noise model that does not travel, and ZNE may fold a random part of the gates."""
    resilience = options.get("resilience", {})
    zne = resilience.get("zne", {}) if resilience.get("zne_mitigation") else {}
    factors = zne.get("noise_factors", "auto")
    random = zne.get("amplifier") == "gate_folding" and factors != "auto" and any(each % 2 != 1 for each in factors)
    return not (random or zne.get("amplifier") == "pea" or resilience.get("pec_mitigation"))


def templates(params: dict[str, Any], inputs: Inputs, pubs: list[Any]) -> list[tuple[Any, Any]] | None:
    """Each template that the client makes, with the one that IBM holds. None if the programs differ in all else.

    Decoupling is left out, as it depends on the day's gate times. It changes nothing but the templates.
    """
    from qiskit_ibm_runtime import EstimatorOptions, SamplerOptions

    settings = inputs.options | {"dynamical_decoupling": {"enable": False}}
    with warnings.catch_warnings(action="ignore"):
        if inputs.primitive == "sampler":
            program, options = client.prepare_sampler(pubs, SamplerOptions(**settings))
        else:
            program, options = client.prepare_estimator(pubs, EstimatorOptions(**settings))
    ours, theirs = client.to_model(program, options).quantum_program, executor_model(params)
    if _essence(ours) != _essence(theirs):
        return None
    return list(zip(executor_circuits(ours), executor_circuits(theirs), strict=True))


def _essence(program: Any) -> object:
    """All but the templates that decides what runs, and how the result is computed from the bits."""
    data = program.model_dump(mode="json", exclude={"circuits", "semantic_role"})
    for name in ("options", "circuits_metadata"):
        data["passthrough_data"]["post_processor"].pop(name, None)
    for task in data["passthrough_data"].get("qiskit_mitigation", ()):
        task.pop("circuit_metadata", None)
    data["items"] = [_unfold(json.loads(_renumbered(json.dumps(item)))) for item in data["items"]]
    return data


def _renumbered(text: str) -> str:
    """The client numbers its changes of basis from a counter that runs for the life of the process."""
    numbers = sorted(set(BASIS.findall(text)), key=lambda digits: (len(digits), digits))
    return BASIS.sub(lambda match: f"{numbers.index(match[0])}", text)


def _unfold(value: Any, key: str = "") -> Any:
    """A samplex is JSON within JSON, with its parameter expressions as QPY, whose bytes differ from call to call."""
    if key == "circuit_base64":
        return circuit_digest(load_circuits(base64.b64decode(value))[0])
    if isinstance(value, str) and value.startswith("{"):
        value = json.loads(value)
    if isinstance(value, dict):
        return {name: _unfold(item, name) for name, item in value.items()}
    return [_unfold(item) for item in value] if isinstance(value, list) else value
