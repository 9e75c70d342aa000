"""A hazard fitted in one frame, read back on the scale of y."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.distribution.curves import cumulative_trapezoid
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.interpolation import interpolate_by_row
from cdcompare.numerics.posterior import Posterior
from cdcompare.smoothing.basis import GRID
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.uncertainty import Source, loadings
from cdcompare.spline_hazard.log_hazard import LogHazard

# Curves are read from every other point of the profiles' grid, which errs by under 0.1%.
_STRIDE = 2


@dataclass(frozen=True)
class FramedHazard:
    """Methods take rows x (k, p) and, for each, increasing knots y (k, K) from the start."""

    model: LogHazard
    posterior: Posterior

    @property
    def frame(self) -> Frame:
        return self.model.frame

    @property
    def edf(self) -> float:
        """The effective number of parameters."""
        return float(self.posterior.edf.sum()) + (self.frame.edf if self.frame.components else 0)

    def curves(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        model = self.model
        weights = loadings(self.posterior.coefficients, model.columns(x), model.widths)
        table = weights @ model.profiles[::_STRIDE].T
        table += model.offset[::_STRIDE]
        t, slope = self.frame.locate(self.frame.transform.levelled(y), x)
        hazard = interpolate_by_row(table, t)
        hazard[t < 0] += self._left_tail(t[t < 0])
        np.exp(np.minimum(hazard, 30, out=hazard), out=hazard)
        hazard *= slope
        survival = cumulative_trapezoid(hazard, y)
        np.exp(np.negative(survival, out=survival), out=survival)
        hazard *= survival
        return hazard, survival

    def sources(self, y: Floats, x: Floats, survival: Floats) -> list[Source]:
        t = np.broadcast_to(self.frame.position(y, x), y.shape)
        nearest = np.rint(t.clip(0, 1) * (GRID.size - 1)).astype(np.intp)
        profiles = self.model.profiles.take(nearest, axis=0)
        return [Source(profiles, self.model.columns(x), self.model.widths, self.posterior.root)]

    def _left_tail(self, t: Floats) -> Floats:
        """Below the axis, where no event lies, the log-hazard of the residual falls on linearly."""
        axis = self.frame.axis
        first, under = axis.residual(np.zeros(1)), axis.residual(t)
        return self.model.tail_rate * (under - first) + np.log(
            axis.slope(first) / axis.slope(under)
        )
