"""What the commands that make or continue a run share: their options, and their last words."""

import sys
from typing import TYPE_CHECKING, Any

import click

from attest.cli.anchor import time_options
from attest.cli.output import FAILED, plain
from attest.cli.trust import options

if TYPE_CHECKING:
    from attest.run import Run

signing_options = options(
    click.option("--key", required=True, metavar="OPERATOR.key", help="The operator's private key."),
    click.option("--stage-key", "stage_keys", nargs=2, multiple=True, metavar="STAGE KEY", help="One stage's own key."),
    click.option("--policy", metavar="LAYOUT", help="Stop before any job that this policy would block."),
    click.option("--trust", metavar="OWNER.pub", multiple=True, help="The public key of the policy's owner."),
    time_options,
)
new_run_options = options(
    click.option("--out", required=True, metavar="RUN", help="The new run's folder."), signing_options
)
account_option = click.option("--account", metavar="NAME", help="A saved IBM account other than the default.")


def run_arguments(given: dict[str, Any], *, resume: bool = False) -> dict[str, Any]:
    """`signing_options` as keywords of `Run`, or of `Run.resume`."""
    arguments = {name: given[name] for name in ("key", "policy", "trust", *(() if resume else ("after",)))}
    return arguments | {"stage_keys": dict(given["stage_keys"]), "anchor": given["anchor_config"] or given["anchor"]}


def report(run: "Run", out: str) -> None:
    click.echo(plain(f"Wrote {out}: {len(run.stages)} signed stages, sealed."))
    if "predictions" in run.stages and "reference" not in run.stages and _has_custodian(run):
        click.echo("Next the custodian adds a reference, with `qattest labels reference`.")


def _has_custodian(run: "Run") -> bool:
    """As far as can be told: by the policy, or else by the commitment that the evaluation used."""
    from provenance.labels.records import Evaluated

    if run.policy:
        return bool(run.policy.custodian)
    if "evaluation" not in run.stages:
        return "model" in run.stages  # a blind pipeline
    return run.evidence().stage("evaluation").record(Evaluated).used is not None


def report_jobs(run: "Run", out: str) -> None:
    """As `report`, after a line for each job. The command fails if one of them has no result."""
    from attest.cli.job_files import summary

    lines, complete = ([], True) if "input" in run.stages else summary(run)
    for line in lines:
        click.echo(plain(line))
    report(run, out)
    if not complete:
        sys.exit(FAILED)
