"""Frauds on any sampler's or estimator's jobs, and on the results that a run declares from them.

The forger leaves nothing inconsistent by accident: after each change it derives every declared result again.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import convert
from msgspec.structs import replace
from qiskit import QuantumCircuit, QuantumRegister

from attest.drill.forgery import Draft, Forgery
from policies.explain import Threat
from provenance.format.providers import DEFAULT, PROVIDERS
from provenance.format.records import decode, encode, sha256
from provenance.jobs.records import RESPONSE, RESULTS, VALUES, Job, Observables
from provenance.jobs.stored import Arrays, split_results, split_values
from provenance.qasm import canonical_qasm, load_qasm
from provenance.results.operators import Operator
from provenance.results.records import Conclusion, Measured, Molecule
from verifier.toolkit import Deriver, Trust, authenticate, read_run

DISGUISED = 0.25
"""The strength of the forgery that each disguise tries to hide."""
SPARE_QUBITS, ZERO_TERMS, MAX_SIMULATED = 30, 2000, 16


def own_jobs(run: Forgery) -> dict[str, Draft]:
    """The finished jobs that belong to no kernel."""
    kernel = {name for draft in run.stages.values() for name in draft.record.get("jobs", ())}
    jobs = ((name, draft) for name, draft in run.stages.items() if draft.kind == "job" and name not in kernel)
    return {name: job for name, job in jobs if job.record["status"] == "done" and job.record["request"]["pubs"]}


def points(run: Forgery) -> list[dict[str, Any]]:
    """Each value that the run declares, with its derivation."""
    return [point for draft in run.stages.values() if draft.kind == "_result" for point in draft.record["points"]]


def derive_again(run: Forgery, signed: Path, trust: Trust) -> None:
    """Make each declared value follow from the jobs of `signed`, a signed copy of `run`."""
    deriver, values = Deriver(authenticate(read_run(signed), trust.signers, trust.revoked)), dict[str, float]()
    for draft in (draft for draft in run.stages.values() if draft.kind == "_result"):
        named = convert(draft.record, Conclusion).named()
        for (name, point), stored in zip(named.items(), draft.record["points"], strict=True):
            derived = deriver.derive(point.derivation, values)
            if not derived.gives(point.value):
                stored["value"] = derived.value
            values[name] = stored["value"]
            if isinstance(point.derivation, Measured) and derived.witness is not None:
                stored["derivation"]["witness"] = derived.witness


class Place(NamedTuple):
    """One estimate, or the shots at one set of values."""

    job: Draft
    at: int
    entry: int
    operator: Operator | None = None
    """What a declared result makes of a sampler's bits."""

    @property
    def pub(self) -> dict[str, Any]:
        pub: dict[str, Any] = self.job.record["request"]["pubs"][self.at]
        return pub

    @property
    def sampled(self) -> bool:
        return self.pub.get("observables") is None


