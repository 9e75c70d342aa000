"""Standard errors of sums over rows that may be weighted, clustered or held out in groups."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.special import ndtri, stdtrit

from cdcompare.numerics.arrays import Bools, Floats, Ints

_GROUPINGS = ("cluster", "group")


@dataclass(frozen=True)
class RowDesign:
    """The rows' sampling `weights`, and each grouping within which they may not be independent."""

    weights: Floats
    groupings: tuple[Ints, ...] = ()

    @classmethod
    def of(cls, scores: xr.Dataset) -> RowDesign:
        """The design of the rows of a result."""
        weights = (
            scores["weight"].to_numpy() if "weight" in scores else np.ones(scores.sizes["obs"])
        )
        return cls(weights, tuple(scores[name].to_numpy() for name in _GROUPINGS if name in scores))

    def take(self, rows: Bools | Ints) -> RowDesign:
        return RowDesign(self.weights[rows], tuple(group[rows] for group in self.groupings))

    def mean(self, values: Floats) -> tuple[float, float]:
        """The weighted mean of one value for each row, and its standard error."""
        total = self.weights.sum()
        mean = float(self.weights @ values / total)
        return mean, self.standard_error(self.weights * (values - mean) / total)

    def standard_error(self, influence: Floats) -> float:
        """That of an estimate whose error is the sum of `influence`, which is centred and weighted.

        Variance between groups is widened as Student's t is, so that two standard errors keep
        their meaning when the groups are few.
        """
        independent = variance = float(influence @ influence)
        for group in self.groupings:
            totals = np.bincount(np.unique(group, return_inverse=True)[1], influence)
            if (freedom := totals.size - 1) > 0:
                excess = totals @ totals * totals.size / freedom - independent
                widening = (stdtrit(freedom, 0.975) / ndtri(0.975)) ** 2
                variance = max(variance, independent + widening * excess)
        return float(np.sqrt(variance))
