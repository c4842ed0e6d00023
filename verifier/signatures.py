"""Opening a signed file, such as the summary of a verdict, with the keys that you trust."""

from verifier.core.signatures import Signed, open_statement

__all__ = ["Signed", "open_statement"]
