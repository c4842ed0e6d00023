"""Changes that a dishonest operator makes to a kernel's stages."""

import numpy as np

import provenance
from provenance.kernels.blocks import Rows, assemble
from provenance.kernels.fidelity import probe_kernel
from tests.support.kernels import BLOCKS
from tests.support.kernels import ZZ as APPROVED

JOB = "job-000001"
ROWS = [Rows(*block) for block in BLOCKS]


def edit(change, *names):
    """Apply one change to some arrays of the execution."""

    def apply(forgery):
        for name in names:
            forgery["execution"].set_array(name, change(forgery["execution"].array(name)))

    return apply


def bump(row, column, by):
    def change(matrix):
        matrix[row, column] += by
        return matrix

    return change


def shrink(matrix):
    return 0.95 * matrix + 0.05 * np.eye(len(matrix))


def claim_map(forgery, feature_map=APPROVED, fields=("written",)):
    """Say that another map was written, with a hash of Ksem to match."""
    draft, ksem = forgery["circuit"], probe_kernel(feature_map)
    draft.record |= dict.fromkeys(fields, draft.share(provenance.canonical_qasm(feature_map)))
    draft.record["ksem"] = provenance.kernel_digest(ksem)
    draft.set_array("ksem", ksem)


def set_counts(forgery, zeros, shots=256, rows=ROWS, job=JOB, execution="execution"):
    """Replace the job's bits, and K-hat and Kobs so that they follow from them."""
    forgery[job].set_array("results", (np.arange(shots) >= zeros[:, None]).astype(np.uint8).ravel())
    for index, khat in enumerate(assemble(rows, zeros / shots)):
        forgery[execution].set_array(f"khat{index}", khat)
        forgery[execution].set_array(f"kobs{index}", khat)


def drawn(feature_map, scale=1.0, seed=0):
    """Counts as a device would give them for `feature_map`."""
    chances = np.concatenate([b.measured(provenance.fidelity_kernel(feature_map, b.x, b.y)) for b in ROWS])
    return np.random.default_rng(seed).binomial(256, scale * chances)


def claim_device(forgery, name):
    forgery["execution"].record["backend"] = name
    forgery[JOB].record["request"]["backend"] |= {"name": name, "kind": "noisy"}
