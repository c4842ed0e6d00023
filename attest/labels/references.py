"""The custodian's reference: R0, M0 and the check of items, from the true labels and someone's predictions.

Whoever chose the predictions may have chosen them to learn labels. So a reference gives the result rounded, answers
yes or no to what a run reported, and holds M0 only on request.
"""

import logging
from pathlib import Path

from msgspec.structs import replace

from attest.labels.ledger import Ledger
from attest.labels.repeats import too_lucky
from attest.recording.packing import unpacked
from attest.run import Run
from attest.signing import KeySource, load_signer
from policies.policy import CLAIMS, ClaimName, Policy, Tolerances
from provenance.errors import InputError, UsageError
from provenance.files import StrPath, refuse_existing, write_file
from provenance.format.envelope import statement
from provenance.format.records import TOO_NEW
from provenance.labels.measure import Joined, read_for
from provenance.labels.opening import Opening
from provenance.labels.predictions import Predictions
from provenance.labels.records import (
    COMMITMENT_FILE,
    MAX_SIGNED_BYTES,
    REFERENCE_PREDICATE,
    Evaluated,
    Ids,
    Reference,
    View,
    make_view,
    matrix_digest,
    predictions_digest,
)
from provenance.labels.salts import agree
from provenance.metrics import Confusion
from provenance.pipeline.records import Input
from provenance.tables import Source
from verifier import verify
from verifier.toolkit import Evidence, SignedCommitment, Trusted, open_commitment, principals, read_given

LAST_BITS = 1e-15
CROWD = 10
"""A class that is predicted for fewer items than this singles them out."""

logger = logging.getLogger("qattest")


def reference(
    run: StrPath,
    commitment: StrPath,
    opening: StrPath,
    key: KeySource,
    *,
    policy: StrPath | None = None,
    trust: Trusted | None = None,
    signer: Trusted = (),
    claim: ClaimName | None = None,
    metric: str | None = None,
    negative: object = None,
    positive: object = None,
    decimals: int | None = None,
    count_wrong: bool = False,
    subset: bool = False,
    publish_matrix: bool = False,
    force: bool = False,
) -> Reference:
    """As the custodian, sign the true result into a sealed run: a folder, or an archive, which is replaced.

    Give the `policy` and its owner as `trust`, or the operator as `signer`. The claim, metric, classes and leave
    to cover a subset come from these arguments or the policy, never from the run. A blind run has predictions
    and no evaluation, and its result is the one that is signed here.

    A run that a verifier blocks gets no reference, except with `force`. One that used other labels than the
    committed ones gets a reference that says so, and a warning is logged. `publish_matrix` discloses M0.
    """
    if not (policy or signer):
        raise UsageError("Say whom to trust: --policy with its owner's public key as --trust, or else --signer.")
    with unpacked(run) as folder:
        links = Path(folder, "links")
        if not any(links.glob("seal.*.link")):  # resuming would clear the half-written stage of a run still at work
            raise InputError(f"{run} is not a sealed run. A reference is added once the run has finished.")
        if any(links.glob("reference.*.link")):
            raise InputError(f"{run} has a reference already. After an amendment, use `qattest labels score`.")
        resumed = Run.resume(folder, key, policy=policy, trust=trust, signer=signer)
        evidence, rules = resumed.evidence(), resumed.policy
        required = rules.evaluation if rules else None
        view = make_view(metric, negative, rules.view if rules else None, positive)
        reported = _reported(evidence, rules, view)

        bundle = read_given(commitment)
        custodians = [resumed.signer("reference").principal, *(rules.custodian if rules else ())]
        signed = open_commitment(bundle, custodians, commitment)
        if required and required.commitment not in (None, signed.digest):
            pinned = str(required.commitment)[:12]
            raise InputError(f"{commitment} is {signed}; the policy pins the commitment {pinned}.")
        if reported and reported.used and reported.used.store != signed.content.store:
            raise InputError(f"The run was evaluated against another store than that of {commitment}.")
        predictions = evidence.stage("predictions").record(Predictions)
        check_coverage(predictions, signed, subset or bool(required and required.subset))
        if not force:
            _appraise(run, policy, trust, None if policy else [*principals(signer), custodians[0]])
        in_view = "model" in evidence.stages if reported else predicts_in(evidence, view)
        opened = Opening(opening, signed.content)
        joined = Joined.of(predictions, opened.items, view, in_view=in_view, count_wrong=count_wrong)
        claim = claim or (required.claim if required else "item")
        found = vouch(joined, reported, signed, opened.secrets[0], "item", resumed.id, decimals)
        level = (rules.tolerances if rules else Tolerances()).level
        found = replace(found, too_lucky=too_lucky(evidence, joined, level))
        record = _published(_limited(found, claim), joined, publish_matrix)
        Ledger(opening, signed).charge([(Path(run).name, record)])
        resumed.add(record, name="reference", files={COMMITMENT_FILE: bundle}, uses=["predictions"], durable=True)
    if False in (found.same_items, found.same_matrix, found.same_ranking):
        logger.warning(
            "The run was not evaluated with the committed labels. To find the items that differ, "
            "run `qattest labels verify` on the operator's store."
        )
    elif reported and not abs(reported.result - joined.result) <= (rules.tolerances if rules else Tolerances()).metric:
        logger.warning("The run reports %.10g, but the committed labels give %.10g.", reported.result, joined.result)
    return record


