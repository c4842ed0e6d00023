"""The paper's gates N, F, D and A on a CICIDS2017 table, through qattest's public API.

    python examples/study.py cicids.csv OUT

writes every decision to OUT/rows.csv, and the tables and figures of examples/study_results.md beside it.
It needs the `study` extra. A cell is one split, model seed, dimension and model.
"""

import itertools
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from attest.interventions import INTERVENTIONS
from attest.progress import track
from policies.regimes import I_M, I_X, I_XF, I_XFM, I_XFY, I_YM
from policies.responses import RESPONSES
from provenance import feature_map, fidelity_kernel
from provenance.metrics import score
from provenance.tables import read_table
from verifier.audit import Auditor, Batch, calibrate, view

SPLITS, MODEL_SEEDS, DIMENSIONS, MODELS = (42, 43, 44, 45, 46), (42, 43), (8, 10, 12), ("rbf", "zz", "z", "paulixyz")
SIZE, PER_CLASS, CLEAN = 128, 1500, 100
REGIMES = (I_X, I_XF, I_YM, I_XFM, I_XFY)
CLASSES = ("0", "1")
NOT_FEATURES = ("label", "flow id", "timestamp", "source ip", "destination ip", "source port", "destination port")
SUITE = [
    (each, strength)
    for each in INTERVENTIONS.values()
    if each.target in ("labels", "features") and each.name != "confusion-preserving-swap"
    for strength in each.strengths
]
LABEL_REPEATS = 4
"""A label change needs no new prediction, so the geometries with fresh batches try each on several."""


def load(path):
    table = read_table(path)
    values = table.numbers([name for name in table.names if name.lower() not in NOT_FEATURES])
    labels = np.array([name.lower() != "benign" for name in table.labels("Label")], int)
    return np.where(np.isfinite(values), values, np.nan), labels


def stage(values, labels, split, seed, dimensions, model):
    """The paper's pipeline: a function that predicts a batch, rows that sensors may learn from, E, and the rest."""
    rng = np.random.default_rng(split)
    rows = np.concatenate([rng.choice(np.flatnonzero(labels == c), PER_CLASS, replace=False) for c in (0, 1)])
    train, test = train_test_split(rows, test_size=0.3, stratify=labels[rows], random_state=split)
    filled = SimpleImputer(strategy="median", keep_empty_features=True).fit(values[train]).transform(values)
    projected = TruncatedSVD(dimensions, random_state=seed).fit(filled[train]).transform(filled)
    (kept, spare), (evaluation, pool) = (
        train_test_split(side, train_size=SIZE, stratify=labels[side], random_state=seed) for side in (train, test)
    )
    scaler = StandardScaler() if model == "rbf" else MinMaxScaler((0, 2 * np.pi))
    x = scaler.fit(projected[kept]).transform(projected)
    inputs = np.asarray if model == "rbf" else partial(_kernel, feature_map(model, dimensions), x[kept])
    machine = SVC(kernel="rbf" if model == "rbf" else "precomputed").fit(inputs(x[kept]), labels[kept])

    def predict(batch):
        scores = machine.decision_function(inputs(batch.features))
        return replace(batch, predictions=(scores > 0).astype(int), scores=scores)

    return predict, *(predict(Batch(x[part], labels=labels[part])) for part in (spare, evaluation, pool))


def _kernel(circuit, train, rows):
    return fidelity_kernel(circuit, train, rows).T


def trials(predict, reference, halves, rng):
    """(geometry, intervention, strength, clean batch, audited batch). Clean draws have no intervention.

    frozen: E itself is changed. aligned: a fresh batch from the half of the pool that calibration never saw.
    exchangeable: a fresh batch drawn just as the calibration's were.
    """
    found = []
    for geometry, half in (("frozen", None), ("aligned", halves[1]), ("exchangeable", halves[0])):

        def fresh(half=half):
            return reference if half is None else half[rng.choice(len(half), SIZE, replace=False)]

        found += [(geometry, "clean", 0, batch := fresh(), batch) for _ in range(1 if half is None else CLEAN)]
        for change, strength in SUITE:
            for _ in range(LABEL_REPEATS if change.target == "labels" and half is not None else 1):
                clean = fresh()
                found.append((geometry, change.name, strength, clean, change(clean, strength, rng.integers(2**32))))
    moved = [index for index, trial in enumerate(found) if trial[4].predictions is None]
    predicted = predict(Batch.join([found[index][4] for index in moved]))
    for start, index in zip(itertools.count(0, SIZE), moved):
        found[index] = (*found[index][:4], predicted[start : start + SIZE])
    return found


