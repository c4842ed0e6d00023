import click

from attest.cli.output import check_output, force_option, plain


@click.command()
@click.argument("run")
@click.option("--out", metavar="FILE.zip", help="The archive to write.  [default: RUN.zip]")
@force_option
def command(run: str, out: str | None, force: bool) -> None:
    """Write a run as one archive, which commands read as it is."""
    from attest.recording.packing import archive_path, pack

    check_output(out or archive_path(run), run, force=force)
    click.echo(f"Wrote {plain(str(pack(run, out, force=force)))}.")
