"""The study's aligned geometry under the design that qattest itself picks for a small pool, beside the paper's.

    python examples/study_pooled.py cicids.csv

The pooled design draws anew for every batch, so this takes one cell of each split and seed, and fewer batches.
"""

import itertools
from dataclasses import replace

import click
import numpy as np
import pandas as pd
from study import MODEL_SEEDS, MODELS, SIZE, SPLITS, load, result, stage
from threadpoolctl import threadpool_limits

from attest.interventions import INTERVENTIONS, RATES
from policies.regimes import I_XFM
from provenance.metrics import confusion
from verifier.audit import Auditor, calibrate
from verifier.audit.runs import with_stand_in_labels


def as_in_a_run(batch, calibration):
    """The batch with M in place of its labels."""
    true, said = batch.labels.astype(str), batch.predictions.astype(str)
    matrix = confusion(true.tolist(), said.tolist())
    return with_stand_in_labels(replace(batch, predictions=said, labels=None), matrix, calibration)


def cell(values, labels, split, seed, model, clean, repeats, rates):
    predict, known, reference, pool = stage(values, labels, split, seed, 8, model)
    rng, half = np.random.default_rng([split, seed]), len(pool) // 2

    def fresh():
        return pool[half + rng.choice(half, SIZE, replace=False)]

    trials = [("clean", fresh()) for _ in range(clean)]
    for name, rate, _ in itertools.product(("label-flip", "prior-preserving-flip"), rates, range(repeats)):
        after = INTERVENTIONS[name](before := fresh(), rate, rng.integers(2**32))
        trials += [("material label changes", after)] * (result(before) != result(after))
    for name, rate in itertools.product(("cluster-preserving-shift", "cluster-preserving-scaling"), rates):
        trials.append(("cluster-preserving", predict(INTERVENTIONS[name](fresh(), rate, rng.integers(2**32)))))
    kinds, batches = zip(*trials, strict=True)
    held = {}
    for design, profile in itertools.product(("resampled", "pooled"), ("paper", "default")):
        auditor = Auditor(
            calibrate(pool[:half], SIZE, profile=profile, design=design, reference=reference, known=known)
        )
        held[f"{design}, {profile}"] = auditor.read(batches).fired("conformal")
    runs = [as_in_a_run(batch, auditor.calibration) for batch in batches]
    held["pooled, default, M alone"] = auditor.read(runs, I_XFM).fired("conformal")
    return pd.DataFrame(held, kinds)


@click.command()
@click.argument("table")
@click.option("--split", "splits", type=int, multiple=True, default=SPLITS)
@click.option("--seed", "seeds", type=int, multiple=True, default=MODEL_SEEDS)
@click.option("--rate", "rates", type=float, multiple=True, default=RATES)
@click.option("--clean", type=click.IntRange(0), default=20, help="Unchanged batches in each cell.")
@click.option("--repeats", type=click.IntRange(1), default=2, help="Batches for each change of labels and rate.")
def main(table, splits, seeds, **batches):
    """Print the share of batches held under each design, for the CICIDS2017 table TABLE."""
    threadpool_limits(1)
    data, cells = load(table), zip(itertools.product(splits, seeds), itertools.cycle(MODELS))
    rows = pd.concat(cell(*data, *pair, model, **batches) for pair, model in cells).groupby(level=0)
    print(rows.mean().round(3).assign(count=rows.size()).T.to_string())


if __name__ == "__main__":
    main()
