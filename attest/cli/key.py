import os
from typing import Literal

import click

from attest.cli.output import plain


@click.group()
def command() -> None:
    """Make signing keys, and show how others name yours."""


@command.command()
@click.argument("path")
@click.option(
    "--type",
    "kind",
    type=click.Choice(["ed25519", "p256"], case_sensitive=False),
    default="ed25519",
    show_default=True,
    help="The algorithm.",
)
@click.option("--passphrase", is_flag=True, help="Encrypt the key, with QATTEST_PASSPHRASE or what you type.")
def new(path: str, kind: Literal["ed25519", "p256"], passphrase: bool) -> None:
    """Write PATH.key (private, mode 0600) and PATH.pub."""
    from attest.signing.keys import PASSPHRASE, ask, new_key
    from provenance.errors import InputError

    secret = os.environ.get(PASSPHRASE) if passphrase else None
    if passphrase and not secret:
        secret = ask("new passphrase", PASSPHRASE)
        if secret != ask("same passphrase again", PASSPHRASE):
            raise InputError("The two passphrases differ.")
    private, public = new_key(path, kind, secret)
    click.echo(plain(f"Wrote {private} (keep it private) and {public} (give it to others)."))


@command.command()
@click.argument("key")
def public(key: str) -> None:
    """Print the public key or identity by which others trust KEY.

    KEY is a private key file, `keyless`, or a signer URI such as hsm:2 or awskms:alias/NAME.
    """
    from attest.signing import load_signer
    from policies.signers import Key

    principal = load_signer(key).principal
    click.echo(principal.pem().decode().strip() if isinstance(principal, Key) else plain(str(principal)))
