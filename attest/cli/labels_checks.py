"""The auditor's commands under `qattest labels`."""

import json
from typing import TYPE_CHECKING, Any

import click

from attest.cli.labels_options import (
    CLAIM,
    commitment_option,
    id_options,
    opening_option,
    prediction_options,
    store_options,
    with_ids,
)
from attest.cli.output import json_option, plain
from attest.cli.trust import latest_option, options
from attest.cli.verdict import coloured, conclude, show_blind_regions
from provenance.text import counted

if TYPE_CHECKING:
    from verifier import Verdict

auditor_options = options(
    commitment_option,
    click.option("--trust", required=True, metavar="CUSTODIAN.pub", multiple=True, help="The custodian's public key."),
    latest_option,
    json_option,
)
positive_option = click.option("--positive", metavar="VALUE", help="Count this label as 1 and every other as 0.")
materiality_option = click.option(
    "--materiality", type=float, default=0.0, metavar="X", help="The largest change of the result that is immaterial."
)


@click.command()
@click.argument("store")
@auditor_options
@opening_option
@store_options
@click.option("--changes", metavar="FILE.csv", help="Write every difference, with its labels, to this file.")
@click.option("--predictions", metavar="TABLE", help="Show the effect on the confusion matrix and the result.")
@prediction_options
@positive_option
@materiality_option
def verify(as_json: bool, **arguments: Any) -> None:
    """Check a store against its commitment, and say what differs."""
    from verifier.labels import verify_store

    verdict = verify_store(**with_ids(arguments))
    subject = subject_of(verdict, "the store")
    if (effect := verdict.details.get("effect")) and verdict:
        subject += f", {effect['name']} {effect['committed']['result']:.10g}"
    conclude(verdict, subject, as_json=as_json)


@click.command()
@click.argument("reference")
@click.option("--result", required=True, metavar="X", help="The reported value of the metric.")
@click.option("--predictions", required=True, metavar="TABLE", help="The predictions that it was reported for.")
@auditor_options
@click.option("--matrix", metavar="JSON", help="The reported confusion matrix, a row for each true class.")
@click.option("--claim", type=CLAIM, help="The claim required.  [default: aggregate with --matrix, else conclusion]")
@click.option("--rounded", is_flag=True, help="Compare the result at the decimals that it is written to.")
@id_options
@prediction_options
@positive_option
@materiality_option
def check(as_json: bool, matrix: str | None, **arguments: Any) -> None:
    """Check a reported result against a reference.

    The metric and its classes are by default those of the reference.
    """
    from verifier.labels import verify_result

    try:
        rows = None if matrix is None else json.loads(matrix) or []
    except (ValueError, RecursionError):
        raise click.UsageError("--matrix takes rows of counts, such as '[[40, 2], [3, 55]]'.") from None
    verdict = verify_result(matrix=rows, **with_ids(arguments))
    subject = f"{verdict.details.get('name', 'the result')} {arguments['result']}"
    conclude(verdict, subject_of(verdict, subject), as_json=as_json)


@click.command("check-proofs")
@click.argument("proofs")
@auditor_options
def check_proofs(as_json: bool, **arguments: Any) -> None:
    """Check disclosed items against the public commitment."""
    from verifier.labels import verify_proofs

    verdict = verify_proofs(**arguments)
    for item, label in verdict.details["labels"].items() if verdict and not as_json else ():
        click.echo(f"{plain(item)}\t{plain(label)}")
    subject = subject_of(verdict, arguments["proofs"])
    if as_json or not verdict:
        conclude(verdict, subject, as_json=as_json)
    count = len(verdict.details["labels"])
    click.echo(f"{coloured(verdict.decision, loud=True)}  {plain(subject)}")
    click.echo(f"  Shown: the custodian committed to exactly the {counted(count, 'label')} above.")
    show_blind_regions(verdict.blind_regions)


def subject_of(verdict: "Verdict", what: str) -> str:
    known = verdict.details
    if "version" not in known:
        return what
    return (
        f"{what}, against version {known['version']} ({known['commitment'][:12]}) of {counted(known['items'], 'item')}"
    )
