"""Jobs on IBM Quantum: checked and announced before they are sent, and never lost or paid for twice.

    with attest.Run("runs/today", key="operator.key") as run:
        job = run.wrap(SamplerV2(backend)).run([run.transpile(circuit, backend)])

Leaving the block waits for the job. Inside `using(service, wait=False)` it raises `attest.run.Pending`
instead, and `resume` collects the result later, in any process.
"""

from attest.jobs.connection import using
from attest.jobs.witness import witness
from attest.providers.ibm.importing import import_job
from attest.run import collect as resume

__all__ = ["import_job", "resume", "using", "witness"]
