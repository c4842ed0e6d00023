"""Signing the jobs of any V2 sampler or estimator into a run."""

from attest.jobs.backends import resolve_backend
from attest.jobs.compile import declare, transpile
from attest.jobs.sampling import sample
from attest.jobs.wrapper import wrap

__all__ = ["declare", "resolve_backend", "sample", "transpile", "wrap"]
