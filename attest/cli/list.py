import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from attest.cli.output import json_lines_option, plain, print_json
from attest.cli.trust import auditor_options, fleet_options, trust_options

if TYPE_CHECKING:
    from verifier.fleet.listing import Listed

DAY = click.DateTime(["%Y-%m-%d"])
DECISIONS = click.Choice(["allow", "hold", "block"], case_sensitive=False)


@click.command()
@click.argument("folder", metavar="[DIR]", default=".")
@trust_options
@auditor_options
@fleet_options
@click.option("--decision", type=DECISIONS, multiple=True, help="Only runs with this verdict.")
@click.option("--backend", metavar="TEXT", help="Only runs on a backend with this in its name.")
@click.option("--since", type=DAY, metavar="YYYY-MM-DD", help="Only runs that started on this day (UTC) or later.")
@click.option("--until", type=DAY, metavar="YYYY-MM-DD", help="Only runs that started on this day (UTC) or earlier.")
@json_lines_option
def command(
    folder: str,
    decision: tuple[str, ...],
    backend: str | None,
    since: datetime.datetime | None,
    until: datetime.datetime | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """List the runs in DIR. With a policy or a signer, each is verified too."""
    from msgspec import to_builtins

    from verifier import verify_many
    from verifier.fleet.listing import list_runs

    if decision and not (arguments["policy"] or arguments["signer"]):
        raise click.UsageError("--decision needs --policy and --trust, or --signer.")
    first, last = (day and f"{day:%Y-%m-%d}" for day in (since, until))

    def wanted(entry: "Listed") -> bool:
        day = (entry.overview.started or "")[:10]
        return (
            (not decision or entry.decision in decision)
            and (not backend or backend.casefold() in " ".join(entry.overview.backends).casefold())
            and (not first or day >= first)
            and (not last or "" < day <= last)
        )

    trusts = arguments["policy"] or arguments["trust"] or arguments["signer"]
    listed = list(filter(wanted, list_runs(folder, partial(verify_many, **arguments) if trusts else None)))
    if as_json:
        for entry in listed:
            print_json(to_builtins(entry), one_line=True)
        return
    rows = [("RUN", "DECISION", "STARTED (UTC)", "JOBS", "BACKEND", "REPORTED"), *map(_row, listed)]
    if any(entry.reason for entry in listed):
        rows = [
            (*row, plain((why or "")[:300]))
            for row, why in zip(rows, ["REASON", *(e.reason for e in listed)], strict=True)
        ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _row(entry: "Listed") -> tuple[str, ...]:
    said = entry.overview
    notes = " (self-attested)" * bool(entry.self_attested) + " (incomplete)" * bool(said.started and not said.sealed)
    first = entry.figures[0] if entry.figures and not entry.reason else ""
    result = first if said.result is None else f"{(said.name or '')[:50]} {said.result:.4f}"
    started = (said.started or "")[:16].replace("T", " ")
    cells = (entry.decision + notes, started, str(said.jobs), ", ".join(said.backends), result)
    return plain(entry.run), *(plain(cell[:60]) for cell in cells[:-1]), plain(cells[-1])
