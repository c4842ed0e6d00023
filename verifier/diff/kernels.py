"""The kernels of two runs: their settings, their rows, and Kobs."""

from collections.abc import Iterator

import numpy as np

from provenance.kernels.blocks import assemble, post_process
from provenance.kernels.records import Execution
from verifier.decoded.kernels import Executed, read_execution
from verifier.diff.changes import Change, Comparison, gap, setting

ROUNDING = 1e-12


def executions(runs: Comparison) -> Iterator[tuple[Executed, Executed]]:
    for ours, theirs in runs.stages(Execution):
        yield read_execution(runs.first, ours), read_execution(runs.second, theirs)


def same_rows(runs: Comparison, ours: Executed, theirs: Executed) -> bool:
    if ours.record.blocks != theirs.record.blocks:
        return False
    tables = ([rows for b in each.blocks for rows in (b.x, b.y) if rows is not None] for each in (ours, theirs))
    return all(gap(*pair) <= runs.tolerances.encoding for pair in zip(*tables, strict=True))


def kernels(runs: Comparison) -> Iterator[Change]:
    tolerance = max(runs.tolerances.kernel, ROUNDING)
    unusual = {change.stage for change in runs.changes if change.aspect == "counts" and change.status != "noise"}
    for ours, theirs in executions(runs):
        stage, first_job = ours.name, next(iter(ours.record.jobs), ours.name)
        for name, where in (("backend", first_job), ("shots", first_job), ("repair", stage)):
            yield from setting("settings", where, name, getattr(ours.record, name), getattr(theirs.record, name))
        if not same_rows(runs, ours, theirs):
            yield Change("kernel", first_job, "different", "it is the kernel of other rows")
            continue
        blocks = list(zip(ours.blocks, theirs.blocks, strict=True))
        largest = max(gap(one.kobs, other.kobs) for one, other in blocks)
        message = f"Kobs differs by up to {largest:.3g}"
        if largest <= tolerance < max(gap(one.khat, other.khat) for one, other in blocks):
            yield Change("kernel", stage, "different", "Kobs agrees, but K-hat does not")
        elif largest <= tolerance:
            yield Change("kernel", stage, "same", f"Kobs agrees to within {tolerance:g}")
        elif not (ours.record.jobs and theirs.record.jobs):
            yield Change("kernel", stage, "different", message)
        elif not (_follows(ours, tolerance) and _follows(theirs, tolerance)):
            yield Change("kernel", stage, "different", f"{message}, and in one run does not follow from the counts")
        elif runs.status("counts") == "undecided" or unusual.intersection(ours.record.jobs):
            yield Change("kernel", stage, "different", message)
        else:
            yield Change("kernel", stage, "noise", f"{message}, as the counts do")


def _follows(executed: Executed, tolerance: float) -> bool:
    estimates = zip(executed.blocks, assemble(executed.blocks, np.divide(*executed.counts)), strict=True)
    repair = executed.record.repair
    return all(gap(block.kobs, post_process(repair, block, khat)) <= tolerance for block, khat in estimates)
