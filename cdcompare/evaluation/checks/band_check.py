"""Set a model's mean survival against Kaplan–Meier, in one band of a covariate."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.checks.lifelines_curves import (
    ReferenceCurve,
    lifelines_curve,
    unbroken_rows,
)
from cdcompare.numerics.arrays import Bools, Floats, Ints

MIN_AT_RISK = 10
# Every smoother has some bias, and a million rows would show the least of it.
NEGLIGIBLE_GAP = 0.02
_AVERAGED_ROWS = 1000


class Gap(NamedTuple):
    """A model's distance from Kaplan–Meier where it is largest for its allowance."""

    size: float
    allowed: float
    y: float


class Band:
    """Some rows of a sample, with lifelines' curve for them on the grid `y`.

    With delayed entry, the curves are conditional on reaching `origin`, the first grid time with
    enough rows at risk. Before it, one early event could take Kaplan–Meier to zero.
    """

    def __init__(self, sample: Sample, rows: Bools, y: Floats) -> None:
        self.sample, self.y = sample, y
        self.exit_time, self.design = sample.y[rows], sample.design[rows]
        self.start = None if sample.risk_start is None else sample.risk_start[rows]
        self._heaps = _heaps_near(y, sample.y[rows & sample.event]) / self.exit_time.size
        self.at_risk = self.count_at_risk(y)
        enough = self.at_risk >= np.minimum(MIN_AT_RISK, self.at_risk.max())
        self.origin = -np.inf if self.start is None else float(y[enough.argmax()])
        # A rounded time stands for any within a step of it, and so does the curve's jump there.
        at = np.concatenate([y, y - sample.step, y + sample.step])
        self.curve, self._before, self._after = (
            ReferenceCurve(*part)
            for part in np.split(self._reference(sample.event[rows], at), 3, 1)
        )

    def count_at_risk(self, times: Floats) -> Ints:
        """The rows at risk at each time. Those who enter at the first time count there."""
        exited = np.searchsorted(np.sort(self.exit_time), times)
        if self.start is None:
            return self.exit_time.size - exited
        until = np.append(np.nextafter(times[0], np.inf), times[1:])
        return np.searchsorted(np.sort(self.start), until) - exited

    def mean_survival(self, fit: FittedDistribution, among_at_risk: bool) -> Floats:
        """The model's survival on the grid, averaged over the band's rows.

        If entry or censoring depends on x, the rows at risk are not typical of the band, and
        Kaplan–Meier estimates the product of their mean chances to survive each step instead.
        """
        rows = self._representatives
        survival = fit.sf(self.y[None, :], self.sample.decode(self.design[rows, None]))
        answered = ~np.isnan(survival)
        if not among_at_risk:
            return _mean(survival, answered)
        left, right = survival[:, :-1], survival[:, 1:]
        chance = np.divide(right, left, out=np.zeros_like(left), where=left > 0)
        at_risk = self.exit_time[rows, None] > self.y[:-1]
        if self.start is not None:
            at_risk &= self.start[rows, None] < self.y[1:]
        steps = _mean(chance, at_risk & answered[:, 1:])
        first = 1.0 if self.start is not None else _mean(survival, answered)[0]
        curve = first * np.cumprod(np.append(1.0, np.where(self.y[1:] > self.origin, steps, 1)))
        return np.where(self.y >= self.origin, curve, np.nan)

    def largest_gap(self, survival: Floats, errors: float) -> Gap | None:
        """The worst gap, given so many standard `errors`; None if too few rows are ever at risk."""
        thinned = self._representatives.size / self.exit_time.size
        tested = (self.at_risk * thinned >= MIN_AT_RISK) & ~np.isnan(self.curve.survival)
        if not tested.any():
            return None
        if not (tested := tested & ~np.isnan(survival)).any():
            return Gap(np.nan, np.nan, np.nan)
        nearest = np.fmax(np.fmin(survival, self._before.survival), self._after.survival)
        gap = np.abs(survival - nearest)
        error = np.fmax(self.curve.error, self._error_under(survival))
        # A density cannot jump, so it passes a heap of tied times half-way up.
        allowed = NEGLIGIBLE_GAP + self._heaps / 2 + errors * error
        worst = np.where(tested, gap / allowed, -1).argmax()
        return Gap(float(gap[worst]), float(allowed[worst]), float(self.y[worst]))

    @cached_property
    def _representatives(self) -> Ints:
        return evenly_spaced(np.lexsort((self.exit_time, *self.design.T[:1])), _AVERAGED_ROWS)

    def _error_under(self, survival: Floats) -> Floats:
        """Greenwood's error if the model is right. The data's own is 0 until their first event."""
        growth = np.diff(1 / np.maximum(survival, 1e-6), prepend=1.0) * np.append(1, survival[:-1])
        at_risk = np.maximum(np.append(self.at_risk[0], self.at_risk[:-1]), 1)
        error: Floats = survival * np.sqrt(np.nancumsum(np.maximum(growth, 0) / at_risk))
        return error

    def _reference(self, event: Bools, at: Floats) -> Floats:
        start = None if self.start is None else np.maximum(self.start, self.origin)
        if start is not None and not (start < self.exit_time).any():
            return np.full((len(ReferenceCurve._fields), at.size), np.nan)
        rows = unbroken_rows(self.exit_time, start)
        exit_time = self.exit_time[rows]
        curve = lifelines_curve(exit_time, event[rows], None if start is None else start[rows], at)
        known = (at >= self.origin) & ((at <= exit_time.max()) | (curve.survival == 0))
        return np.where(known, curve, np.nan)


def evenly_spaced(order: Ints, most: int) -> Ints:
    """All the entries of `order`, or `most` of them at even steps."""
    count = min(order.size, most)
    return order[(2 * np.arange(count) + 1) * order.size // (2 * count)]


def _heaps_near(y: Floats, event_times: Floats) -> Floats:
    """By how many the largest tie near each grid time exceeds the typical one."""
    times, counts = np.unique(event_times, return_counts=True)
    heaps = np.zeros(y.size)
    if times.size:
        np.maximum.at(heaps, np.searchsorted(y[:-1], times), counts - np.median(counts))
    near: Floats = maximum_filter1d(heaps, y.size // 20)
    return near


def _mean(values: Floats, counted: Bools) -> Floats:
    """The mean of each column's `counted` values, or NaN."""
    counts = counted.sum(axis=0)
    mean: Floats = np.where(counted, values, 0).sum(axis=0) / np.where(counts, counts, np.nan)
    return mean
