import numpy as np
import pytest
from click.testing import CliRunner

from attest.cli import main
from verifier.audit import Auditor, Batch, calibrate


def rows(count, seed=0, classes=2, columns=4):
    """Classes on a line with a curved feature beside it, and a model that is right nine times in ten or so."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    features = rng.normal(size=(count, columns))
    features[:, 0] = 6 * labels + 0.8 * features[:, 0]
    features[:, 1] = np.sin(features[:, 0]) + 0.02 * features[:, 1]
    scores = features[:, 0] / 6 + 0.35 * features[:, 2]
    return Batch(features, scores.round().clip(0, classes - 1).astype(int), labels, scores if classes == 2 else None)


@pytest.fixture(scope="session")
def disjoint():
    return Auditor(calibrate(rows(9000), 32))


@pytest.fixture(scope="session")
def pooled():
    return Auditor(calibrate(rows(400), 32))


@pytest.fixture(scope="session")
def paper():
    return Auditor(calibrate(rows(400), 32, profile="paper", design="resampled"))


def qattest(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))