def _reported(run: Evidence, rules: Policy | None, view: View) -> Evaluated | None:
    """The operator's own evaluation, or None for a blind run. A run takes one reference, so no slip can be mended."""
    required = rules.evaluation if rules else None
    if rules and required and view != rules.view:
        raise InputError(f"The policy requires {rules.view}, not {view}.")
    if "predictions" not in run.stages:
        raise InputError("The run has no predictions to score.")
    if "evaluation" not in run.stages:
        if required and not required.blind:
            raise InputError(
                "The run has no evaluation, and the policy requires the operator's. "
                "To score predictions alone, the owner sets blind = true under [evaluation]."
            )
        return None
    reported = run.stage("evaluation").record(Evaluated)
    if not required and view != reported.view:
        raise InputError(f"The run reports {reported.view}, not {view}. If you agree, give --metric and --negative.")
    return reported


def predicts_in(run: Evidence, view: View) -> bool:
    """Whether a blind run's own model predicts 0 for the view's negative class, and 1 for the rest."""
    trained = (
        run.stage("input").record(Input).preprocessing.negative if {"input", "model"} <= run.stages.keys() else None
    )
    if trained is not None and trained != view.negative:
        raise InputError(
            f"The run's model predicts 0 for {trained[:40]!r} and 1 for the rest, which does not fit {view}. "
            "If you agree, give that class as --negative."
        )
    return trained is not None


def _appraise(run: StrPath, policy: StrPath | None, trust: Trusted | None, signer: Trusted | None) -> None:
    """Before any label is read. Every run holds until it has its reference, but a newer record could hide a block."""
    verdict = verify(run, policy, trust, signer=signer)
    if against := [f for f in verdict.findings if f.decision == "block" or TOO_NEW in f.message]:
        raise InputError(
            f"{run} gets no reference, as a verifier {against[0].decision}s it: {against[0].message} "
            "Every reference tells something of the labels. To sign one anyway, pass --force."
        )


def vouch(
    joined: Joined,
    reported: Evaluated | None,
    signed: SignedCommitment,
    first_secret: bytes,
    claim: ClaimName,
    run: str,
    decimals: int | None = None,
) -> Reference:
    """What a custodian whose labels are in `joined` finds of a run, and of its evaluation if it has one."""
    record = _measure(joined, signed, run, decimals)
    if reported is None:
        return _limited(record, claim)
    record = replace(record, same_matrix=joined.matrix == reported.matrix)
    # A value that the run has published already, or that is round, needs no hiding and is compared exactly.
    for known in (record.result, reported.result):
        if abs(known - joined.result) <= LAST_BITS:
            record = replace(record, result=known, decimals=None)
    if used := reported.used:
        secret = agree(first_secret, used.ephemeral, run)
        ranking = joined.ranking_tag(secret)
        same_items = joined.root(secret) == used.root
        record = replace(record, same_ranking=ranking == used.ranking if ranking else None, same_items=same_items)
    return _limited(record, claim)


