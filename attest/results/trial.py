"""What a policy would have to say in order to require the results of a trial run, for its owner to read."""

import json
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from provenance.errors import InputError
from provenance.files import StrPath
from provenance.format.records import sha256
from provenance.jobs import Job, Transpile
from provenance.qasm import canonical_qasm, load_qasm, read_circuit
from provenance.results.operators import Operator, to_pairs
from provenance.results.records import Conclusion, Derivation, Extrapolation, Measured, Subspace, Sum, method_of
from provenance.settings import toml_text
from verifier.toolkit import Deriver, Evidence, Floor, Prover, examine, skeleton, stated, uses_of


class Trial(NamedTuple):
    files: dict[str, bytes]
    circuits: list[str]
    sections: str
    """The TOML of `[results.NAME]` and `[bounds]`."""


def read_trial(path: StrPath, signer: str, circuits: Sequence[StrPath] = ()) -> Trial:
    """`circuits` are sources that the run may not hold."""
    appraisal = examine(path, signer=signer)
    if appraisal.case is None or not appraisal.verdict:
        raise InputError(f"The trial run does not verify. {appraisal.verdict.findings[0].message}")
    run = appraisal.case.run
    conclusions = [stage.record(Conclusion) for stage in run.of_kind(Conclusion)]
    if not conclusions:
        raise InputError("The trial run declares no result. Add run.conclude to its program, and run it again.")
    draft = _Draft(run, conclusions, [canonical_qasm(read_circuit(each)).encode() for each in circuits])
    sections = {f"results.{each.name}": draft.settings(each) for each in conclusions}
    text = "".join(_table(name, settings) + "\n" for name, settings in sections.items())
    return Trial(draft.files, list(draft.names.values()), text + draft.bounds())


def _table(name: str, settings: dict[str, object]) -> str:
    return f"[{name}]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items())


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml_text(key)} = {toml_text(each)}" for key, each in value.items()) + " }"
    return toml_text(value)


