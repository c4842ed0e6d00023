from typing import Any

import click

from attest.cli.calibrate_batches import batches
from attest.cli.output import plain
from attest.cli.trust import trust_options


@click.group()
def command() -> None:
    """Sign what honest results look like, for the statistical checks."""


command.add_command(batches)


@command.command()
@click.argument("run")
@trust_options
@click.option("--key", required=True, metavar="KEY", help="The private key of the owner or a custodian.")
@click.option(
    "--repeats", type=int, metavar="N", required=True, help="Each costs what the run's kernel did. 79 give level 0.05."
)
@click.option("--out", required=True, metavar="FILE", help="Where to write the null. Its jobs go to FILE.run.")
@click.option("--seed", type=int, metavar="N", help="For a simulated device.")
def shots(run: str, repeats: int, out: str, **arguments: Any) -> None:
    """Repeat a run's kernel on its noisy device, and sign the counts."""
    from attest.kernels.shot_null import calibrate_shots

    null = calibrate_shots(run, out=out, repeats=repeats, **arguments)
    devices = ", ".join(dict.fromkeys(each.estimate.backend for each in null.repeats))
    click.echo(plain(f"Signed {repeats} repeats on {devices}. Verify with --calibration {out}"))
