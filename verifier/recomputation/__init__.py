"""What the pubs of a run should have returned, worked out once and within one budget for the whole run."""

from verifier.recomputation.pubs import PubRef, finished_pubs
from verifier.recomputation.recomputer import Recomputer, recomputer
from verifier.recomputation.stated import stated

__all__ = ["PubRef", "Recomputer", "finished_pubs", "recomputer", "stated"]
