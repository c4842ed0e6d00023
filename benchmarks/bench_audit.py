"""The statistical audit: calibration beside a plain SciPy loop, the level of each design, and the whole study."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_time, process, speedup
from examples import study
from policies.regimes import I_X, I_XF, I_XFM, I_XFY, I_YM
from provenance.metrics import confusion
from tests.audit.plain import ten_sensors
from verifier.audit import Auditor, calibrate
from verifier.audit.calibration import draw
from verifier.audit.runs import with_stand_in_labels

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data" / "cicids2017" / "cicids_sample.csv"
LEVEL = 10 / 201


def calibration_speed(values, labels, size, dimensions):
    _, known, _, pool = study.stage(values, labels, 7, 7, dimensions, "rbf")
    reference = known[:size]
    given = {"profile": "paper", "reference": reference, "known": reference, "design": "resampled", "seed": 7}
    ours = Auditor(calibrate(pool, size, **given))
    batches = [pool[rows] for rows in draw(len(pool), size, 200, 7)]
    plain = []
    peer = best_time(lambda: plain.append([ten_sensors(reference, batch) for batch in batches]), 2)
    gap = np.abs(ours.read(batches).values - plain[0]).max()
    job = f"calibrate 200 draws of {size} x {dimensions}, ten sensors"
    yield speedup(job, best_time(lambda: calibrate(pool, size, **given)), "SciPy loop", peer, 10)
    yield Row(f"{job}: largest difference in value", f"{gap:.1e}", "1e-09", gap <= 1e-9)


def small_pool_levels(values, labels, pools=40, batches=12, size=32):
    """Pools of only four batches, and audited rows that the pool never saw."""
    rows = study.stage(values, labels, 8, 8, 4, "rbf")[1]
    rng = np.random.default_rng(8)
    held = {name: np.empty(pools) for name in ("pooled", "pooled, with M alone", "resampled")}
    for index in range(pools):
        mixed = rows[rng.permutation(len(rows))]
        given = {"pool": mixed[: 4 * size], "size": size, "known": mixed[4 * size : 12 * size]}
        fresh = [mixed[start : start + size] for start in range(12 * size, (12 + batches) * size, size)]
        pooled, resampled = (Auditor(calibrate(**given, design=design)) for design in ("pooled", "resampled"))
        unlabelled = [_with_matrix_alone(batch, pooled.calibration) for batch in fresh]
        readings = pooled.read(fresh), pooled.read(unlabelled, I_XFM), resampled.read(fresh)
        for rates, each in zip(held.values(), readings, strict=True):
            rates[index] = each.fired("conformal").mean()
    for name, rates in held.items():
        yield _level(f"{pools * batches:,} clean batches, small pool, {name}", rates, promised=name != "resampled")


def _with_matrix_alone(batch, calibration):
    true, said = batch.labels.astype(str), batch.predictions.astype(str)
    matrix = confusion(true.tolist(), said.tolist())
    return with_stand_in_labels(replace(batch, predictions=said, labels=None), matrix, calibration)


def exchangeable_levels(values, labels, calibrations=100, batches=100, size=32):
    rows = study.stage(values, labels, 9, 9, 4, "rbf")[1]
    known, pool = rows[:256], rows[256:]
    readings = []
    for seed in range(calibrations):
        auditor = Auditor(calibrate(pool, size, known=known, design="resampled", seed=seed))
        readings.append(auditor.read([pool[own] for own in draw(len(pool), size, batches, 10**6 + seed)]))
    for regime in (I_X, I_XF, I_YM, I_XFM, I_XFY):
        conformal, union = (
            np.array([each.within(regime).fired(rule).mean() for each in readings]) for rule in ("conformal", "union")
        )
        row = _level(f"{calibrations * batches:,} exchangeable clean batches, {regime}", conformal)
        yield replace(row, measured=f"{row.measured}; union rule {union.mean():.3f}")


def _level(job, rates, promised=True):
    error = rates.std(ddof=1) / np.sqrt(len(rates))
    target = f"{LEVEL:.4f} within 3 standard errors" if promised else "none promised"
    met = not promised or rates.mean() <= LEVEL + 3 * error
    return Row(f"false actions: {job}", f"{rates.mean():.3f} ± {error:.3f}", target, bool(met))


def whole_study():
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = process([sys.executable, ROOT / "examples" / "study.py", DATA, f"{folder}/out", "--jobs", 2])
    yield Row("the whole study on two cores", f"{seconds:.0f} s", "600 s", seconds < 600)


def run():
    data = study.load(DATA)
    with threadpool_limits(1):
        for size, dimensions in ((128, 8), (128, 12), (32, 4), (256, 12)):
            yield from calibration_speed(*data, size, dimensions)
        yield from exchangeable_levels(*data)
        yield from small_pool_levels(*data)
    yield from whole_study()
