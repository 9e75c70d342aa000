"""The censored location–scale regression that places a frame.

The errors are taken to be logistic, which is nearly as efficient as least squares on normal errors
and far safer on heavy tails. Nothing downstream assumes that they are.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.laplace import Prior, maximise_evidence
from cdcompare.numerics.posterior import Posterior
from cdcompare.smoothing.effects import Effects
from cdcompare.smoothing.priors import SMALL_NOISE
from cdcompare.smoothing.rows import Rows

LOGISTIC_SD = np.pi / np.sqrt(3)
LOG_SCALES = -12.0, 8.0
_TOLERANCE = 0.1
# The log variances of the two intercepts, for a standardised response.
_VAGUE_LOCATION, _VAGUE_SCALE, _MILD_SCALE = 4.0, 3.0, -1.0
# In spreads of the response: where the unbounded side of a left-censored row is cut off.
_FAR = 1e3


class Scores(NamedTuple):
    """Each row's weighted log-likelihood `value`, at its residual u = (T − m)/s.

    It rises by `pull` with m/s and by `stretch` less `sharp` with log s, and curves by `bend` in u.
    `sharp` is the part of a Jacobian that the row has: all if it is exact, and none if censored.
    """

    value: Floats
    u: Floats
    pull: Floats
    stretch: Floats
    bend: Floats
    sharp: Floats


@dataclass(frozen=True)
class Response:
    """The outcome of some rows on a standardised scale. `right` is that of the `bracketed` ones."""

    left: Floats
    exact: Floats
    weights: Floats
    entry: Floats | None
    bracketed: Ints
    right: Floats

    @classmethod
    def of(cls, rows: Rows, transform: Callable[[Floats], Floats]) -> Response:
        outcome = rows.outcome
        entry = None if rows.entry is None else np.maximum(transform(rows.entry), -_FAR)
        left, exact = np.maximum(transform(outcome.left), -_FAR), outcome.event & ~outcome.bracketed
        right = transform(outcome.right[rows.bracketed])
        return cls(left, 1.0 * exact, rows.weights, entry, rows.bracketed, right)

    def scores(self, location: Floats, log_scale: Floats) -> Scores:
        """Those of the logistic law. The arguments may hold several fits, on a first axis."""
        precision, exits = np.exp(-log_scale), 1 + self.exact
        u = (self.left - location) * precision
        cumulative, share = _logistic(u)
        value, pull = self.exact * (u - log_scale) - exits * cumulative, exits * share - self.exact
        stretch, bend, sharp = pull * u, exits * share * (1 - share), self.exact
        if self.bracketed.size:
            own, sharp = (..., self.bracketed), np.broadcast_to(sharp, u.shape).copy()
            start = u[own]
            width = np.maximum(
                (self.right - self.left[own]) * np.broadcast_to(precision, u.shape)[own], 1e-9
            )
            short, later = _logistic(-start - width)
            value[own] += np.log(-np.expm1(-width)) - short
            pull[own] -= later
            stretch[own] -= later * (start + width)
            sharp[own] = width / np.expm1(np.minimum(width, 100))
            second = later * (1 - later)
            bend[own] += second
            u[own] += width * second / np.maximum(bend[own], 1e-300)
        if self.entry is not None:
            u_entry = (self.entry - location) * precision
            before, lost = _logistic(u_entry)
            value, pull, stretch = value + before, pull - lost, stretch - lost * u_entry
        # A floor on the curvature keeps steps short while most rows lie far out in the tails.
        bend = np.maximum(bend, 0.3 * pull**2 / (1 + np.abs(u)))
        w = self.weights
        return Scores(w * value, u, w * pull, w * stretch, w * bend, w * sharp)


def placement_derivatives(
    regressors: Floats, few: Floats, precision: Floats, scores: Scores
) -> tuple[Floats, Floats]:
    """The gradient and information for the `regressors` of m, and the `few` of log s."""
    _, u, pull, stretch, bend, sharp = scores
    split, mixed = len(regressors), bend * u
    information = np.empty((split + len(few),) * 2)
    weighted = regressors * (np.sqrt(bend) * precision)
    information[:split, :split] = weighted @ weighted.T
    information[split:, :split] = few * (mixed * precision) @ regressors.T
    information[:split, split:] = information[split:, :split].T
    information[split:, split:] = few * (mixed * u + sharp) @ few.T
    return np.append(regressors @ (pull * precision), few @ (stretch - sharp)), information


@dataclass(frozen=True)
class Regression:
    """A response on the `regressors` of its effects, of which log s takes the `few`.

    The coefficients are m's intercept, m's effects, the intercept of log s, and its effects if any.
    """

    effects: Effects
    regressors: Floats
    few: Floats
    response: Response
    events: float

    @classmethod
    def of(
        cls, effects: Effects, regressors: Floats, response: Response, events: float
    ) -> Regression:
        return cls(effects, regressors, regressors[:1], response, events)

    def fit_location(self, earlier: Posterior | None = None) -> Posterior:
        """The location m(x) with a constant scale, perhaps from a fit with the first terms only."""
        initial, noise, known = np.zeros(len(self.regressors) + 1), 1.0, {}
        initial[-1] = -np.log(LOGISTIC_SD)
        if earlier is not None:
            initial[: earlier.coefficients.size - 1] = earlier.coefficients[:-1]
            initial[-1], noise, known = (
                earlier.coefficients[-1],
                _noise(earlier),
                earlier.hyperparameters,
            )
        located = self._maximise(self._prior(noise), initial, known)
        if _noise(located) < noise / 2:
            prior = self._prior(_noise(located))
            located = self._maximise(prior, located.coefficients, located.hyperparameters)
        return located

    def fit_scale(self, located: Posterior) -> Posterior | None:
        """The location and the scale s(x), or None if a score test finds that s is constant."""
        effects = self.effects
        both = replace(self, few=self.regressors[effects.scale_regressors])
        scores = self.scores(located.coefficients)
        variance = both.few[1:] ** 2 @ (scores.bend * scores.u**2 + scores.sharp)
        tests = (both.few[1:] @ (scores.stretch - scores.sharp)) ** 2 / (variance + 1e-9)
        if np.all(tests < 2.5 + effects.roughness[effects.leads]):
            return None
        prior = self._prior(_noise(located))
        prior.add(tests.size, effects.prior("scale", self.events, used=effects.leads))
        initial = np.append(located.coefficients, np.zeros(tests.size))
        return both._maximise(prior, initial, located.hyperparameters)

    def scores(self, theta: Floats) -> Scores:
        return self.response.scores(
            theta[: len(self.regressors)] @ self.regressors, self._log_scale(theta)
        )

    def likelihood(self, theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        """The log-likelihood, and a function for its gradient and information."""
        scores = self.scores(theta)

        def derivatives() -> tuple[Floats, Floats]:
            precision = np.exp(-self._log_scale(theta))
            return placement_derivatives(self.regressors, self.few, precision, scores)

        return float(scores.value.sum()), derivatives

    def _log_scale(self, theta: Floats) -> Floats:
        own = theta[len(self.regressors) :]
        return (own @ self.few if own.size > 1 else own).clip(*LOG_SCALES)

    def _maximise(self, prior: Prior, initial: Floats, known: dict[Hashable, float]) -> Posterior:
        split, mean_few = len(self.regressors), self.few.mean(axis=1)

        def tilt(edf: Floats) -> Floats:
            return np.append(
                np.zeros(split), spent_on_location(edf[1:split], self.events) * mean_few
            )

        return maximise_evidence(
            self.likelihood, prior, initial, known=known, tolerance=_TOLERANCE, tilt=tilt
        )

    def _prior(self, noise: float) -> Prior:
        prior = Prior()
        prior.add(1, base=_VAGUE_LOCATION)
        prior.add(self.effects.owner.size, self.effects.prior("location", self.events, noise))
        # Wide intervals may say nothing of the scale, as when a response takes only two values.
        prior.add(1, base=_MILD_SCALE if self.response.bracketed.size else _VAGUE_SCALE)
        return prior


@dataclass(frozen=True)
class FoldFits:
    """A location fit as it would be without each fold, in units of its residual's scale.

    `level` (folds, 1) holds the intercepts, and `terms` (folds, rows) the sums of the effects.
    `coefficients` are those of the effects in the whole fit.
    """

    effects: Effects
    coefficients: Floats
    response: Response
    log_scale: Floats
    level: Floats
    terms: Floats

    @classmethod
    def of(
        cls, effects: Effects, located: Posterior, response: Response, design: Floats, fold: Ints
    ) -> FoldFits:
        """Each is one Newton step from the whole fit."""
        regressors, log_scale = (
            effects.regressors(design),
            located.coefficients[-1:].clip(*LOG_SCALES),
        )
        scores = response.scores(located.coefficients[:-1] @ regressors, log_scale)
        unit, held_out = np.exp(log_scale), fold == np.arange(fold.max() + 1)[:, None]
        theta, precision = located.coefficients[:-1] / unit, unit**2 / located.prior_variance[:-1]
        weighted = (regressors[:, own] * np.sqrt(scores.bend[own]) for own in held_out)
        lost = np.array([part @ part.T for part in weighted])
        ascent = (scores.pull * ~held_out) @ regressors.T - precision * theta
        steps = np.linalg.solve(lost.sum(axis=0) - lost + np.diag(precision), ascent[..., None])
        level, slopes = np.split(theta + steps[..., 0], [1], axis=1)
        return cls(effects, theta[1:], response, log_scale, level, slopes @ regressors[1:])

    def scores(self, shift: Floats | float = 0.0, stretch: Floats | float = 0.0) -> Scores:
        """Those of every row under each fit, once its location and its log scale have moved."""
        location = np.exp(self.log_scale) * (self.level + self.terms + shift)
        return self.response.scores(location, self.log_scale + stretch)


def spent_on_location(edf: Floats, events: float) -> float:
    """The degrees of freedom that the location's effects take from the scale, which keeps some."""
    return min(float(edf.sum()), 0.8 * events)


def _noise(located: Posterior) -> float:
    """The residual's scale if it is small enough to change the prior, and otherwise 1."""
    noise = LOGISTIC_SD * float(np.exp(located.coefficients[-1]))
    return noise if noise < SMALL_NOISE / 2 else 1.0


def _logistic(u: Floats) -> tuple[Floats, Floats]:
    """The logistic law's cumulative hazard, and its cdf (which is also its hazard)."""
    cumulative = np.maximum(u, 0) + np.log1p(np.exp(-np.abs(u)))
    return cumulative, np.exp(u - cumulative)
