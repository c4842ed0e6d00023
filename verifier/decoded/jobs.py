"""A run's jobs, decoded once for all the checks that read them."""

from provenance.format.stages import record_path
from provenance.jobs import Job, StoredJob, read_job
from verifier.core.evidence import Evidence, once


@once
def jobs_of(run: Evidence) -> list[StoredJob]:
    return [read_job(stage) for stage in run.of_kind(Job)]


def kernel_jobs(run: Evidence) -> set[str]:
    """The jobs that an execution stage uses. The kernel contract proves their circuits and tests their counts."""
    executions = [stage for stage in run.stages.values() if stage.kind == "execution"]
    used = {path for stage in executions for path in stage.link.materials}
    return {stage.name for stage in run.of_kind(Job) if record_path(stage.name) in used}
