"""Work is counted, never timed, so that an answer is the same on every machine."""

from provenance.errors import UndecidedError


class Budget:
    """A unit is about a microsecond of work."""

    def __init__(self, units: float, parent: "Budget | None" = None) -> None:
        self.left = units
        self._parent = parent

    def spend(self, units: float) -> None:
        """Call before the work, which is then refused rather than begun."""
        if units > self.left:
            raise UndecidedError("the budget ran out")
        if self._parent:
            self._parent.spend(units)
        self.left -= units

    def share(self, fraction: float) -> "Budget":
        """A part of what is left, so that one method cannot starve the next."""
        return Budget(self.left * fraction, self)
