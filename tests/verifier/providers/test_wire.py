"""IBM returns what the operator wrote, so decoding it must build nothing that the data names."""

import base64
import io
import json
import struct

import pytest
from qiskit import QuantumCircuit, qpy

from provenance import canonical_qasm
from provenance.errors import WireError
from verifier.providers.ibm import circuits
from verifier.providers.ibm.qpy import NAME_OFFSET, OLDEST, load_circuits
from verifier.providers.ibm.results import decode_result

VERSIONS = range(OLDEST, qpy.QPY_VERSION + 1)


def dumped(version):
    """With text that spells forbidden names, and is no instruction."""
    circuit, stream = QuantumCircuit(1, 1, name="QuantumVolume", metadata={"OR": "__setattr__"}), io.BytesIO()
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.rz(0.5, 0)
    qpy.dump(circuit, stream, version=version)
    return circuit, stream.getvalue()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", ["QuantumVolume", "OR", "quantum_volume", "__setattr__"])
def test_qpy_that_names_anything_but_an_instruction_of_a_device_is_not_loaded(version, name, monkeypatch):
    circuit, data = dumped(version)
    assert load_circuits(data) == [circuit]
    before, after = data.split(b"RZGate")
    assert before[-NAME_OFFSET:].startswith(struct.pack("!H", len("RZGate")))
    forged = before[:-NAME_OFFSET] + struct.pack("!H", len(name)) + before[2 - NAME_OFFSET :] + name.encode() + after
    monkeypatch.delattr(qpy, "load")
    with pytest.raises(WireError, match=f"names {name}"):
        load_circuits(forged)


@pytest.mark.parametrize(("version", "text"), [(12, "13 or later"), (qpy.QPY_VERSION + 1, "Upgrade Qiskit")])
def test_other_versions_of_qpy_are_not_loaded(version, text):
    with pytest.raises(WireError, match=text):
        load_circuits(b"QISKIT%c%b" % (version, dumped(13)[1][7:]))


def test_the_providers_json_builds_no_object_that_it_names():
    named = {"__type__": "settings", "__module__": "qiskit.quantum_info.operators", "__class__": "Pauli"}
    text = {"pub_results": [], "metadata": {"x": named | {"__value__": {"data": "X"}}}}
    result = decode_result("sampler", json.dumps({"__type__": "PrimitiveResult", "__value__": text}).encode())
    assert result.metadata == {"x": {"data": "X"}}


def read(data):
    (answer,) = circuits.read_circuits({"circuit_b64": base64.b64encode(data).decode()}).values()
    return answer


def test_qpy_is_loaded_in_another_process_which_outlives_a_bad_piece(monkeypatch):
    circuit, data = dumped(13)
    monkeypatch.delattr(qpy, "load")
    assert isinstance(read(data[:60]), str)
    assert [each.qasm for each in read(data)] == [canonical_qasm(circuit)]


@pytest.mark.parametrize(("limit", "value"), [("seconds", 0.001), ("memory", 2**20)])
def test_a_child_that_passes_a_limit_gives_a_reason_and_is_replaced(monkeypatch, limit, value):
    stream = io.BytesIO()
    qpy.dump(QuantumCircuit(50_000), stream)
    with monkeypatch.context() as patch:
        patch.setattr(circuits, "_children", {})
        patch.setattr(circuits.LIMITS, limit, value)
        assert isinstance(read(stream.getvalue()), str)
    assert read(dumped(13)[1])[0].metadata == {"OR": "__setattr__"}
