from typing import Any

import click

from attest.cli.running import new_run_options, report, run_arguments


@click.command()
@click.argument("settings", default="run.toml")
@new_run_options
@click.option("--resume", is_flag=True, help="Continue the unfinished run in RUN.")
def command(settings: str, out: str, resume: bool, **options: Any) -> None:
    """Run a kernel pipeline, signing each stage.

    SETTINGS describes it, and is by default run.toml.
    """
    from attest.pipeline import run_pipeline

    report(run_pipeline(settings, out, resume=resume, **run_arguments(options, resume=resume)), out)
