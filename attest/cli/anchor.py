import os
from typing import Any

import click

from attest.cli.output import plain
from attest.cli.trust import options, trust_options

time_options = options(
    click.option("--after", metavar="FILE", multiple=True, help="Start from this anchored commitment or policy."),
    click.option("--anchor", is_flag=True, help="Send digests of each intent and the seal to the public Sigstore log."),
    click.option("--anchor-config", metavar="CONFIG.json", help="As --anchor, to a private Sigstore instance."),
)
"""For a command that makes a run: pass them to `Run` as `after` and `anchor=anchor_config or anchor`."""


@click.command()
@click.argument("path")
@click.option("--config", metavar="CONFIG.json", help="The client trust configuration of a private Sigstore instance.")
@click.option("--no-log", is_flag=True, help="Ask a timestamp authority only, and leave no public entry.")
@click.option("--key", metavar="OPERATOR.key", help="For a run: signs the anchor into it.")
@click.option("--run-key", "run_keys", metavar="ID", multiple=True, help="For a keyless run: a key the log missed.")
@trust_options
def command(path: str, config: str | None, no_log: bool, key: str | None, **for_run: Any) -> None:
    """Get an outside time for a run, a commitment or a policy.

    One SHA-256 digest is sent to a transparency log and a timestamp authority: the public Sigstore
    instance's, unless --config or a keyless --key names another. A file's proof is written to
    PATH.anchor.json.
    """
    from attest.recording.anchors import anchor_file, anchor_run
    from provenance.format.anchors import proof_path

    if not os.path.isdir(path):
        if os.path.exists(path) and (key or any(for_run.values())):
            raise click.UsageError("A signed file is anchored with no key or trust options, and a run as its folder.")
        time = anchor_file(path, config, log=not no_log)
        click.echo(plain(f"{path} existed by {time:%Y-%m-%d %H:%M:%S} UTC. Keep {proof_path(path)} beside it."))
    elif key is None:
        raise click.UsageError("Give --key: every file in a run is signed, its anchor too.")
    elif when := anchor_run(path, key, config, log=not no_log, **for_run):
        click.echo(plain(f"{path} existed by {when:%Y-%m-%d %H:%M:%S} UTC."))
    else:
        click.echo(plain(f"The log has your key. {path} still lacks its seal, or another identity's key."))
