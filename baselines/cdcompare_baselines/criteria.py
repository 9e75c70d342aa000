"""How good a set of bandwidths is: in predicting left-out rows, and in keeping to Kaplan–Meier."""

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare_baselines.coarse import CoarseSample
from cdcompare_baselines.risk import at_risk

# A mean survival curve may stray from Kaplan–Meier by this many Greenwood errors, or by the gap.
# All the rows at once are a far stricter test than a third of them, so they get a wider gap.
_GREENWOOD_ERRORS, _HARMLESS_GAP, _HARMLESS_GAP_ALONE = 2.3, 0.01, 0.03
_LEAST_ROWS = 4
# In corridors. Narrowing the kernel to follow a larger jump would make a false mode of it.
_LARGE_HEAP = 1.5
# The first and last events say little about bias, since Greenwood's error vanishes there.
_ENDS = 0.05
# Added to the estimate, as a share of its typical value, so that one stray row cannot decide.
# With no covariate more is added, or the places where the target is near zero would decide.
_DEFENCE, _DEFENCE_ALONE = 0.05, 1.0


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
        self._floor = (_DEFENCE if coarse.rows.categorical else _DEFENCE_ALONE) * typical or 1.0
        self._pilot_peak = coarse.smoother(pilot[-1]).own_weight[:, 0]
        self._with_events = np.nonzero(coarse.events)

    def __call__(self, bandwidths: Floats) -> float:
        coarse, (node, cell) = self._coarse, self._with_events
        weights, _, exposure = coarse.pooled(bandwidths)
        estimate, events = coarse.estimate(bandwidths), coarse.events[node, cell]
        peak = coarse.smoother(bandwidths[-1]).own_weight[node, 0]
        own = peak / exposure[node, cell]
        if coarse.heaped.any():
            # Rows of a heap predict each other no better than at the pilot, or zero would be best.
            others = np.maximum(coarse.pooled_heaps(bandwidths)[node, cell] - 1, 0)
            heaped = coarse.heaped[node, cell] / events
            own *= 1 + others * heaped * np.maximum(1 - self._pilot_peak[node] / peak, 0)
        total = np.maximum(coarse.sizes @ weights, 2)[cell]
        left_out = np.maximum(estimate[node, cell] - own, 0) * total / (total - 1)
        # The second term keeps the score proper although the floor is added.
        expected = estimate - self._floor * np.log(estimate + self._floor)
        return float(events @ np.log(left_out + self._floor) - np.vdot(self._exposure, expected))


class Discrepancy:
    """How far the mean survival in bands of x strays from Kaplan–Meier, against a corridor.

    The bands are the thirds, or the categories, of a lone covariate. At 1 it touches the edge.
    """

    def __init__(self, coarse: CoarseSample) -> None:
        self._coarse = coarse
        self._bands = bands = _bands(coarse)
        events, exits = coarse.events @ bands, coarse.exits @ bands
        risk = np.maximum(at_risk(exits)[:-1] - (exits - events) / 2, np.maximum(events, 1))
        self._curve = np.cumprod(1 - events / risk, axis=0)
        greenwood = np.cumsum(events / (risk * np.maximum(risk - events, 1)), axis=0)
        harmless = _HARMLESS_GAP if coarse.rows.categorical else _HARMLESS_GAP_ALONE
        self._corridor = np.maximum(_GREENWOOD_ERRORS * self._curve * np.sqrt(greenwood), harmless)
        seen = np.cumsum(events, axis=0)
        inner = np.minimum(seen, seen[-1] - seen + events) >= np.maximum(
            _ENDS * seen[-1], _LEAST_ROWS
        )
        self._judged = inner & (risk >= _LEAST_ROWS) & (self._curve > 0)
        jumps = self._curve * (coarse.heaped @ bands) / risk
        self._heaps = jumps * (jumps > _LARGE_HEAP * self._corridor)
        self._shares = bands * coarse.sizes[:, None] / (coarse.sizes @ bands)

    def __call__(self, bandwidths: Floats) -> float:
        coarse = self._coarse
        masses = coarse.estimate(bandwidths) * coarse.widths
        cumulative = np.cumsum(masses, axis=0)
        survival = np.exp(-cumulative) if coarse.method.hazard else np.maximum(1 - cumulative, 0)
        gaps = np.abs(survival @ self._shares - self._curve)
        if self._heaps.any():
            # No smooth curve follows the jump at a heap.
            smooth = coarse.smoother(bandwidths[-1])
            gaps -= np.minimum(smooth(self._heaps) / smooth.own_weight, self._heaps.max(axis=0)) / 2
        return float(np.max(gaps / self._corridor, where=self._judged, initial=0))


def _bands(coarse: CoarseSample) -> Floats:
    """A (cells, bands) matrix of zeros and ones."""
    if coarse.rows.categorical != [False]:
        return np.eye(len(coarse.cells))
    third = 3 * (np.cumsum(coarse.sizes) - coarse.sizes / 2) // coarse.sizes.sum()
    return np.where(third[:, None] == np.unique(third), 1.0, 0.0)
