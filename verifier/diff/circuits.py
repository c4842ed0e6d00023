"""Whether the circuits of two runs are the same text, equivalent, or different."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from provenance.format.arrays import Floats
from provenance.format.qubit_layout import Layout
from provenance.jobs import Transpile
from provenance.kernels.records import KernelCircuit
from verifier.core.evidence import Evidence
from verifier.decoded.jobs import jobs_of
from verifier.diff.changes import Change, Comparison, Status
from verifier.diff.pubs import pairing

MAX_PROOFS = 100


@dataclass(frozen=True)
class Pair:
    """Two circuits by digest, and in what sense they should agree."""

    what: str
    circuits: tuple[str, str]
    relation: str = "outcomes"
    observables: tuple[str | None, str | None] = (None, None)


def circuits(runs: Comparison) -> Iterator[Change]:
    uses: defaultdict[Pair, list[tuple[str, Floats | None]]] = defaultdict(list)
    for stage, pair, values in _pairs(runs):
        uses[pair].append((stage, values))
    layouts, proofs = (_layouts(runs.first), _layouts(runs.second)), 0
    for pair, used in uses.items():
        change = Change("circuit", used[0][0], "same", "the same text", len(used))
        if pair.circuits[0] == pair.circuits[1]:
            if pair.observables[0] != pair.observables[1]:
                change = replace(change, status="different", message="the same circuit, with other observables")
        elif (proofs := proofs + 1) > MAX_PROOFS:
            message = f"other texts, past the limit of {MAX_PROOFS} pairs that are tested for equivalence"
            change = replace(change, status="undecided", message=message)
        else:
            rows = [values.reshape(-1, values.shape[-1]) for _, values in used if values is not None and values.size]
            status, why = _prove(runs, pair, layouts, np.concatenate(rows) if rows else None)
            message = f"{pair.what}: {pair.circuits[0][:12]}, then {pair.circuits[1][:12]}. {why}"
            change = replace(change, status=status, message=message)
        yield change


def _pairs(runs: Comparison) -> Iterator[tuple[str, Pair, Floats | None]]:
    for stage, ours, theirs in runs.records(KernelCircuit):
        written, compiled = (ours.written, theirs.written), (ours.compiled, theirs.compiled)
        yield stage, Pair("the feature map", written, "kernel"), None
        if ours.overlap == theirs.overlap and compiled != written:  # or else the shots differ, which is reported
            yield stage, Pair("the compiled map", compiled, "outcomes" if ours.overlap else "kernel"), None
    sources = [{c.compiled: (name, c.source) for name, c in _claims(run)} for run in (runs.first, runs.second)]
    for one, other in pairing(runs).pairs:
        ran = one.pub.circuit, other.pub.circuit
        if ran[0] in sources[0] and ran[1] in sources[1]:
            stage, source = sources[0][ran[0]]
            yield stage, Pair("the circuit as written", (source, sources[1][ran[1]][1])), None
        observables = one.pub.observables, other.pub.observables
        yield one.job.name, Pair("the circuit that ran", ran, observables=observables), one.values
    used = [
        {pub.circuit for job in jobs_of(run) for pub in job.record.request.pubs} for run in (runs.first, runs.second)
    ]
    idle = [[digest for digest in known if digest not in ran] for known, ran in zip(sources, used, strict=True)]
    for mine, yours in zip(idle[0], idle[1], strict=False):  # compiled, and never run
        stage, source = sources[0][mine]
        yield stage, Pair("the circuit as written", (source, sources[1][yours][1])), None
        yield stage, Pair("the circuit as compiled", (mine, yours)), None


def _claims(run: Evidence) -> list[tuple[str, Transpile]]:
    return [(stage.name, stage.record(Transpile)) for stage in run.of_kind(Transpile)]


def _layouts(run: Evidence) -> dict[str, Layout]:
    records: list[Transpile | KernelCircuit] = [stage.record(KernelCircuit) for stage in run.of_kind(KernelCircuit)]
    records += [claim for _, claim in _claims(run)]
    return {record.compiled: record.layout for record in records if record.layout}


def _prove(
    runs: Comparison, pair: Pair, layouts: tuple[dict[str, Layout], dict[str, Layout]], values: Floats | None
) -> tuple[Status, str]:
    from provenance.jobs.objects import load_observables
    from verifier.equivalence import check_equivalence

    sides = [
        (run.circuit(digest), known.get(digest), load_observables(run.shared(observables)) if observables else None)
        for run, digest, known, observables in zip(
            (runs.first, runs.second), pair.circuits, layouts, pair.observables, strict=True
        )
    ]
    # A layout places the reference within the candidate, so the narrower circuit is the reference.
    swapped = sides[0][0].num_qubits > sides[1][0].num_qubits
    (reference, start, asked), (candidate, end, also_asked) = sides[::-1] if swapped else sides
    if pair.relation == "kernel" and reference.num_parameters != candidate.num_parameters:
        return "different", "They take different numbers of features."
    if asked is not None and also_asked is not None and asked.shape != also_asked.shape:
        return "different", "They have different numbers of observables."
    result = check_equivalence(
        reference,
        candidate,
        pair.relation,
        layout=_between(start, end, reference.num_qubits, candidate.num_qubits),
        values=values,
        observables=asked,
        candidate_observables=also_asked,
    )
    names = ("the second", "the first") if swapped else ("the first", "the second")
    return result.status, result.message.replace("the reference", names[0]).replace("the candidate", names[1])


def _between(start: Layout | None, end: Layout | None, width: int, other_width: int) -> Layout | None:
    """From one compilation of a source to another. Qubits that hold none of the source take the places left."""
    if not (known := start or end):
        return None
    source = tuple(range(len(known.initial)))
    start, end = start or Layout(source, source), end or Layout(source, source)

    def moved(ours: tuple[int, ...], theirs: tuple[int, ...]) -> tuple[int, ...]:
        places = dict(zip(ours, theirs, strict=False))
        spare = iter(sorted(set(range(other_width)) - set(places.values())))
        return tuple(places[qubit] if qubit in places else next(spare, -1) for qubit in range(width))

    return Layout(moved(start.initial, end.initial), moved(start.final, end.final))