class _Draft:
    def __init__(self, run: Evidence, conclusions: list[Conclusion], given: list[bytes]) -> None:
        self._run, self._deriver = run, Deriver(run)
        self._points = {name: point.derivation for each in conclusions for name, point in each.named().items()}
        self._texts = {sha256(text): text for text in given}
        self._origins = self._approve()
        sources = dict.fromkeys(source for source, _ in self._origins.values())
        self.names = {source: f"circuits/circuit-{number}.qasm" for number, source in enumerate(sources, 1)}
        self.files = {name: self._read(source) for source, name in self.names.items()}
        sums = (each for each in self._points.values() if isinstance(each, Sum))
        self._apart = {name.partition("[")[0] for each in sums if len(self._states(each)) > 1 for name in each.of}

    def _read(self, digest: str) -> bytes:
        return self._texts.get(digest) or self._run.shared(digest)

    def _approve(self) -> dict[str, tuple[str, tuple[float, ...] | None]]:
        """For each circuit that ran, one of as few sources as cover them all, and the values bound into it."""
        load, claims = cache(lambda digest: load_qasm(self._read(digest).decode())), self._run.of_kind(Transpile)
        prover, declared = Prover(load, self._read, None), {}
        for claim in (stage.record(Transpile) for stage in claims):
            prover.declare(claim)
            declared[claim.compiled] = claim.source
        jobs = {pub.job.name: pub.job for pub in self._deriver.pubs.values()}
        uses = uses_of(((name, job.record.request, job.values) for name, job in jobs.items()), self._read)
        for use in uses:
            prover.notice(use)
        own = {use.circuit: declared.get(use.circuit, use.circuit) for use in uses}
        measured = (each for each in self._points.values() if isinstance(each, Measured))
        read = {self._deriver.pubs[r.job, r.pub].record.circuit for each in measured for r in each.readings}
        sources, origins = list(self._texts), {}
        for use in sorted(
            uses, key=lambda use: (not load(own[use.circuit]).num_parameters, load(own[use.circuit]).size())
        ):
            origin = prover.origin(use, sources) if sources else None
            if origin is None and use.layout and use.circuit not in declared:
                raise InputError(
                    f"The run lacks the source that {use.where} was compiled from. Give it with --circuit."
                )
            if origin is None:
                gates = skeleton(load(own[use.circuit]))
                alike = {each for each in sources if skeleton(load(each)) == gates}
                if alike and not {own[use.circuit], *alike} <= {*(own[each] for each in read), *self._texts}:
                    raise InputError("The run seems to bind values into one circuit. Give that one with --circuit.")
                sources.append(own[use.circuit])
            origins[use.circuit] = (origin.source, origin.values) if origin else (sources[-1], None)
        return origins

    def _states(self, derivation: Derivation) -> set[tuple[str, tuple[float, ...]]]:
        if isinstance(derivation, Sum | Extrapolation):
            return {state for name in derivation.of for state in self._states(self._points[name])}
        parts = self._deriver.derive(derivation, {}).parts[:1]
        origins = ((self._origins[part.pub.record.circuit], part) for part in parts)
        return {(source, bound or tuple(part.parameters[0].tolist())) for (source, bound), part in origins}

    def settings(self, conclusion: Conclusion) -> dict[str, object]:
        every = [point.derivation for point in conclusion.points]
        first, file = every[0], f"results/{conclusion.name}.json"
        settings: dict[str, object] = {"points": len(every)} if conclusion.curve else {}
        if isinstance(first, Sum | Extrapolation):
            of = {name.removesuffix("[0]" * conclusion.curve): number for name, number in first.of.items()}
            if isinstance(first, Sum):
                one_state = all(len(self._states(each)) < 2 for each in every)
                return {"sum_of": of, "offset": first.offset, "one_state": one_state} | settings
            settings["extrapolate"] = of
        if isinstance(first, Subspace) and len(first.configurations) == 2:
            self.files[file] = self._run.shared(first.hamiltonian)
            return {"integrals": file}
        operators = [self._operator(each) for each in every]
        width = max(each.width for each in operators)
        lists = [to_pairs(each, width) for each in operators]
        self.files[file] = json.dumps(lists if len(set(operators)) > 1 else lists[0]).encode() + b"\n"
        sampled = isinstance(first, Measured) and first.statistic != "mean"
        settings = {"objective" if sampled else "observable": file, "method": method_of(first)} | settings
        if isinstance(first, Measured) and first.cvar:
            settings |= {"cvar": first.cvar, "best": "max" if first.statistic == "max" else "min"}
        states = [state for each in every for state in self._states(each)]
        if len(self.names) > 1 and len({source for source, _ in states}) == 1:
            settings["circuit"] = self.names[states[0][0]]
        if (conclusion.curve or conclusion.name in self._apart) and len(states) == len(every) and states[0][1]:
            settings["values"] = [values for _, values in states]
        return settings

    def _operator(self, derivation: Derivation) -> Operator:
        if isinstance(derivation, Sum | Extrapolation):
            return self._operator(self._points[next(iter(derivation.of))])
        return self._deriver.operator(
            derivation.observable if isinstance(derivation, Measured) else derivation.hamiltonian
        )

    def bounds(self) -> str:
        """A bound that is looser than the default is left as a comment: only the owner widens what passes."""
        measured = (each for each in self._points.values() if isinstance(each, Measured))
        pubs = [self._deriver.pubs[reading.job, reading.pub] for each in measured for reading in each.readings]
        backends = {stage.record(Job).request.backend.name for stage in self._run.of_kind(Job)}
        text = _table("bounds", {"backends": sorted(backends)})
        if shots := [pub.job.shots(pub.index) for pub in pubs if not pub.record.observables]:
            text += "# " * (min(shots) < Floor().shots) + f"min_shots = {min(shots)}\n"
        if precisions := [stated(self._run, pub).precision for pub in pubs if pub.record.observables]:
            text += "# " * (max(precisions) > Floor().precision) + f"max_precision = {float(max(precisions))!r}\n"
        return text
