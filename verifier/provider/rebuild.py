"""Whether an executor program is what the client makes of some pubs.

With twirling or an estimator, the client sends templates and not the circuits as written. Its preparation is
repeated here on the recorded pubs, and the two programs are compared.
"""

import warnings
from typing import Any

from provenance.qasm import circuit_digest
from verifier.provider.wire import Inputs, executor_model


def repeatable(options: dict[str, Any]) -> bool:
    """Decoupling depends on the day's gate times, folding on chance, and PEC and PEA on a noise model."""
    resilience = options.get("resilience", {})
    unknown = (resilience.get("zne_mitigation"), resilience.get("pec_mitigation"))
    return not (any(unknown) or options.get("dynamical_decoupling", {}).get("enable"))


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
    return data, [circuit_digest(circuit) for circuit in program.circuits.to_python()]
