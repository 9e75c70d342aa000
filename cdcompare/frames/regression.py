"""The censored location–scale regression that places a frame.

The errors are taken to be logistic, which is nearly as efficient as least squares on normal errors
and far safer on heavy tails. Nothing downstream assumes that they are.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cdcompare.arrays import Bools, Floats
from cdcompare.frames.effects import Effects
from cdcompare.frames.evidence import Knob, Posterior, Prior, maximise_evidence

LOGISTIC_SD = np.pi / np.sqrt(3)
_TOLERANCE = 0.1
_SMALL_NOISE = 0.4

# How readily each kind of effect comes in (see Knob.size): its line, then its curves.
_READINESS = {
    "location": (1.0, -4.0),
    "scale": (-2.0, -5.0),
    "hazard": (2.0, -1.0),
    "leftover hazard": (-4.0, -5.0),
}


def effect_loadings(
    effects: Effects, role: str, events: float, noise: float = 1.0
) -> dict[Knob, Floats]:
    """The prior of an additive function: for each covariate, its line's size and its curves'.

    Sizes start large, so that a real effect is found, and are drawn to nothing if it is not there.
    A location is judged against the `noise`, the residual's scale, where that is small.
    """
    shift = 2 * min(np.log(noise / _SMALL_NOISE), 0) - effects.multiplicity
    line, curve = (readiness + shift for readiness in _READINESS[role])
    loadings = {Knob((role, "fade"), 1.3, 0.5, 0.7): -np.maximum(effects.roughness - 1.0, 0)}
    for j in range(len(effects.rulers)):
        own, straight = effects.owner == j, effects.roughness == 0
        loadings[Knob.size((role, "line", j), line, events, -3.0)] = 1.0 * (own & straight)
        loadings[Knob.size((role, "curve", j), curve, events, -4.5)] = 1.0 * (own & ~straight)
    return loadings


def fit_placements(
    effects: Effects, matrix: Floats, response: Floats, event: Bools, entry: Floats | None
) -> dict[str, Posterior]:
    """Fit the location m(x) of a standardised response and, if it seems to vary, its scale s(x).

    The coefficients are m's intercept, m's effects, the intercept of log s, and its effects if any.
    """
    terms = np.vstack([np.ones(len(matrix)), matrix.T])
    count, events = matrix.shape[1], float(event.sum())
    likelihood = _Likelihood(terms, terms[:1], response, event.astype(float), entry)
    start = np.append(np.zeros(1 + count), -np.log(LOGISTIC_SD))
    prior = _location_prior(effects, events, noise=1.0)
    located = maximise_evidence(likelihood, prior, start, tolerance=_TOLERANCE)
    if (noise := LOGISTIC_SD * np.exp(located.coefficients[-1])) < _SMALL_NOISE / 2:
        prior = _location_prior(effects, events, noise)
        located = maximise_evidence(
            likelihood, prior, located.coefficients, known=located.knobs, tolerance=_TOLERANCE
        )

    likelihood = replace(likelihood, scaled=terms)
    start = np.append(located.coefficients, np.zeros(count))
    gradient, information = likelihood(start)[1]()
    scores = (gradient**2 / (np.diag(information) + 1e-9))[2 + count :]
    if np.all(scores < 2.5 + effects.roughness):
        return {"location": located}
    prior.add(count, effect_loadings(effects, "scale", events))
    both = maximise_evidence(likelihood, prior, start, known=located.knobs, tolerance=_TOLERANCE)
    return {"location": located, "location-scale": both}


def _location_prior(effects: Effects, events: float, noise: float) -> Prior:
    prior = Prior()
    prior.add(1, base=4.0)
    prior.add(effects.owner.size, effect_loadings(effects, "location", events, noise))
    prior.add(1, base=3.0)
    return prior


@dataclass(frozen=True)
class _Likelihood:
    """`located` and `scaled` hold the terms of m and of log s, with a column for each row."""

    located: Floats
    scaled: Floats
    response: Floats
    event: Floats
    entry: Floats | None

    def __call__(self, theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        split, event = len(self.located), self.event
        location = theta[:split] @ self.located
        log_scale = np.clip(theta[split:] @ self.scaled, -12, 8)
        precision = np.exp(-log_scale)
        u = (self.response - location) * precision
        cumulative, share = _logistic(u)
        value = event @ (u - log_scale) - (1 + event) @ cumulative
        pull = (1 + event) * share - event
        stretch = pull * u - event
        if self.entry is not None:
            u_entry = (self.entry - location) * precision
            before, lost = _logistic(u_entry)
            value, pull, stretch = value + before.sum(), pull - lost, stretch - lost * u_entry

        def derivatives() -> tuple[Floats, Floats]:
            # A floor on the curvature keeps steps short while most rows lie far out in the tails.
            floor = 0.3 * pull**2 / (1 + np.abs(u))
            root = np.sqrt(np.maximum((1 + event) * share * (1 - share), floor))
            jacobian = np.vstack([self.located * (root * precision), self.scaled * (root * u)])
            information = jacobian @ jacobian.T
            information[split:, split:] += self._event_information
            return np.append(self.located @ (pull * precision), self.scaled @ stretch), information

        return float(value), derivatives

    @cached_property
    def _event_information(self) -> Floats:
        return self.scaled * self.event @ self.scaled.T


def _logistic(u: Floats) -> tuple[Floats, Floats]:
    """The logistic law's cumulative hazard, and its cdf (which is also its hazard)."""
    small = np.exp(-np.abs(u))
    return np.maximum(u, 0) + np.log1p(small), np.where(u > 0, 1, small) / (1 + small)
