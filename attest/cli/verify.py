import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from attest.cli.labels_options import reading_options, with_reading
from attest.cli.output import (
    EXIT_STATUS,
    FAILED,
    check_output,
    force_option,
    json_lines_option,
    plain,
    print_json,
    verbose_option,
)
from attest.cli.trust import auditor_options, fleet_options, trust_options

if TYPE_CHECKING:
    from verifier import Verdict


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@trust_options
@auditor_options
@reading_options
@fleet_options
@json_lines_option
@verbose_option
@click.option("--junit", metavar="FILE", help="Also write JUnit XML.")
@click.option("--markdown", metavar="FILE", help="Also write a Markdown summary.")
@click.option("--summary", metavar="FILE", help="Also write the verdict as a signed SLSA verification summary.")
@click.option("--key", metavar="AUDITOR.key", help="The key that signs the summary.")
@force_option
def command(
    runs: tuple[str, ...],
    as_json: bool,
    verbose: bool,
    junit: str | None,
    markdown: str | None,
    force: bool,
    **arguments: Any,
) -> None:
    """Decide whether to believe a run: allow, hold or block.

    Each RUN is a folder or an archive. Give --policy and --trust, or else --signer.
    """
    from attest.cli.verdict import conclude
    from provenance.files import write_file

    outputs = {form: path for form, path in (("junit", junit), ("markdown", markdown)) if path}
    for path in outputs.values():
        empty = os.path.isfile(path) and not os.path.getsize(path)  # as GitHub's summary starts
        check_output(path, *runs, force=force or empty)
    if summary := arguments["summary"]:
        check_output(summary, *runs, force=force)
    for path in filter(None, (junit, markdown, summary) if force else ()):
        Path(path).unlink(missing_ok=True)  # or a failure would leave an earlier verdict to pass for this one
    arguments["data"] = tuple(map(with_reading(arguments), arguments["data"] or ())) or None
    verdicts = _verify(runs, force, **arguments)
    for form, path in outputs.items():
        from verifier.fleet import ci

        write_file(path, getattr(ci, form)(list(zip(runs, verdicts, strict=True))), force=True)
    if len(runs) == 1:
        conclude(verdicts[0], runs[0], as_json=as_json, verbose=verbose)
    _conclude_many(runs, verdicts, as_json, verbose)


def _verify(
    runs: tuple[str, ...],
    force: bool,
    summary: str | None,
    key: str | None,
    workers: int | None,
    scheduler: str | None,
    **arguments: Any,
) -> list["Verdict"]:
    from attest.progress import track
    from verifier import verify

    gc.set_threshold(100_000)  # a large run's circuits all stay alive, and searching them took a tenth of the time
    if summary and key and len(runs) == 1:
        from attest.summary import summarize

        return [summarize(runs[0], key, summary, force=force, **arguments)]
    if summary or key:
        raise click.UsageError("--summary and --key go together, and with one run.")
    if len(runs) == 1 and not scheduler:
        return [verify(runs[0], **arguments)]
    from verifier import verify_many

    return list(track(verify_many(runs, workers=workers, scheduler=scheduler, **arguments), "Verifying", len(runs)))


def _conclude_many(runs: tuple[str, ...], verdicts: list["Verdict"], as_json: bool, verbose: bool) -> None:
    from attest.cli.verdict import coloured, show
    from policies.decision import strictest
    from verifier.fleet.api import UNCHECKED
    from verifier.fleet.ci import tally

    for run, verdict in zip(runs, verdicts, strict=True):
        if as_json:
            print_json({"run": run, **verdict.to_dict()}, one_line=True)
        elif verbose:
            show(verdict, run, verbose=True)
        else:
            note = " (self-attested)" * verdict.self_attested
            reason = "".join(f"\n  {finding.contract}: {plain(finding.message)}" for finding in verdict.findings[:1])
            click.echo(f"{coloured(verdict.decision, loud=True)}  {plain(run)}{note}{reason}")
    if not as_json:
        click.echo(f"{len(runs):,} runs: {tally(verdicts)}." + " --verbose lists blind regions." * (not verbose))
    decision = strictest(verdict.decision for verdict in verdicts)
    unchecked = any(finding.check == UNCHECKED for verdict in verdicts for finding in verdict.findings)
    sys.exit(FAILED if unchecked and decision != "block" else EXIT_STATUS[decision])
