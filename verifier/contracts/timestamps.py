"""Order in time, from outside times alone. The clocks in a run's links count for nothing.

An anchor shows that something existed BY a time. Whoever anchors can wait, so two anchors do not order
two things. What orders them is that a run contains the anchor of the earlier one, which nobody could
have foreseen: then the whole run was signed AFTER that time.
"""

import datetime
from collections.abc import Iterator

from msgspec import Raw

from policies.signers import Identity
from provenance.errors import EvidenceError, InputError
from provenance.format.anchors import LISTING, SIGNED, Anchor, Premise, Proof, listing
from provenance.format.envelope import Statement, unwrap
from provenance.format.grants import bundle_path
from provenance.format.records import decode, sha256
from provenance.format.stages import file_path, record_path
from provenance.labels.records import COMMITMENT_PREDICATE, Reference
from verifier.core.case import Case, Check
from verifier.core.evidence import Stage, once
from verifier.core.signatures import certified_signer
from verifier.core.verdict import BlindRegion, Contract, Finding, Outcome

UNHEARD = "is from a log or timestamp authority that is not trusted here"
ROOT_HINT = "For a private instance, name its root in the policy or with --trust-root."


def anchors(case: Case) -> Iterator[Outcome]:
    """Every anchor holds, and those that the policy requires are there."""
    times: dict[str, datetime.datetime] = {}
    unheard = False
    for stage in case.run.of_kind(Anchor):
        covered, time = _open_anchor(case, stage)
        unheard |= time is None
        if time:
            times |= {name: min(time, times.get(name, time)) for name in covered}
    if unheard:
        yield BlindRegion(f"An anchor of the run {UNHEARD}, so its time is not used. {ROOT_HINT}")
    if "seal" in times:
        yield Finding("chain", "anchors", "allow", f"The sealed run existed by {_when(times['seal'])}")
    elif case.policy and case.policy.time.anchored:
        found = f"its anchor {UNHEARD}. {ROOT_HINT}" if unheard else "it has none. Its operator runs `qattest anchor`."
        yield Finding("policy", "anchored", "hold", f"The policy requires an outside time for the run, and {found}")
    if intents := [name for name in times if case.run.links[name].kind == "intent"]:
        first = min(times[name] for name in intents)
        yield Finding("chain", "anchors", "allow", f"The first anchored intent existed by {_when(first)}")
    yield from _retired(case, times)


def _open_anchor(case: Case, stage: Stage) -> tuple[list[str], datetime.datetime | None]:
    record, text = stage.record(Anchor), stage.read(LISTING)
    signature = file_path(stage.name, bundle_path(LISTING))
    if stage.products.keys() - {record_path(stage.name), file_path(stage.name, LISTING), signature}:
        raise EvidenceError(f"Stage {stage.name} holds files that an anchor does not have.")
    if signature in stage.products:
        certified_signer(stage.products[signature], text, [stage.signer], file_path(stage.name, LISTING))
    lines = set(text.splitlines())
    covered = []
    for name in dict.fromkeys(record.stages):
        if name in case.run.links and lines.issuperset(listing(case.run.links[name].digests()).splitlines()):
            covered.append(name)
        elif name != "reference":  # which may be unread, or signed anew since
            raise EvidenceError(f"Stage {name} is not as {stage.name} anchored it.")
    return covered, _time(case, text, record.proof, f"stage {stage.name}")


def _retired(case: Case, times: dict[str, datetime.datetime]) -> Iterator[Outcome]:
    """A retired key may have leaked since, so only what was anchored in its day counts."""
    for retired in case.policy.retired if case.policy else ():
        for stage in case.run.links.values():
            time = times.get(stage.name)
            if (
                stage.signer == retired.signer
                and stage.kind != "anchor"
                and not (time and time.date() <= retired.after)
            ):
                found = f"its earliest outside time is {_when(time)}" if time else "it has no outside time"
                message = f"Stage {stage.name} is signed by {stage.signer}, retired after {retired.after}, and {found}."
                yield Finding("policy", "retired", "hold", message)
                break


def premises(case: Case) -> Iterator[Outcome]:
    """What the run started from and, where the policy asks, that the labels used were among it."""
    commitments: dict[str, datetime.datetime | None] = {}
    for position, stage in enumerate(case.run.of_kind(Premise), start=1):
        if stage.index != position:
            raise EvidenceError(f"Stage {stage.name} comes after the run's work began, so it orders nothing.")
        data = stage.read(SIGNED)
        time = _time(case, data, stage.record(Premise).proof, f"stage {stage.name}")
        payload = unwrap(data, file_path(stage.name, SIGNED)).payload
        digest, is_commitment = sha256(payload), _is_commitment(payload)
        if is_commitment:
            commitments[digest] = commitments.get(digest) or time
        what = f"{'commitment' if is_commitment else 'signed file'} {digest[:12]}"
        if time:
            yield Finding("chain", "premises", "allow", f"The run was signed after {what} was anchored, {_when(time)}")
        else:
            yield BlindRegion(f"The anchor of {what} {UNHEARD}, so its time is not used. {ROOT_HINT}")
    if case.policy and case.policy.time.labels_first:
        yield from _labels_first(case, commitments)


def _labels_first(case: Case, commitments: dict[str, datetime.datetime | None]) -> Iterator[Outcome]:
    reference = case.run.stages.get("reference")
    used = reference.record(Reference).commitment if reference else None
    rule = "The policy requires labels that were committed before the predictions"
    if len(commitments) != 1:
        # With two to choose from, the choice could wait for the predictions.
        found = f"{len(commitments)} commitments" if commitments else "none"
        message = f"{rule}. A run shows that by starting from one anchored commitment (--after); this has {found}."
        yield Finding("policy", "labels_first", "block", message)
    elif used is None:
        yield Finding("policy", "labels_first", "hold", f"{rule}, and no reference says which labels were used.")
    elif used not in commitments:
        message = f"{rule}. The run started from commitment {min(commitments)[:12]}, but is judged by {used[:12]}."
        yield Finding("policy", "labels_first", "block", message)
    elif (time := commitments[used]) is None:
        yield Finding("policy", "labels_first", "hold", f"{rule}, and their anchor {UNHEARD}. {ROOT_HINT}")
    else:
        message = f"The labels were committed by {_when(time)}, before the predictions were signed"
        yield Finding("policy", "labels_first", "allow", message)
        yield BlindRegion(
            "The labels were fixed before this run, but its signer may have known them, tried the same model in "
            "an earlier run, or anchored other labels for other runs."
        )


def _is_commitment(payload: bytes) -> bool:
    try:
        return decode(payload, Statement[Raw], "A premise").predicate_type == COMMITMENT_PREDICATE
    except InputError:
        return False


def _time(case: Case, subject: bytes, proof: Proof, what: str) -> datetime.datetime | None:
    from verifier.sigstore.times import existed_by

    return existed_by(subject, proof, _roots(case), what)


@once
def _roots(case: Case) -> list[str | None]:
    """The auditor's, with the policy's or else the public one and those that the run's identities were given."""
    signers = (stage.signer for stage in case.run.links.values())
    default = [None, *(signer.root for signer in signers if isinstance(signer, Identity))]
    named = case.policy.time.root if case.policy else None
    return list(dict.fromkeys([*case.roots, *([named] if named else default)]))


def _when(time: datetime.datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC"


CHECKS: tuple[tuple[Contract, Check], ...] = (("chain", anchors), ("chain", premises))
