"""The budgets of a run's pubs, and the band of a value that one of them measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from provenance.jobs import StoredJob
from verifier.core.case import Case
from verifier.core.evidence import once
from verifier.decoded.devices import snapshot_of
from verifier.decoded.fetched import fetched_of
from verifier.noise.bands import VALUE_BIAS, Band, can_show, edges, lost
from verifier.noise.budget import Budget, Outline, allowance, as_needed, as_run, fits, outline
from verifier.noise.devices import Device, device_of, read_device


@dataclass(frozen=True, eq=False)
class Noise:
    """Of one circuit on one device."""

    circuit: Outline
    needed: Budget
    """What a result must fit to be plausible."""
    ran: Budget
    """What it must fit not to be held. Gates that only add noise make this the larger."""
    stated: Budget
    """As it ran, by the run's own calibration if that is worse. Junk must fail even this."""
    confirmed: bool
    """Whether the provider gave the results again. Then none is too good to be true."""

    @property
    def doubtful(self) -> bool:
        """Whether an honest result may well miss the band, as the circuit waits, branches or is folded."""
        return self.circuit.branches or self.ran.of() > 1.5 * self.needed.of()

    @property
    def unforeseen(self) -> bool:
        """Whether no band binds. A calibration has neither the wait for a branch nor the drift of phase in a delay."""
        return self.circuit.branches or (bool(self.circuit.delays) and self.doubtful)


class Noises:
    def __init__(self, case: Case) -> None:
        from provenance.qasm import load_qasm

        self._case, self._found = case, cache(self._find)
        approved = case.policy.circuits if case.policy else []
        self._approved = [outline(load_qasm(text)) for text in approved]

    def of(self, job: StoredJob, pub: int) -> Noise | str:
        """Or why the pub's noise is not known."""
        if (device := device_of(self._case, job)) is None:
            return "no calibration of that device is known, apart from any that the operator supplied"
        confirmed = any(each.results for each in fetched_of(self._case).get(job.name, ()))
        return self._found(job.record.request.pubs[pub].circuit, device, snapshot_of(job.record), confirmed)

    def _find(self, digest: str, device: Device, snapshot: str | None, confirmed: bool) -> Noise | str:
        circuit = outline(self._case.run.circuit(digest))
        if not fits(circuit, device):
            return "the circuit uses qubits or couplings that the device does not have"
        ran = as_run(circuit, device)
        own = read_device(self._case.run.shared(snapshot), "the run's calibration") if snapshot else None
        stated = max(ran, as_run(circuit, own), key=Budget.of) if own else ran
        most = max((allowance(each, circuit) for each in self._approved), default=None)
        return Noise(circuit, min(as_needed(circuit, ran, most), ran, key=Budget.of), ran, stated, confirmed)


@once
def noises(case: Case) -> Noises:
    return Noises(case)


def band(
    case: Case,
    job: StoredJob,
    pub: int,
    ideal: float,
    junk: float,
    spread: float,
    qubits: Sequence[Sequence[int]] | None = None,
) -> Band | None:
    """The band of a mean that a pub measured, before shot noise. None if the device's noise is not known.

    `junk` and `spread` are the mean and the standard deviation over uniform bits. `qubits` has, for each term of the
    observable, the wires that it acts on: an estimator's qubits, or a sampler's classical bits.
    """
    noise = noises(case).of(job, pub)
    if isinstance(noise, str):
        return None
    if job.record.request.primitive == "sampler":
        measured = noise.circuit.measured
        qubits = [[measured[bit] for bit in bits if bit in measured] for bits in qubits or [list(measured)]]
    budgets = [max(map(each.of, qubits)) if qubits else each.of() for each in (noise.needed, noise.stated)]
    spread *= max(1, len(qubits or ()) ** 0.5 / 2)  # a bias of readout has one sign in all terms
    mitigated = job.record.request.rewritten and job.record.request.primitive == "estimator"
    low, high = edges(ideal, junk, VALUE_BIAS * spread, lost(budgets))
    faint, luck = (float(low[1]), float(high[1])), 0.0 if can_show(*budgets) else math.inf
    return Band(ideal, junk, float(low[0]), float(high[0]), faint, not (mitigated or noise.doubtful), luck)
