import shlex
import sys

import click

from attest.cli.init import note_unused, table_options
from attest.cli.labels_options import with_reading
from attest.cli.output import EXIT_STATUS, plain


@click.command()
@click.argument("folder", metavar="DIR")
@table_options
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
    **reading: bool | None,
) -> None:
    """Sign and verify a kernel run, then catch three frauds.

    Everything is written to DIR, which must be new or empty.
    """
    from attest.cli.verdict import coloured, show
    from attest.demo import Demo, breast_cancer
    from attest.pipeline.split import split_table
    from verifier import verify

    source = with_reading(reading)(data)
    split = split_table(source, label, negative, id, drop=drop, secret=secret) if data else breast_cancer(secret)
    note_unused(split)
    click.echo("The custodian commits to the labels, the owner signs a policy, the operator runs it.", err=True)
    if blind is not False:
        click.echo("The operator works in parties/operator, with no evaluation label. The custodian scores.", err=True)
    demo = Demo.create(folder, split, shots, blind=blind is not False)
    verdict = verify(demo.run, **demo.trust)
    show(verdict, str(demo.run))

    click.echo("\nThe operator cheats on copies of the run, and signs each again with a valid key:")
    for story, caught in demo.frauds():
        click.echo(f"{coloured(caught.decision, loud=True)}  {story}")
        for finding in caught.findings[:1]:
            click.echo(f"  {finding.contract}: {plain(finding.message)}")

    trust = ["--policy", str(demo.trust["policy"]), "--trust", str(demo.trust["trust"])]
    click.echo(plain(f"\nVerify it yourself:\n  qattest verify {shlex.join([str(demo.run), *trust])}", lines=True))
    sys.exit(EXIT_STATUS[verdict.decision])
