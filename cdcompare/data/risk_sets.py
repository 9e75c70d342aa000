"""Who is at risk at each time. Where times are tied, events come before censorings."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cdcompare.data.outcome import Outcome
from cdcompare.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class StepCurve:
    """A right-continuous survival curve, with `exits` of `at_risk` rows at each distinct time."""

    times: Floats
    exits: NDArray[Any]
    at_risk: NDArray[Any]

    @cached_property
    def values(self) -> Floats:
        """The curve at `times`."""
        return np.cumprod(1 - np.minimum(self.exits / np.maximum(self.at_risk, 1e-300), 1))

    @property
    def greenwood_terms(self) -> Floats:
        """What each time adds to the variance of the log of the curve."""
        left = self.at_risk - self.exits
        return np.where(left > 1e-9, self.exits / np.maximum(self.at_risk * left, 1e-300), 0)

    def __call__(self, y: ArrayLike) -> Any:
        return self._pick(np.append(1.0, self.values), y, "right")

    def before(self, y: ArrayLike) -> Any:
        """The left limit at y."""
        return self._pick(np.append(1.0, self.values), y, "left")

    def standard_error(self, y: ArrayLike) -> Any:
        """Greenwood's standard error at y."""
        return self._pick(
            np.append(0.0, self.values * np.sqrt(np.cumsum(self.greenwood_terms))), y, "right"
        )

    def _pick(self, steps: Floats, y: ArrayLike, side: Any) -> Any:
        y = np.asarray(y, dtype=float)
        return np.where(np.isnan(y), np.nan, steps[np.searchsorted(self.times, y, side)])[()]


@dataclass(frozen=True)
class RiskTable:
    """The distinct times, with the events, the censorings and the rows at risk at each.

    `order` lists the rows that are ever at risk, by increasing time, and `event` has their flags.
    """

    order: Ints
    event: Bools
    times: Floats
    events: Ints
    censorings: Ints
    at_risk: Ints

    @classmethod
    def of(cls, outcome: Outcome) -> RiskTable:
        start, order = outcome.risk_start, np.argsort(outcome.y)
        if start is not None:
            order = order[(start < outcome.y)[order]]
        y, event = outcome.y.take(order), outcome.event.take(order)
        changes = y[1:] > y[:-1]
        if changes.all():
            times, events, censorings = y, event.view(np.int8), (~event).view(np.int8)
            remaining = np.arange(y.size, 0, -1)
        else:
            bounds = np.flatnonzero(np.concatenate([[True], changes, [True]]))
            times, remaining = y.take(bounds[:-1]), y.size - bounds[:-1]
            events = np.diff(np.cumsum(np.append(False, event)).take(bounds))
            censorings = np.diff(bounds) - events
        if start is not None:
            remaining -= y.size - np.searchsorted(np.sort(start[order]), times)
        return cls(order, event, times, events, censorings, remaining)

    def survival_curve(self) -> StepCurve:
        """The product-limit curve of the response."""
        return StepCurve(self.times, self.events.astype(int), self.at_risk)

    def censoring_curve(self, modified: bool, at: Ints | slice = slice(None)) -> StepCurve:
        """Ḡ, on the times `at`."""
        at_risk = self.at_risk[at] - self.events[at] + modified
        return StepCurve(self.times[at], self.censorings[at].astype(int), at_risk)

    def by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each time, as one for each of the rows in `order`."""
        if values.size == self.order.size:
            return values
        return np.repeat(values, self.events + self.censorings)


def weighted_curve(outcome: Outcome, weights: Floats) -> StepCurve:
    """The product-limit curve of the response, with each row counted by its weight."""
    start = outcome.risk_start
    if start is not None:
        weights = weights * (start < outcome.y)
    times, rank = np.unique(outcome.y, return_inverse=True)
    leaving = np.bincount(rank, weights)
    if start is not None:
        # A row is not yet at risk at the times up to its entry.
        waits = np.searchsorted(times, start, "right")
        leaving = leaving - np.bincount(waits, weights, times.size + 1)[1:]
    at_risk = np.maximum(np.cumsum(leaving[::-1])[::-1], 0)
    return StepCurve(times, np.bincount(rank, weights * outcome.event), at_risk)