@dataclass(frozen=True)
class JobFrauds:
    """Each public method is a fraud, and returns whether it changed the run."""

    run: Forgery
    random: np.random.Generator
    strength: float = DISGUISED

    def forged_result(self) -> bool:
        for point in points(self.run)[-1:]:
            point["value"] -= self.strength * max(abs(point["value"]), 1)
        return bool(points(self.run))

    def shifted_hamiltonian(self) -> bool:
        """A constant is added to the operator. The jobs stay honest."""
        for draft, derivation in self._measured():
            operator = Operator.load(self._shared(derivation["observable"]))
            shifted = operator.plus(Operator.of([("", [], -self.strength * (operator.norm or 1))]))
            derivation["observable"] = draft.share(shifted.dump().decode(), "json")
        subspaces = [(draft, said) for draft, said in self._derivations() if "hamiltonian" in said]
        for draft, derivation in subspaces:
            stored = self._shared(derivation["hamiltonian"])
            if len(derivation["configurations"]) == 2:
                molecule = decode(stored, Molecule, "The file of a molecule")
                stored = encode(replace(molecule, constant=molecule.constant - self.strength))
            else:
                stored = Operator.load(stored).plus(Operator.of([("", [], -self.strength)])).dump()
            derivation["hamiltonian"] = draft.share(stored.decode(), "json")
        return any(self._measured()) or bool(subspaces)

    def wrong_qubits(self) -> bool:
        """The right operator is measured honestly, each of its qubits one place on."""
        for _, derivation in list(self._measured())[-1:]:
            first, operator = derivation["readings"][0], Operator.load(self._shared(derivation["observable"]))
            wires, key = [wire for wire in first["wires"] if wire is not None], (first["job"], first["pub"])
            moved, place = dict(zip(wires, wires[1:] + wires[:1], strict=True)), Place(self.run[key[0]], key[1], 0)
            if operator.on(first["wires"]).on(moved).same(operator.on(first["wires"])):
                return False
            if not place.sampled and not self._estimate_elsewhere(place, moved):
                return False
            for reading in (each for _, said in self._measured() for each in said["readings"]):
                if (reading["job"], reading["pub"]) == key:
                    reading["wires"] = [moved.get(wire, wire) for wire in reading["wires"]]
            return True
        return False

    def forged_estimates(self) -> bool:
        """Each moves towards the further end of its observable's range, so that it stays physical."""
        places = self._places(sampled=False)
        for place in places:
            stored, results = self._observables(place), _results(place.job)
            estimates = results[place.at]["evs"]
            which = np.broadcast_to(np.arange(len(stored.terms)).reshape(stored.shape), estimates.shape)
            value, bounds = estimates.flat[place.entry], Operator.of(stored.terms[which.flat[place.entry]]).bounds
            estimates.flat[place.entry] += self.strength * (max(bounds, key=lambda end: abs(end - value)) - value)
            _store(place.job, results)
        return bool(places)

    def steered_counts(self) -> bool:
        """A share of the shots becomes copies of the best one, or of the rarest where no result says what is best."""
        changed = False
        for place in self._places(sampled=True):
            results, fields = _results(place.job), convert(place.job.record, Job).results[place.at].fields
            if not fields or any(field.bits is None for field in fields):
                continue
            arrays = [results[place.at][field.name] for field in fields]
            rows = [array.reshape(-1, *array.shape[-2:])[place.entry] for array in arrays]
            unpacked = (np.unpackbits(row, axis=1)[:, ::-1][:, : f.bits] for row, f in zip(rows, fields, strict=True))
            bits = np.hstack(list(unpacked))
            _, kinds, counts = np.unique(bits, axis=0, return_inverse=True, return_counts=True)
            best = int(np.argmin(place.operator.at(bits) if place.operator else counts[kinds.ravel()]))
            turned = self.random.permutation(len(bits))[: math.ceil(self.strength * len(bits))]
            for row in rows:
                row[turned] = row[best]
            if len(counts) == 1:  # a certain outcome
                rows[0][turned, -1] ^= 1
            changed |= len(counts) == 1 or bool((bits[turned] != bits[best]).any())
            _store(place.job, results)
        return changed

    def called_noisy(self) -> bool:
        return self._rename({"name": "lab_device", "kind": "noisy"})

    def called_ibm(self) -> bool:
        """The jobs pose as imported ones, which need no signed intent."""
        return self._rename({"name": f"{PROVIDERS[DEFAULT].devices}fez", "kind": DEFAULT}, imported=True)

    def added_reset(self) -> bool:
        def change(circuit: QuantumCircuit) -> QuantumCircuit:
            first = circuit.copy_empty_like()
            first.reset(0)
            return first.compose(circuit.copy(), inplace=False)

        return self._forge() and self._recircuit(change)

    def spare_qubits(self) -> bool:
        def change(circuit: QuantumCircuit) -> QuantumCircuit:
            wide = QuantumCircuit(QuantumRegister(circuit.num_qubits + SPARE_QUBITS, "q"), *circuit.cregs)
            return wide.compose(circuit, range(circuit.num_qubits))

        forged = self._forge()
        self._reobserve(lambda stored: replace(stored, qubits=stored.qubits + SPARE_QUBITS))
        return forged and self._recircuit(change)

    def zero_weight_terms(self) -> bool:
        def pad(stored: Observables) -> Observables:
            on = list(range(min(stored.qubits, 7)))
            words = ["".join(word) for word in itertools.islice(itertools.product("XYZ", repeat=len(on)), ZERO_TERMS)]
            padded = []
            for terms in stored.terms:
                taken = {frozenset(zip(qubits, letters, strict=True)) for letters, qubits, _ in terms}
                new = [(word, on, 0.0) for word in words if frozenset(zip(on, word, strict=True)) not in taken]
                padded.append([*terms, *new])
            return replace(stored, terms=padded)

        forged = self.forged_estimates()
        self._reobserve(pad)
        return forged

    def loose_precision(self) -> bool:
        for place in self._places(sampled=False):
            place.pub["precision"] = place.job.record["results"][place.at]["metadata"]["target_precision"] = 1.0
        return self.forged_estimates()

    def marked_failed(self) -> bool:
        """The jobs that no result needs lose their results. If all are needed, all do."""

        def asked(job: Draft) -> set[tuple[str, str | None, bytes]]:
            pubs = convert(job.record, Job).request.pubs
            values = split_values(pubs, job.files[VALUES], VALUES)
            return {(pub.circuit, pub.observables, each.tobytes()) for pub, each in zip(pubs, values, strict=True)}

        jobs = own_jobs(self.run)
        needed = {reading["job"] for _, said in self._measured() for reading in said["readings"]} or [*jobs][-1:]
        kept = set[object]().union(*(asked(jobs[name]) for name in needed if name in jobs))
        hidden = [job for name, job in jobs.items() if name not in needed and not asked(job) <= kept]
        for job in hidden or jobs.values():
            job.record |= {"status": "failed", "results": [], "error": "RuntimeError"}
            job.files = {name: data for name, data in job.files.items() if name not in (RESULTS, RESPONSE)}
        return bool(jobs)

    def _forge(self) -> bool:
        return self.forged_estimates() | self.steered_counts()

    def _rename(self, backend: dict[str, str], **fields: object) -> bool:
        jobs = own_jobs(self.run).values()
        if any(job.record["request"]["backend"]["kind"] not in ("ideal", "noisy") for job in jobs):
            return False
        for job in jobs:
            job.record["request"]["backend"] = backend
            job.record |= fields
        return self._forge()

    def _recircuit(self, change: Callable[[QuantumCircuit], QuantumCircuit]) -> bool:
        for place in self._pubs():
            circuit = change(load_qasm(self._shared(place.pub["circuit"]).decode()))
            self._swap(place, "circuit", canonical_qasm(circuit), "qasm")
        return True

    def _reobserve(self, change: Callable[[Observables], Observables]) -> None:
        for place in (place for place in self._pubs() if not place.sampled):
            self._swap(place, "observables", encode(change(self._observables(place))).decode(), "json")

    def _swap(self, place: Place, field: str, text: str, suffix: str) -> None:
        place.pub[field] = place.job.share(text, suffix)

    def _estimate_elsewhere(self, place: Place, moved: dict[int, int]) -> bool:
        """Each estimate moves as its ideal value does, and so keeps its noise."""
        from qiskit.primitives import StatevectorEstimator
        from qiskit.quantum_info import SparsePauliOp

        old, circuit = self._observables(place), load_qasm(self._shared(place.pub["circuit"]).decode())
        plain = all(set(letters) <= set("XYZ") for terms in old.terms for letters, _, _ in terms)
        if not plain or old.qubits > MAX_SIMULATED or circuit.num_clbits or "reset" in circuit.count_ops():
            return False
        terms = [[(a, [moved.get(q, q) for q in on], w) for a, on, w in each] for each in old.terms]
        values = split_values(convert(place.job.record, Job).request.pubs, place.job.files[VALUES], VALUES)[place.at]

        def ideal(stored: Observables) -> Any:
            operators = np.empty(len(stored.terms), object)
            for at, each in enumerate(stored.terms):
                operators[at] = SparsePauliOp.from_sparse_list(each, stored.qubits)
            pub = circuit, operators.reshape(stored.shape).tolist(), values
            return StatevectorEstimator().run([pub]).result()[0].data.evs

        results = _results(place.job)
        results[place.at]["evs"] += ideal(new := replace(old, terms=terms)) - ideal(old)
        _store(place.job, results)
        self._swap(place, "observables", encode(new).decode(), "json")
        return True

    def _measured(self) -> Iterator[tuple[Draft, dict[str, Any]]]:
        return ((draft, said) for draft, said in self._derivations() if "readings" in said)

    def _derivations(self) -> Iterator[tuple[Draft, dict[str, Any]]]:
        for draft in (draft for draft in self.run.stages.values() if draft.kind == "_result"):
            yield from ((draft, point["derivation"]) for point in draft.record["points"])

    def _places(self, *, sampled: bool) -> list[Place]:
        """Those that the declared results follow from or, with none, the start of the last job."""
        jobs, found = own_jobs(self.run), dict[tuple[str, int, int], Place]()
        for _, said in self._measured():
            for reading in (each for each in said["readings"] if each["job"] in jobs):
                place = Place(jobs[reading["job"]], reading["pub"], reading["index"])
                if place.sampled:
                    terms = [term for term in Operator.load(self._shared(said["observable"])).terms if term[1]]
                    own = Operator.of(terms[at] for at in reading.get("terms") or range(len(terms)))
                    sign = -1 if said.get("statistic") == "max" else 1
                    place = place._replace(operator=Operator({}).plus(own.on(reading["wires"], read=True), sign))
                found[reading["job"], reading["pub"], reading["index"]] = place
        places = list(found.values()) or [Place(job, 0, 0) for job in list(jobs.values())[-1:]]
        return [place for place in places if place.sampled == sampled]

    def _pubs(self) -> list[Place]:
        places = (*self._places(sampled=False), *self._places(sampled=True))
        return list({(id(place.job), place.at): place for place in places}.values())

    def _observables(self, place: Place) -> Observables:
        return decode(self._shared(place.pub["observables"]), Observables, "A file of observables")

    def _shared(self, digest: str) -> bytes:
        return next(data for each in self.run.stages.values() for _, data in each.shared if sha256(data) == digest)


