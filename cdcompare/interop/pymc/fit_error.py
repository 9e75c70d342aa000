"""A fit's own error as a few standard normal parameters, which distort its probability scale.

Under a draw of the fit, the fit's cdf at the response is no longer uniform. The log of its density
is taken to be linear in the leading principal components of the draws.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.interop.arviz.relative import LEVELS, centre_of, interpolate_rows, paired_cdfs
from cdcompare.interop.pymc.extra import pt
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks

_DRAWS, _PROBED_ROWS, _ROWS_AT_ONCE = 400, 96, 128
_KEPT_VARIANCE, _MOST_COMPONENTS = 0.99, 48
_MOST_LOG_RATIO = 3.0
_WIDTHS = np.diff(LEVELS)


@dataclass(frozen=True)
class FitError:
    """`scores`, on (draw, component), are uncorrelated over the draws and have variance 1."""

    fit: FittedDistribution
    ensemble: Ensemble
    scores: Floats

    @classmethod
    def of(cls, fit: FittedDistribution) -> FitError:
        rng, covariates = np.random.default_rng(0), fit.schema.covariates
        ensemble = fit._ensemble(_DRAWS, rng)
        x = np.empty((_PROBED_ROWS if covariates else 1, len(covariates)))
        for column, c in zip(x.T, covariates, strict=True):
            spread = rng.triangular(c.low, np.clip(c.typical, c.low, c.high), c.high + 1e-9, len(x))
            column[:] = rng.integers(len(c.levels), size=len(x)) if c.levels else spread
        errors = _log_ratios(fit, ensemble, x) * np.sqrt(np.gradient(LEVELS))
        # Rows where the fit is sure count as much as the others.
        errors /= np.sqrt((errors**2).sum(axis=(0, 2), keepdims=True)) + 1e-300
        scores, sizes, _ = np.linalg.svd(errors.reshape(_DRAWS, -1), full_matrices=False)
        count = 1 + np.count_nonzero(np.cumsum(sizes**2) < _KEPT_VARIANCE * np.sum(sizes**2))
        return cls(fit, ensemble, scores[:, : min(count, _MOST_COMPONENTS)] * np.sqrt(_DRAWS))

    def loadings(self, x: Floats) -> Floats:
        """The change in the log density for each component, on (row, level, component)."""
        parts = [
            np.tensordot(_log_ratios(self.fit, self.ensemble, x[rows]), self.scores, (0, 0))
            for rows in blocks(len(x), _ROWS_AT_ONCE)
        ]
        return np.concatenate(parts) / _DRAWS


class Distortion:
    """A law on [0, 1] whose density is linear between LEVELS, with these logs on the last axis."""

    def __init__(self, log_heights: Any) -> None:
        heights = pt.exp(log_heights)
        total = ((heights[..., :-1] + heights[..., 1:]) * (_WIDTHS / 2)).sum(axis=-1, keepdims=True)
        self.left, self.rise = heights[..., :-1] / total, pt.diff(heights, axis=-1) / total

    def pdf(self, u: Any) -> Any:
        return self.left[..., 0] + (self.rise * self._shares(u)).sum(axis=-1)

    def cdf(self, u: Any) -> Any:
        shares = self._shares(u)
        return (_WIDTHS * shares * (self.left + self.rise * shares / 2)).sum(axis=-1)

    def quantile(self, level: Any) -> Any:
        masses = _WIDTHS * (self.left + self.rise / 2)
        rest = pt.clip(level[..., None] - (masses.cumsum(axis=-1) - masses), 0, masses) / _WIDTHS
        root = pt.sqrt(self.left**2 + 2 * self.rise * rest)
        return (_WIDTHS * 2 * rest / (self.left + root)).sum(axis=-1)

    def _shares(self, u: Any) -> Any:
        return pt.clip((u[..., None] - LEVELS[:-1]) / _WIDTHS, 0, 1)


def _log_ratios(fit: FittedDistribution, ensemble: Ensemble, x: Floats) -> Floats:
    """The log of each draw's density over the fit's at LEVELS, less its mean: (draw, k, level)."""
    own, drawn = paired_cdfs(centre_of(fit), ensemble, fit._rows(x))
    masses = np.diff(interpolate_rows(np.tile(LEVELS, (len(drawn), len(x), 1)), own, drawn))
    cells = np.clip(np.log(np.maximum(masses, 1e-300) / _WIDTHS), -_MOST_LOG_RATIO, _MOST_LOG_RATIO)
    cells = np.pad(cells - cells.mean(axis=0), [(0, 0), (0, 0), (1, 1)], mode="edge")
    return np.asarray((cells[..., 1:] + cells[..., :-1]) / 2)
