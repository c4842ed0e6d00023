from typing import Any

import click

from attest.cli.output import plain
from attest.cli.running import account_option, new_run_options, report_jobs, run_arguments

DEFAULT_SHOTS = 4096


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
@new_run_options
@click.option("--backend", metavar="NAME", help="For OpenQASM files: a device such as ibm_fez, or aer, or fake_fez.")
@click.option("--shots", type=click.IntRange(1), metavar="N", help=f"For OpenQASM files.  [default: {DEFAULT_SHOTS}]")
@click.option("--values", metavar="TABLE", help="A column for each input of the circuits, and a row for each binding.")
@click.option(
    "--optimization-level", "level", type=click.IntRange(0, 3), metavar="N", help="For the compiler.  [default: 2]"
)
@click.option("--compiled", is_flag=True, help="Send the circuits as they are.")
@click.option("--import", "job_ids", metavar="ID|FILE", multiple=True, help="Attest a finished job, or its download.")
@click.option("--wait", is_flag=True, help="Wait for the results, and seal the run.")
@account_option
def command(
    files: tuple[str, ...], job_ids: tuple[str, ...], wait: bool, account: str | None, out: str, **options: Any
) -> None:
    """Send OpenQASM files or a run.toml to IBM Quantum, and exit.

    `qattest resume` collects the results. The account is the IBM client's saved one, or QISKIT_IBM_TOKEN.
    """
    job = {name: options.pop(name) for name in ("backend", "shots", "values", "level", "compiled")}
    if job_ids and all(name.lower().endswith((".json", ".zip")) for name in files):  # as from --import *.json
        files, job_ids = (), (*job_ids, *files)
    pipeline = any(name.lower().endswith(".toml") for name in files)
    if bool(files) == bool(job_ids) or (pipeline and len(files) > 1):
        raise click.UsageError("Give OpenQASM files, or one run.toml, or --import with a job's id or download.")
    if (pipeline or job_ids) and any(value is not None and value is not False for value in job.values()):
        raise click.UsageError("The backend, shots, values and compiler options are for OpenQASM files only.")
    if not (pipeline or job_ids or job["backend"]):
        raise click.UsageError("Say where the circuits run, as in --backend ibm_fez.")
    if job["compiled"] and job["level"] is not None:
        raise click.UsageError("--compiled circuits are not compiled again, so they take no --optimization-level.")
    from attest.jobs.connection import using
    from provenance.errors import Pending

    arguments = run_arguments(options)
    try:
        with using(account=account, wait=wait):
            if pipeline:
                from attest.pipeline import run_pipeline

                run = run_pipeline(files[0], out, **arguments)
            else:
                run = _single(files, job_ids, job, out, arguments)
    except Pending as pending:
        settings = f" --settings {files[0]}" if pipeline else ""
        click.echo(plain(f"{pending}\nCollect it with: qattest resume {out}{settings} --key KEY", lines=True))
    else:
        report_jobs(run, out)


def _single(files: tuple[str, ...], job_ids: tuple[str, ...], job: dict[str, Any], out: str, arguments: Any) -> Any:
    import shutil

    from attest.cli.job_files import read_sources, start_job
    from attest.jobs import resolve_backend
    from attest.jobs.submitter import submitter
    from attest.run import Run
    from provenance.format.providers import DEFAULT

    sources = read_sources(files, job["values"]) if files else []
    backend = resolve_backend(job["backend"]) if files else None
    level = None if job["compiled"] else 2 if job["level"] is None else job["level"]
    run = Run(out, **arguments)
    try:
        with run:
            if job_ids:
                submitter(DEFAULT).import_jobs(run, job_ids)
            if sources:
                start_job(run, sources, backend, job["shots"] or DEFAULT_SHOTS, level)
    except Exception:
        # With no intent, nothing was sent: empty the new folder for the corrected command.
        if not any(name.startswith("intent") for name in run.stages):
            for made in run.path.iterdir():
                shutil.rmtree(made) if made.is_dir() else made.unlink()
        raise
    return run
