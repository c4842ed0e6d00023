"""Jobs of samplers and estimators: their records, and their arrays as a run stores them."""

from provenance.format.providers import backend_kind
from provenance.jobs.records import Intent, Job, Receipt, Request, Transpile
from provenance.jobs.stored import StoredJob, read_job

__all__ = ["Intent", "Job", "Receipt", "Request", "StoredJob", "Transpile", "backend_kind", "read_job"]
