import click


@click.group()
def command() -> None:
    """Make signing keys."""


@command.command()
@click.argument("path")
def new(path: str) -> None:
    """Write PATH.key (private, mode 0600) and PATH.pub."""
    from attest.signing import new_key

    private, public = new_key(path)
    click.echo(f"Wrote {private} (keep it private) and {public} (give it to others).")
