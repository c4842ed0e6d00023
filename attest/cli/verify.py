from typing import Any

import click

from attest.cli.trust import given_options, trust_options


@click.command()
@click.argument("run")
@trust_options
@given_options
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
@click.option("--verbose", "-v", is_flag=True, help="List the checks that passed, too.")
def command(run: str, as_json: bool, verbose: bool, **arguments: Any) -> None:
    """Decide whether to believe a run: allow, hold or block."""
    from attest.cli.verdict import conclude
    from verifier import verify

    conclude(verify(run, **arguments), run, as_json=as_json, verbose=verbose)
