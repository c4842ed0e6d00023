"""The input contract: the data, its preprocessing and the encoded features are the approved ones."""

from collections.abc import Iterator
from typing import Any

from policies.policy import CLAIMS
from provenance.errors import EvidenceError
from provenance.pipeline.records import EncodedBatch, Fitted, Input, Model
from verifier.core.case import Case, Check
from verifier.core.verdict import BlindRegion, Claim, Contract, Finding, Outcome


def approved_input(case: Case) -> Iterator[Outcome]:
    """The policy holds the owner's own encoding, so an auditor needs no raw data for this."""
    if "input" not in case.run.stages:
        return
    found = case.run.stage("input").record(Input)
    yield BlindRegion("The choice of training data: nothing shows that it is representative, or free of poison.")
    approved = case.policy.pipeline if case.policy else None
    if (approved is None or approved.batch is None) and case.encoding is None:
        what = "evaluation batch" if approved else "input"
        yield BlindRegion(f"No policy pins the {what}, so its features are as the operator says. --data checks them.")
    if approved:
        yield _compare("approved_input", found, approved.input(found.batch), "the policy", case.tolerances.encoding)


def raw_data(case: Case) -> Iterator[Outcome]:
    if case.encoding:
        found = case.run.stage("input").record(Input)
        yield _compare("raw_data", found, case.encoding, "the raw data", case.tolerances.encoding)


def pinned(case: Case) -> Iterator[Outcome]:
    """Predictions that recompute show nothing if the rows that they come from were made from the labels."""
    policy = case.policy
    model = case.run.stage("model").record(Model) if "model" in case.run.stages else None
    if policy and policy.data:
        if model is None or not model.own:
            message = "The policy approves the data of a model, and the run has none. Call attest.record_model."
            yield Finding("input", "pinned", "hold", message)
            return
        from provenance.pipeline.transforms import tables_of

        found = tables_of(model.own.train, model.own.labels, model.own.ids, model.own.batch)
        if found.train != policy.data.train:
            raise EvidenceError("The model's training rows or their labels are not those of the policy's data.train.")
        if found.evaluation != policy.data.evaluation:
            raise EvidenceError("The model's evaluation rows or their ids are not those of data.evaluation.")
        yield Finding("input", "pinned", "allow", "the model's rows are those that the policy approves")
    elif model and not is_pinned(case):
        yield from (Claim(name, "unverified") for name in CLAIMS)
        yield BlindRegion("Nothing pins the model's rows: they may have been made or dealt out from the labels.")
        # With an audit, the owner has chosen a statistical test of the rows, which can allow but cannot certify.
        if policy and policy.evaluation and not (policy.audit or policy.accept_unchecked):
            remedy = "Approve its tables under [data]" if model.own else "Verify with --data, or pin the batch"
            message = (
                f"The {policy.evaluation.claim} claim is required, but nothing pins the rows that the model was given. "
                f"{remedy}; or set accept_unchecked = true in the policy, and no claim is certified."
            )
            yield Finding("input", "pinned", "hold", message)


def is_pinned(case: Case) -> bool:
    """Whether the evaluation rows are vouched for by the owner or the auditor."""
    policy = case.policy
    if case.run.stage("model").record(Model).own:
        return bool(policy and policy.data)
    return bool(case.encoding or (policy and policy.pipeline and policy.pipeline.batch))


def _compare(check: str, found: Input, expected: Input, source: str, tolerance: float) -> Finding:
    if difference := next(departures(found, expected, tolerance), None):
        return Finding("input", check, "block", f"The run's input departs from {source}: {difference}.")
    return Finding("input", check, "allow", f"Data, preprocessing and features agree with {source}")


def departures(found: Input, expected: Input, tolerance: float) -> Iterator[str]:
    """In words, how the input that was found departs from the one expected."""
    yield from expected.preprocessing.departures(found.preprocessing)
    yield from _batch_differences("training", found.fitted.train, expected.fitted.train, tolerance)
    yield from _fit_differences(found.fitted, expected.fitted, tolerance)
    yield from _batch_differences("evaluation", found.batch, expected.batch, tolerance)


def _batch_differences(name: str, found: EncodedBatch, expected: EncodedBatch, tolerance: float) -> Iterator[str]:
    if found.data != expected.data:
        yield f"the {name} table has the digest {found.data[:12]}, not {expected.data[:12]}"
    elif found.ids != expected.ids:
        yield f"the {name} rows are other rows of the table"
    else:
        for item, row, wanted in zip(found.ids, found.features, expected.features, strict=True):
            if not _close(row, wanted, tolerance):
                yield f"{name} item {item} is encoded as {_short(row)}, not {_short(wanted)}"


def _fit_differences(found: Fitted, expected: Fitted, tolerance: float) -> Iterator[str]:
    if found.labels != expected.labels:
        yield "the training labels differ"
    if [name.casefold() for name in found.columns] != [name.casefold() for name in expected.columns]:
        yield "other columns were used"
    for name in ("medians", "components", "low", "high"):
        if not _close(getattr(found, name), getattr(expected, name), tolerance):
            yield f"the fitted values ({name}) differ"


def _close(found: list[Any], expected: list[Any], tolerance: float) -> bool:
    """Within the tolerance, relative to the largest value where that is above 1."""
    if len(found) != len(expected):
        return False
    if expected and isinstance(expected[0], list):
        return all(_close(one, other, tolerance) for one, other in zip(found, expected, strict=True))
    bound = tolerance * max([1.0, *map(abs, expected)])
    return all(abs(one - other) <= bound for one, other in zip(found, expected, strict=True))


def _short(row: list[float]) -> str:
    return "(" + ", ".join(f"{value:.9g}" for value in row[:8]) + (", ...)" if len(row) > 8 else ")")


CHECKS: tuple[tuple[Contract, Check], ...] = (("input", approved_input), ("input", raw_data), ("input", pinned))
