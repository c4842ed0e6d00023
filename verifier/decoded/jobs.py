"""A run's jobs, decoded once for all the checks that read them."""

from provenance.format.stages import record_path
from provenance.jobs import Job, StoredJob, read_job
from verifier.core.evidence import Evidence, once
from verifier.decoded.late import kept_or_late


@once
def jobs_of(run: Evidence) -> list[StoredJob]:
    return [job_named(run, stage.name) for stage in run.of_kind(Job)]


def job_named(run: Evidence, name: str) -> StoredJob:
    if name not in (decoded := _decoded(run)):
        job = read_job(stage := run.stage(name))
        arrays = (array for pub in job.results for array in pub.values())
        values = kept_or_late(run, job.values, job.values, lambda: read_job(stage).values)
        results = kept_or_late(run, job.results, arrays, lambda: read_job(stage).results)
        decoded[name] = StoredJob(name, job.record, values, results)
    return decoded[name]


@once
def _decoded(run: Evidence) -> dict[str, StoredJob]:
    return {}


def kernel_jobs(run: Evidence) -> set[str]:
    """The jobs that an execution stage uses. The kernel contract proves their circuits and tests their counts."""
    executions = [stage for stage in run.stages.values() if stage.kind == "execution"]
    used = {path for stage in executions for path in stage.link.materials}
    return {stage.name for stage in run.of_kind(Job) if record_path(stage.name) in used}
