from typing import Any

import click

from attest.cli.audit import batch_options, file_binding
from attest.cli.labels_options import with_reading
from attest.cli.output import check_output, force_option, plain

DESIGNS = {
    "disjoint": "The draws share no row, so a clean batch is exchangeable with them.",
    "pooled": "The pool is too small for disjoint draws, so each audit draws from the pool and its batch together.",
    "resampled": "The draws overlap: exchangeability does not hold, and every verdict will say so.",
}


@click.command()
@click.argument("pool")
@click.option("--key", required=True, metavar="KEY", help="The private key of the owner or a custodian.")
@click.option("--out", default="calibration.json", show_default=True, metavar="FILE", help="The calibration to write.")
@click.option("--pipeline", metavar="run.toml", help="POOL is a raw, labelled table for this pipeline.")
@click.option("--size", type=int, metavar="N", help="Rows in a batch.  [default: as the pipeline's evaluation table]")
@click.option(
    "--level", metavar="CHANCE", default=0.05, show_default=True, help="The chance that a clean batch is held."
)
@click.option("--draws", type=int, metavar="N", help="Clean batches to draw.  [default: 200, or as the level needs]")
@click.option(
    "--profile", default="default", show_default=True, type=click.Choice(["default", "paper"]), help="The sensors."
)
@click.option("--design", type=click.Choice(list(DESIGNS)), help="[default: disjoint if POOL allows, else pooled]")
@batch_options
@click.option("--drop", multiple=True, metavar="COLUMN", help="A column that is no feature.")
@force_option
def batches(pool: str, key: str, out: str, pipeline: str | None, size: int | None, force: bool, **rest: Any) -> None:
    """Learn from POOL how clean batches vary, for the audit."""
    from attest.calibration import sign_calibration
    from attest.signing import load_signer
    from verifier.audit import calibrate, read_batch

    check_output(out, force=force)
    signer = load_signer(key)
    settings = {name: rest.pop(name) for name in ("level", "draws", "profile", "design")}
    source = with_reading(rest)(pool)
    if pipeline:
        if given := [name for name, value in rest.items() if value]:
            raise click.UsageError(f"--{given[0]} is for a plain table; with --pipeline, {pipeline} says it.")
        from attest.pipeline.batch_calibration import calibrate_pipeline

        calibration = calibrate_pipeline(pipeline, source, size, **settings)
    elif size is None:
        raise click.UsageError("Give --size, the number of rows in a batch that you will audit, or --pipeline.")
    else:
        files = rest.pop("model"), rest.pop("preprocessing")
        rows, columns = read_batch(source, **rest)
        calibration = calibrate(rows, size, binding=file_binding(*files, columns), **settings)
    sign_calibration(calibration, signer, out, force=force)
    click.echo(
        f"Wrote {plain(out)}: {calibration.draws} draws of {calibration.size} rows, level {calibration.level:g}."
    )
    if columns := calibration.binding.columns:
        click.echo(f"Features ({len(columns)}): {plain(', '.join(columns[:12]))}{', ...' if columns[12:] else ''}")
    click.echo(f"Sensors: {', '.join(calibration.sensors)}")
    click.echo(DESIGNS[calibration.design])
    click.echo("The file holds rows of the pool with their labels. Share it as you would the pool.")
