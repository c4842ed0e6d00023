"""Learning from clean rows how clean batches vary."""

from collections.abc import Iterable
from typing import get_args

import numpy as np
from numpy.random import RandomState

from policies.regimes import I_XFY
from provenance.errors import InputError, LimitError
from provenance.format.arrays import array_digest
from verifier.audit import forest
from verifier.audit.batch import Batch
from verifier.audit.records import Binding, Calibration, Design, Rows, least_draws, require_draws
from verifier.audit.sensors import FORESTED, PROFILES, Baseline, Sensor, novelty, read, resolve, score_jsd
from verifier.audit.views import Integers, class_names, in_order, look, numbered

MIN_SIZE = 8
MAX_CLASSES = 256
MAX_DRAWS = 20_000
MAX_DRAWN_ROWS = 10_000_000
MAX_STORED_VALUES = 8_000_000
KNOWN_ROWS = 2048
POOLED_ROWS = 4096


def calibrate(
    pool: Batch,
    size: int,
    *,
    profile: str = "default",
    sensors: Iterable[Sensor] = (),
    level: float = 0.05,
    draws: int | None = None,
    design: Design | None = None,
    binding: Binding | None = None,
    reference: Batch | None = None,
    known: Batch | None = None,
    seed: int | None = None,
) -> Calibration:
    """Calibrate the profile's sensors, and your own `sensors`, for batches of `size` rows like those of `pool`.

    Sensors learn from `known` rows, by default set aside from the pool, and compare with a `reference` batch,
    by default some of those.
    The design is by default disjoint where the pool is large enough, and pooled where it is not.
    """
    family = _family(pool, profile, list(sensors))
    draws = _checked_draws(draws, level, size, len(family))
    given = [rows for rows in (pool, reference, known) if rows is not None]
    if len({(rows.shows, rows.scores is None, rows.features.shape[1]) for rows in given}) > 1:
        raise InputError("The pool, the reference batch and the known rows must have the same columns.")
    if reference is not None and len(reference) != size:
        raise InputError(f"The reference batch has {len(reference)} rows; the batches are to have {size}.")
    if len(classes := class_names(*given)) > MAX_CLASSES:
        raise LimitError(f"The pool has {len(classes):,} classes; the limit is {MAX_CLASSES}. Are they scores?")
    if known is not None and reference is None and len(known) < size:
        raise InputError(f"The reference batch comes from the known rows, which must be {size}; found {len(known)}.")
    if len(pool) < (least := size * (2 if known is None else 1)):
        raise InputError(f"Batches of {size} rows need a pool of at least {least} clean rows; found {len(pool)}.")

    pool = in_order(numbered(pool, classes), I_XFY)
    seed = int(array_digest(pool.features)[:8], 16) if seed is None else seed
    pool = pool[RandomState(seed).permutation(len(pool))]
    if known is None:
        learns = any(each in family for each in (novelty, *FORESTED))
        aside = max(size, learns * min(len(pool) // 2, KNOWN_ROWS))
        known, pool = pool[:aside], pool[aside:]
    else:
        known = in_order(numbered(known, classes), I_XFY)[RandomState(seed).permutation(len(known))]
    reference = known[:size] if reference is None else numbered(reference, classes)
    known = known[:KNOWN_ROWS]

    design = _design(design, len(pool), draws * size)
    pool = pool[: {"disjoint": draws * size, "pooled": max(POOLED_ROWS, 4 * size), "resampled": None}[design]]
    if (size + len(known) + len(pool) * (design == "pooled")) * pool.features.shape[1] > MAX_STORED_VALUES:
        raise LimitError(f"A calibration holds up to {MAX_STORED_VALUES:,} values. Use fewer features or rows a batch.")
    trees = []
    if known.predictions is not None and known.labels is not None and any(each in family for each in FORESTED):
        trees = forest.grow(forest.inputs_of(known.features, known.predictions, known.scores), known.labels, seed)
    members = np.arange(len(pool)).reshape(-1, size) if design == "disjoint" else draw(len(pool), size, draws, seed)
    baseline = baseline_of(reference, known.features, trees, len(classes))
    # A pooled design reads its draws at each audit; a few now show that the sensors work.
    clean = read(family, baseline, pool, members[: 2 if design == "pooled" else None], len(classes))
    return Calibration(
        binding=binding or Binding(),
        level=level,
        draws=draws,
        design=design,
        seed=seed,
        sensors=[each.name for each in family],
        classes=classes,
        reference=Rows.of(reference),
        known=known.features.tolist() if novelty in family else [],
        trees=trees,
        pool=Rows.of(pool) if design == "pooled" else None,
        clean=[] if design == "pooled" else clean.tolist(),
    )


def baseline_of(reference: Batch, known: np.typing.ArrayLike, trees: list[forest.Tree], classes: int) -> Baseline:
    return Baseline(look(reference, np.arange(len(reference))[None], I_XFY, classes)[0], np.asarray(known), trees)


def draw(rows: int, size: int, draws: int, seed: int) -> Integers:
    """Independent uniform subsets. NumPy keeps the stream of RandomState, unlike Generator's, in every release."""
    stream = RandomState([seed, rows])
    return np.array([stream.permutation(rows)[:size].copy() for _ in range(draws)])


def _family(pool: Batch, profile: str, own: list[Sensor]) -> list[Sensor]:
    """The profile's sensors that the pool has the columns for, and all of the user's."""
    if profile not in PROFILES:
        raise InputError(f"There is no profile {profile!r}. Choose from {', '.join(PROFILES)}.")
    for each in own:
        if not each.regime <= pool.shows:
            raise InputError(f"The sensor {each.name} needs the view {each.regime}; the pool gives {pool.shows}.")
    family = resolve(dict.fromkeys([*PROFILES[profile], *(each.name for each in own)]), own)
    return [each for each in family if each.regime <= pool.shows and (each is not score_jsd or pool.scores is not None)]


def _checked_draws(draws: int | None, level: float, size: int, sensors: int) -> int:
    if not 1e-9 < level < 1:
        raise InputError(f"The level is a chance between 0 and 1, such as 0.05; found {level}.")
    if size < MIN_SIZE:
        raise InputError(f"A batch needs at least {MIN_SIZE} rows for a statistical audit; found {size}.")
    draws = max(200, least_draws(level, sensors)) if draws is None else draws
    require_draws(draws, level, sensors)
    if draws > MAX_DRAWS or draws * size > MAX_DRAWN_ROWS:
        raise LimitError(
            f"{draws:,} draws of {size:,} rows are past the limit of {MAX_DRAWS:,} draws and {MAX_DRAWN_ROWS:,} rows "
            "in all. Use a higher level or smaller batches."
        )
    return draws


def _design(asked: Design | None, rows: int, needed: int) -> Design:
    if asked not in (None, *get_args(Design)):
        raise InputError(f"There is no design {asked!r}. Choose from {', '.join(get_args(Design))}.")
    if asked == "disjoint" and rows < needed:
        raise InputError(f"Disjoint draws need {needed:,} rows; the pool has {rows:,} to draw from.")
    return asked or ("disjoint" if rows >= needed else "pooled")
