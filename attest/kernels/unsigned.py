"""The kernel of a model that is used after its run has closed."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BaseSamplerV2

from attest.jobs.backends import backend_of, provider_of, sampler_for
from attest.jobs.sampling import LOCAL_EXECUTIONS
from attest.kernels.circuit import compile_for
from attest.kernels.devices import resolve
from provenance.format.arrays import Floats
from provenance.format.providers import PROVIDERS
from provenance.jobs import backend_kind
from provenance.kernels.blocks import Rows, assemble, pair_values, post_process
from provenance.kernels.fidelity import fidelity_kernel
from provenance.kernels.overlap import overlap_circuit
from provenance.kernels.records import IDEAL, Repair


def remote_name(where: Any) -> str | None:
    """The name of the provider's device that a backend, a name or a sampler stands for."""
    if isinstance(where, str):
        return where if backend_kind(where) in PROVIDERS else None
    backend = backend_of(where) if isinstance(where, BaseSamplerV2) else where
    return str(backend.name) if provider_of(backend) else None


def unsigned_kernel(
    feature_map: QuantumCircuit,
    x: Floats,
    y: Floats | None,
    *,
    shots: int | None,
    backend: Any,
    optimization_level: int | None,
    repair: Repair,
    seed: int | None,
) -> Floats:
    if shots is None:
        return fidelity_kernel(feature_map, x, y)
    where, device = resolve(IDEAL if backend is None else backend)
    circuit = compile_for(overlap_circuit(feature_map), True, device, optimization_level, abs(seed or 0))
    sampler = where if isinstance(where, BaseSamplerV2) else sampler_for(where, seed)
    values, size, zeros = pair_values([rows := Rows(x, y)]), max(1, LOCAL_EXECUTIONS // shots), [np.empty(0)]
    for first in range(0, len(values), size):
        bits = sampler.run([(circuit, values[first : first + size], shots)]).result()[0].join_data()
        zeros.append(np.mean(bits.bitcount() == 0, axis=-1))
    return post_process(repair, rows, assemble([rows], np.concatenate(zeros))[0])
