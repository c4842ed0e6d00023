import os
import sys
from typing import Any

import click

from attest.cli.output import EXIT_STATUS, plain
from attest.cli.running import account_option, report_jobs, run_arguments, signing_options


@click.command()
@click.argument("path", metavar="RUN")
@signing_options
@click.option(
    "--settings", metavar="run.toml", help="The settings that a kernel pipeline began with.  [default: run.toml]"
)
@click.option("--wait/--no-wait", default=True, help="With --no-wait, exit with 3 if a job has not finished.")
@account_option
def command(path: str, settings: str | None, wait: bool, account: str | None, **options: Any) -> None:
    """Collect a run's jobs from IBM Quantum, and seal it. Nothing is run twice."""
    from attest.jobs.connection import using
    from attest.run import collect
    from provenance.errors import Pending
    from provenance.format.stages import record_path

    arguments = run_arguments(options, resume=True)
    if settings is None and os.path.exists(os.path.join(path, record_path("input"))):
        settings = "run.toml"
    try:
        with using(account=account, wait=wait):
            if settings:
                from attest.pipeline import run_pipeline

                run = run_pipeline(settings, path, resume=True, **arguments)
            else:
                run = collect(path, **arguments)
    except Pending as pending:
        click.echo(plain(str(pending)))
        sys.exit(EXIT_STATUS["hold"])
    report_jobs(run, path)
