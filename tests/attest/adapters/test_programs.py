"""The runtime's `Executor` against the stand-in for IBM."""

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter
from qiskit_ibm_runtime import Executor, QuantumProgram

import attest
from attest.adapters import programs, watching
from provenance import canonical_qasm
from provenance.errors import InputError, ProviderError
from tests.support.jobs import VALUES, ansatz, blind, found, status


def flips(*names):
    """Qubit i is flipped if the angle `names[i]` is pi."""
    circuit = QuantumCircuit(QuantumRegister(2), ClassicalRegister(2, "c"))
    for qubit, name in enumerate(names):
        circuit.sx(qubit)
        circuit.rz(Parameter(name) + np.pi, qubit)
        circuit.sx(qubit)
    circuit.measure([0, 1], [0, 1])
    return circuit


def program_of(circuit, values=VALUES):
    program = QuantumProgram(shots=30)
    program.append_circuit_item(circuit, circuit_arguments=values)
    return program


def test_an_honest_program_is_fetched_and_a_changed_result_blocks(bench, ibm, backend, service, make_policy):
    policy = make_policy(refetch=True, circuits=[canonical_qasm(ansatz())])
    with bench.run(**policy) as run:
        isa = run.transpile(ansatz(), backend, optimization_level=1, initial_layout=[1, 2])
        result = run.wrap(Executor(backend)).run(program_of(isa)).result()
    (job,) = bench.jobs()
    assert job.record.intent and job.record.request.implementation.endswith(".Executor") and not isa.metadata
    assert np.array_equal(job.result()[0].data.meas.to_bool_array(order="little"), result[0]["meas"])
    found(bench.verify(**policy), "hold", "--refetch")
    assert bench.verify(**policy, service=service).decision == "allow"
    assert bench.fetched(service, **policy) == 1

    def change(forgery):
        stored = forgery["job-000001"].array("results")
        stored[0] ^= 1
        forgery["job-000001"].set_array("results", stored)

    found(bench.verify(bench.forge(change), **policy, service=service), "block", "another result at IBM")


def test_the_result_is_the_clients_own_for_items_of_any_shape(bench, ibm, backend, service):
    program = QuantumProgram(shots=5, passthrough_data={"mine": [1, 2]})
    program.append_circuit_item(flips(), chunk_size=3)
    program.append_circuit_item(flips(), circuit_arguments=np.empty((3, 0)), chunk_size=3)
    for names, values in [("a", [np.pi]), ("a", [[np.pi]]), ("a", [[[0], [np.pi]]]), ("ba", [[np.pi, 0], [0, np.pi]])]:
        program.append_circuit_item(flips(*names), circuit_arguments=np.array(values), chunk_size=3)
    plain = Executor(backend).run(program).result()
    with bench.run() as run:
        job = run.wrap(Executor(backend)).run(program)
        result = job.result()
    assert type(result) is type(plain) and result.passthrough_data == {"mine": [1, 2]}
    assert [item["c"].tolist() for item in result] == [item["c"].tolist() for item in plain]
    assert result[5]["c"][:, 0].tolist() == [[False, True], [True, False]]
    assert {item["chunk_size"] for item in ibm.jobs[job.job_id()]["params"]["quantum_program"]["items"]} == {3}
    assert bench.verify(service=service).decision == "allow" and bench.fetched(service) == 6


def test_sending_other_values_than_were_signed_blocks(bench, ibm, backend, isa, service, monkeypatch):
    monkeypatch.setattr(programs, "_holding", lambda _, pubs: program_of(pubs[0].circuit, VALUES + 0.01))
    with bench.run() as run:
        run.wrap(Executor(backend)).run(program_of(isa))
    found(bench.verify(service=service), "block", "other parameter values at IBM")


def test_a_program_that_was_announced_is_sent_once_on_resuming(bench, ibm, backend, isa, service):
    ibm.fail("POST /jobs", status(502), 3)
    with pytest.raises(ProviderError, match="qattest resume"), bench.run() as run:
        run.wrap(Executor(backend)).run(program_of(isa))
    assert not ibm.jobs
    with attest.Run.resume(bench.path, bench.key):
        pass
    assert len(ibm.executed) == 1
    assert bench.verify(service=service).decision == "allow" and bench.fetched(service) == 1


def test_a_circuit_that_does_not_fit_the_device_is_not_sent(bench, ibm, backend):
    with bench.run() as run, pytest.raises(InputError, match="Nothing was sent"):
        run.wrap(Executor(backend)).run(program_of(ansatz()))
    assert not ibm.jobs


def test_a_run_that_captures_signs_an_unwrapped_executor_once(bench, ibm, backend, isa, service):
    with bench.run() as run:
        watching.watch(run, capture=True)
        Executor(backend).run(program_of(isa)).result()
    verdict = bench.verify(service=service)
    assert verdict.decision == "allow" and not blind(verdict, "bypassed")
    assert len(ibm.jobs) == bench.fetched(service) == 1


def test_a_policy_refuses_a_program_whose_result_is_more_than_bits(bench, ibm, backend, isa, make_policy):
    program = program_of(isa)
    program.passthrough_data = {"post_processor": {"twirling": True}}
    with bench.run(**make_policy()) as run, pytest.raises(InputError, match="No verifier can check"):
        run.wrap(Executor(backend)).run(program)
    assert not ibm.jobs
