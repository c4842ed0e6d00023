import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from attest.cli.init import note_unused, table_options
from attest.cli.labels_options import with_reading
from attest.cli.output import EXIT_STATUS, plain

if TYPE_CHECKING:
    from verifier import Verdict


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
    """Certify an energy and a score, and catch forgeries.

    Everything is written to DIR, which must be new or empty. The VQE is in DIR/vqe, and is left out with --data.
    """
    from attest.demo import Demo, breast_cancer
    from attest.pipeline.split import split_table
    from policies.decision import strictest

    source = with_reading(reading)(data)
    split = split_table(source, label, negative, id, drop=drop, secret=secret) if data else breast_cancer(secret)
    note_unused(split)
    click.echo("The custodian commits to the labels, the owner signs a policy, the operator runs it.", err=True)
    if blind is not False:
        click.echo("The operator works in parties/operator, with no evaluation label. The custodian scores.", err=True)
    demo, verdicts = Demo.create(folder, split, shots, blind=blind is not False), []
    if not data:
        from attest.demo.vqe import run_vqe, vqe_frauds

        trust = run_vqe(vqe := demo.folder / "vqe")
        verdicts.append(_tell("The ground-state energy of H2, by VQE", vqe / "run", trust, vqe_frauds(vqe, trust)))
        click.echo()
    verdicts.append(_tell("The score of a classifier on a quantum kernel", demo.run, demo.trust, demo.frauds()))
    sys.exit(EXIT_STATUS[strictest(verdict.decision for verdict in verdicts)])


def _tell(title: str, run: Path, trust: dict[str, Any], frauds: Iterable[tuple[str, "Verdict"]]) -> "Verdict":
    from attest.cli.verdict import coloured, show
    from verifier import verify

    click.secho(title, bold=True, underline=True)
    show(verdict := verify(run, **trust), str(run))
    click.echo("\nThe operator cheats on copies of the run, and signs each again with a valid key:")
    for story, caught in frauds:
        click.echo(f"{coloured(caught.decision, loud=True)}  {story}")
        for finding in caught.findings[:1]:
            click.echo(f"  {finding.contract}: {plain(finding.message)}")
    arguments = shlex.join([str(run), "--policy", str(trust["policy"]), "--trust", str(trust["trust"])])
    click.echo(plain(f"\nVerify it yourself:\n  qattest verify {arguments}", lines=True))
    return verdict
