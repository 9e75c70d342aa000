"""The seeded percentile bootstrap, for every method without a formula for its bands."""

from collections.abc import Callable

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats, Ints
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


def percentile_band(
    statistic: Callable[[Sample], Floats], sample: Sample, level: float, replicates: int, seed: int
) -> Floats:
    """The lower and upper percentiles of `statistic` over resampled rows, on a new last axis.

    A point that fewer than half of the resamples identify has no band.
    """
    rng = np.random.default_rng(seed)
    order = sample.canonical_order()
    draws = np.stack([statistic(_resample(sample, order, rng)) for _ in range(replicates)], axis=-1)
    draws.sort(axis=-1)
    known = np.count_nonzero(~np.isnan(draws), axis=-1)[..., None]
    rank = np.clip((known + 1) * np.array([1 - level, 1 + level]) / 2 - 1, 0, known - 1)
    below = np.take_along_axis(draws, np.floor(rank).astype(int), axis=-1)
    above = np.take_along_axis(draws, np.ceil(rank).astype(int), axis=-1)
    return np.where(2 * known >= replicates, below + (rank % 1) * (above - below), np.nan)


def _resample(sample: Sample, order: Ints, rng: np.random.Generator) -> Sample:
    """Rows drawn with replacement, again if they hold no event or a single time."""
    while True:
        rows = order[rng.integers(sample.n, size=sample.n)]
        if sample.event[rows].any() and np.ptp(sample.y[rows]) > 0:
            return sample.take(rows)
