"""How good a set of bandwidths is at predicting left-out rows."""

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare_baselines.coarse import CoarseSample

# Added to the estimate, as a share of its typical value, so that one stray row cannot decide.
_FLOOR = 0.05


class CrossValidation:
    """The leave-one-out log-likelihood Σᵢ [δᵢ log η̂₋ᵢ(Zᵢ | Xᵢ) − ∫ η̂(y | Xᵢ) Qᵢ(y) dy].

    Qᵢ is row i's exposure: being at risk for a hazard, and Ḡ(y | Xᵢ) for a density. Ḡ is estimated
    at the `pilot` bandwidths.
    """

    def __init__(self, coarse: CoarseSample, pilot: Floats) -> None:
        self._coarse = coarse
        if coarse.method.hazard:
            exposure = coarse.exposure(coarse.events, coarse.exits)
        else:
            weights, _, pooled = coarse.pooled(pilot)
            exposure = pooled * (coarse.sizes / (coarse.sizes @ weights))
        self._exposure = exposure * coarse.widths
        typical = np.vdot(coarse.events, coarse.estimate(pilot)) / max(coarse.events.sum(), 1)
        self._floor = _FLOOR * typical or 1.0
        self._with_events = np.nonzero(coarse.events)

    def __call__(self, bandwidths: Floats) -> float:
        coarse, (node, cell) = self._coarse, self._with_events
        weights, _, exposure = coarse.pooled(bandwidths)
        estimate, events = coarse.estimate(bandwidths), coarse.events[node, cell]
        peak = coarse.smoother(bandwidths[-1]).own_weight[node, 0]
        own = peak / exposure[node, cell]
        total = np.maximum(coarse.sizes @ weights, 2)[cell]
        left_out = np.maximum(estimate[node, cell] - own, 0) * total / (total - 1)
        # The second term keeps the score proper although the floor is added.
        expected = estimate - self._floor * np.log(estimate + self._floor)
        return float(events @ np.log(left_out + self._floor) - np.vdot(self._exposure, expected))
