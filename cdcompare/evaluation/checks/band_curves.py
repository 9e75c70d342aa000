"""The curves of one band of rows: as observed, and as a model has them on average."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from cdcompare.censoring.aalen_johansen import aalen_johansen
from cdcompare.censoring.design_effect import effective_weights
from cdcompare.censoring.turnbull import turnbull
from cdcompare.data.risk_sets import weighted_curve
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.checks.residuals import predicted_curves, row_blocks
from cdcompare.numerics.arrays import Bools, Floats, Ints

_MIN_AT_RISK = 10


class Band:
    """Some rows of a sample, with their curves on the grid `y`.

    With delayed entry, the curves are conditional on reaching `origin`, the first grid time with
    enough rows at risk. Before it, one early event could take Kaplan–Meier to zero.
    """

    def __init__(self, sample: Sample, rows: Bools, y: Floats) -> None:
        self.sample, self.y = sample, y
        self.outcome, self._rows = sample.outcome.take(rows), np.flatnonzero(rows)
        self.at_risk = self.count_at_risk(y)
        enough = self.at_risk >= np.minimum(_MIN_AT_RISK, self.at_risk.max())
        self.origin = -np.inf if sample.entry is None else float(y[enough.argmax()])

    def count_at_risk(self, times: Floats) -> Ints:
        """The rows at risk at each time. Those who enter at the first time count there."""
        exited = np.searchsorted(np.sort(self.outcome.y), times)
        if self.outcome.risk_start is None:
            return len(self.outcome) - exited
        until = np.append(np.nextafter(times[0], np.inf), times[1:])
        return np.searchsorted(np.sort(self.outcome.risk_start), until) - exited

    @cached_property
    def observed(self) -> Floats:
        """Survival and then each cause's incidence, on (estimate, lower or upper; curve; y).

        Survival is Kaplan–Meier's or, with no band, Turnbull's. Incidence is Aalen and Johansen's.
        """
        outcome, y = self.outcome, self.y
        curves = np.full((2, 1 + len(self.sample.causes), y.size), np.nan)
        if outcome.entry is not None:
            entry = np.maximum(outcome.entry, self.origin)
            outcome = replace(outcome, entry=entry).take(outcome.y >= entry)
        if not len(outcome):
            return _with_band(*curves)
        weights, bracketed = effective_weights(outcome), outcome.bracketed.any()
        curve = turnbull(outcome) if bracketed else weighted_curve(outcome, weights)
        curves[:, 0] = curve(y), np.full(y.size, np.nan) if bracketed else curve.standard_error(y)
        for cause in range(len(self.sample.causes)):
            curves[:, 1 + cause] = aalen_johansen(outcome, weights, cause, y)
        last = outcome.last_seen.max()
        known = (y >= self.origin) & ((y <= last) | (curves[0, 0] < 1e-12))
        return _with_band(*np.where(known, curves, np.nan))

    def predicted(self, fit: FittedDistribution, among_at_risk: bool, most_rows: int) -> Floats:
        """The model's survival and then its incidences, averaged over the rows, on (curve, y).

        If entry or censoring depends on x, the rows at risk are not typical of the band, and
        Kaplan–Meier estimates the product of their mean chances to survive each step instead.
        """
        order = np.lexsort((self.outcome.y, *self.sample.design[self._rows, :1].T))
        rows, y = self._rows[evenly_spaced(order, most_rows)], self.y
        outcome = self.sample.outcome.take(rows)
        weights = outcome.row_weights[:, None]
        # Every row stays in the mean, which would otherwise jump where some rows' follow-up ends.
        fit = fit.extrapolated()
        parts = row_blocks(rows.size, fit)
        curves = np.vstack([predicted_curves(fit, self.sample, rows[part], y) for part in parts])
        curves = curves.swapaxes(0, 1)
        means = _mean(curves, weights)
        if not among_at_risk:
            return np.where(np.isnan(self.observed[0]), np.nan, means)
        at_risk = outcome.y[:, None] > y[:-1]
        if outcome.risk_start is not None:
            at_risk &= outcome.risk_start[:, None] < y[1:]
            means[:, 0] = np.arange(len(curves)) == 0
        steps = _mean(np.diff(curves) / np.maximum(curves[0, :, :-1], 1e-300), weights * at_risk)
        steps = np.where(y[1:] > self.origin, steps, 0)
        survival = means[0, 0] * np.cumprod(np.append(1, 1 + steps[0]))
        totals = np.cumsum(np.column_stack([means[:, 0], survival[:-1] * steps]), axis=1)
        return np.where(y >= self.origin, totals, np.nan)


def evenly_spaced(order: Ints, most: int) -> Ints:
    """All the entries of `order`, or `most` of them at even steps."""
    count = min(order.size, most)
    return order[(2 * np.arange(count) + 1) * order.size // (2 * count)]


def _with_band(share: Floats, error: Floats) -> Floats:
    """A chance and its 95% band, symmetric in log(−log(chance)). At 0 or 1 it has none."""
    error = np.where((share > 1e-12) & (share < 1 - 1e-12), error, np.nan)
    inside = np.clip(share, 1e-12, 1 - 1e-12)
    spread = np.minimum(ndtri(0.975) * error / -(inside * np.log(inside)), 50)
    return np.array([share, inside ** np.exp(spread), inside ** np.exp(-spread)])


def _mean(values: Floats, weights: Floats) -> Floats:
    """The weighted mean over the rows of (curve, row, y) values, less the NaNs."""
    counted = weights * ~np.isnan(values)
    total = counted.sum(axis=1)
    mean: Floats = (np.nan_to_num(values) * counted).sum(axis=1) / np.where(total, total, np.nan)
    return mean
