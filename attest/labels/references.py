"""The custodian's reference: R0, M0 and the check of items, from the true labels and someone's predictions."""

from pathlib import Path

from msgspec.structs import replace

from attest.run import Run
from attest.signing import KeySource, load_signer
from policies.policy import CLAIMS, ClaimName
from provenance.envelope import statement
from provenance.errors import InputError
from provenance.files import StrPath, refuse_existing, write_file
from provenance.labels.measure import Joined, read_predictions
from provenance.labels.opening import Opening
from provenance.labels.records import (
    COMMITMENT_FILE,
    REFERENCE_PREDICATE,
    Evaluated,
    Reference,
    make_view,
    predictions_digest,
)
from provenance.labels.salts import agree
from provenance.predictions import Predictions
from provenance.tables import Source
from verifier.labels.versions import SignedCommitment, open_commitment, read_given
from verifier.trust import Trusted, UsageError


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
    subset: bool = False,
) -> Reference:
    """Append the stage `reference` to the sealed run in the folder `run`.

    Give the `policy` and its owner as `trust`, or the operator as `signer`. The claim, metric, negative
    class and leave to cover a subset come from these arguments or the policy, never from the run.
    """
    if not (policy or signer):
        raise UsageError("Say whom to trust: --policy with its owner's public key as --trust, or else --signer.")
    links = Path(run, "links")
    if not any(links.glob("seal.*.link")):  # resuming would clear the half-written stage of a run still at work
        raise InputError(f"{run} is not a sealed run. A reference is added once the run has finished.")
    if any(links.glob("reference.*.link")):
        raise InputError(f"{run} has a reference already.")
    resumed = Run.resume(run, key, policy=policy, trust=trust, signer=signer)
    evidence, rules = resumed.evidence(), resumed.policy
    reported = evidence.stage("evaluation").record(Evaluated)
    required = rules.evaluation if rules else None
    default = rules.view if rules else make_view()
    view = make_view(metric or default.metric, default.negative if negative is None else negative)
    # A run takes one reference, so a slip here could not be mended.
    if required and view != default:
        raise InputError(f"The policy requires {default}, not {view}.")
    if not required and view != reported.view:
        raise InputError(f"The run reports {reported.view}, not {view}. If you agree, give --metric and --negative.")

    bundle = read_given(commitment)
    custodians = [resumed.signer("reference").principal, *(rules.custodian if rules else ())]
    signed = open_commitment(bundle, custodians, commitment)
    if required and required.commitment not in (None, signed.digest):
        raise InputError(f"{commitment} is {signed}; the policy pins the commitment {str(required.commitment)[:12]}.")
    if reported.used and reported.used.store != signed.content.store:
        raise InputError(f"The run was evaluated against another store than that of {commitment}.")
    opened = Opening(opening, signed.content)
    predictions = evidence.stage("predictions").record(Predictions)
    joined = Joined.of(predictions, opened.items, view, in_view="model" in evidence.stages)
    _check_coverage(predictions, signed, subset or bool(required and required.subset))
    claim = claim or (required.claim if required else "item")
    record = vouch(joined, reported, signed, opened.secrets[0], claim, resumed.id)
    resumed.add(record, name="reference", files={COMMITMENT_FILE: bundle}, uses=["predictions"], durable=True)
    return record


def vouch(
    joined: Joined, reported: Evaluated, signed: SignedCommitment, first_secret: bytes, claim: ClaimName, run: str
) -> Reference:
    """What a custodian whose labels are in `joined` finds of a run's evaluation."""
    record = _measure(joined, signed, claim, run)
    if (used := reported.used) and record.level != "conclusion":
        secret = agree(first_secret, used.ephemeral, run)
        ranking = joined.ranking_tag(secret)
        same_items = joined.root(secret) == used.root if record.level == "item" else None
        record = replace(record, same_ranking=ranking == used.ranking if ranking else None, same_items=same_items)
    return record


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
    subset: bool = False,
    id: str | None = "id",
    prediction: str = "prediction",
    score: str = "score",
) -> Reference:
    """Write to `out` a reference for a table of predictions: R0 and M0, or R0 alone for the conclusion claim."""
    refuse_existing(out)
    if claim == "item":
        raise InputError("Predictions alone do not say which labels were used. For items, run `qattest labels verify`.")
    signer, view = load_signer(key), make_view(metric, negative)
    signed = open_commitment(read_given(commitment), [signer.principal], commitment)
    said = read_predictions(
        predictions, signed.content.id_column(id), prediction, score if view.metric == "roc_auc" else None
    )
    joined = Joined.of(said, Opening(opening, signed.content).items, view)
    _check_coverage(said, signed, subset)
    record = _measure(joined, signed, claim or "aggregate", None)
    write_file(out, signer.bundle(statement({"predictions": record.predictions}, REFERENCE_PREDICATE, record)))
    return record


def _check_coverage(predictions: Predictions, signed: SignedCommitment, subset: bool) -> None:
    if len(predictions.ids) < signed.content.items and not subset:
        raise InputError(
            f"The predictions cover {len(predictions.ids):,} of the {signed.content.items:,} committed items. "
            "A subset can flatter a result, and a small one gives labels away. To sign it anyway, pass --subset."
        )


def _measure(joined: Joined, signed: SignedCommitment, claim: ClaimName, run: str | None) -> Reference:
    if claim not in CLAIMS:
        raise InputError(f"{claim!r} is not a claim. Choose from {', '.join(CLAIMS)}.")
    return Reference(
        commitment=signed.digest,
        run=run,
        predictions=predictions_digest(joined.predictions, joined.view),
        items=len(joined.stored),
        level=claim,
        view=joined.view,
        result=joined.result,
        matrix=None if claim == "conclusion" else joined.matrix,
        same_ranking=None,
        same_items=None,
    )
