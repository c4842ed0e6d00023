"""What an audit says: why a batch is held, and what its view cannot show."""

from collections.abc import Iterator, Mapping

from policies.regimes import Boundary, Coverage, Regime
from policies.responses import Response
from verifier.audit.rules import Readings
from verifier.core.verdict import BlindRegion, Finding, Outcome


def judge(readings: Readings | None, response: Response, coverage: Mapping[Boundary, Coverage]) -> Iterator[Outcome]:
    """The response to the readings of one batch, if any were taken."""
    if gaps := response.gaps(coverage):
        message = (
            f"Nothing covers the {' or '.join(f'{gap}s' for gap in gaps)}, so {response} holds every batch. "
            "Audit in a finer regime, or accept the gap with P2 (calibrated)."
        )
        yield Finding("audit", "coverage", "hold", message)
    if response.rule is None:
        yield Finding("audit", "sensors", "allow", f"{response} heeds no sensor")
        yield BlindRegion(f"Under {response}, no statistical evidence holds a batch.")
        return
    if readings is None or not readings.sensors:
        yield Finding("audit", "sensors", "hold", f"{response} needs a calibration with sensors for this regime.")
        return
    level, summary = readings.level, readings.summary()
    if response.rule == "union":
        test = f"each of {len(summary)} sensors at level {level:g}"
        bound = min(1, level * len(summary))
        yield BlindRegion(f"{response} is not calibrated as a whole: it may hold up to {bound:.0%} of clean batches.")
    else:
        test = f"p = {readings.p_values()[0]:.3g} over {len(summary)} sensors, level {level:g}"
    if readings.fired(response.rule)[0]:
        alarmed = (
            "{} {reading:.3g} (clean: typically {clean_median:.3g}, at most {clean_maximum:.3g})".format(name, **row)
            for name, row in summary.items()
            if row["p_value"] <= level
        )
        message = f"The batch is unlike clean ones ({test}): {'; '.join(alarmed)}. Check it against its source."
        yield Finding("audit", "sensors", "hold", message)
    else:
        yield Finding("audit", "sensors", "allow", f"the batch is like clean ones ({test})")


def blind_regions(watched: Regime, coverage: Mapping[Boundary, Coverage]) -> Iterator[Outcome]:
    """The changes that leave the view as it is, and those that it shows only faintly."""
    for boundary, strength in coverage.items():
        if strength == "none" and boundary == "label" and "counts" in watched:
            yield BlindRegion("Label changes that keep the class counts are invisible in this regime.")
        elif strength == "none":
            yield BlindRegion(f"Changes to the {boundary}s alone are invisible in this regime.")
    if coverage["label"] == "statistical" and "labels" not in watched:
        yield BlindRegion(
            "The sensors see the confusion matrix and no item's label: a relabelling that keeps it is invisible."
        )
    if faint := [f"{boundary}s" for boundary, strength in coverage.items() if strength == "statistical"]:
        yield BlindRegion(
            f"Checked only statistically: {', '.join(faint)}. A small change, one made to suit the sensors, "
            "or another clean batch in this one's place can pass."
        )


def not_exchangeable(reason: str) -> BlindRegion:
    return BlindRegion(
        f"The batch and the calibration were not drawn alike, so clean batches may be held at another rate: {reason}."
    )
