"""One sampler job from QASM3 files, as `qattest submit` makes it."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from attest.jobs.backends import sampler_for
from provenance.errors import InputError
from provenance.files import StrPath
from provenance.format.arrays import Floats
from provenance.jobs.inputs import input_names
from provenance.qasm import read_circuit
from verifier.jobs import loaded_jobs

if TYPE_CHECKING:
    from attest.run import Run

SHOWN = 8

Source = tuple[QuantumCircuit, dict[str, Floats]]


def read_sources(paths: Sequence[StrPath], values: StrPath | None) -> list[Source]:
    """Each circuit with its values, by parameter, from the columns of one table that are named for its inputs."""
    circuits = [read_circuit(path) for path in paths]
    for path, circuit in zip(paths, circuits, strict=True):
        if not circuit.num_clbits:
            raise InputError(f"{path} measures nothing, so its result would be empty.")
        if circuit.num_parameters and values is None:
            raise InputError(f"{path} has inputs. Give --values, a table with a column for each of them.")
    inputs = [input_names(path) for path in paths]
    columns = {} if values is None else _columns(values, list(dict.fromkeys(name for own in inputs for name in own)))
    return [
        (circuit, {parameter.name: columns[name] for parameter, name in zip(circuit.parameters, own, strict=True)})
        for circuit, own in zip(circuits, inputs, strict=True)
    ]


def _columns(path: StrPath, names: list[str]) -> dict[str, Floats]:
    from provenance.tables import read_table

    if not names:
        raise InputError(f"No circuit has an input, so {path} has no use. Leave --values out.")
    table = read_table(path)
    found = [table.find(name) for name in names]
    if len(set(found)) < len(names):
        raise InputError(f"Two inputs have names that differ only in letter case, and {path} has one column for both.")
    rows = table.numbers(found)
    if not len(rows):
        raise InputError(f"{path} has no row of values.")
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise InputError(f"Row {row + 1} of {path} has no finite value for {names[column]}.")
    return dict(zip(names, rows.T, strict=True))


def start_job(run: "Run", sources: Sequence[Source], backend: Any, shots: int, level: int | None) -> None:
    """With no `level`, the circuits are sent as they are."""
    pubs = []
    for source, columns in sources:
        circuit = source if level is None else run.transpile(source, backend, optimization_level=level)
        # The compiler may drop an input that changes no outcome.
        names = [parameter.name for parameter in circuit.parameters]
        pubs.append((circuit, np.column_stack([columns[name] for name in names]) if names else None))
    run.wrap(sampler_for(backend, None)).run(pubs, shots=shots)


def summary(run: "Run") -> tuple[list[str], bool]:
    """Lines that say how each job ended, with its commonest outcomes; and whether all jobs have a result."""
    lines, jobs = [], loaded_jobs(run.evidence())
    for job in jobs:
        record = job.record
        lines.append(f"{job.name}: {record.id} on {record.request.backend.name}, {record.status}. {record.error or ''}")
        for index, pub in enumerate(islice(job.result(), SHOWN) if record.status == "done" else ()):
            for name, bits in pub.data.items():
                if isinstance(bits, BitArray) and not bits.shape:
                    counts = Counter(bits.get_counts()).most_common()
                    shown = ", ".join(f"{outcome} {count}" for outcome, count in counts[:SHOWN])
                    lines.append(f"  pub {index}, {name}: {shown}{', ...' if counts[SHOWN:] else ''}")
    return [line.rstrip() for line in lines], all(job.record.status == "done" for job in jobs)
