"""Each row's state at a given time, weighted to undo censoring (Graf et al., 1999)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cdcompare.censoring.weights import censoring_model
from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.data.schema import filled
from cdcompare.numerics.arrays import Floats, Ints


class Observed:
    """What the rows show, on a clock that starts at each row's entry.

    Attributes
    ----------
    origin
        Each row's time of entry, or 0.
    followed
        The sample on that clock.
    population
        The same, with its rows repeated in proportion to any sampling weights.
    """

    def __init__(self, sample: Sample) -> None:
        self.origin, self.followed = _since_entry(sample)
        self.population = _unweighted(self.followed)
        self.round_off = 1e-9 * self.followed.schema.span
        self.uncensored: Callable[[Floats, Floats], Floats] = (
            censoring_model(self.population).survival if self.population.censored else _certain
        )
        self._starts, self._ends = _brackets(self.followed)

    def states(self, rows: Ints, times: Floats) -> tuple[Floats, Floats]:
        """Weighted indicators of lasting past `times` (k, m), and of ending by then on each cause.

        A row that is censored at one of the times has lasted past it.
        """
        followed, cause = self.followed, self.followed.outcome.cause
        y, event, x = followed.y[rows, None], followed.event[rows, None], followed.design[rows]
        ended = event & (y <= times + self.round_off)
        lasted = ~ended & (y >= times - self.round_off)
        weight = 1 / self.uncensored(np.minimum(times, y) - self.round_off, x)
        own = True if cause is None else cause[rows] == np.arange(len(followed.causes))[:, None]
        return lasted * weight, ended * weight * np.atleast_2d(own)[..., None]

    def settled(self, times: Floats) -> Floats:
        """Each time or, if it lies within the interval of some row, the next that does not."""
        last = np.searchsorted(self._starts, times - self.round_off) - 1
        settled: Floats = np.maximum(times, np.append(self._ends, -np.inf)[last])
        return settled


def _certain(times: Floats, _: Floats) -> Floats:
    return np.ones(times.shape)


def _since_entry(sample: Sample) -> tuple[Floats, Sample]:
    covariates, design = sample.covariates, filled(sample.covariates, sample.design)
    if sample.entry is None:
        return np.zeros(sample.n), sample.with_covariates(covariates, design)
    origin, outcome = np.maximum(sample.entry, sample.lower), sample.outcome
    if sample.rounding:
        # The cells no longer line up on this clock.
        outcome = outcome.with_times(sample.y, sample.event)
    ends = np.stack([outcome.left, outcome.right]) - origin
    if step := sample.recording.step:
        # Subtraction leaves equal durations a few bits apart.
        ends = np.round(ends / step, 6) * step
    followed = sample.with_outcome(
        replace(outcome, left=ends[0], right=ends[1], lower=0.0, entry=None)
    )
    # Follow-up often depends on entry, so that joins x unless it is constant or there already.
    centred = np.column_stack([design, origin])
    centred = centred - centred.mean(axis=0)
    products, squares = centred[:, -1] @ centred, (centred**2).sum(axis=0)
    if np.ptp(origin) > 0 and (products**2 < (1 - 1e-9) * squares * squares[-1])[:-1].all():
        covariates = (*covariates, Covariate("entry", 0.0, 0.0).observed_at(origin))
        design = np.column_stack([design, origin])
    return origin, followed.with_covariates(covariates, design)


def _unweighted(sample: Sample) -> Sample:
    """A systematic resample in proportion to the weights, with 4 rows for each on average."""
    if (weights := sample.outcome.weights) is None:
        return sample
    order = sample.canonical_order()
    copies = np.diff(np.round(4 * np.cumsum(weights[order])), prepend=0).astype(np.intp)
    plain = sample.with_outcome(replace(sample.outcome, weights=None))
    return plain.take(np.repeat(order, copies))


def _brackets(sample: Sample) -> tuple[Floats, Floats]:
    """The starts and ends of the spans that the rows' intervals cover without a break."""
    outcome = sample.outcome
    left, right = outcome.left[outcome.bracketed], outcome.right[outcome.bracketed]
    order = np.argsort(left)
    left, right = left[order], np.maximum.accumulate(right[order])
    opens = left >= np.append(-np.inf, right[:-1])[: left.size] - 1e-9 * sample.schema.span
    return left[opens], right[np.roll(opens, -1)]
