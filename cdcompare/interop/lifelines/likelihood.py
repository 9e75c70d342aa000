"""Maximum likelihood for a model in which z is linear in its coefficients, by Newton's method.

lifelines maximises the same likelihood by automatic differentiation, some fifty times more slowly.
"""

from __future__ import annotations

import numpy as np
from scipy.special import log_ndtr

from cdcompare.censoring.design_effect import cluster_products
from cdcompare.data.outcome import Outcome
from cdcompare.numerics.arrays import Floats

_MOST_STEPS, _MOST_HALVINGS = 100, 40
_TOLERANCE = 1e-10


def standard_law(z: Floats, normal: bool) -> tuple[Floats, Floats]:
    """The log survival and the log hazard of the normal law, or else the extreme-value law."""
    if not normal:
        capped = np.minimum(z, 300)  # Its square must be finite, for the variances.
        return -np.exp(capped), capped
    log_survival = log_ndtr(-z)
    return log_survival, -(z**2 + np.log(2 * np.pi)) / 2 - log_survival


class LogTimeLikelihood:
    """The rows' z is `left` @ θ at their left ends, and so on. `slopes` gives dz/d log y there.

    `right` has the bracketed rows only, and `entry` those that entered late.
    """

    def __init__(
        self,
        outcome: Outcome,
        left: Floats,
        slopes: Floats,
        right: Floats,
        entry: Floats,
        normal: bool,
    ) -> None:
        self._outcome, self._normal = outcome, normal
        self._exact, self._bracketed = outcome.event & ~outcome.bracketed, outcome.bracketed
        self._late = np.zeros(len(outcome), bool) if outcome.entry is None else outcome.entry > 0
        self._left, self._slopes, self._right, self._entry = left, slopes[self._exact], right, entry
        self._weights = outcome.row_weights

    def maximise(self, theta: Floats) -> tuple[Floats, Floats] | None:
        """The estimate and its covariance (a sandwich for weights or clusters), if it converges."""
        value = self._value(theta)
        for _ in range(_MOST_STEPS):
            scores, information = self._derivatives(theta)
            sizes, axes = np.linalg.eigh(information)
            # Delayed entry can make the likelihood convex far from its peak.
            inverse = axes / np.maximum(np.abs(sizes), 1e-14 * np.abs(sizes).max()) @ axes.T
            gradient = self._weights @ scores
            step = inverse @ gradient
            if gradient @ step < _TOLERANCE * len(scores):
                if not self._outcome.independent:
                    products = cluster_products(scores * self._weights[:, None], self._outcome)
                    return theta + step, inverse @ products @ inverse
                return theta + step, inverse
            for _ in range(_MOST_HALVINGS):
                if (reached := self._value(theta + step)) > value:
                    break
                step /= 2
            else:
                return None
            theta, value = theta + step, reached
        return None

    def _value(self, theta: Floats) -> float:
        exact, own = self._exact, self._bracketed
        values, log_hazard = standard_law(self._left @ theta, self._normal)
        lost = values[own] - standard_law(self._right @ theta, self._normal)[0]
        slopes = self._slopes @ theta[: self._slopes.shape[1]]
        if (slopes <= 0).any() or (lost <= 0).any():
            return -np.inf
        values[exact] += log_hazard[exact] + np.log(slopes)
        values[own] += np.log(-np.expm1(-lost))
        values[self._late] -= standard_law(self._entry @ theta, self._normal)[0]
        return float(self._weights @ values)

    def _derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """Each row's gradient, and the information of them all."""
        exact, own, weights, width = (
            self._exact,
            self._bracketed,
            self._weights,
            self._slopes.shape[1],
        )
        log_survival, hazard, rise = self._hazards(self._left @ theta)
        # The hazard of the normal law rises by h·(h − z), and its log by h − z.
        pull = np.where(exact, rise, 0) - hazard
        bend = np.where(exact & self._normal, 1, hazard * rise)
        later, last_hazard, last_rise = self._hazards(self._right @ theta)
        odds = 1 / np.expm1(np.minimum(log_survival[own] - later, 600))
        pull[own] *= 1 + odds
        bend[own] *= 1 + odds
        scores = self._left * pull[:, None]
        scores[own] += self._right * (odds * last_hazard)[:, None]
        information = self._left.T * (weights * bend) @ self._left
        information -= self._right.T * (weights[own] * odds * last_hazard * last_rise) @ self._right
        widening = self._right * last_hazard[:, None] - self._left[own] * hazard[own, None]
        information += widening.T * (weights[own] * odds * (1 + odds)) @ widening
        relative = self._slopes / (self._slopes @ theta[:width])[:, None]
        scores[exact, :width] += relative
        information[:width, :width] += relative.T * weights[exact] @ relative
        _, hazard, rise = self._hazards(self._entry @ theta)
        scores[self._late] += self._entry * hazard[:, None]
        information -= self._entry.T * (weights[self._late] * hazard * rise) @ self._entry
        return scores, information

    def _hazards(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """The log survival, the hazard, and the slope of its log."""
        log_survival, log_hazard = standard_law(z, self._normal)
        hazard = np.exp(log_hazard)
        return log_survival, hazard, hazard - z if self._normal else np.ones(z.shape)
