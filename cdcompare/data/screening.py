"""A quick look at each covariate of a wide table, one at a time."""

from collections.abc import Sequence

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks


def marginal_strength(covariates: Sequence[Covariate], design: Floats, residuals: Floats) -> Floats:
    """For each covariate alone, its χ² score less the degrees of freedom, over their root."""
    strength, variance = np.empty(len(covariates)), residuals.var() + 1e-300
    for part in blocks(len(covariates), 256):
        strength[part] = (residuals @ standardised(design[:, part])) ** 2 / (
            variance * len(design)
        ) - 1
    for j, covariate in enumerate(covariates):
        if covariate.levels:
            codes = np.nan_to_num(design[:, j] + 1).astype(np.intp)
            counts, sums = np.bincount(codes), np.bincount(codes, residuals)
            free = max(int(np.count_nonzero(counts)) - 1, 1)
            strength[j] = (np.sum(sums**2 / np.maximum(counts, 1)) / variance - free) / np.sqrt(
                free
            )
    return strength


def standardised(columns: Floats) -> Floats:
    """Columns of mean 0 and variance 1, with 0 at their gaps."""
    centre, spread = centres_and_spreads(columns)
    return np.nan_to_num((columns - centre) / spread, copy=False)


def centres_and_spreads(columns: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of each column's known values. A spread of 0 is 1."""
    known = ~np.isnan(columns)
    counts = np.maximum(known.sum(axis=0), 1)
    centre = columns.sum(axis=0, where=known) / counts
    spread = np.sqrt(((columns - centre) ** 2).sum(axis=0, where=known) / counts)
    return centre, np.where(spread > 1e-12 * np.abs(centre), spread, 1.0)
