"""Trust roots: the one that sigstore-python ships, or one that an auditor or a signed policy supplies."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from sigstore_models.trustroot import v1

from provenance.errors import EvidenceError, QattestError
from verifier.sigstore import private


@cache
def trusted_root(root: str | None) -> v1.TrustedRoot:
    return v1.TrustedRoot.from_json(root or private.public_root())


@contextmanager
def refusing(problem: str) -> Iterator[None]:
    """Evidence on which Sigstore's parsers or checks raise does not hold, unless sigstore itself has changed."""
    try:
        yield
    except QattestError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:160].rstrip(".") or type(error).__name__
        raise private.changed(error) or EvidenceError(f"{problem}: {reason}.") from None
