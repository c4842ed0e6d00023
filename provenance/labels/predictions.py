"""What a model said of each item."""

from provenance.format.records import StageRecord


class Predictions(StageRecord, frozen=True, tag="predictions"):
    """Three lists of one length. A score, where given, rises with the second of two classes."""

    ids: list[str]
    labels: list[str]
    scores: list[float] | None = None

    def __post_init__(self) -> None:
        if any(len(column) != len(self.ids) for column in (self.labels, self.scores or self.ids)):
            raise ValueError("ids, labels and scores must have one length")
        if self.scores == [] or not self.ids or len(set(self.ids)) != len(self.ids):
            raise ValueError("predictions need at least one item, and each id once")
