from typing import Any

import click

from attest.cli.trust import given_options, trust_options


@click.command()
@click.argument("run")
@trust_options
@given_options
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
@click.option("--verbose", "-v", is_flag=True, help="List the checks that passed, too.")
@click.option("--summary", metavar="FILE", help="Also write the verdict as a signed SLSA verification summary.")
@click.option("--key", metavar="AUDITOR.key", help="The key that signs the summary.")
def command(run: str, as_json: bool, verbose: bool, summary: str | None, key: str | None, **arguments: Any) -> None:
    """Decide whether to believe a run: allow, hold or block."""
    from attest.cli.verdict import conclude
    from verifier import verify

    if summary and key:
        from attest.summary import summarize

        verdict = summarize(run, key, summary, **arguments)
    elif summary or key:
        raise click.UsageError("--summary and --key go together.")
    else:
        verdict = verify(run, **arguments)
    conclude(verdict, run, as_json=as_json, verbose=verbose)
