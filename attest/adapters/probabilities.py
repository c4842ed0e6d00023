"""qiskit-machine-learning's sampler, which gives exact probabilities unless it was made with shots.

A probability is the expectation value of a projector, so such a job is recorded, and recomputed, as an estimator's.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from qiskit.primitives import DataBin, PrimitiveResult, PubResult, StatevectorEstimator
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.quantum_info import SparseObservable

from attest.adapters import primitives
from attest.jobs.ledger import JobWriter
from attest.jobs.starting import start_as
from provenance.errors import RefusedOperationError

MAX_BITS = 12


def sign(run: JobWriter, sampler: Any, /, pubs: Iterable[object], **arguments: Any) -> Any:
    if not sampler._exact_mode:
        return primitives.sign(run, sampler, pubs, **arguments)
    given = [SamplerPub.coerce(pub) for pub in pubs]

    def converted(result: PrimitiveResult, _: object) -> PrimitiveResult:
        return PrimitiveResult([_probabilities(pub) for pub in result])

    projected = [_projected(pub) for pub in given]
    return start_as(run, sampler, StatevectorEstimator(), projected, lambda _: sampler.run(given), converted)


def _projected(pub: SamplerPub) -> tuple[Any, ...]:
    """The circuit without its measurements, and a projector for each outcome, in the order of `join_data`."""
    circuit = pub.circuit
    read = {item.clbits[0]: circuit.find_bit(item.qubits[0]).index for item in circuit.data if item.name == "measure"}
    qubits = [read[bit] for register in circuit.cregs for bit in register if bit in read]
    if not 0 < len(set(qubits)) == len(qubits) <= MAX_BITS:
        raise RefusedOperationError(
            f"Exact probabilities are signed for 1 to {MAX_BITS} qubits that are each measured once, and a circuit "
            f"has {len(qubits)} measured bits. Give the sampler shots."
        )
    outcomes = (f"{number:0{len(qubits)}b}"[::-1] for number in range(2 ** len(qubits)))
    projectors = [SparseObservable.from_sparse_list([(bits, qubits, 1)], circuit.num_qubits) for bits in outcomes]
    rows = pub.parameter_values.as_array(circuit.parameters).reshape(*pub.shape, 1, circuit.num_parameters)
    return circuit.remove_final_measurements(inplace=False), projectors, rows


def _probabilities(result: Any) -> PubResult:
    joined, shape = result.join_data(), result.data.shape
    evs = np.zeros((*shape, 2**joined.num_bits))
    for index in np.ndindex(shape):
        for bits, probability in (joined[index] if shape else joined).get_probabilities().items():
            evs[(*index, int(bits, 2))] = probability
    return PubResult(DataBin(evs=evs, stds=np.zeros_like(evs), shape=evs.shape), {"exact": True})
