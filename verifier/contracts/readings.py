"""Whether a result reads its jobs rightly: in one state, on the source's qubits, and in the bases that it names."""

from dataclasses import replace
from functools import cache, partial

from policies.decision import Decision
from provenance.results.records import Measured
from verifier.contracts.jobs.circuits import distance_of, origin_of, prover_of
from verifier.contracts.jobs.fit import evolves_as_approved
from verifier.contracts.jobs.uses import Origin, Use
from verifier.core.case import Case
from verifier.recomputation import recomputer
from verifier.results.appraisal import Known, State
from verifier.results.derivation import Derived, Part
from verifier.results.wiring import Wiring, bases

Objection = tuple[Decision, str]


class Readings:
    def __init__(self, case: Case) -> None:
        self._case, self._wiring = case, Wiring(case.run)
        self._approved = bool(case.policy and case.policy.circuits)
        self._origins = cache(partial(origin_of, case))
        self._rows: dict[tuple[tuple[str, int], int], Origin | None] = {}

    def objection(self, derived: Derived) -> Objection | None:
        found = self._as_proved(derived.parts) if self._approved else self._as_declared(derived.parts)
        if found is None and len(set(map(self._state, derived.parts))) > 1:
            return "block", "its parts were measured in different states"
        return found

    def placed(self, known: Known, measured: Measured, derived: Derived) -> Known:
        """With its state, and an interval that holds for the source, which what ran is only close to."""
        first = derived.parts[0]
        known = replace(known, states=frozenset({self._state(first)}))
        if not self._approved:
            known = replace(known, gates=frozenset({self._wiring.gates(first.pub, first.reading)}))
        if known.interval is None or known.witness is not None:
            return known
        apart = sum(2 * self._distance(part) * part.operator.norm for part in derived.parts) / (measured.cvar or 1)
        return replace(known, interval=(known.interval[0] - apart, known.interval[1] + apart))

    def _distance(self, part: Part) -> float:
        if not self._approved:
            return distance_of(self._case, part.pub.record)
        # A route has an error of its own only where the declared source was simulated in place of what ran.
        route = recomputer(self._case.run).route(part.pub, part.parameters, declared=True)
        detour = distance_of(self._case, part.pub.record) if route and route.error else 0.0
        return detour + (origin.error if (origin := self._origin(part)) else 0.0)

    def _origin(self, part: Part) -> Origin | None:
        """A circuit that is shifted for a gradient in some rows may prepare the approved state in this one."""
        pub = part.pub.record
        if (origin := self._origins(pub)) is None or origin.form != "shifted":
            return origin
        if (key := (part.pub.key, part.row)) not in self._rows:
            use = Use(
                str(part.pub), pub.circuit, part.parameters, frozenset(filter(None, [pub.observables])), pub.layout
            )
            self._rows[key] = prover_of(self._case).origin(use, [origin.source])
        return self._rows[key]

    def _state(self, part: Part) -> State:
        origin = self._origin(part) if self._approved else None
        values = origin.values if origin and origin.values is not None else part.parameters[0].tolist()
        order = part.pub.record.circuit if origin and origin.reordered else None
        return State(origin.source if origin else None, tuple(round(value, 9) for value in values), order)

    def _as_proved(self, parts: tuple[Part, ...]) -> Objection | None:
        for part in parts:
            origin, reading = self._origin(part), part.reading
            if origin is None or origin.form != "same":
                return "hold", f"{part.pub} is not shown to prepare the state of an approved circuit"
            if not evolves_as_approved(self._case, part.pub, part.parameters):
                return "hold", f"{part.pub} applies an evolution exactly, and so need not prepare the approved state"
            used = set(part.operator.support)
            for qubit, wire in ((qubit, wire) for qubit, wire in enumerate(reading.wires) if wire in used):
                if part.sampled:
                    claimed: object = qubit, reading.bases[qubit : qubit + 1] or "Z"
                    proved: object = origin.reads.get(wire or 0)
                else:
                    claimed, proved = wire, origin.qubits[qubit] if qubit < len(origin.qubits) else -1
                if proved is None:
                    return "hold", f"nothing shows where {part.pub} holds qubit {qubit} of the approved circuit"
                if proved != claimed and origin.source == part.pub.record.circuit and not self._as_declared(parts):
                    return "hold", "it is given on the qubits or bases of a circuit's source. Approve that source"
                if proved != claimed:
                    return _misread(part)
        return None

    def _as_declared(self, parts: tuple[Part, ...]) -> Objection | None:
        """With no approved circuit, the state is the operator's choice. It must still be one state."""
        if not parts[0].sampled:
            if len({(part.pub.record.circuit, part.reading.wires) for part in parts}) > 1:
                return "block", "its parts come from different circuits"
            return None if parts[0].reading.wires in self._wiring.qubits(parts[0].pub) else _misread(parts[0])
        readouts = [self._wiring.readout(part.pub) for part in parts]
        if len({(readout.body, len(readout.wires)) for readout in readouts}) > 1:
            return "block", "its parts come from circuits that differ in more than their bases"
        for part, readout in zip(parts, readouts, strict=True):
            if part.reading.wires != readout.wires:
                return _misread(part)
        for qubit in range(len(readouts[0].wires)):
            read = [(p, r) for p, r in zip(parts, readouts, strict=True) if r.wires[qubit] is not None]
            letters = "".join(part.reading.bases[qubit : qubit + 1] or "Z" for part, _ in read)
            if read and letters not in bases([readout.turns[qubit] for _, readout in read]):
                return _misread(read[0][0])
        return None


def _misread(part: Part) -> Objection:
    return "block", f"it reads {part.pub} on other qubits, or in other bases, than that circuit has them"
