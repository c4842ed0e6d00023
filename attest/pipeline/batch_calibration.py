"""A calibration of the statistical audit for a pipeline, from raw held-out rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from attest.interventions import shot_emulation
from attest.pipeline.settings import Project
from attest.pipeline.training import train
from provenance.errors import InputError
from provenance.files import StrPath
from provenance.kernels.blocks import Rows, post_process
from provenance.kernels.fidelity import fidelity_kernel
from provenance.pipeline import svm
from provenance.pipeline.encoding import encode_batch
from provenance.pipeline.records import EncodedBatch, Fitted, Preprocessing
from provenance.pipeline.rows import classes_of, ids_of
from provenance.qasm import canonical_qasm
from provenance.tables import Source, read_table
from verifier.audit import Batch, Calibration, calibrate
from verifier.toolkit import pipeline_binding, repeats


def calibrate_pipeline(settings: StrPath, pool: Source, size: int | None = None, **options: Any) -> Calibration:
    """Put a raw, labelled table of held-out rows through the pipeline that `settings` (run.toml) declares.

    Sensors learn from the training table, which leaves the whole pool to draw from. `size` is by default that
    of the evaluation table. `options` are those of `verifier.audit.calibrate`.
    """
    project = Project.load(settings)
    declaration, encoded, circuit = project.declaration(), project.encode(), project.feature_map()
    declared, fitted = declaration.preprocessing, encoded.fitted
    size = len(encoded.batch.ids) if size is None else size
    held_out, training = (
        _encode(source, fitted, declared) for source in (pool, project.table(project.settings.data.train))
    )
    _require_held_out(held_out, {"evaluation": encoded.batch, "training": training})
    rows, support = Batch.join([held_out, training]), np.array(fitted.train.features)

    square, cross = fidelity_kernel(circuit, support), fidelity_kernel(circuit, rows.features, support)
    if declaration.shots:
        square, cross = shot_emulation((square, cross), declaration.shots)
    model = train(post_process(declaration.repair, Rows(support, None), square), fitted.labels, declaration.c)
    said = svm.predict(model, cross, [str(row) for row in range(len(rows))])
    # With shots each run trains a slightly different model, and a sensor of its scores would fire on that alone.
    scores = np.array(said.scores) if said.scores and not declaration.shots else None
    rows = replace(rows, predictions=np.array(said.labels), scores=scores)
    known = rows[len(held_out) :] if len(training) >= size else None
    binding = pipeline_binding(declaration, fitted, canonical_qasm(circuit))
    return calibrate(rows[: len(held_out)], size, binding=binding, known=known, **options)


def _encode(source: Source, fitted: Fitted, declared: Preprocessing) -> Batch:
    table = read_table(source, expect=[declared.id, declared.label])
    rows = encode_batch(table, fitted, declared)
    classes = classes_of(table, declared.id, declared.label, declared.negative)
    labels = dict(zip(ids_of(table, declared.id), classes, strict=True))
    return Batch(np.array(rows.features), labels=np.array([labels[i] for i in rows.ids]), ids=np.array(rows.ids))


def _require_held_out(pool: Batch, others: dict[str, EncodedBatch | Batch]) -> None:
    """A calibration keeps rows of the pool with their labels, and the operator can read it in the policy."""
    for what, other in others.items():
        ids = np.asarray(other.ids), np.asarray(pool.ids)
        shared, theirs, ours = np.intersect1d(*ids, return_indices=True)
        features = np.asarray(other.features)
        # Tables that each count their rows from 1 share ids and no items.
        same = shared[np.isclose(features[theirs], pool.features[ours], 1e-9, 1e-9).all(axis=1)]
        if len(same) or repeats(features, pool.features):
            example = f", such as {same[0]}" if len(same) else ""
            raise InputError(f"The pool has rows of the {what} table{example}. Calibrate on rows that are held out.")
