"""Whether an executor program is what the client makes of some pubs.

With twirling or an estimator, the client sends templates and not the circuits as written. Its preparation is
repeated here on the recorded pubs, and the two programs are compared by what they mean, not by how they are spelt.
"""

import base64
import io
import json
import re
from collections.abc import Callable
from typing import Any

from qiskit import QuantumCircuit, qpy

from provenance.qasm import canonical_qasm
from provenance.qiskit_private import garbled_by_qpy
from verifier.core.fetched import Circuits
from verifier.providers.ibm import client, wire
from verifier.providers.ibm.circuits import look_up

BASIS = re.compile(r"(?<=basis_changes\.basis)\d+")
SPELLING = ("samplomatic_version", "qpy")
"""What a samplex says of the software that wrote it."""


def repeatable(options: dict[str, Any]) -> bool:
    """PEC and PEA depend on a noise model that does not travel, and ZNE may fold a random part of the gates."""
    resilience = options.get("resilience", {})
    zne = resilience.get("zne", {}) if resilience.get("zne_mitigation") else {}
    factors = zne.get("noise_factors", "auto")
    random = zne.get("amplifier") == "gate_folding" and factors != "auto" and any(each % 2 != 1 for each in factors)
    return not (random or zne.get("amplifier") == "pea" or resilience.get("pec_mitigation"))


def templates(
    params: dict[str, Any], circuits: Circuits, inputs: wire.Inputs, pubs: list[Any]
) -> list[tuple[QuantumCircuit, str]] | None:
    """Each template that the client makes, with the text of IBM's. None if the programs differ in all else.

    Decoupling is left out, as it depends on the day's gate times. It changes nothing but the templates.
    """
    theirs, settings = params["quantum_program"], inputs.options | {"dynamical_decoupling": {"enable": False}}
    ours, made = client.prepared(inputs.primitive, pubs, settings, like=params)
    schema = params["schema_version"]
    if _essence(ours, schema, _own_text) != _essence(theirs, schema, lambda blob: look_up(circuits, blob)[0].qasm):
        return None
    return list(zip(made, wire.executor_circuits(params, circuits), strict=True))


def through_qpy(circuit: QuantumCircuit) -> str:
    """QPY may spell a parameter expression in its own way. These bytes are made here, not taken from the run."""
    if garbled_by_qpy(circuit):  # what came back would be another circuit
        return canonical_qasm(circuit)
    stream = io.BytesIO()
    qpy.dump(circuit, stream)
    return canonical_qasm(qpy.load(io.BytesIO(stream.getvalue()))[0])


def _own_text(blob: str) -> str:
    return canonical_qasm(qpy.load(io.BytesIO(base64.b64decode(blob)))[0])


def _essence(program: dict[str, Any], schema: str, text: Callable[[str], str]) -> object:
    """All but the templates that decides what runs, and how the result is computed from the bits."""

    def unfolded(value: Any, key: str = "", nested: bool = False) -> Any:
        if key == "circuit_base64":
            return text(value)
        if isinstance(value, str) and value.startswith("{"):  # a samplex is JSON within JSON
            value, nested = json.loads(value), True
        if wire.is_tensor(value) and not nested:  # two builds of zlib compress in two ways
            return wire.tensor(value, schema).tolist()
        if isinstance(value, dict):
            kept = (name for name in value if value[name] is not None and name not in SPELLING)
            return {name: unfolded(value[name], name, nested) for name in kept}
        return [unfolded(item, "", nested) for item in value] if isinstance(value, list) else value

    notes = dict(program["passthrough_data"])
    notes["post_processor"] = _without(notes["post_processor"], "options", "circuits_metadata")
    notes["qiskit_mitigation"] = [_without(task, "circuit_metadata") for task in notes.get("qiskit_mitigation", ())]
    items = [json.loads(_renumbered(json.dumps(_without(item, "circuit")))) for item in program["items"]]
    return unfolded([program["shots"], program.get("meas_level"), items, notes])


def _without(mapping: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name not in names}


def _renumbered(text: str) -> str:
    """The client numbers its changes of basis from a counter that runs for the life of the process."""
    numbers = sorted(set(BASIS.findall(text)), key=lambda digits: (len(digits), digits))
    return BASIS.sub(lambda match: f"{numbers.index(match[0])}", text)
