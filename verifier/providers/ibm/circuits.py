"""Turning the QPY in IBM's record of a job into canonical text, in a child process with limits.

This is part of fetching. A check sees only the text, so no QPY is loaded in the verifier's own process, and none from
a run folder at all. The child has limited memory and time, can write to no file, and is given no credentials.
"""

import atexit
import base64
import contextlib
import json
import os
import subprocess
import sys
import threading
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from provenance.errors import InputError, LimitError, WireError
from provenance.format.records import decode, sha256
from verifier.core.fetched import Circuits, CircuitText
from verifier.providers.ibm.qpy import LENGTH

MAX_DECODED_BYTES = 2**30
QPY_KEYS = ("b64_data", "circuit_b64", "circuit_base64")
"""Where the executor's schemas and a samplex keep QPY."""


@dataclass
class Limits:
    memory: int = 4 * 2**30
    seconds: float = 300
    """For all the circuits of one job."""


LIMITS = Limits()


def unzip(data: bytes, limit: int = MAX_DECODED_BYTES) -> bytes:
    stream = zlib.decompressobj()
    unpacked = stream.decompress(data, limit + 1)
    if len(unpacked) > limit:
        raise LimitError(f"A part of the job unpacks to more than the limit of {MAX_DECODED_BYTES:,} bytes.")
    return unpacked


def look_up(circuits: Circuits, blob: str) -> list[CircuitText]:
    found = circuits.get(sha256(blob.encode()), "A circuit of the job was not decoded when it was fetched.")
    if isinstance(found, str):
        raise WireError(found)
    return found


def read_circuits(params: object) -> Circuits:
    """Every piece of QPY in a job's inputs, decoded. A failure is kept as its reason, for a check to hold on."""
    blobs = dict.fromkeys(_blobs(params))
    if not blobs:
        return {}
    with _lock:
        if (child := _children.get(os.getpid())) is None or child.ended:
            child = _children[os.getpid()] = _Child()
        return dict(zip((sha256(blob.encode()) for blob in blobs), child.read(list(blobs)), strict=True))


def _blobs(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            if name != "passthrough_data":
                yield from _blobs(item, QPY_KEYS[0] if value.get("__type__") == "QuantumCircuit" != item else name)
    elif isinstance(value, list):
        for item in value:
            yield from _blobs(item)
    elif isinstance(value, str) and key in QPY_KEYS:
        yield value
    elif isinstance(value, str) and value.startswith("{") and "circuit_base64" in value:  # a samplex is JSON in JSON
        with contextlib.suppress(ValueError, RecursionError):
            yield from _blobs(json.loads(value))


class _Child:
    """It serves one job after another, as importing Qiskit costs more than most of them."""

    def __init__(self) -> None:
        code = f"from verifier.providers.ibm.qpy import serve; serve({LIMITS.memory})"
        environment = {name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
        environment |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-B", "-c", code],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )
        atexit.register(self.end)

    @property
    def ended(self) -> bool:
        return self.process.poll() is not None

    def end(self) -> None:
        self.process.kill()
        with contextlib.suppress(OSError), self.process:  # closes the pipes, and waits
            pass

    def read(self, blobs: list[str]) -> list[list[CircuitText] | str]:
        timer = threading.Timer(LIMITS.seconds, self.process.kill)
        timer.start()
        answers: list[list[CircuitText] | str] = []
        try:
            for blob in blobs:
                answers.append(self._ask(blob))
        except (OSError, EOFError, InputError):
            self.end()
        except BaseException:  # an answer may still be on its way, and would be taken for the next job's
            self.end()
            raise
        finally:
            timer.cancel()
        stopped = (
            f"Decoding the job's circuits crashed, or passed the limit of {LIMITS.memory / 2**30:g} GiB "
            f"or {LIMITS.seconds:g} s."
        )
        return answers + [stopped] * (len(blobs) - len(answers))

    def _ask(self, blob: str) -> list[CircuitText] | str:
        try:
            data = base64.b64decode(blob)
            data = data if data.startswith(b"QISKIT") else unzip(data)
        except LimitError as error:
            return str(error)
        except (ValueError, zlib.error):
            return "A circuit of the job does not decode: it is not QPY in base 64."
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(LENGTH.pack(len(data)) + data)
        self.process.stdin.flush()
        head = self.process.stdout.read(LENGTH.size)
        if len(head) < LENGTH.size or (size := LENGTH.unpack(head)[0]) > MAX_DECODED_BYTES:
            raise EOFError
        return decode(self.process.stdout.read(size), list[CircuitText] | str, "An answer")  # type: ignore[arg-type]


_lock = threading.Lock()
_children: dict[int, _Child] = {}
"""By the id of its parent, as a forked process must not share the pipes."""
