"""IBM Quantum's `Submitter`.

The nonce is a digest of the run's id, a salt, and the pubs with their values. A tag made from it serves to find the
job, and is never evidence.
"""

from qiskit_ibm_runtime import SamplerV2 as sampler

from attest.providers.ibm.account import backend
from attest.providers.ibm.importing import import_jobs
from attest.providers.ibm.limits import check_device, rows_per_job
from attest.providers.ibm.submission import reopen, submit
from verifier.providers.ibm.wire import rewrites

__all__ = ["backend", "check_device", "import_jobs", "reopen", "rewrites", "rows_per_job", "sampler", "submit"]
