"""Checking a reported result against a custodian's reference, with no labels."""

import math
import os
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation

from msgspec import ValidationError, convert

from policies.policy import CLAIMS, ClaimName, Evaluation, Tolerances
from policies.signers import Principal
from provenance.errors import EvidenceError, UsageError
from provenance.files import StrPath
from provenance.labels import precision
from provenance.labels.measure import read_for
from provenance.labels.records import REFERENCE_PREDICATE, Ids, Reference, make_view, matrix_digest
from provenance.metrics import Confusion
from provenance.tables import Source
from verifier.core.commitments import SignedCommitment
from verifier.core.signatures import open_statement
from verifier.core.verdict import BlindRegion, Finding, Outcome, Verdict
from verifier.labels import claims
from verifier.labels.appraisal import appraise
from verifier.labels.claims import Compared
from verifier.reading.commitments import Latest, read_given
from verifier.reading.trust import Trusted, users_input

EXACT = Tolerances().metric
FULL_DIGITS = 9
"""A result written to this many decimals is taken as rounded without being told."""

REMEDY = (
    "The aggregate needs a reference signed with --claim aggregate, the reported matrix, and a metric that follows "
    "from it; the items need `qattest labels verify`."
)


def verify_result(
    result: float | str,
    reference: StrPath,
    predictions: Source,
    commitment: StrPath,
    trust: Trusted,
    *,
    matrix: object = None,
    claim: ClaimName | None = None,
    metric: str | None = None,
    negative: object = None,
    positive: object = None,
    materiality: float = 0.0,
    rounded: bool = False,
    subset: bool = False,
    latest: Latest = None,
    id: Ids = "id",
    prediction: str = "prediction",
    score: str = "score",
) -> Verdict:
    """Decide whether `result` is what `predictions` earn on the committed labels.

    The metric and its classes are the reference's. Any that are given must be those.

    `matrix` is the reported confusion matrix, as scikit-learn lays it out; with it the aggregate claim is
    required too. With `rounded`, the result is compared at the decimals that it is written to.
    """
    if not 0 <= materiality < math.inf or claim not in (None, *CLAIMS):
        raise UsageError(f"The materiality is a number from 0 up, and the claim is one of {', '.join(CLAIMS)}.")
    value, rounding = _number(result)
    allowed = rounding if rounded or rounding < 10**-FULL_DIGITS else 0
    data, rows = read_given(reference), _rows(matrix)
    required = Evaluation(claim or ("conclusion" if rows is None else "aggregate"), materiality=materiality)
    details: dict[str, object] = {}

    def judge(signed: SignedCommitment, custodians: list[Principal]) -> Iterator[Outcome]:
        name = os.fspath(reference)
        true = open_statement(
            data, custodians, REFERENCE_PREDICATE, Reference, name, about="predictions"
        ).content.predicate
        view = make_view(metric, negative, true.view, positive)
        if true.view != view:
            raise UsageError(
                f"The reference is for {true.view}, not {view}. Leave out --metric and the classes to take its own."
            )
        with users_input():
            said = read_for(signed.content, view, predictions, id, prediction, score)
        claims.check_binding(true, signed, said, None, EXACT)
        if view.scoring.reads_scores and true.matrix:
            claims.check_ranking(view.scoring, true.matrix.actual, true.format)
        details.update(metric=view.metric, name=true.name, positive=true.positive_class)
        details.update(reported=value, reference=true.result, difference=value - true.result)
        details.update(decimals=true.decimals)
        low, high = view.scoring.bounds
        if materiality > high - low:
            raise UsageError(f"The materiality of {view.metric} lies between 0 and {high - low:g}.")
        hidden = precision.half_unit(true.decimals)
        if value > high and abs(value / 100 - true.result) <= max(rounding / 100, hidden) + EXACT:
            raise UsageError(f"{view.metric} is at most {high:g}. If {result} is a percentage, write {result}%.")
        conclusion = claims.compare_results(true.name, value, true.result, materiality, EXACT + max(allowed, hidden))
        if not conclusion.holds and abs(value - true.result) <= rounding + EXACT:
            conclusion = Compared(False, f"{conclusion.message} If the result is rounded, pass --rounded.")
        compared: dict[ClaimName, Compared] = {"conclusion": conclusion}
        if rows is not None and (true.matrix or true.matrix_digest):
            aggregate = _aggregate(rows, true)
            if view.scoring.follows_from_matrix or not aggregate.holds:
                compared["aggregate"] = aggregate
        covered = list(claims.coverage(true.items, signed.content.items, subset))
        if conclusion.holds and _too_coarse(true, rounding) and abs(value - true.result) + hidden > materiality + EXACT:
            message = (
                f"The reference gives {true.name} only as {precision.shown(true.result, true.decimals)}, which cannot "
                f"confirm {result}. Ask the custodian for more --decimals, or accept the gap with --materiality."
            )
            covered.append(Finding("evaluation", "precision", "hold", message))
        yield from claims.standing_on(covered, claims.settle(compared, required, REMEDY))
        if rounded or hidden:
            which = "result" if allowed >= hidden else "reference"
            unseen = max(allowed, hidden) + hidden
            yield BlindRegion(f"The {which} is rounded: a change of up to {unseen:g} cannot be seen.")
        yield BlindRegion("The predictions are taken as given: they may have been made from the labels.")

    return appraise(commitment, trust, latest, judge, details)


def _too_coarse(true: Reference, rounding: float) -> bool:
    """Whether the custodian chose fewer decimals than usual, and than the reported result has."""
    _, usual = precision.rounded(true.result, true.items, error=not true.view.scoring.rises)
    return precision.half_unit(true.decimals) > max(rounding, precision.half_unit(usual))


def _number(result: float | str) -> tuple[float, float]:
    """The value, and half a unit of its last digit: the second decimal at least, or a reported 1 would cover 0.5."""
    text = str(result).strip()
    try:
        number = Decimal(text.removesuffix("%")).scaleb(-2 if text.endswith("%") else 0)
        if math.isfinite(value := float(number)):
            return value, 0.5 * 10.0 ** min(int(number.as_tuple().exponent), -2)
    except (InvalidOperation, ValueError, ArithmeticError):
        pass
    raise UsageError(f"The result must be a number such as 0.93 or 93%; found {text[:40]!r}.")


def _rows(matrix: object) -> list[list[int]] | None:
    if matrix is None:
        return None
    plain = (
        matrix.dense() if isinstance(matrix, Confusion) else matrix.tolist() if hasattr(matrix, "tolist") else matrix
    )
    try:
        rows = convert(plain, list[list[int]], strict=False)
    except ValidationError:
        rows = []
    if not any(map(any, rows)) or any(len(row) != len(rows) or min(row) < 0 for row in rows):
        raise UsageError("A confusion matrix is a square list of rows of counts, such as [[40, 2], [3, 55]].")
    return rows


def _aggregate(rows: list[list[int]], true: Reference) -> Compared:
    classes = true.matrix.classes if true.matrix else list(map(str, range(len(rows))))
    if len(rows) != len(classes):
        raise EvidenceError(f"The reported matrix has {len(rows)} classes; that of the reference has {len(classes)}.")
    matrix = Confusion.of_counts({(classes[i], classes[j]): n for i, row in enumerate(rows) for j, n in enumerate(row)})
    same = true.matrix or matrix_digest(matrix, true.commitment, true.predictions) == true.matrix_digest
    return claims.compare_matrices(matrix, same)
