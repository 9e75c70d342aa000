"""The seeded bootstrap, and the bands that any draws give."""

from collections.abc import Iterator

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import MAX_BOOTSTRAP_REPLICATES, MAX_BOOTSTRAP_VALUES, refuse_above

_MIN_REPLICATES = 20


def refuse_oversized_bootstrap(replicates: int, values: int) -> None:
    """Check the number of replicates, and of `values` kept from each."""
    if replicates < _MIN_REPLICATES:
        raise ValueError(f"A band needs at least {_MIN_REPLICATES} replicates, not {replicates}.")
    refuse_above(MAX_BOOTSTRAP_REPLICATES, replicates, "bootstrap replicates", "Use fewer.")
    refuse_above(
        MAX_BOOTSTRAP_VALUES,
        replicates * values,
        "bootstrap values (replicates × points)",
        "Use fewer replicates or a coarser grid.",
    )


def resamples(sample: Sample, count: int, rng: np.random.Generator) -> Iterator[Sample]:
    """Rows, or whole clusters, drawn with replacement; again if they hold no event or one time."""
    order, cluster = sample.canonical_order(), sample.outcome.cluster
    if cluster is not None:
        _, firsts, cluster = np.unique(cluster[order], return_index=True, return_inverse=True)
        cluster, units = np.argsort(np.argsort(firsts))[cluster], firsts.size
    while count:
        if cluster is None:
            rows = order[rng.integers(sample.n, size=sample.n)]
        else:
            times_drawn = np.bincount(rng.integers(units, size=units), minlength=units)
            rows = np.repeat(order, times_drawn[cluster])
        if sample.event[rows].any() and np.ptp(sample.y[rows]) > 0:
            count -= 1
            yield sample.take(rows)


def percentile_band(draws: Floats, level: float) -> Floats:
    """The lower and upper percentiles over the first axis of `draws`, on a new last axis.

    A point that fewer than half of the draws identify has no band.
    """
    ordered = np.sort(np.moveaxis(draws, 0, -1))
    known = np.count_nonzero(~np.isnan(ordered), axis=-1)[..., None]
    rank = np.clip((known + 1) * np.array([1 - level, 1 + level]) / 2 - 1, 0, known - 1)
    below = np.take_along_axis(ordered, np.floor(rank).astype(int), axis=-1)
    above = np.take_along_axis(ordered, np.ceil(rank).astype(int), axis=-1)
    with np.errstate(invalid="ignore"):
        between = np.where(above > below, below + (rank % 1) * (above - below), below)
    return np.where(2 * known >= len(draws), between, np.nan)


def simultaneous_band(draws: Floats, level: float) -> Floats:
    """The pointwise band of (draws, k, m) values, stretched to hold `level` of the whole curves."""
    lower, upper = np.moveaxis(percentile_band(draws, level), -1, 0)
    middle = percentile_band(draws, 0.0)[..., 0]
    with np.errstate(invalid="ignore", divide="ignore"):
        stretch = (draws - middle) / np.where(draws > middle, upper - middle, lower - middle)
        needed = np.where(np.isfinite(stretch), stretch, 0).max(axis=-1)
        factor = np.maximum(np.quantile(needed, level, axis=0), 1)[:, None, None]
        ends = middle[..., None] + factor * (np.stack([lower, upper], axis=-1) - middle[..., None])
    return np.where(np.isnan(ends), np.stack([lower, upper], axis=-1), ends)


def holding(estimate: Floats, ends: Floats) -> Floats:
    """The (k, m, 2) ends, made to hold the estimate, and NaN where it is."""
    return np.stack([np.minimum(ends[..., 0], estimate), np.maximum(ends[..., 1], estimate)], -1)
