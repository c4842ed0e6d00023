"""One pub of a job, with its values and its shots as tables."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from provenance.errors import EvidenceError
from provenance.format.arrays import Floats
from provenance.jobs import StoredJob
from provenance.jobs.records import Pub
from verifier.core.evidence import Evidence
from verifier.decoded.jobs import jobs_of

Bytes = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class PubRef:
    job: StoredJob
    index: int

    @property
    def record(self) -> Pub:
        return self.job.record.request.pubs[self.index]

    @property
    def key(self) -> tuple[str, int]:
        return self.job.name, self.index

    @property
    def rows(self) -> Floats:
        """One row for each set of values that has a result."""
        values = self.job.values[self.index]
        once = not (values.shape[-1] or self.record.observables or self.job.record.results[self.index].shape)
        return values.reshape(1 if once else math.prod(values.shape[:-1]), values.shape[-1])

    def bits(self, run: Evidence) -> NDArray[np.uint8]:
        """A sampler's results by row, shot and classical bit of the circuit. A bit in no register reads 0."""
        return self._by_bit(run, _unpacked, self.job.shots(self.index))

    def columns(self, run: Evidence) -> NDArray[np.uint8]:
        """As `bits` in an eighth of the room: by row and classical bit, with eight shots to a byte."""
        return self._by_bit(run, _transposed, -(-self.job.shots(self.index) // 8)).swapaxes(1, 2)

    def _by_bit(self, run: Evidence, spread: Callable[[Bytes, int], Bytes], length: int) -> Bytes:
        circuit, arrays = run.circuit(self.record.circuit), self.job.results[self.index]
        shape, registers = (len(self.rows), self.job.shots(self.index)), circuit.cregs
        shots = (arrays[register.name] for register in registers)
        parts = [
            spread(packed.reshape(*shape, packed.shape[-1])[..., ::-1], len(r))
            for packed, r in zip(shots, registers, strict=True)
        ]
        if len(parts) == 1 and registers[0][:] == list(circuit.clbits):
            return parts[0]
        table, filled = np.zeros((shape[0], length, circuit.num_clbits), np.uint8), np.zeros(circuit.num_clbits, bool)
        for register, bits in zip(registers, parts, strict=True):
            places = np.array([circuit.find_bit(bit).index for bit in register], np.intp)
            if (table[..., places[filled[places]]] != bits[..., filled[places]]).any():
                raise EvidenceError(f"Two registers of {self} share a bit, but differ on its value.")
            table[..., places], filled[places] = bits, True
        return table

    def __str__(self) -> str:
        return f"pub {self.index} of {self.job.name}"


def _unpacked(shots: Bytes, width: int) -> Bytes:
    return np.unpackbits(shots, -1, width, "little")


def _transposed(shots: Bytes, width: int) -> Bytes:
    planes = np.ascontiguousarray(shots.swapaxes(1, 2))
    packed = np.stack([np.packbits(planes & (1 << bit), axis=-1) for bit in range(8)], axis=2)
    return packed.reshape(len(shots), 8 * shots.shape[2], packed.shape[-1])[:, :width].swapaxes(1, 2)


def finished_pubs(run: Evidence) -> list[PubRef]:
    return [PubRef(job, index) for job in jobs_of(run) if job.results for index in range(len(job.values))]
