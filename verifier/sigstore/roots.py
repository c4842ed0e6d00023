"""Trust roots: the one that sigstore-python ships, or one that an auditor or a signed policy supplies."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from sigstore._internal.tuf import DEFAULT_TUF_URL
from sigstore._utils import read_embedded
from sigstore.models import TrustedRoot
from sigstore_models.trustroot import v1

from provenance.errors import EvidenceError, QattestError


@cache
def trusted_root(root: str | None) -> TrustedRoot:
    # Sigstore's own loaders write a cache even when offline, and would trust what they find in it.
    return TrustedRoot(v1.TrustedRoot.from_json(root or read_embedded("trusted_root.json", DEFAULT_TUF_URL)))


@contextmanager
def refusing(problem: str) -> Iterator[None]:
    """Whatever Sigstore's parsers and checks raise on a piece of evidence, that evidence does not hold."""
    try:
        yield
    except QattestError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:160].rstrip(".") or type(error).__name__
        raise EvidenceError(f"{problem}: {reason}.") from None
