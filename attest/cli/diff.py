import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from attest.cli.output import EXIT_STATUS, json_option, plain, print_json
from attest.cli.trust import trust_options
from attest.cli.verdict import show_blind_regions
from provenance.text import counted

if TYPE_CHECKING:
    from verifier.diff import Diff

DECISIONS = {"same": "allow", "different": "block", "undecided": "hold"}
COLOURS = {"different": "red", "undecided": "yellow", "noted": "cyan"}
MAX_LINES = 5


@click.command()
@click.argument("first", metavar="RUN1")
@click.argument("second", metavar="RUN2")
@trust_options
@click.option(
    "--level",
    type=float,
    metavar="CHANCE",
    help="How rarely honest repeats may differ in their counts.  [default: the policy's, or 0.001]",
)
@json_option
def command(first: str, second: str, as_json: bool, **arguments: Any) -> None:
    """Show what changed between two runs, and where they part.

    Exit status: 0 the same, up to shot noise and equivalent circuits; 1 different; 3 undecided.
    """
    from verifier.diff import diff_runs

    diff = diff_runs(first, second, **arguments)
    if as_json:
        print_json(diff.to_dict())
    else:
        show(diff, f"{first} and {second}")
    sys.exit(EXIT_STATUS[DECISIONS[diff.status]])


def show(diff: "Diff", subject: str) -> None:
    word = click.style(diff.status.upper(), fg=COLOURS.get(diff.status, "green"), bold=True)
    click.echo(f"{word}  {plain(subject)}" + (f" part at stage {diff.parts_at}" if diff.parts_at else ""))
    seen: Counter[tuple[str, str]] = Counter()
    for change in diff.changes:
        seen[change.aspect, change.status] += 1
        if seen[change.aspect, change.status] <= MAX_LINES:
            status = click.style(f"{change.status:<10}", fg=COLOURS.get(change.status, "green"))
            times = f", {change.times:,} times" if change.times > 1 else ""
            where = "" if change.status == "same" else click.style(f" [{change.stage}{times}]", dim=True)
            click.echo(f"  {status}  {change.aspect:<11}  {plain(change.message)}{where}")
    if hidden := sum(max(0, count - MAX_LINES) for count in seen.values()):
        click.echo(f"  and {counted(hidden, 'more change')}, which --json lists")
    show_blind_regions(diff.blind_regions)
