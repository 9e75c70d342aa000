"""Penalised likelihood, with the penalties chosen by marginal likelihood (the evidence).

Coefficient i has a normal prior of variance exp(base[i] + features[i] · ρ). The few numbers ρ, such
as the size of an effect or the rate at which rough terms fade, have vague normal priors themselves.
Newton steps on the coefficients alternate with scoring steps on ρ under Laplace's approximation.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from cdcompare.arrays import Floats

# Coefficients -> the log-likelihood, and a function for its gradient and information.
Likelihood = Callable[[Floats], tuple[float, Callable[[], tuple[Floats, Floats]]]]


class Knob(NamedTuple):
    """One entry of ρ: its prior mean and spread, and where the search starts."""

    name: Hashable
    mean: float
    spread: float
    start: float

    @classmethod
    def size(cls, name: Hashable, readiness: float, events: float, start: float) -> Knob:
        """The log variance of a term. It is measured against 1/events, the least that shows.

        A term of readiness 0 or more comes in on slight evidence; one of −5 needs a clear signal.
        """
        return cls(name, readiness - float(np.log(events)), 3.0, start)


@dataclass
class Prior:
    """Built block by block, in the order of the coefficients."""

    base: Floats = field(default_factory=lambda: np.empty(0))
    loadings: list[tuple[Knob, int, Floats]] = field(default_factory=list)

    def add(self, base: Floats, loadings: Mapping[Knob, Floats] | None = None) -> None:
        """Append coefficients with log variance `base` plus each knob times its loading."""
        for knob, loading in (loadings or {}).items():
            if loading.any():
                self.loadings.append((knob, self.base.size, loading.ravel()))
        self.base = np.append(self.base, base)

    def features(self) -> tuple[list[Knob], Floats]:
        knobs = list(dict.fromkeys(knob for knob, _, _ in self.loadings))
        features = np.zeros((self.base.size, len(knobs)))
        for knob, first, loading in self.loadings:
            features[first : first + loading.size, knobs.index(knob)] = loading
        return knobs, features


@dataclass(frozen=True)
class Posterior:
    """The mode, and what Laplace's approximation says around it."""

    coefficients: Floats
    information: Floats
    prior_variance: Floats
    freedom: Floats
    knobs: dict[Hashable, float]
    log_likelihood: float
    log_evidence: float


def maximise_evidence(
    likelihood: Likelihood,
    prior: Prior,
    start: Floats,
    *,
    centre: Floats | float = 0.0,
    known: Mapping[Hashable, float] | None = None,
    tolerance: float = 0.02,
) -> Posterior:
    """Fit coefficients whose prior mean is `centre`. `known` gives better starts for some knobs."""
    knobs, features = prior.features()
    mean, spread = np.array([(knob.mean, knob.spread) for knob in knobs]).reshape(-1, 2).T
    rho = np.array([(known or {}).get(knob.name, knob.start) for knob in knobs])
    theta = start
    value, derivatives = likelihood(theta)
    stride, last_move = np.ones(rho.size), np.zeros(rho.size)
    for remaining in reversed(range(60)):
        gradient, information = derivatives()
        scale = np.exp(np.clip(prior.base + features @ rho, -40, 12) / 2)
        inverse, log_determinant = _invert(information * np.outer(scale, scale))
        offset = (theta - centre) / scale
        ascent = gradient * scale - offset
        step = inverse @ ascent
        gain = ascent @ step / 2
        slope, curvature = _evidence_slope(features, inverse, offset + step)
        slope, curvature = slope - (rho - mean) / spread**2, curvature + np.diag(spread**-2.0)
        move = np.linalg.solve(curvature, slope)
        objective = value - offset @ offset / 2
        for _ in range(25):
            value, derivatives = likelihood(theta + scale * step)
            if value - (offset + step) @ (offset + step) / 2 >= objective - 1e-9:
                break
            step /= 2
        else:
            step[:] = 0
            value, derivatives = likelihood(theta)
        theta, offset = theta + scale * step, offset + step
        if (
            not remaining
            or not step.any()
            or (gain < 5 * tolerance and slope @ move < 2 * tolerance)
        ):
            break
        # A knob that turns back has overshot.
        stride = np.where(move * last_move < 0, stride * 0.6, np.minimum(stride * 1.3, 1.5))
        last_move = stride * move / max(1, np.abs(move / spread).max(initial=0) / 0.7)
        rho = rho + last_move
    occam = log_determinant + offset @ offset + np.sum(((rho - mean) / spread) ** 2)
    occam += np.linalg.slogdet(curvature * np.outer(spread, spread))[1]
    found = {knob.name: float(setting) for knob, setting in zip(knobs, rho, strict=True)}
    freedom = 1 - np.diag(inverse)
    return Posterior(theta, information, scale**2, freedom, found, value, value - occam / 2)


def covariance(information: Floats, prior_variance: Floats) -> Floats:
    """The posterior covariance of the coefficients."""
    scales = np.sqrt(np.outer(prior_variance, prior_variance))
    return _invert(information * scales)[0] * scales


def _invert(scaled_information: Floats) -> tuple[Floats, float]:
    """The inverse and the log determinant of I + `scaled_information`."""
    # The relative ridge outweighs rounding error, however large the information is.
    matrix = scaled_information.copy()
    matrix.flat[:: len(matrix) + 1] = 1 + np.diag(matrix) * (1 + 1e-11)
    factor, _ = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    log_determinant = 2 * float(np.log(np.diag(factor)).sum())
    root, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
    return root.T @ root, log_determinant


def _evidence_slope(features: Floats, inverse: Floats, whitened: Floats) -> tuple[Floats, Floats]:
    """The gradient of the log evidence in ρ, and Fisher's information for it."""
    shrinkage = np.diag(inverse)
    surplus = whitened**2 + shrinkage - 1
    squared = inverse**2
    # Where coefficients outgrow their prior, Fisher's information alone would overshoot.
    squared.flat[:: len(squared) + 1] = (1 - shrinkage) ** 2 + np.maximum(surplus, 0) / 2
    return features.T @ surplus / 2, features.T @ squared @ features / 2
