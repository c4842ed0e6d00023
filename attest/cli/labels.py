"""`qattest labels`: the custodian's commands. Those of the auditor are in `labels_checks`."""

import os
from typing import TYPE_CHECKING, Any

import click

from attest.cli import labels_checks, labels_results
from attest.cli.labels_options import (
    CLAIM,
    commitment_option,
    id_options,
    opening_option,
    prediction_options,
    store_options,
    with_ids,
    with_reading,
)
from attest.cli.labels_results import key_option, scoring_options
from attest.cli.output import plain
from attest.cli.trust import trust_options
from provenance.text import counted

if TYPE_CHECKING:
    from attest.labels import Committed

name_option = click.option("--out", required=True, metavar="NAME", help="Writes NAME.commitment.json and NAME.opening.")


@click.group(
    commands=[
        labels_checks.verify,
        labels_checks.check,
        labels_checks.check_proofs,
        labels_results.score,
        labels_results.check_results,
        labels_results.answered,
        labels_results.show,
    ]
)
def command() -> None:
    """Commit to labels, and check stores and results against them.

    A STORE is a table (CSV, TSV, a list, Parquet, Arrow, JSON, xlsx, SQLite, npy, npz, ARFF or LIBSVM), a folder or
    glob of shards, a folder for each class, or a postgresql:// URL.
    """


@command.command()
@click.argument("store")
@key_option
@name_option
@store_options
def commit(**arguments: Any) -> None:
    """Sign a salted commitment to every item's label."""
    from attest import labels

    _announce(labels.commit(**with_ids(arguments)))


@command.command()
@click.argument("store")
@commitment_option
@opening_option
@key_option
@name_option
@click.option("--reason", required=True, metavar="TEXT", help="Why the labels changed. It is public.")
@click.option("--remove", is_flag=True, help="Drop the committed items that STORE lacks.")
@click.option("--trust", metavar="CUSTODIAN.pub", multiple=True, help="The last version's signer, if another key.")
@store_options
def amend(**arguments: Any) -> None:
    """Sign STORE as the next version of a commitment."""
    from attest import labels

    _announce(labels.amend(**with_ids(arguments)))


def _announce(done: "Committed") -> None:
    record, change = done.record, done.record.amendment
    counts = f": {change.changed:,} changed, {change.added:,} added, {change.removed:,} removed" if change else ""
    click.echo(
        f"Committed to {counted(record.items, 'item')} as version {record.version} ({done.digest[:12]}){counts}."
    )
    click.echo(plain(f"Wrote {done.commitment} (publish it) and {done.opening} (keep it private)."))


@command.command()
@click.argument("target", metavar="RUN|PREDICTIONS")
@commitment_option
@opening_option
@key_option
@click.option("--claim", type=CLAIM, help="Sign no more than this claim needs.  [default: the policy's, or all]")
@scoring_options
@click.option("--publish-matrix", is_flag=True, help="Disclose the true confusion matrix. It can give labels away.")
@click.option("--force", is_flag=True, help="For a run: sign even if a verifier blocks it.")
@trust_options
@click.option("--out", metavar="FILE", help="For a table of predictions: the reference to write.")
@id_options
@prediction_options
def reference(
    target: str, out: str | None, policy: str | None, trust: tuple[str, ...], signer: tuple[str, ...], **arguments: Any
) -> None:
    """Sign the true result for a sealed run, or for predictions.

    RUN is a folder or an archive, and gains the reference. It needs no evaluation of its own.
    """
    from attest import labels
    from provenance.labels.precision import shown

    source = with_reading(with_ids(arguments))(target)
    archive = not out and (policy or signer or target.lower().endswith(".zip"))
    if archive or os.path.isdir(os.path.join(target, "links")) or (os.path.isdir(target) and not out):
        if out:
            raise click.UsageError("The reference of a run goes into the run: leave out --out.")
        for column in ("id", "prediction", "score"):
            del arguments[column]
        record = labels.reference(target, policy=policy, trust=trust, signer=signer, **arguments)
    elif out and not (policy or trust or signer or arguments.pop("force")):
        record = labels.reference_predictions(source, out=out, **arguments)
    else:
        raise click.UsageError("Give a run, or a table of predictions with --out and no --policy, --signer or --force.")
    name = record.name if record.positive else record.view
    click.echo(plain(f"{name}: {shown(record.result, record.decimals)} on {counted(record.items, 'item')}."))
    click.echo(plain(f"Wrote a reference for the {record.level} claim to {out or target}."))


@command.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@commitment_option
@opening_option
@click.option("--out", required=True, metavar="FILE", help="The proofs to write.")
def prove(**arguments: Any) -> None:
    """Disclose the labels of these items, and no others."""
    from attest import labels

    count = len(labels.prove(**arguments).proofs)
    click.echo(plain(f"Wrote {arguments['out']}, which discloses {counted(count, 'item')}."))
