"""IBM Quantum's `Fetcher`."""

from verifier.providers.ibm.compare import contents
from verifier.providers.ibm.fetching import fetch
from verifier.providers.ibm.mitigation import derivation, unmitigated

__all__ = ["contents", "derivation", "fetch", "unmitigated"]
