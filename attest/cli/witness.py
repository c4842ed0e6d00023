import click

from attest.cli.output import plain


@click.command()
@click.argument("run")
@click.option("--key", metavar="WITNESS.key", required=True, help="A key that the policy lists under roles.witness.")
@click.option("--policy", metavar="LAYOUT", required=True, help="The signed policy.")
@click.option("--trust", metavar="OWNER.pub", multiple=True, required=True, help="The owner's key or identity.")
def command(run: str, key: str, policy: str, trust: tuple[str, ...]) -> None:
    """Fetch a run's jobs from IBM, and sign the answers into it.

    Later auditors then need no account. Yours is the IBM client's saved one, or QISKIT_IBM_TOKEN. The exit status is
    that of the verdict that they will get.
    """
    from attest.cli.verdict import conclude
    from attest.jobs.witness import witness
    from verifier import verify

    click.echo(plain(f"Signed the provider's record into {run}, as {witness(run, key, policy, trust)}."), err=True)
    conclude(verify(run, policy, trust), run, as_json=False)
