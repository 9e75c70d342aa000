"""The law of the response in a population whose every row is given one value of a covariate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cdcompare.data.recording import ROUND_OFF, Grid
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.ensemble import Ensemble, Fits
from cdcompare.distribution.formulas import Formulas
from cdcompare.distribution.summaries import Question, area_under_survival
from cdcompare.distribution.tabulated import CURVES_AT_ONCE
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import BLOCK, blocks

_KNOTS, _KNOTTED_ROWS = 128, 16
_VALUES_AT_ONCE = 1 << 20
# This share of the rows may be answered on the model's word alone, and no more.
_UNOBSERVED_SHARE = 0.05


class Standardised(Formulas):
    """The mixture of a fit's laws over encoded `rows`. It has no covariate, so x is (1, 0).

    `shares` sum to 1. `grid` holds the values that could have been recorded, if there is one.
    """

    _takes_gaps = True

    def __init__(
        self, fit: FittedDistribution, rows: Floats, shares: Floats, grid: Grid | None
    ) -> None:
        self.fit, self.rows, self.shares, self.grid = fit, fit._rows(rows), shares, grid
        self.schema = replace(fit.schema, covariates=())
        self.start, self.horizon = fit.start, fit.horizon

    def answer(self, question: Question, at: Floats) -> Floats:
        """The (1, m) estimates, with NaN where they rest on times that the rows did not reach."""
        x, (first, last) = np.empty((1, 0)), self.fit._window(self.rows)
        first, last = (
            np.quantile(ends, share, weights=self.shares, method="inverted_cdf").reshape(1, 1)
            for ends, share in (
                (first[:, 0], 1 - _UNOBSERVED_SHARE),
                (np.where(np.isnan(last), -np.inf, last)[:, 0], _UNOBSERVED_SHARE),
            )
        )
        last = np.where(last == -np.inf, np.nan, last)
        values = question.estimate(at, x)
        return np.where(question.unobserved(at, values, x, None, first, last), np.nan, values)

    def _average(self, formula: Callable[[Floats, Floats], Floats], y: Floats) -> Floats:
        return _mixed(formula, y, self.rows, self.shares[None])

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return self._average(self.fit._pdf, y)

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return self._average(self.fit._sf, y)

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._sf(y, x)

    def _incidence(self, y: Floats, x: Floats, cause: int) -> Floats:
        return self._average(lambda y, rows: self.fit._incidence(y, rows, cause), y)

    def _mass_below(self, x: Floats) -> Floats:
        return self._below

    def _mass_beyond(self, x: Floats) -> Floats:
        return self._beyond

    @cached_property
    def _below(self) -> Floats:
        return self._average(lambda _, rows: self.fit._mass_below(rows), np.zeros((1, 1)))

    @cached_property
    def _beyond(self) -> Floats:
        return self._average(lambda _, rows: self.fit._mass_beyond(rows), np.zeros((1, 1)))

    def _mean(self, x: Floats) -> Floats:
        return area_under_survival(self, x)

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        values = Question(self, "quantile").draws(Fits([self]), q, x, None)[0]
        known = np.isfinite(values) & (q >= self._mass_below(x))
        values = np.where(known, values, np.nan)
        return values if self.grid is None else self.grid.nearest(values)

    def _knots(self, x: Floats) -> Floats:
        return self._shared_knots

    @cached_property
    def _shared_knots(self) -> Floats:
        """Knots that follow those of a few rows, with one on each side of every jump."""
        rows = self.rows[:: -(-len(self.rows) // _KNOTTED_ROWS)]
        pooled = self.fit._knots(rows)
        knots = np.nanquantile(pooled, np.linspace(0, 1, _KNOTS // 2 + 1), method="nearest")
        # Those are sparse in the tails, so as many again are even on an asinh scale.
        centre, scale = knots[_KNOTS // 4], np.ptp(knots[_KNOTS // 8 : -_KNOTS // 8]) or 1.0
        low, high = np.arcsinh((knots[[0, -1]] - centre) / scale)
        even = np.linspace(low, high, _KNOTS // 2)
        knots = np.append(knots, centre + scale * np.sinh(even[1:-1]))
        jumps, width = self.fit._point_masses(rows[:1])[0], 2e-9 * self.schema.span
        if self.grid is not None:
            knots = jumps = np.append(jumps, self.grid.nearest(knots))
            width = 2 * ROUND_OFF * self.grid.step
        return np.unique(self._clip(np.concatenate([knots, jumps, jumps - width])))[None]


@dataclass(frozen=True)
class StandardisedDraws(Ensemble):
    """Draws of a fit, each mixed over `rows` by its own line of `shares`."""

    draws: Ensemble
    rows: Floats
    shares: Floats

    def __len__(self) -> int:
        return len(self.draws)

    def take(self, draws: slice) -> StandardisedDraws:
        return StandardisedDraws(self.draws.take(draws), self.rows, self.shares[draws])

    def sf(self, y: Floats, x: Floats) -> Floats:
        return _mixed(self.draws.sf, y, self.rows, self.shares[:, None])

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return _mixed(self.draws.pdf, y, self.rows, self.shares[:, None])

    def incidence(self, y: Floats, x: Floats, cause: int) -> Floats:
        def formula(y: Floats, rows: Floats) -> Floats:
            return self.draws.incidence(y, rows, cause)

        return _mixed(formula, y, self.rows, self.shares[:, None])


def _mixed(
    formula: Callable[[Floats, Floats], Floats], y: Floats, rows: Floats, shares: Floats
) -> Floats:
    """A formula at the (1, m) values y, summed over the k rows by (..., 1, k) shares."""
    at_once = max(_VALUES_AT_ONCE // (len(shares) * max(y.size, _KNOTS)), 1)
    parts = (
        shares[..., block] @ formula(np.tile(y, (len(rows[block]), 1)), rows[block])
        for block in blocks(len(rows), min(at_once, CURVES_AT_ONCE if rows.shape[1] > 1 else BLOCK))
    )
    return np.asarray(sum(parts))
