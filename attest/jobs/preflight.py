"""Checks before a job starts, so that no QPU time goes to a job that the device or the verifier would refuse."""

import math
import warnings
from collections import Counter
from numbers import Integral
from typing import TYPE_CHECKING, Any

from attest.jobs.ledger import ledger
from attest.jobs.request import Described
from provenance.errors import InputError, LimitError
from provenance.format.records import encode
from provenance.jobs.objects import plain
from provenance.jobs.records import VALUES, Pub
from provenance.jobs.stored import split_values
from verifier.contracts.jobs.prover import approved_texts, uses_of
from verifier.core.verdict import Finding

if TYPE_CHECKING:
    from attest.run import Run

# IBM's limits for one job.
MAX_EXECUTIONS = 10_000_000
MAX_REQUEST_BYTES = 300_000_000
MAX_TAGS = 5
DEFAULT_SHOTS = 4096

STAGE_BYTES, PUB_BYTES = 8192, 1024
MITIGATED_BYTES = 512
"""For one expectation value with its extrapolations."""

MAX_VALUES = 20_000_000
"""As many parameter values as fit into a request in base 64, with room for the circuit."""

MAX_INSTRUCTIONS = 26_800_000
"""On one qubit of the control system, by IBM's own weights. A gate with no weight is counted as a two-qubit gate."""
WEIGHTS = {"barrier": 0, "rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, "reset": 17}
TWO_QUBIT_WEIGHT, INIT_WEIGHT = 5, 50


def rows_per_job(circuit: Any, shots: int) -> int:
    """How many rows of values one job takes. IBM does not say if each counts as a circuit, so here it does."""
    load: Counter[Any] = Counter()
    for item in circuit.data:
        load.update(dict.fromkeys(item.qubits, WEIGHTS.get(item.name, TWO_QUBIT_WEIGHT)))
    busiest = INIT_WEIGHT + max(load.values(), default=0)
    return min(MAX_EXECUTIONS // shots, MAX_VALUES // max(1, int(circuit.num_parameters)), MAX_INSTRUCTIONS // busiest)


def evidence_size(primitive: Any, described: Described, pubs: list[Any]) -> int:
    """The bytes that a job will add to its run, generously, apart from shared files."""
    remote, options = described.request.backend.kind == "ibm", getattr(primitive, "options", None)
    defaults = (getattr(holder, "default_shots", None) for holder in (primitive, options))
    default = next((int(shots) for shots in defaults if isinstance(shots, Integral)), DEFAULT_SHOTS)
    size = STAGE_BYTES + len(described.packed.values)
    for pub in pubs:
        if described.request.primitive == "sampler":
            each = (pub.shots or default) * sum(-(-register.size // 8) for register in pub.circuit.cregs)
        else:
            each = MITIGATED_BYTES if remote else 16  # a value and its deviation
        size += PUB_BYTES + len(encode(plain(pub.circuit.metadata))) + pub.size * each
    # IBM's job has three stages, and may keep the response in base 64 beside the result.
    return 3 * size if remote else size


def check_circuits(run: "Run", described: Described) -> None:
    """What the verifier will check of the circuits. A local job costs nothing, so only a policy stops it."""
    request, book = described.request, ledger(run)
    if run.policy and run.policy.refetch and request.backend.kind != "ibm":
        raise InputError(f"The policy requires jobs on IBM; {request.backend.name} is local. Nothing was run.")
    approved = approved_texts(run.policy)
    if not approved and request.backend.kind != "ibm":
        return
    needed = {digest for pub in request.pubs for digest in (pub.circuit, pub.observables)}
    book.texts |= approved | {digest: data for digest, (_, data) in described.packed.shared.items() if digest in needed}
    values = split_values(request.pubs, described.packed.values, VALUES)
    for use in uses_of([("this job", request, values)]):
        for outcome in (*book.prover.sources(use), *book.prover.approval(use, list(approved))):
            if isinstance(outcome, Finding) and outcome.decision == "block":
                raise InputError(f"{outcome.message} Nothing was sent.")
            if isinstance(outcome, Finding) and outcome.decision == "hold":
                warnings.warn(f"{outcome.message} A verifier will hold this run.", stacklevel=3)


def check_device(described: Described, pubs: list[Any], backend: Any) -> None:
    """What IBM would refuse after the job has waited in the queue. The client's own sampler does not look."""
    from qiskit_ibm_runtime.exceptions import IBMError
    from qiskit_ibm_runtime.utils.utils import is_isa_circuit
    from qiskit_ibm_runtime.utils.validations import validate_rzz_pubs

    from verifier.providers.ibm.circuits import own_gates

    for circuit in described.packed.circuits.values():
        if problem := is_isa_circuit(circuit, backend.target):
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
            validate_rzz_pubs(pubs)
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