def reference_predictions(
    predictions: Source,
    commitment: StrPath,
    opening: StrPath,
    key: KeySource,
    out: StrPath,
    *,
    claim: ClaimName | None = None,
    metric: str | None = None,
    negative: object = None,
    positive: object = None,
    decimals: int | None = None,
    count_wrong: bool = False,
    subset: bool = False,
    publish_matrix: bool = False,
    id: Ids = "id",
    prediction: str = "prediction",
    score: str = "score",
) -> Reference:
    """As the custodian, sign the true result of a table of predictions.

    With no `claim`, the digest is left out where guessing at it could give labels away. `publish_matrix`
    discloses M0 itself. With `count_wrong`, a blank or garbled answer is scored as wrong, and not refused.
    """
    refuse_existing(out)
    if claim == "item":
        raise InputError("Predictions alone do not say which labels were used. For items, run `qattest labels verify`.")
    signer, view = load_signer(key), make_view(metric, negative, positive=positive)
    signed = open_commitment(read_given(commitment), [signer.principal], commitment)
    said = read_for(signed.content, view, predictions, id, prediction, score, blanks=count_wrong)
    joined = Joined.of(said, Opening(opening, signed.content).items, view, count_wrong=count_wrong)
    check_coverage(said, signed, subset)
    testable = view.scoring.follows_from_matrix
    if claim is None and testable and not publish_matrix and _probes(joined.matrix):
        claim = "conclusion"
        logger.warning(
            "The reference holds the result alone: these predictions have a rare class, or far fewer or more classes "
            "than the store, so a digest of their confusion matrix could give labels away. "
            "To sign one anyway, pass --claim aggregate."
        )
    claim = claim or ("aggregate" if testable or (publish_matrix and view.scoring.of_classes) else "conclusion")
    record = _published(_limited(_measure(joined, signed, None, decimals), claim), joined, publish_matrix)
    if testable and record.level == "aggregate" and not publish_matrix:
        record = replace(record, matrix_digest=matrix_digest(joined.matrix, record.commitment, record.predictions))
    bundle = signer.bundle(statement({"predictions": record.predictions}, REFERENCE_PREDICATE, record))
    name = Path(predictions).name if isinstance(predictions, str | Path) else Path(out).name
    Ledger(opening, signed).charge([(name, record)])
    write_file(out, bundle, limit=MAX_SIGNED_BYTES)
    return record


def check_coverage(predictions: Predictions, signed: SignedCommitment, subset: bool) -> None:
    if len(predictions.ids) < signed.content.items and not subset:
        raise InputError(
            f"The predictions cover {len(predictions.ids):,} of the {signed.content.items:,} committed items. "
            "A subset can flatter a result, and a small one gives labels away. To sign it anyway, pass --subset."
        )


def _probes(matrix: Confusion) -> bool:
    """Whether to treat M0 as too telling to guess at. A column counts the labels of the items with one prediction.

    This reads the predictions and the number of classes alone, or the answer itself would tell of the labels.
    Small groups give labels away, and few groups make the search short. One predicted class beyond the store's is
    usual, for "no answer".
    """
    groups, classes = matrix.predicted, len(matrix.actual)
    return min(groups.values()) < min(CROWD, groups.total() // 4) or not classes / 2 <= len(groups) <= classes + 1


def _limited(record: Reference, claim: ClaimName) -> Reference:
    """With no more than `claim` calls for."""
    if claim not in CLAIMS:
        raise InputError(f"{claim!r} is not a claim. Choose from {', '.join(CLAIMS)}.")
    if claim == "conclusion":
        record = replace(record, same_matrix=None, same_ranking=None)
    return replace(record, level=claim, same_items=record.same_items if claim == "item" else None)


def _published(record: Reference, joined: Joined, publish_matrix: bool) -> Reference:
    if publish_matrix and record.level == "conclusion":
        raise InputError("A reference for the conclusion claim holds no matrix. Add --claim aggregate to publish it.")
    if not publish_matrix:
        return record
    if not joined.view.scoring.of_classes:
        raise InputError(f"{joined.view.metric} has no confusion matrix to publish.")
    if joined.view.scoring.follows_from_matrix:  # and so has nothing left to hide
        record = replace(record, result=joined.result, decimals=None)
    return replace(record, matrix=joined.matrix)


def _measure(joined: Joined, signed: SignedCommitment, run: str | None, decimals: int | None) -> Reference:
    result, decimals = joined.published(decimals)
    return Reference(
        format=2,
        commitment=signed.digest,
        run=run,
        predictions=predictions_digest(joined.predictions, joined.view),
        items=len(joined.stored),
        level="conclusion",
        view=joined.view,
        result=result,
        decimals=decimals,
        positive=joined.positive,
        matrix=None,
        same_ranking=None,
        same_items=None,
    )
