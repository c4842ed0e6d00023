"""`verify`: files, then authenticated evidence, then findings, then one decision."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from provenance.errors import InputError, LimitError, UnloggedError
from provenance.files import StrPath
from provenance.text import counted
from verifier.contracts import appraise
from verifier.core.case import Case, guarded
from verifier.core.chain import authenticate, cut_short
from verifier.core.evidence import Evidence
from verifier.core.verdict import Contract, Finding, Outcome, Verdict, Workings, decide
from verifier.decoded.overview import overview
from verifier.reading.auditor_inputs import AuditorInputs, Paths, Tables, gather
from verifier.reading.runs import read_run
from verifier.reading.trust import Trust, Trusted, load_trust


@dataclass(frozen=True)
class Appraisal:
    """A verdict with what it rests on, as far as that could be authenticated."""

    verdict: Verdict
    trust: Trust | None = None
    case: Case | None = None


def verify(
    run: StrPath,
    policy: StrPath | None = None,
    trust: Trusted | None = None,
    *,
    signer: Trusted | None = None,
    data: Tables | None = None,
    service: object = None,
    refetch: bool = False,
    calibration: Paths = (),
    trust_root: StrPath | None = None,
    latest: Paths | None = None,
) -> Verdict:
    """Decide whether to believe the run in the folder or archive `run`.

    Give a signed `policy` and its owner's public key as `trust`, or the public key of the run's `signer`
    to check it for consistency alone. Nothing is trusted by default. Each other argument closes a blind region:

    data: the raw training and evaluation tables, to recompute the encoding.
    service: a QiskitRuntimeService, to fetch the run's jobs again.
    refetch: as `service`, with the IBM client's default account.
    calibration: a device's backend properties as JSON, or the signed repeats of `qattest calibrate shots`.
    trust_root: the trusted root of a private Sigstore instance, to believe the times in its anchors.
    latest: the newest commitment to the labels, or a folder of all published, to catch a rollback or a fork.
    """
    inputs = AuditorInputs(data, service, refetch, calibration, trust_root, latest)
    return examine(run, policy, trust, signer=signer, inputs=inputs).verdict


def examine(
    run: StrPath,
    policy: StrPath | None = None,
    trust: Trusted | None = None,
    *,
    signer: Trusted | None = None,
    inputs: AuditorInputs = AuditorInputs(),  # noqa: B008 (a tuple)
) -> Appraisal:
    """As `verify`, keeping the authenticated evidence for a report."""
    try:
        trusted = load_trust(policy, trust, signer)
    except InputError as error:
        return Appraisal(decide([refusal("policy", error)]))
    return examine_under(trusted, run, inputs)


def examine_under(trusted: Trust, run: StrPath, inputs: AuditorInputs) -> Appraisal:
    try:
        files = read_run(run)
        evidence = authenticate(files, trusted.signers, trusted.revoked)
    except InputError as error:
        return Appraisal(decide([refusal("chain", error)], self_attested=trusted.self_attested), trusted)
    case = gather(evidence, trusted, inputs)
    outcomes = [*_outcomes(case, trusted), *files.unread()]
    said = overview(part for stage in evidence.stages.values() for part in (stage.products, stage.wrappers))
    outcomes += [refusal("chain", fault) for fault in evidence.faults[:1]]
    verdict = decide(
        outcomes,
        self_attested=trusted.self_attested,
        run_id=evidence.run_id if evidence.stages else None,
        overview=said,
        litter=list(files.litter),
    )
    return Appraisal(verdict, trusted, replace(case, workings=[o for o in outcomes if isinstance(o, Workings)]))


def refusal(contract: Contract, error: InputError) -> Finding:
    if isinstance(error, LimitError):
        return Finding(contract, "limits", "hold", str(error))
    if isinstance(error, UnloggedError):
        return Finding(contract, "signatures", "hold", str(error))
    return Finding(contract, "signatures", "block", str(error))


def _outcomes(case: Case, trusted: Trust) -> Iterator[Outcome]:
    run = case.run
    if not run.sealed:
        yield Finding("chain", "seal", "hold", _incomplete(run))
        return
    yield Finding("chain", "signatures", "allow", f"{counted(len(run.stages), 'stage')} signed, sealed and unchanged")
    if late := cut_short(run):
        message = f"Stage {late} was cut short while it was written. Add it again, or resume the run to clear it."
        yield Finding("chain", "seal", "hold", message)
    elif run.unsigned:
        witnessed = any(path.startswith("links/_witness") for path in run.unsigned)
        whose = "a record from a trusted witness" if witnessed else "a reference from a trusted custodian"
        message = f"{run.unsigned[0]} is not part of {whose}. Verify with the policy."
        yield Finding("chain", "reference", "hold", message)
    if layout := trusted.layout:
        from verifier.contracts.artifact_rules import artifact_rules

        yield from guarded("chain", "layout", lambda: artifact_rules(layout, run))
    yield from appraise(case)


def _incomplete(run: Evidence) -> str:
    last = f"stops after stage {list(run.stages)[-1]}" if run.stages else "has no signed stage"
    return f"The run is incomplete: it {last}, with no seal. Resume it, or run it again."
