"""A fit with a density, from points on each row's cdf that may be those of a step function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from cdcompare.data.sample import Sample, spread_rows
from cdcompare.evaluation.adapters.monotone import MonotoneCubic, rising
from cdcompare.evaluation.adapters.points import Points, cosine_levels, jump_times
from cdcompare.evaluation.jumps import JumpingFit
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks, distinct_rows
from cdcompare.numerics.interpolation import search_rows
from cdcompare.numerics.latest import keeps_latest
from cdcompare.protocol import Estimator

_FEWEST_PIECES, _MOST_PIECES = 6, 128
_TRIAL_PIECES, _TRIAL_ROWS = 32, 40
_ROWS_AT_ONCE = 2048


class _Knots(NamedTuple):
    """The (k, jumps) point masses, and the points through which the rest of the law passes."""

    jumps: Floats
    times: Floats
    log_odds: Floats


class SmoothedFit(JumpingFit):
    """The log odds of the cdf are a monotone cubic through quantiles of each row's own law.

    `predict` takes encoded rows. A jump at a heap, or on a coarse grid, stays a point mass.
    `pieces` cuts each law at that many levels; with `levels`, it is cut at those.
    """

    def __init__(
        self,
        data: Sample,
        estimator: Estimator,
        predict: Callable[[Floats], Points],
        pieces: int | None,
        levels: Floats | None = None,
        takes_gaps: bool = False,
    ) -> None:
        super().__init__(data, estimator, start=data.earliest, horizon=data.horizon)
        self._predict, self._jumps, self._takes_gaps = predict, jump_times(data), takes_gaps
        bounded = np.isfinite(data.lower)
        self._origin = data.lower if bounded else float(np.median(data.y))
        distances = np.abs(data.y - self._origin)
        self._scale = float(np.median(distances[distances > 0]))
        self._levels = cosine_levels(pieces or self._pieces_for(data)) if levels is None else levels

    def facts(self) -> dict[str, float | str]:
        return {"pieces": self._levels.size + 1}

    def _pieces_for(self, data: Sample) -> int:
        """∛(2N) + 1, where an empirical cdf of N rows would be as rough as the predictions."""
        x = data.design[spread_rows(data, _TRIAL_ROWS)]
        _, times, log_odds = self._cut(x, np.arange(1, _TRIAL_PIECES) / _TRIAL_PIECES)
        roughness, sizes = [], []
        for t, z, kept in zip(times, log_odds, rising(times, log_odds), strict=True):
            sizes.append(kept.sum())
            roughness += np.diff(np.log(np.diff(z[kept]) / np.diff(t[kept])), 3).tolist()
        if not roughness:
            return _FEWEST_PIECES
        # With m rows in a piece, its log slope has variance 1/m, and third differences 20/m.
        variance = (np.median(np.abs(roughness)) / 0.6745) ** 2 / 20
        rows = np.median(sizes) / max(variance, 1e-12)
        return int(np.clip(np.cbrt(2 * rows) + 1, _FEWEST_PIECES, _MOST_PIECES))

    def _cut(self, x: Floats, wanted: Floats) -> _Knots:
        values, levels, masses, end = self._predict(x)
        jumps: Any = np.zeros((len(x), 0))
        instant = self._record.instant
        if self._jumps.size:
            passed = np.searchsorted(self._jumps, values + instant, "right")
            jumped = masses * (passed > np.searchsorted(self._jumps, values - instant))
            cells = np.arange(len(x))[:, None] * (self._jumps.size + 1) + passed
            jumps = np.bincount(cells.ravel(), jumped.ravel(), len(x) * (self._jumps.size + 1))
            jumps = jumps.reshape(len(x), -1)[:, 1:]
            levels, masses = levels - np.cumsum(jumped, axis=1), masses - jumped
        # Only a point with mass is a knot, so that a step curve is read half-way up its steps.
        levels = np.maximum.accumulate(np.where(masses > 0, levels, 0), axis=1)
        wanted = np.minimum(wanted * masses.sum(axis=1, keepdims=True) - 1e-12, levels[:, -1:])
        chosen = search_rows(levels, wanted)
        values, levels = (np.take_along_axis(a, chosen, axis=1) for a in (values, levels))
        if end is not None:
            values = np.column_stack([values, np.full(len(x), end[0])])
            levels = np.hstack([levels, end[1] - jumps.sum(axis=1, keepdims=True)])
        levels = levels / np.maximum(1 - jumps.sum(axis=1, keepdims=True), 1e-12)
        usable = (levels > 1e-12) & (levels < 1 - 1e-12) & (values > self.schema.lower)
        return _Knots(jumps, self._warp(values)[0], logit(np.where(usable, levels, np.nan)))

    def _warp(self, y: Floats) -> tuple[Floats, Floats]:
        """A scale on which straight tails are a power of y at a bound, and else exponential."""
        t = (y - self._origin) / self._scale
        if np.isinf(self.schema.lower):
            return t, np.full(t.shape, 1 / self._scale)
        t = np.maximum(t, 1e-12)
        share = -np.expm1(-t)
        return t + np.log(share), 1 / (share * self._scale)

    @keeps_latest
    def _made_for(self, x: Floats) -> tuple[Floats, MonotoneCubic]:
        """The jumps and the cubic."""
        rows, row = distinct_rows(x)
        parts = [self._cut(rows[b], self._levels) for b in blocks(len(rows), _ROWS_AT_ONCE)]
        jumps, *points = (np.concatenate(a)[row] for a in zip(*parts, strict=True))
        return jumps, MonotoneCubic(*points)

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        (jumps, cubic), (t, stretch) = self._made_for(x), self._warp(y)
        log_odds, slope = cubic(t)
        share = np.maximum(1 - jumps.sum(axis=1, keepdims=True), 0) * (cubic.count > 0)
        return np.asarray(share * expit(log_odds) * expit(-log_odds) * slope * stretch)

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._sf(y, x)

    def _sf(self, y: Floats, x: Floats) -> Floats:
        jumps, cubic = self._made_for(x)
        begun = (cubic.count > 0) & (y > self.schema.lower)
        smooth = np.where(begun, expit(-cubic(self._warp(y)[0])[0]), 1.0)
        later = np.cumsum(np.insert(jumps[:, ::-1], 0, 0, axis=1), axis=1)[:, ::-1]
        passed = np.searchsorted(self._jumps, y + self._record.instant / 100, "right")
        survival = np.maximum(1 - later[:, :1], 0) * smooth + np.take_along_axis(later, passed, 1)
        return np.asarray(np.minimum(survival, 1))
