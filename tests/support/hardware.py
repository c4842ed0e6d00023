"""Signing recorded counts as a run, as if a device of that name had just returned them."""

import json
import lzma
from types import SimpleNamespace

import numpy as np
from qiskit.primitives import BaseSamplerV2, BitArray, DataBin, PrimitiveJob, PrimitiveResult, SamplerPubResult

import attest
from provenance import load_qasm


def records(folder, source):
    with lzma.open(folder / "hardware" / f"{source}.jsonl.xz") as lines:
        return [json.loads(line) for line in lines]


def shots_of(counts):
    """By shot and classical bit."""
    table = np.frombuffer("".join(counts).encode(), np.uint8).reshape(len(counts), -1)[:, ::-1] - ord("0")
    return np.repeat(table, list(counts.values()), axis=0)


class Replay(BaseSamplerV2):
    """Returns the given shots, one table for each pub."""

    def __init__(self, name, tables, properties=None):
        self.backend, self._tables = _Device(name, properties), tables

    def run(self, pubs, *, shots=None):
        results = []
        for pub, table in zip(pubs, self._tables, strict=True):
            places = {each.name: [pub.circuit.find_bit(bit).index for bit in each] for each in pub.circuit.cregs}
            data = {name: BitArray.from_bool_array(table[..., on] > 0, order="little") for name, on in places.items()}
            results.append(SamplerPubResult(DataBin(**data, shape=table.shape[:-2])))
        job = PrimitiveJob(lambda: PrimitiveResult(results))
        job._submit()
        return job


class _Device:
    def __init__(self, name, properties):
        self.name = name
        self.properties = lambda: properties and SimpleNamespace(to_dict=lambda: properties)


def sign_records(found, path, key):
    jobs = {}
    for record in found:
        jobs.setdefault(record["job"], []).append(record)
    with attest.Run(path, key) as run:
        for job in jobs.values():
            sampler = run.wrap(
                Replay(job[0]["backend"].replace("ibm_", "fake_"), [shots_of(each["counts"]) for each in job])
            )
            sampler.run([load_qasm(each["qasm"]) for each in job]).result()
    return path
