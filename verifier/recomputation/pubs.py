"""One pub of a job, with its values and its shots as tables."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from provenance.errors import EvidenceError
from provenance.format.arrays import Floats
from provenance.jobs import StoredJob
from provenance.jobs.records import Pub
from verifier.core.evidence import Evidence
from verifier.decoded.jobs import jobs_of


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
        circuit, shape = run.circuit(self.record.circuit), (len(self.rows), self.job.shots(self.index))
        table = np.zeros((*shape, circuit.num_clbits), np.uint8)
        filled = np.zeros(circuit.num_clbits, bool)
        for register in circuit.cregs:
            packed = self.job.results[self.index][register.name]
            bits = np.unpackbits(packed.reshape(*shape, packed.shape[-1])[..., ::-1], -1, register.size, "little")
            places = np.array([circuit.find_bit(bit).index for bit in register], np.intp)
            if (table[..., places[filled[places]]] != bits[..., filled[places]]).any():
                raise EvidenceError(f"Two registers of {self} share a bit, but differ on its value.")
            table[..., places], filled[places] = bits, True
        return table

    def __str__(self) -> str:
        return f"pub {self.index} of {self.job.name}"


def finished_pubs(run: Evidence) -> list[PubRef]:
    return [PubRef(job, index) for job in jobs_of(run) if job.results for index in range(len(job.values))]
