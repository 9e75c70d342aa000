"""The chance of each heap given x, by penalised logistic regression."""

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
from cdcompare.protocol import Capabilities
from cdcompare.smoothing.selection import effects_for
from cdcompare.smoothing.terms import Effects

# More heaps than this are visits or round numbers, on which x acts alike.
_MOST_SEPARATE = 3
_MOST_TRIALS = 4_000_000
# The log variance of the prior on a heap's log odds: it allows anything from 1e-4 to 1 − 1e-4.
_VAGUE = 3.2


@dataclass(frozen=True)
class Logistic:
    """log odds = a level for each of the `heaps`, plus effects of x that they share.

    `root` is a square root of the coefficients' posterior covariance.
    """

    heaps: Ints
    coefficients: Floats
    root: Floats

    @classmethod
    def of(
        cls, heaps: Ints, effects: Effects, matrix: Floats, hits: Floats, trials: Floats
    ) -> Logistic:
        """`hits` and `trials` hold the weight of each row at each of the heaps."""
        count, totals = heaps.size, hits.sum(axis=0)

        def likelihood(theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
            odds = theta[:count] + (matrix @ theta[count:])[:, None]

            def derivatives() -> tuple[Floats, Floats]:
                chance = expit(odds)
                surplus, spread = hits - trials * chance, trials * chance * (1 - chance)
                across = spread.T @ matrix
                within = matrix.T * spread.sum(axis=1) @ matrix
                information = np.block([[np.diag(spread.sum(axis=0)), across], [across.T, within]])
                return np.append(surplus.sum(axis=0), surplus.sum(axis=1) @ matrix), information

            return float(np.vdot(hits, odds) - np.vdot(trials, np.logaddexp(0, odds))), derivatives

        rarer = np.minimum(totals, trials.sum(axis=0) - totals).sum()
        prior = Prior()
        prior.add(count, base=_VAGUE)
        prior.add(matrix.shape[1], effects.prior("hazard", max(float(rarer), 1.0)))
        levels = logit((totals + 0.5) / (trials.sum(axis=0) + 1))
        posterior = maximise_evidence(
            likelihood, prior, np.append(levels, np.zeros(matrix.shape[1]))
        )
        return cls(heaps, posterior.coefficients, posterior.root())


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
        values, y = sample.recording.heaps, sample.y
        plain = not sample.censored and sample.entry is None and values[-1] < y.max()
        in_turn = capabilities.censoring and not plain
        order = sample.value_order()
        heap = _members(sample, order, capabilities.min_rows)
        rows = order[:: sample.n * values.size // _MOST_TRIALS + 1]
        hits = heap[rows, None] == np.arange(values.size)
        trials = (heap[rows, None] < 0) | (heap[rows, None] >= np.arange(values.size))
        if in_turn:
            trials &= y[rows, None] >= values
            if sample.risk_start is not None:
                trials &= sample.risk_start[rows, None] < values
        weights = effective_weights(sample.outcome)[rows, None]
        effects = effects_for(
            sample.covariates, sample.design[rows], 1.0 * hits.any(axis=1), curves=4
        )
        matrix = effects.matrix(sample.design[rows])
        regressions = tuple(
            Logistic.of(own, effects, matrix, weights * hits[:, own], weights * trials[:, own])
            for own in _groups(values, (hits != trials).any(axis=0), y.min())
        )
        return cls(values, in_turn, effects, regressions), _without_heaps(
            sample, heap >= 0, in_turn
        )

    def chances(self, x: Floats, noise: Floats | None = None) -> Floats:
        """The (k, heaps) chances or, given standard normal `noise` (draws, size), their draws."""
        matrix, used = self.effects.matrix(x), 0
        chances = np.ones((1 if noise is None else len(noise), len(x), self.values.size))
        for regression in self.regressions:
            theta, count = regression.coefficients[None], regression.heaps.size
            if noise is not None:
                theta = theta + noise[:, used : used + theta.size] @ regression.root.T
                used += theta.shape[1]
            odds = theta[:, None, :count] + (theta[:, count:] @ matrix.T)[..., None]
            chances[..., regression.heaps] = expit(odds)
        return chances[0] if noise is None else chances

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return sum(regression.coefficients.size for regression in self.regressions)


def _members(sample: Sample, order: Ints, fewest: int) -> Ints:
    """Each row's heap, or -1. The rows that are left to the smooth part are spread along x."""
    recording, heap = sample.recording, np.full(sample.n, -1)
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


def _groups(values: Floats, uncertain: Bools, least: float) -> list[Ints]:
    """The heaps that share their effects. One at the least value, such as no cost, is apart."""
    heaps = np.flatnonzero(uncertain)
    apart = heaps if heaps.size <= _MOST_SEPARATE else heaps[values[heaps] == least]
    shared = np.setdiff1d(heaps, apart)
    return [*apart[:, None], *([shared] if shared.size else [])]


def _without_heaps(sample: Sample, heaped: Bools, in_turn: bool) -> Sample:
    """The sample with its heaped rows left out or, `in_turn`, censored just before their heap."""
    grid, outcome, kept = sample.recording.grid, sample.outcome, ~heaped
    if in_turn:
        before = sample.y if grid is None else grid.value(grid.number(sample.y) - 1)
        outcome = outcome.with_times(np.where(heaped, before, sample.y), sample.event & kept)
        kept |= before > (
            sample.lower if sample.entry is None else np.maximum(sample.entry, sample.lower)
        )
    rest = sample.with_outcome(outcome)
    rest.recording = Recording()
    # The covariates keep their ranges, so that both parts answer at the same x.
    rest = rest.take(kept).with_covariates(sample.covariates, sample.design[kept])
    rest.recording = Recording(grid)
    return rest
