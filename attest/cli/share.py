import click

from attest.cli.output import plain


@click.command()
@click.argument("folder", metavar="[DIR]", default=".")
@click.option("--out", metavar="FOLDER", help="Where the three folders go.  [default: DIR/parties]")
@click.option("--force", is_flag=True, help="Replace copies that differ from the project's files.")
def command(folder: str, out: str | None, force: bool) -> None:
    """Give each party a folder with only what they may hold.

    Run it again when the custodian has committed, and when the policy is signed.
    """
    from attest.pipeline.parties import share

    for place, names in share(folder, out, force=force).items():
        click.echo(plain(f"{place}: {', '.join(names)}"))
