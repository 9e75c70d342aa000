"""One question about a law, answered for the estimate or for each of its draws."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from cdcompare.distribution.ensemble import Ensemble, Fits
from cdcompare.distribution.formulas import NEGLIGIBLE_MASS, Formulas
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.numerics.interpolation import search_rows

Summary = Literal["pdf", "cdf", "sf", "hazard", "incidence", "quantile", "mean", "rmst"]
SUMMARIES: tuple[Summary, ...] = get_args(Summary)

_VALUES_AT_ONCE = 1 << 21
# About how many values a draw's curve has at the knots of one row. One time takes fewer.
_KNOTS = 256


@dataclass(frozen=True)
class Question:
    """A summary of the law of `fit`. `at` (k, m) holds its times, or the levels of its quantiles.

    `given` is None, or a column of times that are known to have been passed.
    """

    fit: Formulas
    summary: Summary
    cause: int = 0

    def estimate(self, at: Floats, x: Floats, given: Floats | None = None) -> Floats:
        """The (k, m) answers. Those that need mass outside the fit's range are NaN."""
        fit, summary = self.fit, self.summary
        if summary == "quantile":
            passed = 1.0 if given is None else fit._value("sf", given, x)
            levels = at if given is None else 1 - (1 - at) * np.nan_to_num(passed)
            return np.where(passed > 0, fit._quantile(levels, x), np.nan)
        if summary in ("pdf", "cdf", "sf", "hazard") and given is None:
            return fit._value(summary, at, x)
        if summary == "mean" and given is None:
            values = fit._mean(x)
        else:
            values = self.draws(Fits([fit]), at, x, given)[0]
        late, early = (
            (at > fit.horizon) | (summary == "mean"),
            (at < fit.start) | (summary != "incidence"),
        )
        if given is not None:
            late, early = late | (given > fit.horizon), given < fit.start
        unknown = np.zeros(values.shape, dtype=bool)
        for outside, mass in ((late, fit._mass_beyond), (early, fit._mass_below)):
            if outside.any():
                unknown |= outside & (mass(x) > NEGLIGIBLE_MASS)
        return np.where(unknown, np.nan, values)

    def unobserved(
        self,
        at: Floats,
        values: Floats,
        x: Floats,
        given: Floats | None,
        first: Floats,
        last: Floats,
    ) -> Bools:
        """Which of the estimated `values` rest on times outside each row's (first, last)."""
        times = {"quantile": values, "mean": np.full(at.shape, np.inf)}.get(self.summary, at)
        remains = np.asarray((times > last).any(axis=1, keepdims=True))
        if (late := np.flatnonzero(remains)).size:
            ends = self.fit._clip(np.broadcast_to(last, remains.shape)[late])
            remains[late] = ~(self.fit._sf(ends, x[late]) <= NEGLIGIBLE_MASS)
        if self.summary == "hazard":
            early = at < first
        else:
            early = (-np.inf if given is None else given) < first
        unobserved: Bools = np.isnan(last) | early | (times > last) & remains
        return np.broadcast_to(unobserved, values.shape)

    def draws(self, ensemble: Ensemble, at: Floats, x: Floats, given: Floats | None) -> Floats:
        """The (draws, k, m) answers. A quantile that a draw does not reach is infinite."""
        knots = _KNOTS if self.summary in ("quantile", "mean", "rmst") else _KNOTS // 4
        size = max(_VALUES_AT_ONCE // (len(ensemble) * (at.shape[1] + knots)), 1)
        if isinstance(ensemble, Fits):
            size = max(size, 64)
        parts = [
            self._draws(ensemble, at[rows], x[rows], None if given is None else given[rows])
            for rows in blocks(len(x), min(size, self.fit._block))
        ]
        return np.concatenate(parts, axis=1)

    def _draws(self, ensemble: Ensemble, at: Floats, x: Floats, given: Floats | None) -> Floats:
        fit, summary = self.fit, self.summary

        def by_time(y: Floats, incidence: bool = False) -> Floats:
            inside = fit._clip(y)
            curve = (
                ensemble.incidence(inside, x, self.cause) if incidence else ensemble.sf(inside, x)
            )
            return np.where(y < fit.start, float(not incidence), curve)

        passed: Floats | float = 1.0
        if given is not None:
            passed = by_time(given)
            passed = np.where(passed > 0, passed, np.nan)
        later = at if given is None else np.maximum(at, given)
        if summary == "hazard":
            return np.where((later == at) & (at >= fit.start), ensemble.hazard(fit._clip(at), x), 0)
        if summary == "pdf":
            return np.where(fit._clip(later) == at, ensemble.pdf(fit._clip(at), x), 0) / passed
        if summary == "incidence":
            return (by_time(later, True) - (0 if given is None else by_time(given, True))) / passed
        if summary in ("sf", "cdf"):
            survival = by_time(later) / passed
            return survival if summary == "sf" else 1 - survival
        knots = fit._knots(x)
        knots = knots if given is None else np.maximum(knots, np.minimum(given, knots[:, -1:]))
        survival = np.minimum(by_time(knots) / passed, 1)
        if summary == "quantile":
            return _crossings(knots, survival, 1 - at)
        return _areas(knots, survival, knots[:, -1:] if summary == "mean" else at)


def possible_range(summary: Summary) -> tuple[float, float]:
    """The least and the most that a summary can be."""
    least = -np.inf if summary in ("quantile", "mean", "rmst") else 0
    return least, 1 if summary in ("cdf", "sf", "incidence") else np.inf


def area_under_survival(fit: Formulas, x: Floats) -> Floats:
    """The mean of a law that has jumps, as a column."""
    means: Floats = Question(fit, "mean").draws(Fits([fit]), np.zeros((len(x), 1)), x, None)[0]
    return means


def _crossings(knots: Floats, survival: Floats, levels: Floats) -> Floats:
    """Where each draw's survival, which is linear between the knots, falls to the levels."""
    after = np.maximum(search_rows(-survival, -levels), 1)
    reached, after = after < knots.shape[1], np.minimum(after, knots.shape[1] - 1)
    high, low = (np.take_along_axis(survival, i, axis=-1) for i in (after - 1, after))
    start, end = (np.take_along_axis(knots[None], i, axis=-1) for i in (after - 1, after))
    share = np.clip((high - levels) / np.maximum(high - low, 1e-300), 0, 1)
    return np.where(reached, start + share * (end - start), np.inf)


def _areas(knots: Floats, survival: Floats, limits: Floats) -> Floats:
    """E min(Y, limit) for each draw, by the trapezoid rule. Before the first knot survival is 1."""
    steps = (survival[..., 1:] + survival[..., :-1]) * (np.diff(knots) / 2)
    totals = np.cumsum(steps, axis=-1) - steps
    inside = np.clip(limits, knots[:, :1], knots[:, -1:])
    cell = np.clip(search_rows(knots, inside) - 1, 0, knots.shape[1] - 2)
    start, end = (np.take_along_axis(knots, i, axis=-1) for i in (cell, cell + 1))
    high, low = (np.take_along_axis(survival, i[None], axis=-1) for i in (cell, cell + 1))
    share = (inside - start) / np.maximum(end - start, 1e-300)
    rest = (inside - start) * (high + (low - high) * share / 2)
    areas: Floats = np.take_along_axis(totals, cell[None], axis=-1) + rest
    return np.minimum(limits, knots[:, :1]) + areas
