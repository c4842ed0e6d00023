"""What a real device should return: the ideal values of `verifier.recomputation`, damped by an error budget."""

from verifier.noise.bands import Band
from verifier.noise.expected import band

__all__ = ["Band", "band"]
