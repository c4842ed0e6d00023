import click

from attest.cli.output import plain


@click.command()
@click.argument("run")
@click.option("--out", metavar="FILE.zip", help="By default RUN.zip.")
@click.option("--force", is_flag=True, help="Replace the archive if it exists.")
def command(run: str, out: str | None, force: bool) -> None:
    """Write RUN as one archive, which every command reads as it does the folder."""
    from attest.packing import pack

    click.echo(f"Wrote {plain(str(pack(run, out, force=force)))}.")
