"""Digests of arrays, and the .npy files that hold them in a run."""

import hashlib
import io
import math
import re
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenance.errors import InputError

Array: TypeAlias = NDArray[Any]
"""Of any type of element, as NumPy read it from a file or a user."""
Floats = NDArray[np.float64]

SIZE = rb"(?:0|[1-9][0-9]{0,17})"
HEADER = re.compile(
    rb"\x93NUMPY\x01\x00(?P<length>..)\{'descr': '(?P<dtype>\|[biu]1|[<>][iuf][248])', "
    rb"'fortran_order': (?P<fortran>False|True), 'shape': \((?P<shape>|%b,|%b(?:, %b){1,31})\), \} *\n"
    % (SIZE, SIZE, SIZE),
    re.DOTALL,
)
"""As NumPy writes it. Its parser takes more: keys given twice, and types whose size or order is the machine's."""


def array_digest(values: ArrayLike) -> str:
    """SHA-256 of an array's shape and values, whatever its type, memory order or byte order."""
    array = np.asarray(values)
    if array.dtype.kind == "c" and not array.imag.any():
        array = array.real
    if array.dtype.kind not in "biufc":
        raise InputError(f"Only arrays of numbers have a digest; this one holds {array.dtype}.")
    wide = array.astype("<c16" if array.dtype.kind == "c" else "<f8", order="C")
    with np.errstate(invalid="ignore"):
        if not np.array_equal(wide.astype(array.dtype), array, equal_nan=True):
            raise InputError("The array holds numbers that 64-bit floats cannot tell apart.")
    parts = wide.reshape(-1).view("<f8")
    parts += 0.0  # -0.0 becomes 0.0
    parts[np.isnan(parts)] = np.nan  # one bit pattern for all NaNs
    digest = hashlib.sha256(f"qattest-array {wide.dtype.kind} {list(array.shape)}\n".encode())
    digest.update(parts.data)
    return digest.hexdigest()


def kernel_digest(kernel: ArrayLike) -> str:
    """The digest of a kernel, which must be a matrix of finite real numbers."""
    matrix = np.asarray(kernel)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"A kernel is a real matrix; found {matrix.dtype} of shape {matrix.shape}.")
    _require_finite(matrix, "The kernel")
    return array_digest(matrix)


def dump_array(values: ArrayLike) -> bytes:
    """A little-endian, row-major .npy file."""
    array = np.asarray(values)
    if array.dtype.hasobject:
        raise InputError("Only arrays of numbers can be stored; this one holds objects.")
    little = array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
    return b"".join((_header(little.dtype.str, little.shape), little.reshape(-1).view(np.uint8).data))


@lru_cache(64)
def _header(dtype: str, shape: tuple[int, ...]) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": dtype, "fortran_order": False, "shape": shape})
    return stream.getvalue()


def load_array(data: bytes, what: str) -> Array:
    """A read-only view of a .npy file of finite numbers. Its header cannot make it allocate."""
    start = 10 + int.from_bytes(data[8:10], "little")
    if (header := _parse_header(data[:start])) is None or start > len(data):
        raise InputError(f"{what} is not a .npy file of real numbers, with a header as NumPy writes it.")
    dtype, shape, fortran = header
    if max(shape, default=0) > len(data) + 2**24 or math.prod(shape) * dtype.itemsize != len(data) - start:
        raise InputError(f"{what} declares the shape {shape}, which does not fit its size.")
    flat = np.frombuffer(data, dtype, offset=start)
    require_truth_values(flat, what)
    array = flat.reshape(shape, order="F" if fortran else "C")
    _require_finite(array, what)
    return array


@lru_cache(64)
def _parse_header(text: bytes) -> tuple[np.dtype[Any], tuple[int, ...], bool] | None:
    if not (header := HEADER.fullmatch(text)):
        return None
    shape = tuple(map(int, header["shape"].replace(b",", b" ").split()))
    return np.dtype(header["dtype"].decode()), shape, header["fortran"] == b"True"


def require_truth_values(array: Array, what: str) -> None:
    """A byte such as 2 in an array of booleans counts as 1 for some operations, and as 2 for others."""
    if array.dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
        raise InputError(f"{what} holds a boolean that is neither 0 nor 1.")


def _require_finite(array: Array, what: str) -> None:
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{what} holds {array[tuple(where)]} at {where}; every value must be finite.")
