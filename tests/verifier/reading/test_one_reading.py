"""Whatever is stored means one thing to every tool, or it is refused."""

import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from attest.signing import load_signer
from provenance.errors import InputError
from provenance.format.arrays import dump_array, load_array
from provenance.format.envelope import statement, unwrap
from provenance.format.records import decode, encode
from provenance.labels.records import COMMITMENT_PREDICATE
from provenance.qasm import load_qasm
from verifier.core.commitments import open_commitment

VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | st.text('a":,{\\'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab":'), inner, max_size=3),
    max_leaves=8,
)


@given(VALUES, VALUES, st.sampled_from(['"k"', '"\\u006b"']), st.sampled_from(["%s", "[%s]", '{"a":[1,%s]}']))
def test_a_key_counts_once_at_any_depth_and_in_any_spelling(first, second, key, around):
    text = around % f'{{"k":{json.dumps(first)},{key}:{json.dumps(second)}}}'
    with pytest.raises(InputError, match="key 'k' twice"):
        decode(text.encode(), object, "It")
    assert decode(json.dumps(first, indent=1).encode(), object, "It") == decode(encode(first), object, "It") == first


@pytest.mark.parametrize("name", ["payload", "Payload", "\u017fignatures", "payload_type", "dsseEnvelope"])
def test_a_policy_with_a_second_payload(demo, name):
    envelope = demo.trust["policy"].read_bytes().rstrip()
    assert unwrap(envelope[:-1] + b',"note":""}', "It") == unwrap(envelope, "It")
    with pytest.raises(InputError, match=name):
        unwrap(envelope[:-1] + f',"{name}":""}}'.encode(), "It")


@pytest.mark.parametrize(
    ("before", "name"), [("mediaType", "payload"), ("mediaType", "dsse_envelope"), ("payloadType", "PAYLOAD")]
)
def test_a_bundle_with_a_second_payload(demo, before, name):
    bundle = (demo.run / "attestations/seal.sigstore.json").read_text()
    with pytest.raises(InputError, match=name):
        unwrap(bundle.replace(f'"{before}"', f'"{name}":"","{before}"').encode(), "It")


def test_a_commitment_whose_subject_is_another_opening(demo):
    signer = load_signer(demo.key("custodian"))
    honest = open_commitment((demo.folder / "labels.commitment.json").read_bytes(), [signer.principal], "It").content
    with pytest.raises(InputError, match="another subject"):
        forged = signer.bundle(statement({"opening": "0" * 64}, COMMITMENT_PREDICATE, honest))
        open_commitment(forged, [signer.principal], "It")


@pytest.mark.parametrize("declared", ["bit[1] c; bit[1] _u63;", "input float[64] a; input float[64] a;"])
def test_a_name_that_a_circuit_declares_twice(declared):
    with pytest.raises(InputError, match="already"):
        load_qasm(f"OPENQASM 3.0; qubit q; {declared}")


NUMBERS = arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.unsigned_integer_dtypes()


@given(
    arrays.arrays(
        NUMBERS | arrays.floating_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
        elements={"allow_nan": False, "allow_infinity": False},
    )
)
def test_an_array_is_read_as_numpy_reads_it(array):
    for form in (array, array.T):
        np.save(stream := io.BytesIO(), form)
        np.testing.assert_array_equal(load_array(stream.getvalue(), "It"), form, strict=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"NUMPY\x01", b"NUMPY\x02"),
        (b"'<i8'", b"'=i8'"),
        (b"'<i8'", b"'int'"),
        (b"}" + b" " * 15, b"'descr': '<f8'} "),
        (b"v\x00{", b"n\x00{"),
    ],
)
def test_a_header_that_machines_read_differently(old, new):
    data = dump_array(np.arange(3))
    assert old in data
    with pytest.raises(InputError, match="header as NumPy writes it"):
        load_array(data.replace(old, new), "It")


def test_a_boolean_is_0_or_1():
    with pytest.raises(InputError, match="neither 0 nor 1"):
        load_array(dump_array([True, False])[:-1] + b"\x02", "It")
