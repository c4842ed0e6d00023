"""Whether K-hat is the kernel of the approved map.

The operator says which device ran, and gains nothing by lying: a noiseless one is held to the binomial null,
and any other to its noise envelope and to a reference's repeats, or to the owner's word that neither is needed.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from provenance.errors import InputError, TooWideError
from provenance.format.arrays import Floats, load_array
from provenance.kernels.fidelity import fidelity_kernel
from provenance.kernels.records import IDEAL, Estimate, Repeats, ShotNull
from verifier.contracts.jobs.coverage import MIN_SHOTS
from verifier.contracts.jobs.envelope import PADDED, sampled
from verifier.contracts.kernel.circuit import FeatureMap
from verifier.contracts.kernel.matrices import ROUNDING, difference
from verifier.core.case import Case
from verifier.core.signatures import Signed
from verifier.core.verdict import BlindRegion, Finding, Outcome, covering
from verifier.decoded.kernels import Executed, Ksem
from verifier.decoded.late import kept_or_late
from verifier.statistics.kernel_counts import SENSORS, ShotCheck, check_repeats, check_shots

DIFFERENCES = {"backend": "another device", "circuit": "another circuit", "shots": "other shots", "rows": "other rows"}


def fit(case: Case, executed: Executed, feature_map: FeatureMap, level: float) -> Iterator[Outcome]:
    record = executed.record
    if record.shots is not None and not len(executed.counts[0]):
        return  # one row with itself: nothing is measured
    if feature_map.refused:
        return
    if record.backend != IDEAL:
        if executed.circuit.ksem is None:
            yield BlindRegion("The kernel was not compared with the ideal one: its feature map is beyond simulation.")
        yield from _on_a_device(case, executed, level)
        return

    def simulate() -> list[Floats]:
        return [fidelity_kernel(feature_map.meaning, block.x, block.y) for block in executed.blocks]

    try:
        ksem = simulate()
    except TooWideError as error:
        yield BlindRegion(f"The kernel was not compared with the ideal one. {error}")
        if record.shots is None:
            raise
        yield from _on_a_device(case, executed, level)
        return
    yield (recomputed := Ksem(executed, kept_or_late(case.run, ksem, ksem, simulate)))
    if record.shots is None:
        yield from _exact(case, executed, ksem)
    else:
        pubs = executed.pubs if executed.counts[1].min() >= MIN_SHOTS else ()
        yield from covering(_against_ksem([recomputed], level, executed.name), pubs, "recomputed")


def together(kernels: Sequence[Ksem], level: float) -> Iterator[Outcome]:
    """A fault that is plain in a whole kernel hides in the shot noise of each of its pieces."""
    tested = [ksem for ksem in kernels if ksem.executed.record.shots is not None]
    if len(tested) > 1:
        yield from _against_ksem(tested, level, f"{len(tested)} executions together")


def _against_ksem(kernels: Sequence[Ksem], level: float, subject: str) -> Iterator[Outcome]:
    expected = [
        block.measured(kernel)
        for ksem in kernels
        for block, kernel in zip(ksem.executed.blocks, ksem.blocks, strict=True)
    ]
    zeros, shots = np.concatenate([ksem.executed.counts for ksem in kernels], axis=1)
    yield from _statistical(
        subject, check_shots(zeros, shots, np.concatenate(expected), level=level), "the ideal kernel"
    )


def _exact(case: Case, executed: Executed, ksem: list[Floats]) -> Iterator[Outcome]:
    for index, (block, kernel) in enumerate(zip(executed.blocks, ksem, strict=True)):
        if gap := difference(block.khat, kernel, max(case.tolerances.kernel, ROUNDING)):
            message = f"The kernel is not what its circuit gives, in block {index} of {executed.name}: {gap}."
            yield Finding("execution", "fit", "block", message)
    yield Finding("execution", "fit", "allow", "the reported kernel equals the recomputed one")


def _statistical(subject: str, result: ShotCheck, null: str) -> Iterator[Outcome]:
    figures = f"p = {result.p_value:.2g}, level {result.level:.2g}"
    if result.fits:
        yield Finding("execution", "fit", "allow", f"the counts of {subject} fit {null} ({figures})")
    else:
        message = (
            f"The counts of {subject} do not fit {null}: {SENSORS[result.sensor]} ({figures}). "
            "Estimate the kernel again in a new run."
        )
        yield Finding("execution", "fit", "hold", message)
    yield BlindRegion("Counts forged within shot noise look like honest ones.")


def _on_a_device(case: Case, executed: Executed, level: float) -> Iterator[Outcome]:
    """The jobs' own check tests every entry against the envelope. Repeats are sharper, but repeat any padding too."""
    device, estimate, standing = executed.record.backend, executed.estimate, sampled(case)
    pubs = set(executed.pubs)
    unchecked = [reason for tested, reason in standing.unchecked if tested.pub.key in pubs]
    if PADDED in unchecked:
        message = (
            f"The counts of {executed.name} are further from the ideal kernel than {device} explains, unless by gates "
            "that the circuit does not need. Compile it without them, and estimate the kernel again in a new run."
        )
        yield Finding("execution", "fit", "hold", message)
        return
    misfit = any(tested.pub.key in pubs for tested, _ in standing.misfits)
    if (executed.counts[1] != estimate.shots).any():  # twirling gave more shots than a repeat has
        estimate = Estimate(device, estimate.circuit, int(executed.counts[1].max()), estimate.rows)
    found = [_usable(case, null, estimate) for null in case.shot_nulls]
    if usable := [repeats for repeats in found if isinstance(repeats, Repeats)]:
        honest = load_array(max((repeats.counts for repeats in usable), key=len), "The calibration")
        result = check_repeats(*executed.counts, honest, level=level)
        tested = _statistical(executed.name, result, f"{len(honest)} honest repeats on {device}")
        yield from covering(tested, () if misfit else executed.pubs, "plausible")
        yield BlindRegion(
            f"The calibration shows what {device} gives for this circuit, not how near that is to the ideal."
        )
        return
    if misfit:
        return
    reasons = "; ".join(dict.fromkeys(map(str, found))) or "no calibration was given"
    # An auditor who brings repeats asks for the sharper test, which the operator may not dodge.
    if not found and pubs <= {tested.pub.key for tested in standing.plausible}:
        yield Finding("execution", "fit", "allow", f"each entry of {executed.name} is within its band on {device}")
        return
    reasons = "; ".join([*unchecked[:1], reasons])
    claim = "No statistical claim is made" if unchecked else "No test against repeats is made"
    yield BlindRegion(f"{claim} of the counts from {device}: {reasons}.")
    if case.policy and device.lower() not in (name.strip().lower() for name in case.policy.uncalibrated):
        message = (
            f"The counts from {device} cannot be tested: {reasons}. The custodian can sign a null with "
            "`qattest calibrate shots RUN`, to pass as --calibration; or the owner can accept this blind region "
            f'with uncalibrated = ["{device}"] in the policy.'
        )
        yield Finding("execution", "fit", "hold", message)


def _usable(case: Case, null: Signed[ShotNull] | InputError, estimate: Estimate) -> Repeats | str:
    """The repeats of `estimate` in a shot null, or why it has none that count."""
    if isinstance(null, InputError):
        return str(null).rstrip(".")
    if case.policy and (reason := case.policy.objection("calibration", null.signer, case.run.operators)):
        return reason
    misses = []
    for repeats in null.content.repeats:
        miss = [
            text for field, text in DIFFERENCES.items() if getattr(repeats.estimate, field) != getattr(estimate, field)
        ]
        if not miss:
            return repeats
        misses.append(miss)
    nearest = min(misses, key=len, default=["nothing"])
    return f"the calibration is for {' and '.join(nearest)}"
