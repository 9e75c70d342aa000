"""Penalised likelihood, with the penalties chosen by marginal likelihood (the evidence).

Coefficient i has a normal prior of variance exp(base[i] + features[i] · ρ). The few numbers ρ, such
as the size of an effect or the rate at which rough terms fade, have vague normal priors themselves.
Newton steps on the coefficients alternate with scoring steps on ρ under Laplace's approximation.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.posterior import Posterior, whitened_factor

_SCORING_STEPS = 3
_NEGLIGIBLE_EDF = 1e-2
_MOST_NEWTON_STEPS = 40
# In log variance. A step may be longer where the prior is wide.
_LONGEST_STEP = 2.5
# Each effective coefficient adds noise to the fit, so a Newton step may leave this share more.
_SLACK = 0.2
# The rises in a log variance that are tried, and the gain in twice the log evidence that one needs.
_LEAPS, _LEAP_GAIN = np.arange(0.0, 13.0, 2.0), 2

# Coefficients -> the log-likelihood, and a function for its gradient and information.
Likelihood = Callable[[Floats], tuple[float, Callable[[], tuple[Floats, Floats]]]]


class Hyperparameter(NamedTuple):
    """One entry of ρ: its prior mean and spread, and where the search starts."""

    name: Hashable
    mean: float
    spread: float
    initial: float
    # With few degrees of freedom, the prior is Student's and lets an exception go its own way.
    freedom: float = 1e6


@dataclass
class Prior:
    """Built block by block, in the order of the coefficients."""

    base: Floats = field(default_factory=lambda: np.empty(0))
    loadings: list[tuple[Hyperparameter, slice, ArrayLike]] = field(default_factory=list)

    def add(
        self,
        count: int,
        loadings: Mapping[Hyperparameter, ArrayLike] | None = None,
        base: float = 0.0,
    ) -> None:
        """Append coefficients whose log variance is `base` plus Σ loading × ρ."""
        for hyperparameter, given in (loadings or {}).items():
            self.loadings.append(
                (hyperparameter, slice(self.base.size, self.base.size + count), given)
            )
        self.base = np.append(self.base, np.full(count, base))

    def features(self) -> tuple[list[Hyperparameter], Floats]:
        """The hyperparameters that matter, and the loading of each coefficient on each."""
        column = {h: j for j, h in enumerate(dict.fromkeys(h for h, _, _ in self.loadings))}
        features = np.zeros((self.base.size, len(column)))
        for hyperparameter, own, loading in self.loadings:
            features[own, column[hyperparameter]] = loading
        used = np.asarray(features.any(axis=0))
        return list(compress(column, used)), features.compress(used, axis=1)


def maximise_evidence(
    likelihood: Likelihood,
    prior: Prior,
    initial: Floats,
    *,
    centre: Floats | float = 0.0,
    known: Mapping[Hashable, float] | None = None,
    tolerance: float = 0.02,
    concave: bool = True,
    tilt: Callable[[Floats], Floats] | None = None,
) -> Posterior:
    """Fit coefficients whose prior mean is `centre`. `known` gives better starts for some of ρ.

    `tilt` takes each coefficient's effective degrees of freedom, and gives the slope of Occam's
    factor in the coefficients. Like REML, it keeps a scale from shrinking to the residuals.
    """
    search = _HyperparameterSearch(prior, known or {})
    theta = initial
    value, derivatives = likelihood(theta)
    for _ in range(_MOST_NEWTON_STEPS):
        gradient, information = derivatives()
        information = information if concave else search.made_definite(information)
        lean = 0 * theta if tilt is None else tilt(search.edf)
        gradient = gradient + lean
        target, settled = search.advance(
            gradient + information @ (theta - centre), information, tolerance
        )
        offset = (theta - centre) / search.scale
        step = target - offset
        gain = (gradient * search.scale - offset) @ step / 2
        objective = value - offset @ offset / 2
        for _ in range(30):
            value, derivatives = likelihood(theta + search.scale * step)
            reached = value + lean * search.scale @ step - (offset + step) @ (offset + step) / 2
            if reached >= objective - 1e-9:
                break
            step /= 2
        theta, offset = theta + search.scale * step, offset + step
        gradient = gradient - information @ (search.scale * step)
        near = settled and gain < 10 * tolerance * (1 + _SLACK * search.edf.sum())
        if near and not search.leap(offset, gradient, information.diagonal()):
            break
    evidence = value - (offset @ offset + search.complexity()) / 2
    return Posterior(
        theta,
        information,
        search.scale**2,
        search.edf,
        search.settings(),
        value,
        evidence,
        gradient,
    )


class _HyperparameterSearch:
    """Scoring steps on ρ, for a log-likelihood that is taken to be quadratic."""

    def __init__(self, prior: Prior, known: Mapping[Hashable, float]) -> None:
        self._base, self.edf = prior.base, np.zeros(prior.base.size)
        hyperparameters, self._features = prior.features()
        self._names = [h.name for h in hyperparameters]
        table = [
            (known.get(h.name, h.initial), h.mean, h.spread, h.freedom) for h in hyperparameters
        ]
        self._rho, self._mean, self._spread, self._freedom = np.array(table).reshape(-1, 4).T
        self._stride = np.ones(self._rho.size)
        self._move = self._last_move = np.zeros(self._rho.size)
        loadings = np.abs(self._features).max(axis=0, initial=1)
        self._reach = np.maximum(0.7 * self._spread, _LONGEST_STEP / loadings)
        self._sized, self._may_leap = 1.0 * (self._features == 1), np.ones(self._rho.size, bool)
        self._width = self._freedom * self._spread**2

    def advance(self, linear: Floats, information: Floats, tolerance: float) -> tuple[Floats, bool]:
        """Take a few steps. Returns the mode over the prior's scale, and whether ρ is done."""
        diagonal = information.diagonal()
        for _ in range(_SCORING_STEPS):
            self._rho = self._rho + self._move
            self.scale = self._prior_scale()
            # Most rough terms are held at zero by their priors, and need not enter the algebra.
            matters = diagonal * self.scale**2 > _NEGLIGIBLE_EDF
            matters[0] = True
            live = matters.nonzero()[0]
            scale = self.scale[live]
            factor = whitened_factor(information.take(live, 0).take(live, 1), scale)
            whitened = lapack.dpotrs(factor, linear[live] * scale, lower=True)[0]
            inverse = lapack.dpotri(factor, lower=True)[0]
            edf = 1 - inverse.diagonal()
            slope, curvature = _evidence_slope(self._features.take(live, 0), inverse, whitened, edf)
            departure = self._rho - self._mean
            precision = (self._freedom + 1) / (self._width + departure**2)
            slope -= departure * precision
            curvature.ravel()[:: slope.size + 1] += precision
            move = lapack.dposv(curvature, slope)[1] if slope.size else slope
            if settled := slope @ move < 2 * tolerance:
                self._move = 0 * move
                break
            # A hyperparameter that turns back has overshot.
            turned = move * self._last_move < 0
            self._stride = np.minimum(self._stride * (1.3 - 0.7 * turned), 1.5)
            move = np.minimum(np.maximum(move, -self._reach), self._reach)
            self._move = self._last_move = self._stride * move
        self._factor, self._curvature = factor, curvature
        mode, self.edf = np.zeros((2, diagonal.size))
        mode[live], self.edf[live] = whitened, edf
        return mode, bool(settled)

    def leap(self, mode: Floats, gradient: Floats, diagonal: Floats) -> bool:
        """Raise any size whose evidence has a higher peak further up. Each may leap only once.

        A term that is nearly shrunk away has almost no slope, however clear its effect. Its other
        peak is found with the coefficients taken one at a time (Tipping and Faul, 2003).
        """
        live, kept = self.edf > 1e-6, np.maximum(1 - self.edf, 1e-9)
        signal = np.where(live, self.edf / kept, np.abs(diagonal) * self.scale**2)
        squares = np.where(live, mode / kept, gradient * self.scale) ** 2
        factors = np.exp(_LEAPS)[:, None]
        evidence = squares * factors / (1 + signal * factors) - np.log1p(signal * factors)
        gains = evidence @ self._sized - self._penalties(self._rho + _LEAPS[:, None])
        gains = (gains - gains[0]) * self._may_leap
        best = gains.max(axis=0)
        if not (gaining := best > _LEAP_GAIN).any():
            return False
        # Of the sizes that share a coefficient, only the one that gains most leaps.
        rivals = (self._sized * (self._sized * best).max(axis=1, keepdims=True)).max(axis=0)
        leaps = gaining & (best >= rivals)
        self._move, self._may_leap = leaps * _LEAPS[gains.argmax(axis=0)], self._may_leap & ~leaps
        return True

    def _penalties(self, rho: Floats) -> Floats:
        """Minus twice the log of each hyperparameter's prior, up to a constant."""
        return np.asarray((self._freedom + 1) * np.log1p((rho - self._mean) ** 2 / self._width))

    def made_definite(self, information: Floats) -> Floats:
        """The information with no negative direction among the coefficients that are in play."""
        scale, diagonal = self._prior_scale(), np.abs(information.diagonal())
        live = diagonal * scale**2 > _NEGLIGIBLE_EDF
        both, outer = np.ix_(live, live), np.outer(scale[live], scale[live])
        sizes, axes = np.linalg.eigh(information[both] * outer)
        definite = np.diag(diagonal)
        definite[both] = axes * np.maximum(sizes, 0) @ axes.T / outer
        return definite

    def _prior_scale(self) -> Floats:
        scale: Floats = np.exp((self._base + self._features @ self._rho).clip(-40, 12) / 2)
        return scale

    def complexity(self) -> float:
        """Twice the log of Occam's factor, for the coefficients and ρ together."""
        volume = (
            np.linalg.slogdet(self._curvature)[1] + np.log(self._width / (self._freedom + 1)).sum()
        )
        penalty = self._penalties(self._rho).sum()
        return float(2 * np.log(self._factor.diagonal()).sum() + volume + penalty)

    def settings(self) -> dict[Hashable, float]:
        return dict(zip(self._names, self._rho.tolist(), strict=True))


def _evidence_slope(
    features: Floats, inverse: Floats, whitened: Floats, edf: Floats
) -> tuple[Floats, Floats]:
    """The gradient of the log evidence in ρ, and Fisher's information for it.

    `inverse` is the lower triangle of the whitened coefficients' covariance.
    """
    surplus, squared = whitened**2 - edf, inverse**2
    # Where coefficients outgrow their prior, Fisher's information alone would overshoot.
    squared.flat[:: edf.size + 1] = edf**2 / 2 + np.maximum(surplus, 0) / 4
    half = features.T @ squared @ features
    return surplus @ features / 2, (half + half.T) / 2
