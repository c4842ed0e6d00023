from pathlib import Path

import click


@click.group()
def command() -> None:
    """Sign a policy, or see what it would catch."""


@command.command()
@click.argument("file", default="policy.toml")
@click.option("--key", required=True, metavar="OWNER.key", help="The owner's private key.")
@click.option("--out", metavar="LAYOUT", help="By default FILE, with the suffix .layout.")
@click.option("--force", is_flag=True, help="Replace the layout if it exists.")
def sign(file: str, key: str, out: str | None, force: bool) -> None:
    """Sign the policy FILE (policy.toml) into an in-toto layout."""
    from attest.policy import read_policy, sign_policy
    from provenance.errors import InputError

    layout = Path(out) if out else Path(file).with_suffix(".layout")
    if layout.exists() and not force:
        raise InputError(f"{layout} already exists. Add --force to replace it.")
    policy = read_policy(file)
    sign_policy(policy, key, layout, force=force)
    click.echo(f"Wrote {layout}, in force through {policy.expires}.")
