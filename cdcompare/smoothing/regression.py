"""The censored location–scale regression that places a frame.

The errors are taken to be logistic, which is nearly as efficient as least squares on normal errors
and far safer on heavy tails. Nothing downstream assumes that they are.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import numpy as np

from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.numerics.laplace import Posterior, Prior, maximise_evidence
from cdcompare.smoothing.priors import SMALL_NOISE
from cdcompare.smoothing.terms import Effects

LOGISTIC_SD = np.pi / np.sqrt(3)
_TOLERANCE = 0.1


def placement_derivatives(
    terms: Floats,
    scaled: int,
    precision: Floats,
    u: Floats,
    event: Floats | Bools,
    pulls: tuple[Floats, Floats],
    bend: Floats,
) -> tuple[Floats, Floats]:
    """The gradient and information for the `terms` of m, and for the first `scaled` in log s.

    At residuals u = (T − m) × `precision`, the rows' log-likelihoods rise by `pulls` with m/s and
    with log s (less the events' Jacobian), and curve by `bend` in u.
    """
    split, few, mixed = len(terms), terms[:scaled], bend * u
    information = np.empty((split + scaled,) * 2)
    information[:split, :split] = terms * (bend * precision**2) @ terms.T
    information[split:, :split] = few * (mixed * precision) @ terms.T
    information[:split, split:] = information[split:, :split].T
    information[split:, split:] = few * (mixed * u + event) @ few.T
    return np.concatenate([terms @ (pulls[0] * precision), few @ (pulls[1] - event)]), information


@dataclass(frozen=True)
class Regression:
    """A standardised response on the `terms` of its effects, of which log s takes `scaled`.

    The coefficients are m's intercept, m's effects, the intercept of log s, and its effects if any.
    """

    effects: Effects
    terms: Floats
    response: Floats
    event: Floats
    entry: Floats | None
    scaled: int = 1

    def fit_location(self) -> Posterior:
        """The location m(x), with a constant scale."""
        start = np.append(np.zeros(len(self.terms)), -np.log(LOGISTIC_SD))
        located = self._maximise(self._prior(noise=1.0), start, {})
        if (noise := _noise(located)) < 1:
            located = self._maximise(
                self._prior(noise), located.coefficients, located.hyperparameters
            )
        return located

    def fit_scale(self, located: Posterior) -> Posterior | None:
        """The location and the scale s(x), or None if a score test finds that s is constant."""
        count, both = len(self.terms) - 1, replace(self, scaled=len(self.terms))
        start = np.append(located.coefficients, np.zeros(count))
        gradient, information = both.likelihood(start)[1]()
        scores = (gradient**2 / (information.diagonal() + 1e-9))[2 + count :]
        if np.all(scores < 2.5 + self.effects.roughness):
            return None
        prior = self._prior(_noise(located))
        prior.add(count, self.effects.prior("scale", float(self.event.sum())))
        return both._maximise(prior, start, located.hyperparameters)

    def likelihood(self, theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        """The log-likelihood, and a function for its gradient and information."""
        split, event, exits = len(self.terms), self.event, 1 + self.event
        location = theta[:split] @ self.terms
        log_scale = theta[split:] @ self.terms[: self.scaled] if self.scaled > 1 else theta[split:]
        log_scale = log_scale.clip(-12.0, 8.0)
        precision = np.exp(-log_scale)
        u = (self.response - location) * precision
        cumulative, share = _logistic(u)
        value = event @ (u - log_scale) - exits @ cumulative
        pull = exits * share - event
        stretch = pull * u
        if self.entry is not None:
            u_entry = (self.entry - location) * precision
            before, lost = _logistic(u_entry)
            value, pull, stretch = value + before.sum(), pull - lost, stretch - lost * u_entry

        def derivatives() -> tuple[Floats, Floats]:
            # A floor on the curvature keeps steps short while most rows lie far out in the tails.
            bend = np.maximum(exits * share * (1 - share), 0.3 * pull**2 / (1 + np.abs(u)))
            return placement_derivatives(
                self.terms, self.scaled, precision, u, event, (pull, stretch), bend
            )

        return float(value), derivatives

    def _maximise(self, prior: Prior, start: Floats, known: dict[Hashable, float]) -> Posterior:
        return maximise_evidence(self.likelihood, prior, start, known=known, tolerance=_TOLERANCE)

    def _prior(self, noise: float) -> Prior:
        loadings = self.effects.prior("location", float(self.event.sum()), noise)
        prior = Prior()
        prior.add(1, base=4.0)
        prior.add(self.effects.owner.size, loadings)
        prior.add(1, base=3.0)
        return prior


def _noise(located: Posterior) -> float:
    """The residual's scale if it is small enough to change the prior, and otherwise 1."""
    noise = LOGISTIC_SD * float(np.exp(located.coefficients[-1]))
    return noise if noise < SMALL_NOISE / 2 else 1.0


def _logistic(u: Floats) -> tuple[Floats, Floats]:
    """The logistic law's cumulative hazard, and its cdf (which is also its hazard)."""
    cumulative = np.maximum(u, 0) + np.log1p(np.exp(-np.abs(u)))
    return cumulative, np.exp(u - cumulative)
