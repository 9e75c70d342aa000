"""A small mixture of normal regressions, as the reference law of a response with several modes.

Each component has its own mean, log spread and log odds, all linear in a few functions of x.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.laplace import Prior, maximise_evidence
from cdcompare.numerics.posterior import Posterior
from cdcompare.smoothing.effects import Effects
from cdcompare.smoothing.priors import Role
from cdcompare.smoothing.regression import Response
from cdcompare.smoothing.uncertainty import Source

_ROLES: tuple[Role, ...] = ("location", "scale", "mixing")
# The log variances of each component's mean, log spread and log odds about their first guesses.
_VAGUE = (2.0, 0.0, 0.5)
_SPREADS = np.linspace(-5.5, 5.5, 61)
_TINY = 1e-300


@dataclass(frozen=True)
class Layout:
    """The rows `used` of the effects' regressors, and a first `guess` on (role, component).

    Means are measured from their guess in guessed spreads. A logistic law with the `stray` share of
    the mass keeps every value possible.
    """

    effects: Effects
    used: Ints
    guess: Floats
    stray: float

    def regressors(self, x: Floats) -> Floats:
        return self.effects.regressors(x)[self.used]

    def law(self, theta: Floats, regressors: Floats) -> _Law:
        """The law of each row, given coefficients on (role, regressor, component)."""
        shift, stretch, odds = theta.reshape(3, len(regressors), -1).transpose(0, 2, 1) @ regressors
        mean, log_spread, guessed_odds = self.guess[..., None]
        odds = odds + guessed_odds
        weights = np.exp(odds - odds.max(axis=0))
        weights *= (1 - self.stray) / weights.sum(axis=0)
        unit, spread = np.exp(log_spread), np.exp(log_spread + stretch.clip(-3.0, 3.0))
        mean, spread, weights, unit = (
            a[..., None] for a in (mean + unit * shift, spread, weights, unit)
        )
        return _Law(mean, spread, weights, unit, self.stray)


@dataclass(frozen=True)
class _Law:
    """Arrays on (component, k, 1). Its methods take values (k, m)."""

    means: Floats
    spreads: Floats
    weights: Floats
    units: Floats
    stray: float

    def density(self, values: Floats) -> tuple[Floats, Callable[[], Floats]]:
        """The density, and a function for its (role, component, k, m) gradient."""
        z, heights = self._standardised(values)
        parts, broad = heights / self.spreads, _logistic_tail(values)
        total = parts.sum(axis=0)

        def gradient() -> Floats:
            return np.stack(
                [
                    parts * z * self.units / self.spreads,
                    parts * (z * z - 1),
                    parts - self.weights * total,
                ]
            )

        return total + self.stray * broad * (1 - broad) + _TINY, gradient

    def tail(self, values: Floats) -> tuple[Floats, Callable[[], Floats]]:
        """The mass above the values, and a function for its gradient."""
        z, heights = self._standardised(values)
        parts = self.weights * ndtr(-z)
        total = parts.sum(axis=0)

        def gradient() -> Floats:
            shift = heights * self.units / self.spreads
            return np.stack([shift, heights * z, parts - self.weights * total])

        return total + self.stray * expit(-values) + _TINY, gradient

    def normal_score(self, values: Floats) -> Floats:
        """Φ⁻¹ of the cdf, which is precise however far out the value is."""
        z = (values - self.means) / self.spreads
        # Each part counts whole on one side of the value, and then passes its small tail across.
        passed, broad = self.weights * ~np.signbit(z), _logistic_tail(values)
        tails = np.copysign(self.weights * ndtr(-np.abs(z)), -z).sum(axis=0)
        above = (self.weights - passed).sum(axis=0) - tails
        below = passed.sum(axis=0) + tails
        above += self.stray * np.where(values > 0, broad, 1 - broad)
        below += self.stray * np.where(values > 0, 1 - broad, broad)
        return np.asarray(np.copysign(ndtri(np.minimum(above, below) + _TINY), below - above))

    def _standardised(self, values: Floats) -> tuple[Floats, Floats]:
        z = ((values - self.means) / self.spreads).clip(-37.0, 37.0)
        return z, self.weights * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class Components:
    """The fitted mixture. Values are on the standardised scale of a transform, in shape (k, m).

    `complexity` is what its parameters cost in log-likelihood.
    """

    layout: Layout
    posterior: Posterior
    complexity: float

    @classmethod
    def of(
        cls, layout: Layout, initial: Floats, response: Response, x: Floats, events: float
    ) -> Components:
        regressors, count = layout.regressors(x), layout.guess.shape[1]
        used = np.isin(np.arange(1, 1 + layout.effects.owner.size), layout.used)
        prior, lines = Prior(), layout.effects.roughness[used] == 0
        for role, vague in zip(_ROLES, _VAGUE, strict=True):
            prior.add(count, base=vague)
            loadings = {}
            for size, own in layout.effects.prior(role, events / count, used=used).items():
                # The search starts from sizes that leave the first guess of each mean as it is.
                guessed = role == "location" and own[lines].any()
                loadings[size._replace(initial=0.0) if guessed else size] = np.repeat(own, count)
            prior.add(lines.size * count, loadings)
        likelihood = _Likelihood(layout, response, regressors)
        posterior = maximise_evidence(likelihood, prior, initial.ravel(), tolerance=0.05)
        return cls(layout, posterior, posterior.log_likelihood - posterior.log_evidence)

    @property
    def count(self) -> int:
        return int(self.layout.guess.shape[1])

    def normal_score(self, values: Floats, x: Floats) -> Floats:
        return self._law(x).normal_score(values)

    def residual(self, values: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The normal score of each value, and its slope."""
        law = self._law(x)
        u, density = law.normal_score(values), law.density(values)[0]
        return u, density * np.sqrt(2 * np.pi) * np.exp(np.minimum(u * u / 2, 600))

    def knots(self, x: Floats) -> Floats:
        """For each row, increasing values that resolve every component."""
        law = self._law(x)
        steps = _SPREADS[:: 1 + self.count // 8 + (x.shape[1] > 1)]
        return np.sort((law.means + law.spreads * steps).transpose(1, 0, 2).reshape(len(x), -1))

    def source(self, values: Floats, x: Floats) -> Source:
        """The error that the mixture's own parameters put in the log-hazard."""
        regressors = self.layout.regressors(x)
        law = self.layout.law(self.posterior.coefficients, regressors)
        (density, of_density), (tail, of_tail) = law.density(values), law.tail(values)
        profiles = (of_density() / density - of_tail() / tail).reshape(-1, *values.shape)
        return Source(
            np.moveaxis(profiles, 0, -1), [regressors] * 3, [self.count] * 3, self.posterior.root
        )

    def _law(self, x: Floats) -> _Law:
        return self.layout.law(self.posterior.coefficients, self.layout.regressors(x))


def _logistic_tail(values: Floats) -> Floats:
    """The smaller tail. SciPy's `expit` takes three times as long."""
    odds = np.exp(-np.abs(values))
    return np.asarray(odds / (1 + odds))


class _Likelihood:
    """Its information is the outer product of the rows' scores, which is never negative."""

    def __init__(self, layout: Layout, response: Response, regressors: Floats) -> None:
        self._layout, self._weights, self._regressors = layout, response.weights, regressors
        exact = response.exact > 0
        right = np.full(exact.size, 1e6)
        right[response.bracketed] = response.right
        self._groups = [
            (rows, response.left[rows, None], None if is_exact else right[rows, None])
            for is_exact in (True, False)
            if (rows := np.flatnonzero(exact == is_exact)).size
        ]
        self._entry, self._closed = response.entry, bool(response.bracketed.size)

    def __call__(self, theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        terms: list[tuple[Ints | slice, float, Floats, Callable[[], Floats]]] = []
        for rows, left, right in self._groups:
            law = self._layout.law(theta, self._regressors[:, rows])
            chance, gradient = law.density(left) if right is None else law.tail(left)
            if right is not None and self._closed:
                past, of_past = law.tail(right)
                chance = np.maximum(chance - past, 1e-15)
                gradient = lambda first=gradient, second=of_past: first() - second()  # type: ignore[misc]  # noqa: E731
            terms.append((rows, 1.0, chance, gradient))
        if self._entry is not None:
            law = self._layout.law(theta, self._regressors)
            terms.append((slice(None), -1.0, *law.tail(self._entry[:, None])))

        def derivatives() -> tuple[Floats, Floats]:
            scores = np.zeros((*self._layout.guess.shape, self._weights.size))
            for rows, sign, chance, gradient in terms:
                scores[..., rows] += sign * (gradient() / chance)[..., 0]
            root = np.sqrt(self._weights)
            rows_scores = (scores[:, None] * (self._regressors * root)[:, None]).reshape(
                theta.size, -1
            )
            return rows_scores @ root, rows_scores @ rows_scores.T

        value = sum(
            sign * self._weights[rows] @ np.log(chance[:, 0]) for rows, sign, chance, _ in terms
        )
        return float(value), derivatives
