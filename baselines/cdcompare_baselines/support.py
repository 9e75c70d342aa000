"""Where in y an estimate lives, and how its rates there become a proper distribution."""

import numpy as np

from cdcompare.distribution.curves import cumulative_trapezoid
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import refuse_above
from cdcompare_baselines.scales import ScaledSample
from cdcompare_baselines.smoother import Smoother

MAX_GRID_POINTS = 5_000_000
_LEAST_POINTS, _LEAST_POINTS_WITH_COVARIATES = 4096, 256
# Knots past the last time, in bandwidths.
_TAIL = np.append(1e-9, np.geomspace(1e-2, 25, 255))


def grid_smoother(rows: ScaledSample, bandwidth: float) -> Smoother:
    """A smoother on a grid that is fine enough for this bandwidth, and as long as it reaches."""
    method = rows.method
    reach = method.kernel.radius * bandwidth
    bounded = rows.has_start and rows.first - 2 * reach < rows.start
    low = rows.start if bounded else rows.first - reach
    high = rows.last if rows.closed else rows.last + reach
    needed = int((high - low) / bandwidth * method.kernel.resolution + 1e-6) + 2
    refuse_above(MAX_GRID_POINTS, needed, "grid points", "Use a larger bandwidth for the response.")
    least = _LEAST_POINTS_WITH_COVARIATES if rows.categorical else _LEAST_POINTS
    edges = (method.corrected and bounded, method.corrected and rows.closed)
    return Smoother(np.linspace(low, high, max(needed, least)), method.kernel, bandwidth, edges)


class Support:
    """The scaled `points` at which rates are known, and the `knots` that they are in units of y.

    Attributes
    ----------
    start, horizon
        The range of y for which the estimate speaks.
    widening
        dy/dt at each point.
    """

    def __init__(self, rows: ScaledSample, points: Floats, bandwidth: float) -> None:
        self._method, self.points, scale = rows.method, points, rows.scales[-1]
        self._jumps = rows.jumps
        self.widening = scale.widening(points)[:, None]
        self.knots: Floats = np.array(scale.backward(points))
        self.start, self.horizon = rows.start_y if rows.has_start else -np.inf, rows.horizon
        if points[0] == rows.start:
            self.knots[0] = rows.start_y
        if rows.closed:
            self.knots[-1] = rows.sample.bulk[1]
        elif rows.sample.censored and not rows.method.corrected:
            # The published formulas need not integrate to 1.
            self.horizon = float(self.knots[-1])
        self._last_bandwidth = bandwidth * self.widening[-1, 0]
        self._has_tail = rows.method.hazard and not np.isfinite(self.horizon)
        if self._has_tail:
            self.knots = np.append(self.knots, self.knots[-1] + self._last_bandwidth * _TAIL)

    def distribution(self, rate: Floats) -> tuple[Floats, Floats]:
        """From the target on the kernel's scale, the density at the knots and the mass beyond."""
        rate = rate / self.widening
        if self._method.hazard:
            return self._from_hazard(rate)
        closed = np.isfinite(self.horizon)
        if not (closed or self._jumps):
            return rate, np.zeros(rate.shape[1])
        cumulative = self._cumulative(rate)
        if not self._method.corrected:
            rate *= cumulative <= 1 + 1e-9
        elif self._jumps:
            # η₁ soars where Ḡ runs out. Cutting that off spares the early times from rescaling.
            rate *= np.clip((1.1 - cumulative) / 0.1, 0, 1)
        return rate, np.maximum(1 - cumulative[-1], 0) * closed

    def _from_hazard(self, hazard: Floats) -> tuple[Floats, Floats]:
        if self._has_tail:
            # The data leave no mass past the last time, so the little that smoothing left decays.
            closing = np.maximum(hazard[-1], 1 / self._last_bandwidth)
            hazard = np.vstack([hazard, np.tile(closing, (_TAIL.size, 1))])
        # The knots cannot follow a survival curve that falls faster than this.
        hazard = np.minimum(hazard, 1 / np.maximum(np.gradient(self.knots), 1e-150)[:, None])
        survival = np.exp(-self._cumulative(hazard))
        return hazard * survival, survival[-1] * (not self._has_tail)

    def _cumulative(self, rate: Floats) -> Floats:
        return cumulative_trapezoid(rate.T, self.knots).T
