"""Public names for rows that say nothing of their labels, and a test of whether a table's own names do.

Rows are drawn by an HMAC under the split's secret, and written in order of id. A table with no id column gets ids
the same way. The test counts neighbours with the same label, with ids sorted as numbers, as text, by their endings
and by their letters, and acts at 2.6 standard deviations from chance.
"""

import hmac
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

TELLING = 2.6
"""Standard deviations from chance. Ten rows that are sorted into two classes are just past it."""


def pseudonyms(secret: bytes, purpose: str, rows: Iterable[str]) -> list[str]:
    """One for each row, whatever the rows' order. Only the secret tells which of several equal rows came first."""
    seen: Counter[str] = Counter()
    names = []
    for row in rows:
        seen[row] += 1
        names.append("r" + hmac.digest(secret, f"{purpose}:{seen[row]}:{row}".encode(), "sha256").hex()[:15])
    return names


def ids_tell(ids: Sequence[str], labels: Sequence[str], ties: Sequence[str]) -> bool:
    """Whether the labels follow the ids: as numbers, as text, by their endings, or by their letters alone."""
    readings = (
        [(len(item), item) for item in ids],
        ids,
        [item[::-1] for item in ids],
        [re.sub(r"\d+", "", item) for item in ids],
    )
    return any(order_tells(keys, labels, ties) for keys in readings)


def order_tells(keys: Sequence[object], labels: Sequence[str], ties: Sequence[str]) -> bool:
    """A runs test: sorted by key, do neighbours share a label more or less often than chance has it?

    `ties` orders equal keys, so that the table's own order plays no part.
    """
    size, counts = len(labels), Counter(labels).values()
    alike = sum(first[2] == second[2] for first, second in pairwise(sorted(zip(keys, ties, labels, strict=True))))
    expected = sum(count * (count - 1) for count in counts) / size
    two, three = (sum((count / size) ** power for count in counts) for power in (2, 3))
    return abs(alike - expected) > max(1, TELLING * math.sqrt(size * max(0, two + two**2 - 2 * three)))
