import click

from attest.cli.anchor import time_options


@click.command()
@click.argument("settings", default="run.toml")
@click.option("--key", required=True, metavar="OPERATOR.key", help="The operator's private key.")
@click.option("--out", required=True, metavar="RUN", help="The new run's folder.")
@click.option("--stage-key", "stage_keys", nargs=2, multiple=True, metavar="STAGE KEY", help="One stage's own key.")
@click.option("--policy", metavar="LAYOUT", help="Stop before any job that this policy would block.")
@click.option("--trust", metavar="OWNER.pub", multiple=True, help="The public key of the policy's owner.")
@click.option("--resume", is_flag=True, help="Continue the unfinished run in RUN.")
@time_options
def command(
    settings: str,
    key: str,
    out: str,
    stage_keys: tuple[tuple[str, str], ...],
    policy: str | None,
    trust: tuple[str, ...],
    resume: bool,
    after: tuple[str, ...],
    anchor: bool,
    anchor_config: str | None,
) -> None:
    """Run the kernel pipeline that SETTINGS (run.toml) describes, signing each stage."""
    from attest.pipeline import run_pipeline

    options = {"stage_keys": dict(stage_keys), "policy": policy, "trust": trust, "anchor": anchor_config or anchor}
    run = run_pipeline(settings, out, key, resume=resume, **options, **({} if resume else {"after": after}))
    click.echo(f"Wrote {out}: {len(run.stages)} signed stages, sealed.")
    if "evaluation" in run.stages:
        click.echo("Next the custodian adds a reference, with `qattest labels reference`.")
