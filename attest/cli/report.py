from pathlib import Path
from typing import Any

import click

from attest.cli.labels_options import store_options, with_ids, with_reading
from attest.cli.output import check_output, force_option, plain
from attest.cli.trust import auditor_options, trust_options


@click.command()
@click.argument("run")
@trust_options
@auditor_options
@click.option("--out", required=True, metavar="FILE.html", help="The page to write.")
@force_option
@click.option(
    "--labels", "store", metavar="STORE", help="List this label store's changed items, with their private labels."
)
@click.option("--opening", metavar="FILE", help="With --labels: the commitment's private opening.")
@store_options
def command(run: str, out: str, force: bool, store: str | None, opening: str | None, **arguments: Any) -> None:
    """Verify a run, and write the evidence as one HTML page."""
    from attest.cli.verdict import conclude
    from verifier.report import LabelStore, make_report

    if bool(store) != bool(opening):
        raise click.UsageError("Give --labels and --opening together.")
    check_output(out, run, force=force)
    Path(out).unlink(missing_ok=True)  # or a failure would leave an earlier verdict to pass for this one
    read = with_reading(with_ids(arguments))
    labels, arguments["data"] = read(store), tuple(map(read, arguments["data"] or ())) or None
    columns = {name: arguments.pop(name) for name in ("id", "label", "table", "query")}
    report = make_report(run, store=LabelStore(labels, opening, **columns) if opening else None, **arguments)
    report.save(out, force=force)
    click.echo(f"Wrote {plain(out)}{', which holds private labels' if report.private else ''}.", err=True)
    conclude(report.verdict, run, as_json=False)
