"""A verdict on the terminal: the decision, its numbers, why, and what it cannot show."""

import sys
from typing import TYPE_CHECKING, NoReturn

import click

from attest.cli.output import EXIT_STATUS, plain, print_json
from provenance.text import counted

if TYPE_CHECKING:
    from verifier import Finding, Verdict

COLOURS = {
    **dict.fromkeys(("allow", "certified"), "green"),
    **dict.fromkeys(("hold", "unverified"), "yellow"),
    **dict.fromkeys(("block", "violated"), "red"),
}
MAX_FINDINGS = 10
MAX_FIGURES = 12
MAX_COMPARED = 5


def coloured(word: str, *, loud: bool = False) -> str:
    return click.style(word.upper() if loud else word, fg=COLOURS[word], bold=loud)


def show(verdict: "Verdict", subject: str, *, verbose: bool = False) -> None:
    note = " (self-attested)" if verdict.self_attested else ""
    if verdict.decision == "allow" and (pubs := verdict.coverage.pubs):
        note += f": {verdict.coverage.checked:,} of {counted(pubs, 'pub')} checked"
    elif verdict.decision == "allow" and verdict.details.get("run_id") and not any(map(_checks_work, verdict.passed)):
        note += ": signatures only, as no job was recorded"
    click.echo(f"{coloured(verdict.decision, loud=True)}  {plain(subject)}{note}")
    figures = verdict.figures
    for figure in figures if verbose else figures[:MAX_FIGURES]:
        click.secho(f"  {plain(str(figure))}", bold=figure.checked)
        if verbose and figure.rests_on:
            click.echo(f"    {plain(figure.rests_on)}")
    if figures[MAX_FIGURES:] and not verbose:
        click.echo(f"  and {counted(len(figures) - MAX_FIGURES, 'more value')}, which --verbose lists")
    if verdict.coverage.pubs and (figures or not verdict):
        click.echo(f"  Coverage: {verdict.coverage}")
    shown = [*verdict.findings, *verdict.passed] if verbose else verdict.findings[:MAX_FINDINGS]
    for finding in shown:
        click.echo(f"  {coloured(finding.decision)}  {finding.contract}: {plain(finding.message)}")
    if len(verdict.findings) > len(shown):
        click.echo(f"  and {counted(len(verdict.findings) - len(shown), 'more finding')}, which --json lists")
    against = {finding.contract for finding in verdict.findings}
    if sound := dict.fromkeys(f.contract for f in verdict.passed if f.contract not in against):
        click.echo(f"  Passed: {', '.join(sound)}")
    if verdict.has_labels:
        click.echo("  Claims: " + ", ".join(f"{name} {coloured(status)}" for name, status in verdict.claims.items()))
    compared = sorted(verdict.envelope, key=lambda each: each.status == "plausible")
    for each in compared if verbose else compared[:MAX_COMPARED]:
        click.echo(f"  Noise: {plain(str(each))}")
    if verbose or verdict.decision != "block":
        show_blind_regions(verdict.blind_regions)


def _checks_work(finding: "Finding") -> bool:
    return finding.contract in ("input", "execution", "evaluation", "audit")


def show_blind_regions(regions: list[str]) -> None:
    if regions:
        click.echo("  Blind regions:")
    for region in regions:
        click.secho(f"    - {plain(region)}", dim=True)


def conclude(verdict: "Verdict", subject: str, *, as_json: bool, verbose: bool = False) -> NoReturn:
    """Print the verdict, and exit with its status."""
    if as_json:
        print_json(verdict.to_dict())
    else:
        show(verdict, subject, verbose=verbose)
    sys.exit(EXIT_STATUS[verdict.decision])
