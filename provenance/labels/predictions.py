"""What a model said of each item."""

from provenance.format.records import StageRecord


class Predictions(StageRecord, frozen=True, tag="predictions"):
    """Lists of one length. A score, where given, rises with the second of two classes, or is the number predicted.

    A label is blank where there is no answer, or only scores.
    """

    ids: list[str]
    labels: list[str]
    scores: list[float] | None = None
    by_class: dict[str, list[float]] | None = None
    """A score for each class, by its label."""

    @property
    def listed(self) -> bool:
        """False where the ids are `SortedIds`, which are in order and unique already."""
        return isinstance(self.ids, list | tuple)

    def __post_init__(self) -> None:
        columns = self.labels, self.scores or self.ids, *(self.by_class or {}).values()
        if any(len(column) != len(self.ids) for column in columns):
            raise ValueError("ids, labels and scores must have one length")
        repeats = self.listed and len(set(self.ids)) != len(self.ids)
        if self.scores == [] or not self.ids or repeats:
            raise ValueError("predictions need at least one item, and each id once")
