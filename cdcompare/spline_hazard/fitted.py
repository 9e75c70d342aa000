"""What SplineHazard returns: a mixture over frames, with analytic bands."""

import numpy as np
from scipy.special import ndtri

from cdcompare.distribution import Quantity
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.smoothing.mixture import FrameMixture
from cdcompare.spline_hazard.framed_hazard import FramedHazard

_ROWS_AT_ONCE = 16


class SplineHazardFit(FrameMixture[FramedHazard]):
    """The fit of `SplineHazard()`. `frame_weights` has the weight of each frame that was tried."""

    def facts(self) -> dict[str, float | str]:
        edf = sum(weight * part.posterior.edf.sum() for weight, part in self._parts)
        return super().facts() | {
            "degrees_of_freedom": float(edf),
            "effective_sample_size": float(self.schema.events),
        }

    def band_kind(self, quantity: Quantity) -> str:
        return "analytic"

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        """Symmetric in the log of the hazard, of the density, or of the cumulative hazard."""
        errors = np.empty(y.shape)
        for block in blocks(len(x), _ROWS_AT_ONCE):
            knots = self._response_knots(x[block])
            at_knots = self._relative_errors(quantity, knots, x[block])
            errors[block] = [np.interp(*row) for row in zip(y[block], knots, at_knots, strict=True)]
        # asinh leaves moderate errors alone, and stops large ones from growing exponentially.
        factors = np.exp(np.arcsinh(ndtri((1 + level) / 2) * errors)[..., None] * [-1, 1])
        # Where the fit sees no mass, the data still cannot rule out part of one row's.
        doubt: Floats = np.array([-0.5, 0.5]) / self.schema.n
        if quantity in ("hazard", "pdf"):
            ends: Floats = self._value(quantity, y, x)[..., None] * factors
            return np.clip(ends + doubt / self.schema.span, 0, None)
        ends = np.clip(1 - self._sf(y, x)[..., None] ** factors + doubt, 0, 1)
        survival: Floats = 1 - ends[..., ::-1]
        return ends if quantity == "cdf" else survival

    def _relative_errors(self, quantity: Quantity, y: Floats, x: Floats) -> Floats:
        """Standard errors over values, from the spread both within and between the frames."""
        weights = np.array([weight for weight, _ in self._parts]).reshape(-1, 1, 1)
        values, within = np.stack([part.spread(quantity, y, x) for _, part in self._parts], axis=1)
        mean = np.maximum((weights * values).sum(axis=0), 1e-150)
        errors: Floats = np.sqrt((weights * (within + (values - mean) ** 2)).sum(axis=0)) / mean
        return errors
