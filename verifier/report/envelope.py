"""Values from noisy devices: each as it was seen, against its ideal value and its band."""

import math

from verifier.core.case import Case
from verifier.core.verdict import Verdict
from verifier.decoded.devices import Plotted

MAX_POINTS = 400
MAX_ROWS = 12


def view(case: Case, verdict: Verdict) -> dict[str, object] | None:
    points = [point for each in case.workings if isinstance(each, Plotted) for point in each.points]
    points = [point for point in points if all(map(math.isfinite, point[1:]))]
    if not (points or verdict.envelope):
        return None
    outside = [point for point in points if not point[3] <= point[1] <= point[4]]
    inside = sorted((point for point in points if point[3] <= point[1] <= point[4]), key=lambda point: point[2])
    shown = [point for part in (inside, outside) for point in part[:: 1 + len(part) // MAX_POINTS]]
    numbers = [number for point in shown for number in point[1:]]
    least, most = min(numbers, default=0.0), max(numbers, default=1.0)

    def place(number: float) -> float:
        return round(100 * (number - least) / (most - least), 2) if most > least else 50.0

    marks = [
        (name, place(ideal), 100 - place(seen), 100 - place(low), 100 - place(high), low <= seen <= high)
        for name, seen, ideal, low, high in shown
    ]
    rows = sorted(verdict.envelope, key=lambda each: each.status == "plausible")
    counts = {"total": len(points), "outside": len(outside), "more": len(rows[MAX_ROWS:])}
    return {"marks": marks, "least": least, "most": most, "rows": rows[:MAX_ROWS], **counts}
