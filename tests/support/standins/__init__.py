"""A Sigstore instance on loopback: Fulcio, Rekor v1 or v2, a timestamp authority and a login."""

from tests.support.standins.server import ISSUER, Services

__all__ = ["ISSUER", "Services"]
