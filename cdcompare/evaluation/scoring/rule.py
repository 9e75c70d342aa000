"""The one rule by which every model's held-out predictions are read, and its log score."""

from dataclasses import dataclass

import numpy as np

from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import Sample
from cdcompare.data.schema import within_reach
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.scoring.completion import Completed, FallbackLaw
from cdcompare.evaluation.scoring.outcomes import cut_at, entry_times, scoring_limit
from cdcompare.numerics.arrays import Bools, Floats

_MOST_DEFENCE = 1e-3
# Below this, a survival probability found as 1 - cdf is too coarse to divide by.
_LEAST_SURVIVAL = 1e-12


@dataclass(frozen=True)
class ScoringRule:
    """Everything but the model that a score depends on. It is set by the training rows alone.

    Attributes
    ----------
    limit
        Later outcomes are scored as having survived this long.
    defence
        The reference law's weight in the mixture that the log score is taken of.
    """

    training: Sample
    reference: FallbackLaw
    limit: float
    defence: float

    @classmethod
    def of(cls, training: Sample) -> "ScoringRule":
        # At 1/n, the mixture is worth at most about one unit of total log score to any model.
        defence = min(_MOST_DEFENCE, 1 / training.n)
        return cls(training, FallbackLaw.of(training), scoring_limit(training), defence)

    def answerable(self, x: Floats) -> Bools:
        """Which encoded rows are near the training rows, and in categories that those have."""
        near = within_reach(self.training.covariates, x)
        for j, covariate in enumerate(self.training.covariates):
            if covariate.levels:
                near &= np.isin(x[:, j], self.training.design[:, j])
        return near

    def survival(self, fit: FittedDistribution, y: Floats, x: Floats, entry: Floats) -> Floats:
        """P(Y > y | Y > entry, x) for y of shape (k, m); NaN where the fit gives no answer."""
        return self._given_entry(fit, y, x, entry)[0]

    def log_score(
        self, fit: FittedDistribution, outcomes: Outcome, x: Floats
    ) -> dict[str, Floats | Bools]:
        """Each row's log score, whether the defence outweighed the model, and its range of PIT."""
        seen, law = cut_at(outcomes, self.limit), self.reference
        exact, survived = seen.left == seen.right, np.isinf(seen.right)
        ends = np.column_stack([seen.left, np.where(survived, seen.left, seen.right)])
        survival, entered = self._given_entry(fit, ends, x, entry_times(seen))
        before, after = survival[:, 0], np.where(survived, 0.0, survival[:, 1])
        # Events are per unit of y, so that rounded and exact times are on one scale.
        width = np.where(exact | survived, 1.0, seen.right - seen.left)
        likelihood = (before - after) / width
        if exact.any():
            density = self._whole(fit)._pdf(seen.left[exact, None], x[exact])
            likelihood[exact] = (density / entered[exact])[:, 0]
        answered = np.isfinite(likelihood) & (likelihood > 0)
        own = (1 - self.defence) * np.where(answered, likelihood, 0.0)
        backup = np.where(exact, law.pdf(seen.left), law.between(seen.left, seen.right) / width)
        backup *= self.defence / law.sf(entry_times(seen))
        return {
            "log_score": np.log(own + backup),
            "defended": backup > own,
            "pit_lower": 1 - before,
            "pit_upper": 1 - after,
        }

    def _whole(self, fit: FittedDistribution) -> Completed:
        return Completed(fit, self.training, self.reference)

    def _given_entry(
        self, fit: FittedDistribution, y: Floats, x: Floats, entry: Floats
    ) -> tuple[Floats, Floats]:
        """Survival at y given entry, and the (k, 1) chance of surviving to entry."""
        whole, late = self._whole(fit), np.isfinite(entry)[:, None]
        if not late.any():
            return np.clip(whole._sf(np.minimum(y, self.limit), x), 0, 1), np.ones(late.shape)
        times = np.hstack([np.where(late, entry[:, None], y[:, :1]), y])
        survival = whole._sf(np.minimum(times, self.limit), x)
        entered = np.where(late, survival[:, :1], 1.0)
        entered = np.where(entered > _LEAST_SURVIVAL, entered, np.nan)
        return np.clip(survival[:, 1:] / entered, 0, 1), entered
