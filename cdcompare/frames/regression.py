"""The censored location–scale regression that places a frame.

The errors are taken to be logistic, which is nearly as efficient as least squares on normal errors
and far safer on heavy tails. Nothing downstream assumes that they are.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cdcompare.arrays import Bools, Floats
from cdcompare.frames.effects import Effects
from cdcompare.frames.evidence import Knob, Posterior, Prior, maximise_evidence

LOGISTIC_SD = np.pi / np.sqrt(3)
T = dict(
    line=-4.0, line_sd=3.0, curve=-8.0, curve_sd=3.0, sline=-6.0, scurve=-9.0, fade=1.0, fade_sd=0.5
)


def effect_loadings(effects: Effects, role: str) -> dict[Knob, Floats]:
    """The prior of an additive function: for each covariate, its line's size and its curves'.

    Curves start large, so that a real one is found, and are drawn to nothing if it is not there.
    """
    line, curve = (T["line"], T["curve"]) if role == "location" else (T["sline"], T["scurve"])
    loadings = {
        Knob((role, "fade"), T["fade"], T["fade_sd"], 0.7): -np.maximum(effects.roughness - 1.0, 0)
    }
    for j in range(len(effects.rulers)):
        own = effects.owner == j
        straight = effects.roughness == 0
        loadings[Knob((role, "line", j), line, T["line_sd"], -3.0)] = 1.0 * (own & straight)
        loadings[Knob((role, "curve", j), curve, T["curve_sd"], -4.5)] = 1.0 * (own & ~straight)
    return loadings


def fit_location_scale(
    effects: Effects,
    matrix: Floats,
    response: Floats,
    event: Bools,
    entry: Floats | None,
    start: Posterior | None = None,
) -> Posterior:
    """Fit the location m(x) of a standardised response or, from that `start`, its scale s(x) too.

    The coefficients are m's intercept, m's effects, the intercept of log s, and its effects if any.
    """
    located = np.column_stack([np.ones(len(matrix)), matrix])
    scaled = located[:, :1] if start is None else located
    split = located.shape[1]
    prior = Prior()
    prior.add(np.full(1, 4.0))
    prior.add(np.zeros(split - 1), effect_loadings(effects, "location"))
    prior.add(np.full(1, 3.0))
    if start is None:
        initial = np.append(np.zeros(split), -np.log(LOGISTIC_SD))
    else:
        prior.add(np.zeros(split - 1), effect_loadings(effects, "scale"))
        initial = np.append(start.coefficients, np.zeros(split - 1))
    flag = event.astype(float)

    def likelihood(theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        location, log_scale = located @ theta[:split], np.clip(scaled @ theta[split:], -12, 8)
        precision = np.exp(-log_scale)
        u = (response - location) * precision
        cumulative, share = _logistic(u)
        value = flag @ (u - log_scale) - (1 + flag) @ cumulative
        pull = (1 + flag) * share - flag
        stretch = pull * u - flag
        if entry is not None:
            u_entry = (entry - location) * precision
            before, lost = _logistic(u_entry)
            value, pull, stretch = value + before.sum(), pull - lost, stretch - lost * u_entry

        def derivatives() -> tuple[Floats, Floats]:
            # A floor on the curvature keeps steps short while most rows lie far out in the tails.
            weight = np.maximum((1 + flag) * share * (1 - share), 0.3 * pull**2 / (1 + np.abs(u)))
            root = np.sqrt(weight)
            jacobian = np.hstack(
                [located * (root * precision)[:, None], scaled * (root * u)[:, None]]
            )
            information = jacobian.T @ jacobian
            information[split:, split:] += event_information
            return np.append((pull * precision) @ located, stretch @ scaled), information

        return float(value), derivatives

    event_information = scaled[event].T @ scaled[event]
    known = None if start is None else start.knobs
    return maximise_evidence(likelihood, prior, initial, known=known, tolerance=0.05)


def _logistic(u: Floats) -> tuple[Floats, Floats]:
    """The logistic law's cumulative hazard, and its cdf (which is also its hazard)."""
    small = np.exp(-np.abs(u))
    return np.maximum(u, 0) + np.log1p(small), np.where(u > 0, 1, small) / (1 + small)
