"""Reading a job's result: the executor's bits, the older programs' objects, and their plain JSON with hex samples."""

import base64
import contextlib
import json
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from qiskit import primitives

from provenance.errors import WireError
from verifier.providers.ibm import client, wire
from verifier.providers.ibm.circuits import MAX_DECODED_BYTES, unzip

FLIPS = "measurement_flips."
ENDINGS = {"classified": "", "kerneled": "_iq", "avg_kerneled": "_avg_iq"}
"""Of the registers' names, by the kind of measurement."""


def decode_result(program: str, data: bytes) -> primitives.PrimitiveResult:
    content = json.loads(data)
    if program == "executor":
        result = executor_result(content)
    elif "results" in content:
        result = primitives.PrimitiveResult([*map(_plain_pub, content["results"])], content.get("metadata") or {})
    else:
        result = wire.revive(content)
    if not isinstance(result, primitives.PrimitiveResult):
        raise WireError("The job's result is not that of a V2 sampler or estimator.")
    return result


def executor_result(content: dict[str, Any]) -> Any:
    client.require_schema(content.get("schema_version"))
    room = MAX_DECODED_BYTES // 8  # a packed bit becomes a byte
    for each in _tensors(content):  # the client would unpack without limit
        with contextlib.suppress(zlib.error):
            room -= len(unzip(base64.b64decode(each["data"]), room))
    role, said = wire.role_of(content), wire.post_processor(content)
    if role == "estimator":
        return client.estimates(content)
    names = [name for item in content["data"] for name in item["results"]]
    if role is None and any(name.startswith(FLIPS) or name == "pauli_signs" for name in names):
        return primitives.PrimitiveResult(
            [_raw_pub(item["results"], content["schema_version"]) for item in content["data"]]
        )
    kinds = (kind for kind in ("avg_kerneled", "kerneled") if _complex(content, ENDINGS[kind]))
    notes = {"twirling": any(name.startswith(FLIPS) for name in names), "meas_type": next(kinds, "classified")}
    notes |= {"shots": 0, "options": {}} | {key: value for key, value in said.items() if value is not None}
    own = said.get("circuits_metadata") or [None] * len(content["data"])
    pubs = [_sampled(*pair, notes, content["schema_version"]) for pair in zip(content["data"], own, strict=True)]
    metadata = {"executor": content.get("metadata"), "options": notes["options"], "shots": notes["shots"]}
    return primitives.PrimitiveResult(pubs, metadata)


def _sampled(item: dict[str, Any], own: object, notes: dict[str, Any], schema: str) -> primitives.PubResult:
    """One pub of a sampler. The client is not asked, so that every version of it reads every sampler's job."""
    arrays = {name: wire.tensor(value, schema) for name, value in item["results"].items()}
    kind, fields, metadata = notes["meas_type"], {}, {"circuit_metadata": own or {}}
    for name in [name for name in arrays if name.startswith(FLIPS)]:
        arrays[name.removeprefix(FLIPS)] = arrays[name.removeprefix(FLIPS)] ^ arrays.pop(name)
    for name, array in arrays.items():
        if notes["twirling"]:  # the first axis runs over the random circuits
            metadata["num_randomizations"] = len(array)
            pooled = (*array.shape[1:-2], -1, array.shape[-1])
            array = array.mean(axis=0) if kind == "avg_kerneled" else np.moveaxis(array, 0, -3).reshape(pooled)
        shape = array.shape[: -1 if kind == "avg_kerneled" else -2]
        packed = primitives.BitArray.from_bool_array(array, order="little") if kind == "classified" else array
        fields[name.removesuffix(ENDINGS[kind])] = packed
    if timing := {key: value for key, value in (item.get("metadata") or {}).items() if value}:
        metadata["compilation"] = timing
    return primitives.PubResult(primitives.DataBin(shape=shape, **fields), metadata)


def _complex(content: dict[str, Any], suffix: str) -> bool:
    arrays = (pair for item in content["data"] for pair in item["results"].items())
    return any(name.endswith(suffix) and array["dtype"].startswith("c") for name, array in arrays)


def _tensors(value: object) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and isinstance(value.get("data"), str) and "shape" in value:
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def _raw_pub(arrays: dict[str, Any], schema: str) -> primitives.PubResult:
    """Of a bare executor program with random circuits: only its author knows how the arrays combine."""
    return primitives.PubResult(primitives.DataBin(**{name: wire.tensor(v, schema) for name, v in arrays.items()}))


def _plain_pub(pub: dict[str, Any]) -> primitives.PubResult:
    fields = {name: _bits(v) if isinstance(v, dict) else np.asarray(v, dtype=float) for name, v in pub["data"].items()}
    shape = fields.get("evs", next(iter(fields.values()))).shape
    return primitives.PubResult(primitives.DataBin(shape=shape, **fields), pub.get("metadata") or {})


def _bits(register: dict[str, Any]) -> primitives.BitArray:
    samples, width = np.asarray(register["samples"], dtype=object), int(register["num_bits"])
    size, numbers = -(-width // 8), [int(sample, 16) for sample in samples.flat]
    if size * len(numbers) > MAX_DECODED_BYTES or any(number >> width for number in numbers):
        raise WireError(f"The samples of a register do not fit its {width:,} bits.")
    packed = b"".join(number.to_bytes(size) for number in numbers)
    return primitives.BitArray(np.frombuffer(packed, np.uint8).reshape(*samples.shape, size), width)
