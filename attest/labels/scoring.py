"""Scoring a folder of submissions into one signed table, and a page that shows it."""

import logging
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from attest.labels.ledger import Ledger
from attest.labels.parts import Parts, divide
from attest.labels.references import predicts_in
from attest.signing import KeySource, load_signer
from provenance.errors import InputError, QattestError, UsageError
from provenance.files import StrPath, refuse_existing, write_files
from provenance.format.envelope import statement
from provenance.labels.measure import Joined, read_for
from provenance.labels.opening import Opening
from provenance.labels.precision import rounded
from provenance.labels.predictions import Predictions
from provenance.labels.records import Ids, make_view, predictions_digest
from provenance.labels.results import RESULTS_PREDICATE, Entry, Part, Results, Score, Superseded
from provenance.tables import Reading, Source
from provenance.tables.reading import reading
from provenance.text import some
from verifier.toolkit import (
    AuditorInputs,
    Evidence,
    SignedCommitment,
    Trust,
    Trusted,
    examine_under,
    is_litter,
    load_trust,
    open_commitment,
    open_results,
    principals,
    read_given,
    render_page,
)

MAX_SUBMISSIONS = 10_000
PACKED = (".gz", ".zst")

logger = logging.getLogger("qattest")


def score(
    submissions: StrPath | Reading,
    commitment: StrPath,
    opening: StrPath,
    key: KeySource,
    out: StrPath,
    *,
    metric: str | None = None,
    negative: object = None,
    positive: object = None,
    decimals: int | None = None,
    count_wrong: bool = False,
    public: float | None = None,
    parts: Source = None,
    part: str = "usage",
    final: bool = False,
    earlier: StrPath | None = None,
    policy: StrPath | None = None,
    trust: Trusted | None = None,
    signer: Trusted = (),
    id: Ids = "id",
    prediction: str = "prediction",
    score: str = "score",
) -> Results:
    """Score each file in the folder `submissions`, and write the signed OUT.results.json and the page OUT.html.

    A submission is a table of predictions or, given a `policy` or `signer`, a run. One that cannot be scored is
    listed as refused, with a warning. `public` draws that share of the items as the public part, or the column
    `part` of the table `parts` names each item's. The private part is scored only when the table is `final`.
    `earlier` is the last table: its settings carry over, and its results for older labels show as superseded.
    """
    paths = Path(f"{os.fspath(out)}.results.json"), Path(f"{os.fspath(out)}.html")
    refuse_existing(*paths)
    rounded(0, 1, decimals)
    how = reading(submissions)
    custodian, found = load_signer(key), _submissions(folder := Path(str(how.source)))
    signed = open_commitment(read_given(commitment), [custodian.principal], commitment)
    signers = [*principals(signer), custodian.principal] if signer else None  # a run may have a reference already
    trusted = load_trust(policy, trust, signers) if policy or trust or signer else None
    last = open_results(read_given(earlier), [custodian.principal], earlier) if earlier else None
    default = trusted.policy.view if trusted and trusted.policy and trusted.policy.evaluation else None
    view = make_view(metric, negative, last.view if last else default, positive)
    opened = Opening(opening, signed.content)
    share = last.share if last and public is None and parts is None else public
    split = divide(opened, signed.content, share, parts, id, part)
    if final and not split:
        raise UsageError("--final adds the scores of the private part, so it needs --public or --parts.")
    items = opened.items  # here, as a fault in these is no submission's

    entries, positives, refused = [], set[str | None](), []
    for name, path in found.items():
        try:
            run, in_view = None, False
            if (path / "links").is_dir() or path.suffix.lower() == ".zip":
                evidence = _verified(path, trusted)
                said, run = evidence.stage("predictions").record(Predictions), evidence.run_id
                in_view = predicts_in(evidence, view)
            else:
                said = read_for(
                    signed.content, view, reading(how, source=path), id, prediction, score, blanks=count_wrong
                )
            if len(said.ids) < len(items):
                raise InputError(f"It covers {len(said.ids):,} of the {len(items):,} committed items, and needs all.")
            joined = Joined.of(said, items, view, in_view=in_view, count_wrong=count_wrong)
            scores = dict(_scores(joined, split, decimals, final))
        except QattestError as error:
            logger.warning("Refused %s: %s", name, error)
            refused.append(name)
            continue
        entries.append(Entry(name, predictions_digest(said, view), scores, run=run))
        positives.add(joined.positive)
    if not entries:
        raise InputError(f"None of the submissions in {folder} could be scored.")

    amendment = signed.content.amendment
    table = Results(
        commitment=signed.digest,
        version=signed.content.version,
        reason=amendment.reason if amendment else None,
        view=view,
        positive=positives.pop() if len(positives) == 1 else None,
        parts=split.sizes if split else {"all": signed.content.items},
        share=share,
        split=split.digest if split else None,
        entries=entries,
        refused=refused,
        answered=0,
    )
    if last:
        table = _after(last, table, signed)
    asked = [(e.name, (signed.digest, view, table.split, e.predictions, e.scores)) for e in entries]
    counted = Ledger(opening, signed).charge(asked, withheld=not final if split else None)
    table = replace(table, answered=len(counted.answers))
    bundle = custodian.bundle(statement({"commitment": table.commitment}, RESULTS_PREDICATE, table))
    page = render_page("results.html", "attest", table=table, file=paths[0].name, signer=custodian.principal)
    write_files({paths[0]: bundle, paths[1]: page.encode()})
    return table


