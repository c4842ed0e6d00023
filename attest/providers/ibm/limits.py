"""What IBM refuses, checked before a job is announced."""

import math
from collections import Counter
from typing import Any

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit_ibm_runtime.exceptions import IBMError

from attest.jobs.preflight import DEFAULT_SHOTS
from attest.jobs.submitter import Described, Pubs
from provenance.errors import InputError, LimitError
from provenance.jobs.records import Pub
from verifier.providers.ibm import client
from verifier.providers.ibm.qpy import own_gates

# IBM's limits for one job.
MAX_EXECUTIONS = 10_000_000
MAX_REQUEST_BYTES = 300_000_000
MAX_TAGS = 5

MAX_VALUES = 20_000_000
"""As many parameter values as fit into a request in base 64, with room for the circuit."""

MAX_INSTRUCTIONS = 26_800_000
"""On one qubit of the control system, by IBM's own weights. A gate with no weight is counted as a two-qubit gate."""
WEIGHTS = {"barrier": 0, "rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, "reset": 17}
TWO_QUBIT_WEIGHT, INIT_WEIGHT = 5, 50


def rows_per_job(circuit: QuantumCircuit, shots: int) -> int:
    """How many rows of values one job takes. IBM does not say if each counts as a circuit, so here it does."""
    load: Counter[object] = Counter()
    for item in circuit.data:
        load.update(dict.fromkeys(item.qubits, WEIGHTS.get(item.name, TWO_QUBIT_WEIGHT)))
    busiest = INIT_WEIGHT + max(load.values(), default=0)
    return min(MAX_EXECUTIONS // shots, MAX_VALUES // max(1, int(circuit.num_parameters)), MAX_INSTRUCTIONS // busiest)


def check_device(described: Described, pubs: Pubs, backend: BackendV2) -> None:
    """What IBM would refuse after the job has waited in the queue. The client's own sampler does not look."""
    client.require_submitting()
    for circuit in described.packed.circuits.values():
        if problem := client.misfit(circuit, backend.target):
            raise InputError(f"{problem} Compile the circuit for {backend.name} with run.transpile. Nothing was sent.")
        if name := next(own_gates(circuit), None):
            raise InputError(
                f"A circuit has its own definition of {name}, but {backend.name} would run its gate of that name. "
                "Use Qiskit's gate, or decompose yours. Nothing was sent."
            )
        if described.request.primitive == "sampler" and not circuit.cregs:
            raise InputError("A circuit has no classical register, so its result would be empty. Nothing was sent.")
    try:
        for circuit in described.packed.circuits.values():
            backend.check_faulty(circuit)
        if "rzz" in backend.target:
            client.check_angles(pubs)
    except (ValueError, IBMError) as error:
        raise InputError(f"{backend.name} cannot run this job: {error} Nothing was sent.") from None


def check_size(described: Described, body: dict[str, Any], size: int) -> None:
    """The limits, on the request as the client made it: only that has the shots that options imply."""
    if len(body["tags"]) > MAX_TAGS:
        raise LimitError(f"A job has {MAX_TAGS} tags at most, and qattest needs one of them. Nothing was sent.")
    if size > MAX_REQUEST_BYTES:
        raise LimitError(f"The job has {size:,} bytes; IBM takes {MAX_REQUEST_BYTES:,}. Split it. Nothing was sent.")
    total = executions(described.request.pubs, body["params"])
    if described.request.primitive == "sampler" and total > MAX_EXECUTIONS:
        raise LimitError(f"The job has {total:,} executions; IBM takes {MAX_EXECUTIONS:,}. Split it. Nothing was sent.")


def executions(pubs: list[Pub], params: dict[str, Any]) -> int:
    """Circuits times shots."""
    if program := params.get("quantum_program"):
        shapes = [
            item["shape"] or item.get("circuit_arguments", {}).get("shape", [0])[:-1] for item in program["items"]
        ]
        return int(sum(map(math.prod, shapes)) * program["shots"])
    default = params.get("options", {}).get("default_shots") or DEFAULT_SHOTS
    return sum(math.prod(pub.shape) * (pub.shots or default) for pub in pubs)
