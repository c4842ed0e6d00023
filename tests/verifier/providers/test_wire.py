"""IBM returns what the operator wrote, so decoding it must build nothing that the data names."""

import io
import json
import struct

import pytest
from qiskit import QuantumCircuit, qpy

from provenance.errors import WireError
from verifier.providers.ibm import wire
from verifier.providers.ibm.circuits import NAME_OFFSET, VERSIONS, load_circuits


def dumped(version):
    """With text that spells forbidden names, and is no instruction."""
    circuit, stream = QuantumCircuit(1, 1, name="QuantumVolume", metadata={"OR": "__setattr__"}), io.BytesIO()
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.rz(0.5, 0)
    qpy.dump(circuit, stream, version=version)
    return circuit, stream.getvalue()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", ["QuantumVolume", "OR", "random", "__setattr__"])
def test_qpy_that_names_anything_but_an_instruction_of_a_device_is_not_loaded(version, name, monkeypatch):
    circuit, data = dumped(version)
    assert load_circuits(data) == [circuit]
    before, after = data.split(b"RZGate")
    assert before[-NAME_OFFSET:].startswith(struct.pack("!H", len("RZGate")))
    forged = before[:-NAME_OFFSET] + struct.pack("!H", len(name)) + before[2 - NAME_OFFSET :] + name.encode() + after
    monkeypatch.delattr(qpy, "load")
    with pytest.raises(WireError, match=f"names {name}"):
        load_circuits(forged)


@pytest.mark.parametrize("version", [12, 19])
def test_other_versions_of_qpy_are_not_loaded(version):
    with pytest.raises(WireError, match="not QPY of a version"):
        load_circuits(b"QISKIT%c%b" % (version, dumped(13)[1][7:]))


def test_the_providers_json_builds_no_object_that_it_names():
    named = {"__type__": "settings", "__module__": "qiskit.quantum_info.operators", "__class__": "Pauli"}
    text = {"pub_results": [], "metadata": {"x": named | {"__value__": {"data": "X"}}}}
    result = wire.decode_result("sampler", json.dumps({"__type__": "PrimitiveResult", "__value__": text}).encode())
    assert result.metadata == {"x": {"data": "X"}}
