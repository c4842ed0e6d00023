import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from attest.cli.labels_options import store_options, with_ids
from attest.cli.output import EXIT_STATUS, check_output, force_option, json_option, plain, print_json
from attest.cli.trust import fleet_options

if TYPE_CHECKING:
    from attest.drill.results import Drill

# Each outcome has a mark as well as a colour, for logs and for any colour vision.
LOOKS = {
    "caught": (".", "green"),
    "missed": ("~", "yellow"),
    "blind": ("#", "red"),
    "false allow": ("!", "magenta"),
    "passed": ("+", "green"),
    "false alarm": ("?", "magenta"),
    "skipped": (" ", "white"),
}
COLUMNS = ("trials", "allowed", "held", "blocked", "material", "material_allowed")


@click.command()
@click.argument("folder", metavar="[DIR]", default=".")
@click.option("--run", metavar="RUN", help="The run to forge.  [default: DIR/run, or the one in DIR/runs]")
@click.option("--policy", metavar="FILE", help="A layout, or a .toml file to try.  [default: DIR/policy.layout]")
@click.option("--trust", metavar="OWNER.pub", multiple=True, help="The owner's key.  [default: DIR/keys/owner.pub]")
@click.option(
    "--trials", type=int, metavar="N", default=5, show_default=True, help="At each strength of each intervention."
)
@click.option(
    "--seed", type=int, metavar="N", default=0, show_default=True, help="The same seed gives the same trials."
)
@click.option("--only", metavar="NAME", multiple=True, help="Just this intervention, beside the clean copy.")
@click.option("--beyond", is_flag=True, help="Also conceal circuit changes, and edit predictions.")
@click.option("--labels", metavar="STORE", help="Use the true labels, not stand-ins.")
@store_options
@click.option("--data", nargs=2, metavar="TRAIN EVALUATION", help="Raw tables that the auditor would bring.")
@click.option(
    "--calibration", metavar="FILE", multiple=True, help="A noisy device's null that the auditor would bring."
)
@fleet_options
@json_option
@click.option("--html", metavar="FILE.html", help="Also write the results as one page.")
@force_option
def command(
    folder: str,
    run: str | None,
    policy: str | None,
    trust: tuple[str, ...],
    as_json: bool,
    html: str | None,
    force: bool,
    **options: Any,
) -> None:
    """Forge copies of a run, and see which the policy lets through.

    DIR is a project as `demo` or `init` leaves it. No private key is needed, and DIR is not changed.
    """
    from attest.drill import run_drill
    from provenance.files import write_file

    run, policy, trust = _locate(Path(folder), run, policy, trust)
    if html:
        check_output(html, run, force=force)
    drill = run_drill(run, policy, trust, **with_ids(options))
    if as_json:
        print_json(drill.to_dict())
    else:
        _show(drill)
    if html:
        write_file(html, drill.html().encode(), force=force)
        click.echo(f"Wrote {plain(html)}.", err=True)
    sys.exit(EXIT_STATUS[drill.decision])


def _locate(
    folder: Path, run: str | None, policy: str | None, trust: tuple[str, ...]
) -> tuple[str, str, tuple[str, ...]]:
    from provenance.errors import InputError
    from verifier.reading.runs import is_run

    if is_run(folder):  # in which no key or policy counts
        if run or not policy:
            raise InputError(f"{folder} is a run. Give its project's folder, or else --policy and --trust.")
        return str(folder), policy, trust
    if run is None:
        found = [path for path in sorted(folder.glob("runs/*")) if is_run(path)]
        found = [folder / "run"] if is_run(folder / "run") else found
        if len(found) != 1:
            have = f"has {len(found)} runs" if found else "has no run in run/ or runs/. Make one with `qattest run`"
            raise InputError(f"{folder} {have}. Name the run to drill with --run.")
        run = str(found[0])
    layout, owner = folder / "policy.layout", folder / "keys" / "owner.pub"
    if policy is None and not layout.exists():
        raise InputError(f"There is no {layout}. Name a layout or a .toml file with --policy.")
    return run, policy or str(layout), trust or ((str(owner),) if owner.exists() else ())


def _show(drill: "Drill") -> None:
    from attest.drill.results import MEANINGS

    click.secho(drill.headline, bold=True)
    for warning in drill.warnings:
        click.secho(plain(warning), fg="red", bold=True)
    click.echo()
    rows = [row for row in drill.rows if row.trials]
    width = max(len(row.intervention) for row in rows) + 1
    click.secho(f"{'':{width}} trials allowed held blocked material material  outcome", bold=True)
    click.secho(f"{'':{width}} {'allowed':>45}", bold=True)
    for row in rows:
        counts = " ".join(f"{getattr(row, name):{min(len(name), 8)}}" for name in COLUMNS)
        click.echo(f"{row.intervention:{width}} {counts}  {click.style(row.summary, fg=LOOKS[row.outcome][1])}")

    click.secho("\nBy strength, one mark for a fifth of the trials", bold=True)
    for row in rows:
        cells = []
        for cell in row.strengths:
            stopped, served = ("false alarm", "passed") if row.honest else ("caught", "false allow")
            shares = {"blind": cell.blind, "missed": cell.missed, served: cell.allowed - cell.blind - cell.missed}
            strength = "" if cell.strength is None else f"{cell.strength:g}"
            cells.append(f"{strength:>5} {_bar({**shares, stopped: cell.held + cell.blocked})}")
        click.echo(f"{row.intervention:{width}}{''.join(cells)}")
    present = {"caught", "missed", "blind", *(row.outcome for row in rows)}
    for outcome, meaning in MEANINGS.items():
        if outcome in present:
            click.echo(f"  {_mark(outcome)} {outcome}: {meaning}")

    click.echo()
    if any(row.blind or row.missed for row in rows):
        click.echo("`qattest policy explain` names the evidence that would close each gap.")
    for remark in drill.remarks:
        click.secho(plain(remark), dim=True)


def _mark(outcome: str) -> str:
    return click.style(LOOKS[outcome][0], fg=LOOKS[outcome][1], reverse=True)


def _bar(shares: dict[str, int], length: int = 5) -> str:
    """Whatever happened at all gets a mark, so that one miss in a thousand trials stays in sight."""
    marks = {outcome: 1 for outcome, count in shares.items() if count}
    while marks and sum(marks.values()) < length:
        marks[max(marks, key=lambda outcome: shares[outcome] / (marks[outcome] + 0.5))] += 1
    return "".join(_mark(outcome) * count for outcome, count in marks.items()) or " " * length
