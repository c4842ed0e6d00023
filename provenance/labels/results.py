"""A custodian's signed table of results: many submissions, scored against one version of a store."""

from typing import Literal, TypeAlias

from provenance.format.records import Digest, Record, Versioned
from provenance.labels.precision import Decimals, shown
from provenance.labels.records import Count, View

RESULTS_PREDICATE = "urn:qattest:results:v1"

Part: TypeAlias = Literal["all", "public", "private"]
PARTS: tuple[Part, ...] = ("all", "public", "private")


class Score(Record, frozen=True):
    result: float
    decimals: Decimals

    def __str__(self) -> str:
        return shown(self.result, self.decimals)


class Superseded(Record, frozen=True):
    """What the same predictions earned on an earlier version of the labels."""

    version: int
    scores: dict[Part, Score]


class Entry(Record, frozen=True):
    name: str
    predictions: Digest
    scores: dict[Part, Score]
    """Empty for a submission to an earlier version that was not scored again."""
    superseded: list[Superseded] = []
    run: Digest | None = None
    """The signed run that the predictions came in, if any."""


class Results(Versioned, frozen=True, kw_only=True):
    format: Literal[1] = 1
    commitment: Digest
    version: int
    reason: str | None
    """Why the labels were last amended."""
    view: View
    positive: str | None
    parts: dict[Part, Count]
    """The number of items in each. The private part has no scores until the table is final."""
    share: float | None
    """The public part's, where it was drawn by lot."""
    split: Digest | None
    """A keyed digest of which item is in which part."""
    entries: list[Entry]
    refused: list[str]
    """The names of submissions that could not be scored."""
    answered: Count
    """The references that the store has answered, these among them, by the custodian's own count."""

    @property
    def name(self) -> str:
        return self.view.named(self.positive)

    @property
    def shown(self) -> list[Part]:
        """The parts that have scores. The last decides the ranks."""
        return [part for part in PARTS if any(part in entry.scores for entry in self.entries)]

    def ranked(self) -> list[tuple[int | None, Entry]]:
        """Best first. Results that are equal as published share a rank."""
        sign = -1 if self.view.scoring.rises else 1
        places = [[sign * e.scores[p].result for p in self.shown[-1:] if p in e.scores] for e in self.entries]
        pairs = sorted(zip(places, self.entries, strict=True), key=lambda pair: (not pair[0], pair[0], pair[1].name))
        first: dict[float, int] = {}
        return [(first.setdefault(at[0], n) if at else None, entry) for n, (at, entry) in enumerate(pairs, 1)]

    def rows(self) -> list[list[str]]:
        """As text, under a header: the rank, the name, and a column for each part of each version."""
        old = {(each.version, part) for entry in self.entries for each in entry.superseded for part in each.scores}
        columns = [(self.version, part) for part in self.shown]
        columns += sorted(old, key=lambda column: (-column[0], PARTS.index(column[1])))
        titles = [
            ("result" if part == "all" else part) + f" (version {version}, superseded)" * (version != self.version)
            for version, part in columns
        ]
        rows = [["rank", "name", *titles]]
        for rank, entry in self.ranked():
            by_version = {each.version: each.scores for each in entry.superseded} | {self.version: entry.scores}
            cells = (str(by_version.get(version, {}).get(part, "-")) for version, part in columns)
            rows.append([str(rank or "-"), entry.name, *cells])
        return rows
