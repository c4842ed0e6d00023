"""Signing a calibration of the statistical audit, and making one for a pipeline."""

from typing import Any

import numpy as np

from attest.signing import KeySource, load_signer
from provenance.arrays import array_digest
from provenance.envelope import statement
from provenance.errors import InputError
from provenance.files import StrPath, write_file
from provenance.pipeline.records import EncodedBatch
from provenance.tables import Source, read_table
from verifier.audit.batch import Batch
from verifier.audit.calibration import calibrate
from verifier.audit.records import PREDICATE, Calibration
from verifier.audit.runs import pipeline_binding
from verifier.audit.views import repeats


def sign_calibration(calibration: Calibration, key: KeySource, out: StrPath, *, force: bool = False) -> None:
    """Write the calibration, signed by the owner or a custodian."""
    bound = {"model": calibration.binding.model, "preprocessing": calibration.binding.preprocessing}
    subjects = {name: digest for name, digest in bound.items() if digest}
    subjects["reference"] = array_digest(calibration.reference.features)
    write_file(out, load_signer(key).bundle(statement(subjects, PREDICATE, calibration)), force=force)


def calibrate_pipeline(settings: StrPath, pool: Source, size: int | None = None, **options: Any) -> Calibration:
    """Put a raw, labelled table of held-out rows through the pipeline that `settings` (run.toml) declares.

    `size` is by default that of its evaluation table. `options` are those of `verifier.audit.calibrate`.
    """
    from attest.interventions import shot_emulation
    from attest.pipeline.settings import Project
    from attest.pipeline.training import train
    from provenance import canonical_qasm, fidelity_kernel
    from provenance.kernel_blocks import Rows, post_process
    from provenance.pipeline import svm
    from provenance.pipeline.encoding import encode_batch
    from provenance.pipeline.rows import classes_of, ids_of

    project = Project.load(settings)
    declaration, encoded, circuit = project.declaration(), project.encode(), project.feature_map()
    declared, fitted = declaration.preprocessing, encoded.fitted
    table = read_table(pool, expect=[declared.label])
    rows = encode_batch(table, fitted, declared)
    _require_held_out(rows, {"evaluation": encoded.batch, "training": fitted.train}, table.name, declared.id)
    labels = dict(zip(ids_of(table, declared.id), classes_of(table, declared.label, declared.negative), strict=True))

    known = np.array(fitted.train.features)
    blocks = fidelity_kernel(circuit, known), fidelity_kernel(circuit, rows.features, known)
    if declaration.shots:
        blocks = shot_emulation(blocks, declaration.shots)
    model = train(post_process(declaration.repair, Rows(known, None), blocks[0]), fitted.labels, declaration.c)
    said = svm.predict(model, blocks[1], rows.ids)
    scores = None if said.scores is None else np.array(said.scores)
    batch = Batch(np.array(rows.features), np.array(said.labels), np.array([labels[i] for i in rows.ids]), scores)
    binding = pipeline_binding(declaration, fitted, canonical_qasm(circuit))
    return calibrate(batch, len(encoded.batch.ids) if size is None else size, binding=binding, **options)


def _require_held_out(pool: EncodedBatch, others: dict[str, EncodedBatch], name: str, id: str | None) -> None:
    """A calibration keeps rows of the pool with their labels, and the operator can read it in the policy."""
    features = dict(zip(pool.ids, pool.features, strict=True))
    for what, other in others.items():
        rows = zip(other.ids, other.features, strict=True)
        shared = [item for item, row in rows if item in features and np.allclose(row, features[item], 1e-9, 1e-9)]
        if (shared and id) or repeats(np.array(other.features), np.array(pool.features)):
            example = f", such as {shared[0]}" if shared and id else ""
            raise InputError(f"{name} has rows of the {what} table{example}. Calibrate on rows that are held out.")
