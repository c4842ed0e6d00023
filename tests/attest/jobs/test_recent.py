"""A circuit that is changed between two jobs is never recorded as it was before."""

import random

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.library import CXGate, RXGate, RYGate
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.primitives import EstimatorV2

import attest
import verifier
from attest.signing import new_key
from provenance import circuit_digest
from provenance.jobs import recent
from provenance.qasm import canonical_qasm

A, B = Parameter("a"), Parameter("b")


def circuit():
    made = QuantumCircuit(3, 2)
    made.rx(0.5, 0)
    made.rx(A * 1e-18, 1)
    made.rx(B, 2)
    made.cx(0, 1)
    made.barrier()
    made.measure([0, 1], [0, 1])
    return made


def swap(at, **parts):
    return lambda made: made.data.__setitem__(at, made.data[at].replace(**parts))


def own_gate(made):
    gate = Gate("rx", 1, [0.5])
    gate.definition = QuantumCircuit(1)
    swap(0, operation=gate)(made)


CHANGES = [
    swap(0, operation=RXGate(0.5 + 1e-16)),
    swap(0, operation=RYGate(0.5)),
    swap(1, operation=RXGate(A * 2e-18)),
    swap(2, operation=RXGate(Parameter("_"))),
    swap(3, operation=CXGate(ctrl_state=0)),
    own_gate,
    lambda made: swap(3, qubits=made.qubits[1::-1])(made),
    lambda made: swap(5, clbits=made.clbits[1:2])(made),
    lambda made: made.assign_parameters([0.1] * made.num_parameters, inplace=True),
    lambda made: made.add_register(ClassicalRegister(1, f"r{made.num_clbits}")),
    lambda made: setattr(made, "global_phase", made.global_phase + 0.25),
    lambda made: made.reset(2),
]


@pytest.mark.parametrize("first", range(len(CHANGES)))
def test_every_change_reaches_the_text(first):
    made = circuit()
    before = recent.written(made)
    assert recent.written(made) is before
    CHANGES[first](made)
    assert recent.written(made).text != before.text
    for change in random.Random(first).sample(CHANGES, 5):
        change(made)
        found = recent.written(made)
        assert (found.text.decode(), found.parameters) == (canonical_qasm(made), [p.name for p in made.parameters])


def test_a_loop_records_what_was_changed_in_place_between_its_jobs(tmp_path):
    key, public = new_key(tmp_path / "operator")
    made, observable, values = QuantumCircuit(1), SparsePauliOp("Z"), np.array([0.1, 0.2])
    made.rx(A, 0)
    made.ry(B, 0)
    estimator, noise, digests = EstimatorV2(), NoiseModel(), []
    noise.add_all_qubit_quantum_error(depolarizing_error(0.01, 1), "x")
    changes = [
        lambda: None,
        lambda: made.x(0),
        lambda: observable.coeffs.fill(2),
        lambda: values.fill(0.3),
        lambda: estimator.options.run_options.update(precision="single"),
        lambda: estimator.options.run_options.update(noise_model=noise),
    ]
    with attest.Run(tmp_path / "run", key) as run:
        wrapped = run.wrap(estimator)
        for change in changes:
            change()
            digests.append(circuit_digest(made))
            wrapped.run([(made, observable, values)]).result()
        wrapped.run([(made, observable, {(B, A): [0.5, 0.4]})]).result()
    jobs = verifier.load_jobs(tmp_path / "run", signer=public)
    requests = [job.record.request for job in jobs[:-1]]
    assert [each.pubs[0].circuit for each in requests] == digests
    pubs = [job.pubs()[0] for job in jobs]
    assert [pub.observables.tolist() for pub in pubs] == [{"Z": 1}] * 2 + [{"Z": 2}] * 5
    rows = [pub.parameter_values.as_array().tolist() for pub in pubs]
    assert rows == [[0.1, 0.2]] * 3 + [[0.3, 0.3]] * 3 + [[0.4, 0.5]]
    assert len({each.options for each in requests}) == 3
    assert [each.backend.kind for each in requests] == ["ideal"] * 5 + ["noisy"]
