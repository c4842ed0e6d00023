"""The commands under `qattest labels` for many submissions, and for what a custodian gives out."""

from typing import Any

import click
from msgspec import to_builtins

from attest.cli.labels_checks import auditor_options, positive_option, subject_of
from attest.cli.labels_options import (
    commitment_option,
    id_options,
    opening_option,
    prediction_options,
    with_ids,
    with_reading,
)
from attest.cli.output import json_option, plain, print_json
from attest.cli.trust import options, trust_options
from attest.cli.verdict import conclude
from provenance.text import counted

key_option = click.option("--key", required=True, metavar="CUSTODIAN.key", help="The custodian's private key.")
scoring_options = options(
    positive_option,
    click.option("--count-wrong", is_flag=True, help="Score a blank or garbled answer as wrong, and do not refuse it."),
    click.option(
        "--decimals", type=int, metavar="N", help="Publish results to N decimals.  [default: 4, more past 1,000 items]"
    ),
)
LISTED = 20


@click.command()
@click.argument("submissions", metavar="FOLDER")
@commitment_option
@opening_option
@key_option
@click.option("--out", required=True, metavar="NAME", help="Writes NAME.results.json and NAME.html.")
@click.option("--public", type=float, metavar="SHARE", help="Draw this share of the items as the public part.")
@click.option("--parts", metavar="TABLE", help="A table that marks each item public, private or ignored.")
@click.option("--part", default="usage", show_default=True, metavar="COLUMN", help="That table's column of parts.")
@click.option("--final", is_flag=True, help="Score the private part too, and rank by it.")
@click.option("--earlier", metavar="FILE", help="The last table. Its results for older labels show as superseded.")
@id_options
@prediction_options
@scoring_options
@trust_options
@json_option
def score(as_json: bool, subset: bool, **arguments: Any) -> None:
    """Score a folder of submissions into one signed table.

    Each is a table of predictions or, with --policy or --signer, a run. It is listed under its file's name.
    """
    from attest import labels
    from attest.labels.showing import table_lines

    if subset:
        raise click.UsageError("Submissions are ranked on the same items, so each must cover them all.")
    arguments["submissions"] = with_reading(arguments)(arguments["submissions"])
    table = labels.score(**with_ids(arguments))
    if as_json:
        print_json(to_builtins(table))
        return
    for line in table_lines(table):
        click.echo(plain(line))
    click.echo(plain(f"Wrote {arguments['out']}.results.json, which is signed, and {arguments['out']}.html."))


@click.command("check-results")
@click.argument("results")
@auditor_options
@click.option("--predictions", metavar="TABLE", help="A submission that the table must have scored.")
@id_options
@click.option("--prediction", metavar="COLUMN", default="prediction", help="Its column of predictions.")
@click.option("--score", metavar="COLUMN", default="score", help="Its column of scores, if needed.")
def check_results(as_json: bool, **arguments: Any) -> None:
    """Check a table of results, or your own entry in it."""
    from verifier.labels import verify_table

    verdict = verify_table(**with_ids(arguments))
    conclude(verdict, subject_of(verdict, arguments["results"]), as_json=as_json)


@click.command()
@commitment_option
@opening_option
@click.option("--cap", type=int, metavar="N", help="Answer no more than N references in all.")
@json_option
def answered(as_json: bool, **arguments: Any) -> None:
    """Count or cap the references that a store has answered."""
    from attest import labels

    found = labels.answered(**arguments)
    if as_json:
        print_json(to_builtins(found))
        return
    cap = "It has no cap" if found.cap is None else f"Its cap is {found.cap:,}"
    last = f" The last {LISTED}:" if found.answers[LISTED:] else ""
    click.echo(f"The store has answered {counted(len(found.answers), 'reference')}. {cap}.{last}")
    for answer in found.answers[-LISTED:]:
        click.echo(plain(f"  {answer.time}  version {answer.version}  {answer.name}"))


@click.command()
@click.argument("file")
@json_option
def show(file: str, as_json: bool) -> None:
    """Show what a file says, before you publish it.

    FILE is a commitment, a reference, a run that has one, a table of results, or proofs.
    """
    from attest import labels

    found = labels.show(file)
    if as_json:
        print_json(to_builtins(found.record))
        return
    for line in found.lines():
        click.echo(plain(line))
    click.echo("No signature was checked.")
