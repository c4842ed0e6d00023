import json
from pathlib import Path

import click

from attest.cli.output import plain

COVERAGES = {
    "exact": ("Catches exactly", "green"),
    "statistical": ("Catches only statistically", "yellow"),
    "none": ("Cannot see", "red"),
}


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


@command.command()
@click.argument("file", default="policy.toml")
@click.option("--trust", metavar="OWNER.pub", multiple=True, help="The owner's key, which a signed layout needs.")
@click.option("--json", "as_json", is_flag=True, help="Print the explanation as JSON.")
def explain(file: str, trust: tuple[str, ...], as_json: bool) -> None:
    """Say what the policy FILE, a .toml file or a layout, certifies, catches and cannot see."""
    from attest.drill import explain_policy

    said = explain_policy(file, trust)
    if as_json:
        click.echo(json.dumps(said.to_dict(), indent=2))
        return
    _list("Holds every run", said.holds, "red")
    note = " (self-attested)" if said.self_attested else ""
    click.secho(f"Certifies: {', '.join(said.certifies) or 'no claim'}{note}", bold=True)
    for coverage, (heading, colour) in COVERAGES.items():
        found = [each for each in said.threats if each.coverage == coverage]
        lines = [f"{e.title}. {e.reason}" + (f"\n    To close the gap: {e.remedy}" if e.remedy else "") for e in found]
        _list(heading, lines, colour)
    _list("Needs", said.needs)
    _list("Assumes", said.assumes)


def _list(heading: str, lines: list[str], colour: str | None = None) -> None:
    if lines:
        click.secho(f"{heading}:", fg=colour, bold=True)
    for line in lines:
        click.echo(f"  - {plain(line, lines=True)}")
