"""IBM's own record of a run's jobs, fetched over the auditor's connection. Only this package uses the network."""

from verifier.providers.ibm.fetching import fetch

__all__ = ["fetch"]
