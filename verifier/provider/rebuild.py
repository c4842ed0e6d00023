"""Whether an executor program is what the client makes of some pubs.

With twirling or an estimator, the client sends templates and not the circuits as written. Its preparation is
repeated here on the recorded pubs, and the two programs are compared.
"""

import base64
import io
import json
import re
import warnings
from typing import Any

from qiskit import qpy

from provenance.qasm import circuit_digest
from verifier.provider.wire import Inputs, executor_model

BASIS = re.compile(r"(?<=basis_changes\.basis)\d+")


def repeatable(options: dict[str, Any]) -> bool:
    """Decoupling depends on the day's gate times, and PEC and PEA on a noise model that does not travel."""
    resilience = options.get("resilience", {})
    pea = resilience.get("zne_mitigation") and resilience.get("zne", {}).get("amplifier") == "pea"
    return not (pea or resilience.get("pec_mitigation") or options.get("dynamical_decoupling", {}).get("enable"))


def random(options: dict[str, Any]) -> bool:
    """ZNE folds a random part of the gates, unless each noise factor is an odd whole number."""
    return bool(options.get("resilience", {}).get("zne_mitigation"))


def same_program(params: dict[str, Any], inputs: Inputs, pubs: list[Any]) -> bool:
    import qiskit_ibm_runtime as client
    from qiskit_ibm_runtime.executor_estimator.prepare import prepare as prepare_estimator
    from qiskit_ibm_runtime.executor_sampler.prepare import prepare as prepare_sampler
    from qiskit_ibm_runtime.quantum_program.converters import quantum_program_to_2_0

    with warnings.catch_warnings(action="ignore"):
        if inputs.primitive == "sampler":
            program, options = prepare_sampler(pubs, client.SamplerOptions(**inputs.options))
        else:
            program, options = prepare_estimator(pubs, client.EstimatorOptions(**inputs.options))
    return _essence(quantum_program_to_2_0(program, options).quantum_program) == _essence(executor_model(params))


def _essence(program: Any) -> object:
    """All that decides what runs, and how the result is computed from the bits."""
    data = program.model_dump(mode="json", exclude={"circuits", "semantic_role"})
    for name in ("options", "circuits_metadata"):
        data["passthrough_data"]["post_processor"].pop(name, None)
    for task in data["passthrough_data"].get("qiskit_mitigation", ()):
        task.pop("circuit_metadata", None)
    data["items"] = [_unfold(json.loads(_renumbered(json.dumps(item)))) for item in data["items"]]
    return data, [circuit_digest(circuit) for circuit in program.circuits.to_python()]


def _renumbered(text: str) -> str:
    """The client numbers its changes of basis from a counter that runs for the life of the process."""
    numbers = sorted(set(BASIS.findall(text)), key=lambda digits: (len(digits), digits))
    return BASIS.sub(lambda match: f"{numbers.index(match[0])}", text)


def _unfold(value: Any, key: str = "") -> Any:
    """A samplex is JSON within JSON, with its parameter expressions as QPY, whose bytes differ from call to call."""
    if key == "circuit_base64":
        return circuit_digest(qpy.load(io.BytesIO(base64.b64decode(value)))[0])
    if isinstance(value, str) and value.startswith("{"):
        value = json.loads(value)
    if isinstance(value, dict):
        return {name: _unfold(item, name) for name, item in value.items()}
    return [_unfold(item) for item in value] if isinstance(value, list) else value
