from typing import TYPE_CHECKING, Any

import click

from attest.cli.labels_options import reading_options, with_reading
from attest.cli.output import json_option, verbose_option
from attest.cli.trust import options

if TYPE_CHECKING:
    from verifier.audit import Binding

batch_options = options(
    click.option("--model", metavar="FILE", help="The model that made the predictions; its digest is bound."),
    click.option("--preprocessing", metavar="FILE", help="What made the features; its digest is bound."),
    click.option("--id", metavar="COLUMN", multiple=True, help="A column of ids.  [default: id, if there is one]"),
    *(
        click.option(f"--{role}", metavar="COLUMN", help=f"The column of {role}s.  [default: {role}, if there is one]")
        for role in ("label", "prediction", "score")
    ),
    reading_options,
)


def file_binding(model: str | None, preprocessing: str | None, columns: tuple[str, ...] = ()) -> "Binding":
    from provenance.files import file_digest
    from verifier.audit import Binding

    digests = [None if path is None else file_digest(path) for path in (model, preprocessing)]
    return Binding(digests[0], digests[1], columns)


@click.command()
@click.argument("table")
@click.option("--calibration", required=True, metavar="FILE", help="From `qattest calibrate batches`.")
@click.option("--trust", required=True, multiple=True, metavar="KEY.pub", help="Who may have signed the calibration.")
@click.option(
    "--regime", metavar="NAME", help="features, predictions, label-counts, joint or trusted.  [default: joint]"
)
@click.option(
    "--response",
    metavar="NAME",
    default="P3",
    show_default=True,
    help="P0 serve-always, P1 any-sensor, P2 calibrated or P3 full-coverage.",
)
@click.option("--reference", metavar="TABLE", help="Your own trusted copy of this batch, for the trusted regime.")
@batch_options
@json_option
@verbose_option
def command(
    table: str,
    calibration: str,
    trust: tuple[str, ...],
    regime: str | None,
    response: str,
    reference: str | None,
    model: str | None,
    preprocessing: str | None,
    as_json: bool,
    verbose: bool,
    **roles: Any,
) -> None:
    """Test a table of predictions and labels against clean batches."""
    from attest.cli.verdict import conclude
    from verifier.audit import Auditor, load_calibration, read_batch

    signed = load_calibration(calibration, trust)
    auditor = Auditor(signed, file_binding(model, preprocessing))
    read = with_reading(roles)
    batch, _ = read_batch(read(table), features=signed.binding.columns, **roles)
    trusted = read_batch(read(reference), features=signed.binding.columns, **roles)[0] if reference else None
    verdict = auditor.audit(batch, regime or ("trusted" if reference else "joint"), response, trusted=trusted)
    conclude(verdict, table, as_json=as_json, verbose=verbose)
