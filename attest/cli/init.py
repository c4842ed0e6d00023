import shlex
from typing import TYPE_CHECKING

import click

from attest.cli.labels_options import reading_options, with_reading
from attest.cli.output import plain
from attest.cli.trust import options
from provenance.files import read_file

if TYPE_CHECKING:
    from attest.pipeline.split import Split

table_options = options(
    click.option("--data", metavar="FILE", help="A table of features and labels."),
    click.option("--label", default="label", metavar="COLUMN", show_default=True, help="Its column of labels."),
    click.option("--negative", metavar="VALUE", help="Count this label as 0 and every other as 1."),
    click.option(
        "--id", metavar="COLUMN", multiple=True, help="Its column of ids, if it has one. Repeat it for several."
    ),
    click.option("--drop", metavar="COLUMN", multiple=True, help="Leave this column out. Repeat it for several."),
    reading_options,
    click.option(
        "--secret",
        metavar="FILE",
        envvar="QATTEST_SPLIT_SECRET_FILE",
        callback=lambda _context, _option, path: read_file(path) if path else None,
        help="Repeat a split, from that project's private/split.secret.",
    ),
    click.option(
        "--blind/--no-blind",
        default=None,
        help="Whether the custodian alone scores, and the operator sees no label.  [default: blind, with a custodian]",
    ),
    click.option(
        "--shots", type=click.IntRange(min=1), metavar="N", help="Estimate the kernel from shots, not exactly."
    ),
)


@click.command()
@click.argument("folder", metavar="[DIR]", default=".")
@table_options
@click.option("--operator", metavar="OPERATOR.pub", help="Who runs the jobs, if not you.")
@click.option("--custodian", metavar="CUSTODIAN.pub", help="Who holds the true labels, if not you.")
@click.option(
    "--trial", metavar="RUN", help="Approve the circuits and the declared results of this run of the operator's."
)
@click.option("--circuit", metavar="FILE", multiple=True, help="A source circuit that the trial run does not hold.")
def command(
    folder: str,
    data: str | None,
    label: str,
    negative: str | None,
    id: tuple[str, ...],
    drop: tuple[str, ...],
    secret: bytes | None,
    shots: int | None,
    blind: bool | None,
    operator: str | None,
    custodian: str | None,
    trial: str | None,
    circuit: tuple[str, ...],
    **reading: bool | None,
) -> None:
    """Set up a project: your key, a policy and a kernel pipeline.

    DIR is by default the current folder. The pipeline needs --data.
    """
    from attest.project import create_project

    split = tried = None
    if trial and operator and not data:
        from attest.results.trial import read_trial

        tried = read_trial(trial, operator, circuit)
    elif trial or circuit:
        raise click.UsageError("Give --trial with --operator, the public key that signed it, and without --data.")
    if data:
        from attest.pipeline.split import split_table

        split = split_table(with_reading(reading)(data), label, negative, id, drop=drop, secret=secret)
        note_unused(split)
    elif shots or negative or id or drop or label != "label":
        raise click.UsageError("--label, --negative, --id, --drop and --shots describe a pipeline, which needs --data.")
    blind = custodian is not None if blind is None else blind
    alone = create_project(folder, split, operator=operator, custodian=custodian, blind=blind, shots=shots, trial=tried)
    click.echo(f"Set up {plain(folder)}. Your key is keys/owner.key.")
    if alone:
        click.echo("The project is self-attested: the operator holds another role too, and every verdict will say so.")
    if split and blind:
        from attest.pipeline.parties import share

        share(folder)
        click.echo("Keep this folder to yourself. Those in parties/ hold only what each of the others may have.")
    if tried:
        click.echo("The trial chose what is in circuits/ and results/. Make sure that it is the problem that you mean.")
    click.echo("Read policy.toml. Then, in that folder:")
    keys = ("OPERATOR.key" if operator else "keys/owner.key", "CUSTODIAN.key" if custodian else "keys/owner.key")
    for step in _next_steps(split, *keys, blind=blind):
        click.echo(f"  {plain(step)}")


def note_unused(split: "Split") -> None:
    for kind, columns in (("identifiers", split.identifiers), ("text", split.text)):
        if columns:
            click.echo(plain(f"Not used as features ({kind}): {', '.join(columns)}"), err=True)
    if split.telling:
        click.echo(plain(f"Not published, as labels would follow from them: {', '.join(split.telling)}"), err=True)
    if split.id in split.telling:
        click.echo("The rows have new ids. private/labels.csv gives each item's row in your table.", err=True)


def _next_steps(split: "Split | None", operator: str, custodian: str, *, blind: bool) -> list[str]:
    trust = "--policy policy.layout --trust keys/owner.pub"
    sign, verify = "qattest policy sign policy.toml --key keys/owner.key", f"qattest verify runs/first {trust}"
    if split is None:
        return [sign, f'# in your script: with attest.Run("runs/first", key="{operator}") as run: ...', verify]
    columns = shlex.join(["--id", split.id, "--label", split.label])
    if blind:
        store = "parties/custodian/labels"
        labels = f"--commitment {store}.commitment.json --opening {store}.opening"
        return [
            f"qattest labels commit parties/custodian/private/labels.csv {columns} --key {custodian} --out {store}",
            "qattest share",
            sign,
            "qattest share",
            f"qattest run parties/operator/run.toml --key {operator} --out runs/first",
            f"qattest labels reference runs/first {labels} --key {custodian} {trust}",
            verify,
        ]
    labels = "--commitment labels.commitment.json --opening labels.opening"
    return [
        f"qattest labels commit private/labels.csv {columns} --key {custodian} --out labels",
        sign,
        f"qattest run run.toml --key {operator} --out runs/first",
        f"qattest labels reference runs/first {labels} --key {custodian} {trust}",
        verify,
    ]
