"""`backend.run`, recorded as a sampler's job with one pub for each circuit."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit.providers import BackendV2
from qiskit.result import Result

from attest.jobs.backends import provider_of
from attest.jobs.simulators import as_recorded
from attest.jobs.starting import start_as
from provenance.errors import InputError, RefusedOperationError


def sign(run: Any, backend: BackendV2, /, *args: Any, **options: Any) -> Any:
    if provider_of(backend):  # its client says that it has no such method
        return backend.run(*args, **options)
    given = args[0] if args else options.pop("circuits" if "circuits" in options else "run_input")
    circuits = [given] if isinstance(given, QuantumCircuit) else list(given)
    if len(args) > 1:
        options["parameter_binds"] = args[1]
    if not all("measure" in circuit.count_ops() and circuit.cregs for circuit in circuits):
        raise RefusedOperationError("Of backend.run, counts are signed, and a circuit measures into no register.")
    binds = options.get("parameter_binds") or [{}] * len(circuits)
    values = [{key: np.ravel(row) for key, row in bind.items()} or None for bind in binds]
    settings = {name: value for name, value in options.items() if name != "parameter_binds"}
    like = BackendSamplerV2(backend=backend, options={"run_options": settings})
    shots = options.get("shots") or getattr(backend.options, "shots", None) or 1024

    def launch(pubs: list[Any]) -> Any:
        ready = as_recorded(backend, pubs, backend)
        return backend.run([pub.circuit for pub in ready], **options)

    registers = [_registers(circuit) for circuit in circuits]  # now, as a circuit may change while its job runs
    pubs = [(circuit, rows, shots) for circuit, rows in zip(circuits, values, strict=True)]
    return start_as(run, backend, like, pubs, launch, lambda result, pubs: _converted(result, pubs, registers))


def _registers(circuit: QuantumCircuit) -> dict[str, list[int]]:
    return {register.name: [circuit.find_bit(bit).index for bit in register] for register in circuit.cregs}


def _converted(result: Result, pubs: list[Any], registers: list[dict[str, list[int]]]) -> PrimitiveResult:
    if not result.success:
        raise InputError(f"The backend ran no job to its end: {result.status}")
    experiments, converted = iter(result.results), []
    for pub, places in zip(pubs, registers, strict=True):
        rows = [next(experiments).data for _ in range(pub.size)]
        bits = np.array([_shots(row, 1 + max(map(max, filter(None, places.values())))) for row in rows])
        bits = bits.reshape(*pub.shape, *bits.shape[1:])
        data = {name: BitArray.from_bool_array(bits[..., own], order="little") for name, own in places.items()}
        ordered = all(getattr(row, "memory", None) for row in rows)
        converted.append(SamplerPubResult(DataBin(**data, shape=pub.shape), {"shots_in_order": ordered}))
    return PrimitiveResult(converted)


def _shots(data: Any, width: int) -> Any:
    """For each shot, the circuit's bits by their index."""
    memory, counts = getattr(data, "memory", None), getattr(data, "counts", None)
    if not counts:
        raise InputError("The backend returned no counts.")
    mask, size = (1 << width) - 1, -(-width // 8)
    packed = b"".join((int(outcome, 0) & mask).to_bytes(size, "little") for outcome in memory or counts)
    bits = np.unpackbits(np.frombuffer(packed, np.uint8).reshape(-1, size), axis=1, bitorder="little").astype(bool)
    return bits if memory else np.repeat(bits, list(counts.values()), axis=0)
