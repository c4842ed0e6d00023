import click

from attest.cli import equiv
from attest.cli.output import check_output, force_option, plain


@click.group()
def command() -> None:
    """Canonical text, digests and equivalence of circuits."""


command.add_command(equiv.command)


@command.command()
@click.argument("file")
@click.option("--out", metavar="FILE", help="Write the text here, not to standard output.")
@force_option
def canon(file: str, out: str | None, force: bool) -> None:
    """Print an OpenQASM file as canonical OpenQASM 3."""
    from provenance.files import write_file
    from provenance.qasm import canonical_qasm, read_circuit

    if out is not None:
        check_output(out, force=force)
    data = canonical_qasm(read_circuit(file)).encode()  # bytes, so that no platform changes the line ends
    if out is None:
        click.echo(data, nl=False)
    else:
        write_file(out, data, force=force)


@command.command("hash")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
def hash_(files: tuple[str, ...]) -> None:
    """Print the SHA-256 of each file's canonical text."""
    from provenance.qasm import circuit_digest, read_circuit

    for file in files:
        digest = circuit_digest(read_circuit(file))
        click.echo(f"{digest}  {plain(file)}" if len(files) > 1 else digest)
