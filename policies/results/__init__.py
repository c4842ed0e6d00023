"""Declared results in a policy: as its owner writes them, and as the layout binds them."""

from policies.results.required import Bounds, Required
from policies.results.section import ResultSection

__all__ = ["Bounds", "Required", "ResultSection"]
