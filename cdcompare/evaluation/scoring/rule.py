"""The one rule by which every model's held-out predictions are read, and its log score."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import Sample
from cdcompare.data.schema import within_reach
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.record import Record, cut_at, entry_times
from cdcompare.evaluation.scoring.completion import FallbackLaw
from cdcompare.evaluation.scoring.forecast import Forecast
from cdcompare.numerics.arrays import Bools, Floats

_MOST_DEFENCE = 1e-3
# Below this, a survival probability found as 1 - cdf is too coarse to divide by.
_LEAST_SURVIVAL = 1e-12


@dataclass(frozen=True)
class ScoringRule:
    """Everything but the model that a score depends on.

    Attributes
    ----------
    known
        The rows that set the rule: the training rows, where those are at hand.
    limit
        Later outcomes are scored as having survived this long.
    defence
        The reference law's weight in the mixture that the log score is taken of.
    """

    known: Sample
    record: Record
    reference: FallbackLaw
    limit: float
    defence: float

    @classmethod
    def of(
        cls, known: Sample, record: Record | None = None, horizon: float | None = None
    ) -> ScoringRule:
        record = record or Record.of(known)
        limit = record.limit(known.horizon if horizon is None else horizon)
        # At 1/n, the mixture is worth at most about one unit of total log score to any model.
        return cls(known, record, FallbackLaw.of(known), limit, min(_MOST_DEFENCE, 1 / known.n))

    def answerable(self, x: Floats) -> Bools:
        """Which encoded rows are near the known rows, and in categories that those have."""
        near = within_reach(self.known.covariates, x)
        for j, covariate in enumerate(self.known.covariates):
            if covariate.levels:
                near &= np.isin(x[:, j], self.known.design[:, j]) | np.isnan(x[:, j])
        return near

    def forecasts(
        self, fits: Mapping[str, FittedDistribution], adds_heaps: bool = True
    ) -> list[Forecast]:
        """Each fit as the law of the recorded value."""
        forecasts = []
        for label, fit in fits.items():
            try:
                forecasts.append(Forecast(fit, self.known, self.record, self.reference, adds_heaps))
            except ValueError as error:
                raise ValueError(f"The model {label!r} cannot be scored. {error}") from error
        return forecasts

    def log_score(
        self, forecast: Forecast, outcomes: Outcome, x: Floats
    ) -> dict[str, Floats | Bools]:
        """Each row's log score, whether the defence outweighed the model, and its range of PIT."""
        seen, law = cut_at(outcomes, self.limit), self.reference
        exact, survived, entry = seen.left == seen.right, np.isinf(seen.right), entry_times(seen)
        ends = np.column_stack([seen.left, np.where(survived, seen.left, seen.right)])
        survival, entered = given_entry(forecast, np.minimum(ends, self.limit), x, entry)
        before, after = survival[:, 0], np.where(survived, 0.0, survival[:, 1])
        if (across := ~survived & (seen.right > self.limit)).any():
            after[across] *= law.sf(seen.right[across]) / law.sf(self.limit)
        likelihood = before - after
        if exact.any():
            density = forecast._pdf(_exact_times(seen, exact), x)
            likelihood = np.where(exact, (density / entered)[:, 0], likelihood)
        backup = self.defence * self._backup(seen, exact)
        if seen.cause is not None:
            likelihood *= _share_of_cause(forecast, seen, x)
            backup /= np.where(survived, 1, len(self.known.causes))
        answered = np.isfinite(likelihood) & (likelihood > 0)
        own = (1 - self.defence) * np.where(answered, likelihood, 0.0)
        return {
            "log_score": np.log((own + backup) / self.record.widths(seen)),
            "defended": backup > own,
            "pit_lower": 1 - before,
            "pit_upper": 1 - after,
        }

    def _backup(self, seen: Outcome, exact: Bools) -> Floats:
        """The likelihood under the reference law, half of which lies on any heaps."""
        law, record = self.reference, self.record
        smooth = np.where(exact, law.pdf(seen.left), law.between(seen.left, seen.right))
        ends = entry_times(seen), seen.left, seen.right
        entered, before, after = (
            1 - record.heaps_up_to(y) / max(record.heaps.size, 1) for y in ends
        )
        entered *= record.heaps.size > 0
        return (smooth + (before - after)) / (law.sf(entry_times(seen)) + entered)


def given_entry(forecast: Forecast, y: Floats, x: Floats, entry: Floats) -> tuple[Floats, Floats]:
    """Survival at y (k, m) given entry, and the (k, 1) chance of surviving to entry."""
    late = np.isfinite(entry)[:, None]
    if not late.any():
        return np.clip(forecast._sf(y, x), 0, 1), np.ones(late.shape)
    survival = forecast._sf(np.hstack([np.where(late, entry[:, None], y[:, :1]), y]), x)
    entered = np.where(late, survival[:, :1], 1.0)
    entered = np.where(entered > _LEAST_SURVIVAL, entered, np.nan)
    return np.clip(survival[:, 1:] / entered, 0, 1), entered


def risks(forecast: Forecast, y: Floats, x: Floats, entry: Floats) -> Floats:
    """The (causes, k, m) chance of ending by each cause up to y, given entry; NaN if unanswered."""
    if not forecast.schema.causes:
        return 1 - given_entry(forecast, y, x, entry)[0][None]
    late = np.isfinite(entry)[:, None]
    incidences = forecast._incidences(np.hstack([np.where(late, entry[:, None], y[:, :1]), y]), x)
    earlier = late * incidences[..., :1]
    entered = 1 - earlier.sum(axis=0)
    entered = np.where(entered > _LEAST_SURVIVAL, entered, np.nan)
    result: Floats = np.clip((incidences[..., 1:] - earlier) / entered, 0, 1)
    return result


def _share_of_cause(forecast: Forecast, seen: Outcome, x: Floats) -> Floats:
    """The chance of each row's own cause, given that it ended when it did; 1 if it did not."""
    assert seen.cause is not None
    shares, ends = np.ones(len(seen)), np.column_stack([seen.left, seen.right])
    if (rows := np.flatnonzero(exact := seen.left == seen.right)).size:
        by_cause = forecast._cause_shares(_exact_times(seen, exact), x)
        shares[rows] = by_cause[seen.cause[rows], rows, 0]
    if (rows := np.flatnonzero(seen.bracketed)).size:
        by_cause = np.maximum(np.diff(forecast._incidences(ends[rows], x[rows])), 1e-300)
        shares[rows] = (by_cause / by_cause.sum(axis=0))[seen.cause[rows], np.arange(rows.size), 0]
    return shares


def _exact_times(seen: Outcome, exact: Bools) -> Floats:
    """A column with a time for every row, since a fit still holds the curves of all of them."""
    return np.where(exact, seen.left, seen.left[exact.argmax()])[:, None]