def _submissions(folder: Path) -> dict[str, Path]:
    """By name, which is the file's without its suffix."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. For one submission, use `qattest labels reference`.")
    paths = [path for path in sorted(folder.iterdir()) if not (path.name.startswith(".") or is_litter(path.name))]
    if not 0 < len(paths) <= MAX_SUBMISSIONS:
        raise InputError(f"{folder} must hold from 1 to {MAX_SUBMISSIONS:,} submissions; found {len(paths):,}.")
    names = [p.name if p.is_dir() else Path(p.stem if p.suffix.lower() in PACKED else p.name).stem for p in paths]
    names = [os.fsencode(name).decode(errors="replace") for name in names]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{folder} has more than one submission named {some(twice)}. Give each its own name.")
    return dict(zip(names, paths, strict=True))


def _verified(path: Path, trusted: Trust | None) -> Evidence:
    """A run with predictions, in which nothing but a reference is wanting."""
    if trusted is None:
        raise InputError("It is a run or an archive. To score runs, give --policy with --trust, or --signer.")
    appraisal = examine_under(trusted, path, AuditorInputs())
    against = [f for f in appraisal.verdict.findings if (f.check, f.decision) != ("reference", "hold")]
    if against or appraisal.case is None:
        first = (against or appraisal.verdict.findings)[0]
        raise InputError(f"A verifier {first.decision}s it: {first.message}")
    run = appraisal.case.run
    if "predictions" not in run.stages:
        raise InputError("The run has no predictions.")
    return run


def _scores(joined: Joined, split: Parts | None, decimals: int | None, final: bool) -> Iterator[tuple[Part, Score]]:
    if split is None:
        yield "all", Score(*joined.published(decimals))
        return
    ids = joined.predictions.ids
    if respelt := [item for item in ids if item not in split.of]:
        raise InputError(f"The ids {some(respelt)} are spelt otherwise than in the store, so they are in no part.")
    wanted: tuple[Part, ...] = ("public", "private") if final else ("public",)
    for name in wanted:
        part = joined.only([split.of[item] == name for item in ids])
        if part.positive != joined.positive:
            raise InputError(f"The {name} part lacks a class, which changes the meaning of {joined.view.metric}.")
        yield name, Score(*part.published(decimals))


def _after(last: Results, table: Results, signed: SignedCommitment) -> Results:
    """With the last table's history. A submission of that table which is not in this one is kept too."""
    if last.commitment not in signed.lineage:
        raise InputError(f"The earlier table is for commitment {last.commitment[:12]}, which {signed} does not amend.")
    if last.view != table.view:
        raise InputError(f"The earlier table is for {last.view}, not {table.view}.")
    change = signed.content.amendment
    relabelled = last.version == table.version - 1 and change and not (change.added or change.removed)
    same_items = last.version == table.version or relabelled
    if (
        last.share != table.share
        or last.parts.keys() != table.parts.keys()
        or (same_items and last.split != table.split)
    ):
        raise InputError("The earlier table has other public and private parts. Give the same --public or --parts.")
    before = last.entries
    if last.version != table.version:
        before = [
            replace(e, scores={}, superseded=e.superseded + [Superseded(last.version, e.scores)] * bool(e.scores))
            for e in before
        ]
    history = {(entry.name, entry.predictions): entry for entry in before}
    entries = [
        replace(entry, superseded=history.pop((entry.name, entry.predictions), entry).superseded)
        for entry in table.entries
    ]
    return replace(table, entries=[*entries, *history.values()])
