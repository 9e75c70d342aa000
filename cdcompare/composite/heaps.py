"""Heaps that x may act on in a way of their own, by penalised logistic regression."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from cdcompare.censoring.design_effect import effective_weights
from cdcompare.data.recording import Recording
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Bools, Floats, Ints
from cdcompare.numerics.laplace import Prior, maximise_evidence
from cdcompare.numerics.latest import forget_latest
from cdcompare.protocol import Capabilities
from cdcompare.smoothing.effects import Effects
from cdcompare.smoothing.selection import effects_for

# A heap with this share of the events is too large to be a rounding of its neighbours.
_LARGE_SHARE = 0.15
_MOST_ROWS = 200_000
# The log variance of the prior on a heap's log odds: it allows anything from 1e-4 to 1 − 1e-4.
_VAGUE = 3.2


def stand_apart(sample: Sample) -> Bools:
    """Which heaps are a state of their own: those at an end, such as no cost, and large ones."""
    recording, times = sample.recording, sample.y.compress(sample.event)
    at_an_end = (recording.heaps == times.min()) | (recording.heaps == times.max())
    apart: Bools = at_an_end | (recording.excess > _LARGE_SHARE * times.size)
    return apart


@dataclass(frozen=True)
class Logistic:
    """The log odds of one `heap`. `root` is a square root of the coefficients' covariance."""

    heap: int
    coefficients: Floats
    root: Floats

    @classmethod
    def of(
        cls, heap: int, effects: Effects, regressors: Floats, hits: Floats, trials: Floats
    ) -> Logistic:
        """`hits` and `trials` hold the weight of each row."""

        def likelihood(theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
            odds = theta @ regressors

            def derivatives() -> tuple[Floats, Floats]:
                chance = expit(odds)
                weighted = regressors * np.sqrt(trials * chance * (1 - chance))
                return regressors @ (hits - trials * chance), weighted @ weighted.T

            return float(hits @ odds - trials @ np.logaddexp(0, odds)), derivatives

        total, rows = float(hits.sum()), float(trials.sum())
        prior, initial = Prior(), np.zeros(len(regressors))
        prior.add(1, base=_VAGUE)
        prior.add(initial.size - 1, effects.prior("hazard", max(min(total, rows - total), 1.0)))
        initial[0] = logit((total + 0.5) / (rows + 1))
        posterior = maximise_evidence(likelihood, prior, initial)
        return cls(heap, posterior.coefficients, posterior.root)


@dataclass(frozen=True)
class Heaps:
    """The chance that a row ends at each of the `values`, given that it did not at an earlier one.

    If `in_turn`, that is also given that it has lasted to that value, which suits censored rows and
    a cap. Otherwise the heaps take their rows first, and the smooth part has what they leave.
    A heap that no regression covers is certain.
    """

    values: Floats
    in_turn: bool
    effects: Effects
    regressions: tuple[Logistic, ...]

    @classmethod
    def of(cls, sample: Sample, capabilities: Capabilities) -> tuple[Heaps, Sample]:
        """The heaps, and the sample that is left for the smooth part."""
        recording = sample.recording.only(stand_apart(sample))
        values, y = recording.heaps, sample.y
        plain = not sample.censored and sample.entry is None and values[-1] < y.max()
        in_turn = capabilities.censoring and not plain
        order = sample.value_order()
        heap = _members(sample, recording, order, capabilities.min_rows)
        rows = order[:: sample.n // _MOST_ROWS + 1]
        hits = heap[rows, None] == np.arange(values.size)
        trials = (heap[rows, None] < 0) | (heap[rows, None] >= np.arange(values.size))
        if in_turn:
            trials &= y[rows, None] >= values
            if sample.risk_start is not None:
                trials &= sample.risk_start[rows, None] < values
        weights = effective_weights(sample.outcome)[rows]
        effects = effects_for(
            sample.covariates, sample.design[rows], 1.0 * hits.any(axis=1), curves=4
        )
        regressors = effects.regressors(sample.design[rows])
        regressions = tuple(
            Logistic.of(j, effects, regressors, weights * hits[:, j], weights * trials[:, j])
            for j in np.flatnonzero((hits != trials).any(axis=0)).tolist()
        )
        forget_latest(effects)
        return cls(values, in_turn, effects, regressions), _without_heaps(
            sample, heap >= 0, in_turn
        )

    def chances(self, x: Floats, noise: Floats | None = None) -> Floats:
        """The (k, heaps) chances or, given standard normal `noise` (draws, size), their draws."""
        regressors, used = self.effects.regressors(x), 0
        chances = np.ones((1 if noise is None else len(noise), len(x), self.values.size))
        for regression in self.regressions:
            theta = regression.coefficients[None]
            if noise is not None:
                theta = theta + noise[:, used : used + theta.size] @ regression.root.T
                used += theta.shape[1]
            chances[..., regression.heap] = expit(theta @ regressors)
        return chances[0] if noise is None else chances

    def moved(self, x: Floats, errors: float) -> Floats:
        """The chances (regression, k, heaps), with each in turn so many standard errors higher."""
        regressors = self.effects.regressors(x)
        chances = np.tile(self.chances(x), (len(self.regressions), 1, 1))
        for own, regression in zip(chances, self.regressions, strict=True):
            error = np.linalg.norm(regression.root.T @ regressors, axis=0)
            own[:, regression.heap] = expit(regression.coefficients @ regressors + errors * error)
        return chances

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return sum(regression.coefficients.size for regression in self.regressions)


def _members(sample: Sample, recording: Recording, order: Ints, fewest: int) -> Ints:
    """Each row's heap, or -1. The rows that are left to the smooth part are spread along x."""
    heap = np.full(sample.n, -1)
    events = order[sample.event[order]]
    events = events[np.argsort(sample.y[events], kind="stable")]
    firsts, ends = (
        np.searchsorted(sample.y[events], recording.heaps, s) for s in ("left", "right")
    )
    excess = recording.excess.copy()
    # The smooth part needs some events of its own, which the largest heap can best spare.
    left = events.size - excess.sum()
    if left < 2 or (left < fewest and not sample.censored):
        excess[excess.argmax()] = max(excess.max() - (fewest - left), 1)
    for j, (first, end, count) in enumerate(zip(firsts, ends, excess, strict=True)):
        heap[events[first + (2 * np.arange(count) + 1) * (end - first) // (2 * count)]] = j
    return heap


def _without_heaps(sample: Sample, heaped: Bools, in_turn: bool) -> Sample:
    """The sample with its heaped rows left out or, `in_turn`, censored just before their heap."""
    grid, outcome, kept = sample.recording.grid, sample.outcome, ~heaped
    if in_turn:
        before = sample.y if grid is None else grid.previous(sample.y)
        outcome = outcome.with_times(np.where(heaped, before, sample.y), sample.event & kept)
        kept |= before > outcome.onset
    rest = sample.with_outcome(outcome)
    rest.recording = Recording()
    # The covariates keep their ranges, so that both parts answer at the same x.
    rest = rest.take(kept).with_covariates(sample.covariates, sample.design[kept])
    rest.recording = sample.recording.only(~stand_apart(sample))
    return rest
