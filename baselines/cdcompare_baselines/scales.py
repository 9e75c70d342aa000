"""The scales on which the kernels work, and the rows as the kernels see them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from cdcompare.censoring.weights import censoring_weights
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.numerics.scales import Asinh
from cdcompare_baselines.kernels import Formula

# Far rows keep this weight, so that a local risk set never empties before the last time.
_LEAST_LOG_WEIGHT = -28.0
_WHOLE_MASS = 0.98


@dataclass(frozen=True)
class Scale(Asinh):
    """A kernel of fixed bandwidth on this scale has it at the centre, and widens in the tails."""

    quartiles: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def suited_to(cls, ordered: Floats, span: float, long_tailed: float) -> Scale:
        """The values' own scale, unless their `span` is `long_tailed` interquartile ranges."""
        first, median, third = ordered[np.arange(1, 4) * ordered.size // 4]
        width = max(2 * min(median - first, third - median), (third - first) / 4)
        short = first == third or span < long_tailed * (third - first) * (1 + 1e-9)
        return cls(median, None if short else width, (first, third))

    def spread(self, scaled: Floats) -> float:
        """A standard deviation of the scaled values that their tails cannot inflate."""
        robust = np.ptp(self.forward(np.array(self.quartiles))) / 1.349
        return float(min(scaled.std(), robust or np.inf)) or 1.0


class ScaledSample:
    """A sample on the kernels' scales: one for each covariate, and lastly one for the response.

    An outlying response is moved to the end of the bulk and censored there.

    Attributes
    ----------
    ordered
        Each scaled column, sorted.
    low_outliers
        Which rows lay below the bulk.
    entries
        The rows that entered late, and `entry_times` when.
    start
        The edge before which the sample says nothing; it may be −∞.
    first, last
        The ends of the bulk.
    has_start
        Whether the estimate stops at `start`, or spills over it.
    uses_risk
        Whether Q varies with time; `jumps` if the estimate then jumps with it.
    steadies
        Whether small risk sets of early entries are raised.
    closed
        Whether the data stop at `last` although the target goes on.
    """

    def __init__(
        self, sample: Sample, method: Formula, scale_for: Callable[[int, Floats], Scale]
    ) -> None:
        """`scale_for(j, ordered)` is the scale of column j, given its sorted values."""
        ordered = [np.sort(values) for values in (*sample.design.T, sample.y)]
        scales = tuple(scale_for(j, values) for j, values in enumerate(ordered))
        self.sample, self.scales, self.method = sample, scales, method
        self.categorical = [covariate.levels is not None for covariate in sample.covariates]
        self.x = self.scale_design(sample.design)
        low, high = sample.bulk
        forward = scales[-1].forward
        self.low_outliers: Bools = sample.y < low
        outlying = self.low_outliers | (sample.y > high)
        self.event: Bools = sample.event & ~outlying
        self.y: Floats = forward(np.clip(sample.y, low, high) if outlying.any() else sample.y)
        np.clip(ordered[-1], low, high, out=ordered[-1])
        self.ordered = [s.forward(values) for s, values in zip(scales, ordered, strict=True)]
        start = sample.lower
        self.entries, self.entry_times = np.empty(0, dtype=np.intp), np.empty(0)
        if sample.risk_start is not None:
            start = max(start, float(sample.risk_start.min()))
            self.entries = np.flatnonzero(sample.risk_start > start)
            self.entry_times = forward(np.minimum(sample.risk_start[self.entries], high))
        self.start_y = float(low if self.low_outliers.any() else start)
        self.start, self.first, self.last = forward(np.array([self.start_y, low, high]))
        self.horizon = sample.horizon
        self.event_weights: Bools | Floats = self.event
        if method.form == "nadaraya_watson" and sample.censored:
            weights = censoring_weights(sample)
            self.event_weights = weights * self.event
            # Where follow-up is short at some x only, the weights leave mass that has no place.
            if (weights.sum() + weights.max()) / sample.n < _WHOLE_MASS:
                self.horizon = high
        self.has_start = method.corrected or bool(self.low_outliers.any())
        self.uses_risk = method.hazard or (sample.censored and method.form != "nadaraya_watson")
        self.jumps = self.uses_risk and method.form == "eta1"
        self.steadies = method.corrected and self.entries.size > 0
        self.closed = method.hazard or bool(np.isfinite(self.horizon))

    def with_sample(self, sample: Sample) -> ScaledSample:
        """Other rows, on the same scales."""
        return ScaledSample(sample, self.method, lambda j, _: self.scales[j])

    def scale_design(self, design: Floats) -> Floats:
        if all(scale.width is None for scale in self.scales[:-1]):
            return design
        columns = [scale.forward(v) for scale, v in zip(self.scales, design.T, strict=False)]
        return np.column_stack(columns)

    def weights(self, cells: Floats, x: Floats, bandwidths: Floats) -> Floats:
        """The (cells, k) product-kernel weights at each scaled row of x. The largest is 1."""
        factors = (self.log_weights(j, cells, x, h) for j, h in enumerate(bandwidths[:-1]))
        return relative_weights(reduce(iadd, factors) if x.size else np.zeros((len(cells), len(x))))

    def log_weights(self, j: int, cells: Floats, x: Floats, bandwidth: float) -> Floats:
        """The log of covariate j's factor in the weights."""
        if self.categorical[j]:
            return np.where(cells[:, j, None] == x[:, j], 0, np.log(bandwidth))
        return self.method.kernel.log_weight(cells[:, j, None] / bandwidth - x[:, j] / bandwidth)


def relative_weights(logs: Floats) -> Floats:
    """exp(logs), in place, with each column scaled to a largest value of 1."""
    logs -= logs.max(axis=0)
    return np.exp(np.maximum(logs, _LEAST_LOG_WEIGHT, out=logs), out=logs)
