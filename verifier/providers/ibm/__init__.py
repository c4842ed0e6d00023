"""IBM Quantum's `Fetcher`."""

from verifier.providers.ibm.compare import contents
from verifier.providers.ibm.fetching import fetch

__all__ = ["contents", "fetch"]