def asymmetric(clean, audited, level):
    """The rule that Proposition 5(c) faults: draws are ranked among themselves alone."""
    ranks, own = ((clean[None] < rows[:, None]).sum(axis=1).max(axis=1) for rows in (clean, audited))
    return (1 + (ranks >= own[:, None]).sum(axis=1)) / (len(clean) + 1) <= level


def result(batch):
    return score("balanced_accuracy", batch.labels.astype(str).tolist(), batch.predictions.astype(str).tolist())


def cell(values, labels, settings):
    """One row for each trial: what it changed, and what each family of sensors, regime and response made of it."""
    threadpool_limits(1)
    split, seed, dimensions, model = settings
    predict, known, reference, pool = stage(values, labels, *settings)
    halves = pool[: len(pool) // 2], pool[len(pool) // 2 :]
    rng = np.random.default_rng([split, seed, dimensions, MODELS.index(model)])
    found, draws_seed = trials(predict, reference, halves, rng), int(rng.integers(2**32))
    geometry, intervention, strength, clean, audited = zip(*found, strict=True)
    rows = dict(zip(("split", "seed", "dimensions", "model"), settings, strict=True))
    rows |= {"geometry": geometry, "intervention": intervention, "strength": strength}
    pairs = list(zip(clean, audited, strict=True))
    rows["change"] = [0.0 if before is after else round(result(before) - result(after), 12) for before, after in pairs]
    changed = np.array(intervention) != "clean"
    for name, regime in ({str(regime): regime for regime in REGIMES} | {"M": I_M}).items():
        rows[f"blind {name}"] = [a is b or view(a, regime, CLASSES) == view(b, regime, CLASSES) for a, b in pairs]

    # "lean" is the default family with no more evidence than the paper's ten have: it learns from E alone.
    families = {"paper": ("paper", reference), "default": ("default", known), "lean": ("default", reference)}
    for family, (profile, learnt) in families.items():
        given = {"design": "resampled", "reference": reference, "known": learnt, "seed": draws_seed}
        auditor = Auditor(calibrate(halves[0], SIZE, profile=profile, **given))
        readings = auditor.read(audited)
        for regime in REGIMES:
            seen = readings.within(regime)
            for response in ("P1", "P2", "P3"):
                answer, coverage = RESPONSES[response], seen.watched.coverage
                decisions = [answer.decide(fired, coverage) for fired in seen.fired(answer.rule)]
                rows[f"{family} {regime} {response}"] = np.array(decisions) != "allow"
            if family == "paper":
                rows[f"paper {regime} asymmetric"] = asymmetric(seen.clean[0], seen.values, seen.level)
        for each, p_values in zip(readings.sensors, readings.single_p_values().T, strict=True):
            rows[f"{family} sensor {each.name}"] = p_values <= readings.level
        if family == "paper":
            paired = np.flatnonzero(changed & rows["blind M"] & rows["blind I_XF"])
            twins = auditor.read([clean[index] for index in paired] or clean[:1]).values
            rows["equals paired"] = np.isin(np.arange(len(found)), paired[(twins == readings.values[paired]).all(1)])
            rows["trusted"] = [
                auditor.audit(after, "trusted", trusted=before).decision if place == "frozen" else ""
                for place, (before, after) in zip(geometry, pairs, strict=True)
            ]
    return pd.DataFrame(rows)


def study(path, splits=SPLITS, seeds=MODEL_SEEDS, dimensions=DIMENSIONS, models=MODELS, jobs=1):
    work, cells = partial(cell, *load(path)), list(itertools.product(splits, seeds, dimensions, models))
    with ProcessPoolExecutor(jobs) as workers:
        results = (map if jobs == 1 else workers.map)(work, cells)
        return pd.concat([next(results) for _ in track(cells, "Cells")], ignore_index=True)


@click.command()
@click.argument("data")
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--split", "splits", type=int, multiple=True, default=SPLITS)
@click.option("--seed", "seeds", type=int, multiple=True, default=MODEL_SEEDS)
@click.option("--dimensions", type=int, multiple=True, default=DIMENSIONS)
@click.option("--model", "models", type=click.Choice(MODELS), multiple=True, default=MODELS)
@click.option("--jobs", type=click.IntRange(1), default=min(8, os.cpu_count() or 1))
def main(data, out, **grid):
    """Run the study on the CICIDS2017 table DATA, into the new folder OUT."""
    from study_report import report

    if out.exists():
        sys.exit(f"{out} already exists. Choose another name.")
    rows = study(data, **grid)
    out.mkdir(parents=True)
    rows.to_csv(out / "rows.csv", index=False)
    click.echo(report(rows, out))


if __name__ == "__main__":
    main()
