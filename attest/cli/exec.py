from typing import Any

import click

from attest.cli.running import new_run_options, run_arguments


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("script")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@new_run_options
@click.option("--keep-text", "text", is_flag=True, help="Put the script's text into the run.")
@click.option("--keep-args", "arguments", is_flag=True, help="Put its arguments into the run.")
@click.option("--keep-env", "variables", multiple=True, metavar="NAME", help="Put this variable into the run.")
def command(script: str, args: list[str], out: str, **options: Any) -> None:
    """Run a Python script, signing its jobs and compilations.

    The output and the exit status are the script's own. Options go before SCRIPT.
    """
    from attest.capture.script import execute

    kept = {name: options[name] for name in ("text", "arguments", "variables")}
    execute(script, args, out, **kept, **run_arguments(options))
