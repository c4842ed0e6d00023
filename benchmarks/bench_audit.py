"""The statistical audit: calibration beside a plain SciPy loop, the rule's level, and the whole study."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_time, process, speedup
from examples import study
from policies.regimes import I_X, I_XF, I_XFM, I_XFY, I_YM
from tests.support.plain_sensors import ten_sensors
from verifier.audit import Auditor, calibrate
from verifier.audit.batch_calibration import draw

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
        error = conformal.std(ddof=1) / np.sqrt(calibrations)
        yield Row(
            f"false actions on {calibrations * batches:,} exchangeable clean batches, {regime}",
            f"{conformal.mean():.3f} ± {error:.3f}; union rule {union.mean():.3f}",
            f"{LEVEL:.4f} within 2 standard errors",
            bool(conformal.mean() <= LEVEL + 2 * error),
        )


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
    yield from whole_study()
