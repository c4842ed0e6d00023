"""The paper's ten sensors for two classes, written from their definitions as a plain loop over SciPy."""

import numpy as np
from scipy.spatial.distance import jensenshannon, pdist, squareform
from scipy.stats import ks_2samp


def jsd(first, second):
    return jensenshannon(first, second) ** 2


def column_jsd(reference, sample):
    reference, sample = (np.clip(values, *np.quantile(values, [0.005, 0.995])) for values in (reference, sample))
    edges = np.histogram_bin_edges(reference, 40)
    edges[0], edges[-1] = -np.inf, np.inf
    return jsd(np.histogram(reference, edges)[0], np.histogram(sample, edges)[0])


def mmd(x, y):
    squares, n = pdist(np.vstack([x, y]), "sqeuclidean"), len(x)
    if not squares.any():
        return 0.0
    kernel = squareform(np.exp(-squares / (2 * np.median(squares[squares > 0]))))
    within = (kernel[:n, :n].sum() + kernel[n:, n:].sum()) / (n * (n - 1))
    return np.sqrt(max(0.0, within - 2 * kernel[:n, n:].mean()))


def ten_sensors(reference, batch):
    columns = list(zip(reference.features.T, batch.features.T, strict=True))
    clean, found = (
        np.bincount(2 * each.labels + each.predictions, minlength=4).reshape(2, 2) / len(each)
        for each in (reference, batch)
    )
    return [
        np.mean([column_jsd(*pair) for pair in columns]),
        mmd(reference.features, batch.features),
        np.mean([ks_2samp(*pair).pvalue < 0.05 for pair in columns]),
        column_jsd(reference.scores, batch.scores),
        abs(clean[:, 1].sum() - found[:, 1].sum()),
        jsd(clean.sum(axis=0), found.sum(axis=0)),
        abs(clean[1].sum() - found[1].sum()),
        jsd(clean.sum(axis=1), found.sum(axis=1)),
        np.abs(clean - found).sum(),
        jsd(clean.ravel(), found.ravel()),
    ]


def asymmetric(clean, audited, level):
    """The rule that Proposition 5(c) faults: draws are ranked among themselves alone."""
    ranks, own = ((clean[None] < rows[:, None]).sum(axis=1).max(axis=1) for rows in (clean, audited))
    return (1 + (ranks >= own[:, None]).sum(axis=1)) / (len(clean) + 1) <= level
