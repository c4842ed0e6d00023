"""Digests of arrays, and the .npy files that hold them in a run."""

import hashlib
import io
import math
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from provenance.errors import InputError

Floats = NDArray[np.float64]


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
    stream = io.BytesIO()
    np.save(stream, array.astype(array.dtype.newbyteorder("<"), order="C", copy=False), allow_pickle=False)
    return stream.getvalue()


def load_array(data: bytes, what: str) -> NDArray[Any]:
    """A read-only view of a .npy file of finite numbers. Its header cannot make it allocate."""
    stream = io.BytesIO(data)
    try:
        npy.read_magic(stream)
        shape, fortran, dtype = npy.read_array_header_1_0(stream)
    except Exception as error:  # NumPy's header parser raises a wide range of errors
        raise InputError(f"{what} is not a .npy file: {error}") from None
    if dtype.kind not in "biuf":
        raise InputError(f"{what} must hold real numbers; found {dtype}.")
    sizes_fit = all(0 <= size <= len(data) + 2**24 for size in shape)
    if not sizes_fit or math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise InputError(f"{what} declares the shape {shape}, which does not fit its size.")
    array = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape, order="F" if fortran else "C")
    _require_finite(array, what)
    return array


def _require_finite(array: NDArray[Any], what: str) -> None:
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{what} holds {array[tuple(where)]} at {where}; every value must be finite.")
