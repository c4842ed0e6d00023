"""The custodian's test of a score from shots: do honest repeats of the whole pipeline ever score as well?

An operator who knows the labels can lean every count a little towards them. Each count, and each decision value,
then still fits Ksem. Only the labels show that the noise all went one way.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from provenance.errors import InputError
from provenance.format.arrays import Floats, array_digest
from provenance.kernels.blocks import assemble, post_process
from provenance.labels.measure import Joined
from provenance.pipeline import svm
from provenance.pipeline.problems import retrained
from provenance.pipeline.records import Model
from verifier.toolkit import SCORE_SHARE, Evidence, Trained, read_trained

MAX_REPEATS = 20_000


def too_lucky(run: Evidence, joined: Joined, level: float) -> bool | None:
    """Whether the score beats so many repeats that an honest one would do so only at its share of `level`."""
    if "model" not in run.stages or not run.stage("model").record(Model).machines:
        return None
    try:
        trained = read_trained(run)
        if trained.ideal is None or trained.ids != joined.predictions.ids or not trained.problems:
            return None
    except InputError:  # a verifier blocks such a run, and the custodian has chosen to sign for it anyway
        return None
    sign = 1 if joined.view.scoring.rises else -1
    most = min(MAX_REPEATS, math.ceil(1 / (level * SCORE_SHARE)) - 1)
    scores = islice(honest_scores(trained, joined, *trained.ideal), most)
    return not any(sign * (score - joined.result) >= -1e-12 for score in scores)


def honest_scores(trained: Trained, joined: Joined, square: Floats, cross: Floats, seed: int = 0) -> Iterator[float]:
    """Seeded from the labels, so that an operator gains nothing by trying other counts."""
    random = np.random.default_rng([seed, int(array_digest(np.unique(joined.stored, return_inverse=True)[1]), 16)])
    training = trained.executions[0].record
    blocks, shots = [trained.square, trained.cross], training.shots or 1
    chances = np.clip(np.concatenate([blocks[0].measured(square), cross.ravel()]).round(12), 0, 1)
    while True:
        first, second = assemble(blocks, random.binomial(shots, chances) / shots)
        model = retrained(trained.model, trained.problems, post_process(training.repair, blocks[0], first))
        yield replace(joined, predictions=svm.predict(model, second, trained.ids)).result
