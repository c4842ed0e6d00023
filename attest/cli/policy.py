from pathlib import Path

import click

from attest.cli.output import check_output, force_option, json_option, plain, print_json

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
@click.option("--out", metavar="LAYOUT", help="The layout to write.  [default: FILE, with the suffix .layout]")
@force_option
def sign(file: str, key: str, out: str | None, force: bool) -> None:
    """Sign the policy FILE (policy.toml) into an in-toto layout."""
    from attest.policy import read_policy, sign_policy

    layout = out or str(Path(file).with_suffix(".layout"))
    check_output(layout, force=force)
    policy = read_policy(file)
    sign_policy(policy, key, layout, force=force)
    click.echo(f"Wrote {plain(layout)}, in force through {policy.expires}.")


@command.command()
@click.argument("file", default="policy.toml")
@click.option("--trust", metavar="OWNER.pub", multiple=True, help="The owner's key, which a signed layout needs.")
@json_option
def explain(file: str, trust: tuple[str, ...], as_json: bool) -> None:
    """Say what a policy certifies, catches and cannot see.

    FILE is a .toml file, by default policy.toml, or a signed layout.
    """
    from attest.drill import explain_policy

    said = explain_policy(file, trust)
    if as_json:
        print_json(said.to_dict())
        return
    click.secho(plain(said.conclusion) + " It is self-attested." * said.self_attested, bold=True)
    _list("Holds every run", said.holds, "red")
    if said.certifies or not said.results:
        click.secho(f"Certifies: {', '.join(said.certifies) or 'no claim'}", bold=True)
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