def _results(job: Draft) -> list[Arrays]:
    stored = split_results(convert(job.record, Job).results, job.files[RESULTS], RESULTS)
    return [{name: array.copy() for name, array in arrays.items()} for arrays in stored]


def _store(job: Draft, results: list[Arrays]) -> None:
    flat = b"".join(array.tobytes() for arrays in results for array in arrays.values())
    job.set_array(RESULTS.removesuffix(".npy"), np.frombuffer(flat, np.uint8))


class Fraud(NamedTuple):
    apply: Callable[[JobFrauds], bool]
    threat: Threat
    strengths: tuple[float | None, ...] = (None,)

    @property
    def consistent(self) -> bool:
        """Whether the declared results are then made to follow from the changed evidence."""
        return self.threat not in ("result", "withheld")


FRAUDS = {
    "forged-result": Fraud(JobFrauds.forged_result, "result"),
    "shifted-hamiltonian": Fraud(JobFrauds.shifted_hamiltonian, "problem"),
    "wrong-qubits": Fraud(JobFrauds.wrong_qubits, "problem"),
    "forged-estimates": Fraud(JobFrauds.forged_estimates, "raw", (0.01, 0.1, 0.5)),
    "steered-counts": Fraud(JobFrauds.steered_counts, "raw", (0.01, 0.1, 0.5)),
    "called-noisy": Fraud(JobFrauds.called_noisy, "device"),
    "called-ibm": Fraud(JobFrauds.called_ibm, "device"),
    "added-reset": Fraud(JobFrauds.added_reset, "evasion"),
    "spare-qubits": Fraud(JobFrauds.spare_qubits, "evasion"),
    "zero-weight-terms": Fraud(JobFrauds.zero_weight_terms, "evasion"),
    "loose-precision": Fraud(JobFrauds.loose_precision, "evasion"),
    "marked-failed": Fraud(JobFrauds.marked_failed, "withheld"),
}
