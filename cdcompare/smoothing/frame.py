"""One frame: the residual u = (T(y) − m(x))/s(x), and its position t on a bounded axis."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.interpolation import search_rows
from cdcompare.numerics.posterior import Posterior
from cdcompare.numerics.scales import Asinh
from cdcompare.smoothing.components import Components
from cdcompare.smoothing.effects import Effects
from cdcompare.smoothing.regression import LOG_SCALES, LOGISTIC_SD, spent_on_location
from cdcompare.smoothing.transforms import Transform, centre_and_spread

# The axis is linear within this many spreads of its centre, and has this margin past the data.
_LINEAR_SPREADS, _MARGIN = 2.5, 0.1


@dataclass(frozen=True)
class Axis:
    """Maps residuals to t, with the data inside [0, 1]. Long tails are drawn in."""

    scale: Asinh
    low: float
    span: float

    @classmethod
    def around(cls, typical: Floats, least: float, most: float, bound: float) -> Axis:
        """An axis for residuals from `least` to `most`, with a margin that stops at `bound`."""
        centre, spread = centre_and_spread(typical)
        scale = Asinh(centre, _LINEAR_SPREADS * spread)
        low, high, stop = scale.forward(np.array([least, most, bound]))
        margin = _MARGIN * max(high - low, 0.1 * _LINEAR_SPREADS * spread)
        low = max(low - margin, min(stop, low))
        return cls(scale, low, high + margin - low)

    @property
    def width(self) -> float:
        return self.scale.width or 1.0

    def position(self, u: Floats) -> Floats:
        return np.asarray((self.scale.forward(u) - self.low) / self.span)

    def residual(self, t: Floats) -> Floats:
        return np.asarray(self.scale.backward(self.low + self.span * t))

    def slope(self, u: Floats) -> Floats:
        """dt/du."""
        return self.width / (self.span * np.sqrt(self.width**2 + (u - self.scale.centre) ** 2))


@dataclass(frozen=True)
class Placement:
    """m(x) and s(x), scaled so that the residual has a standard deviation near 1.

    Without a regression, m is 0 and s is 1.
    """

    effects: Effects
    regression: Posterior | None = None

    @property
    def location_coefficients(self) -> Floats:
        """The intercept and the effects of m; empty without a regression."""
        fitted = np.empty(0) if self.regression is None else self.regression.coefficients
        return fitted[: 1 + self.effects.owner.size]

    @property
    def scale_coefficients(self) -> Floats:
        """The intercept of log s, and its leading effects if it has any."""
        fitted = np.empty(0) if self.regression is None else self.regression.coefficients
        return fitted[1 + self.effects.owner.size :]

    @property
    def scale_varies(self) -> bool:
        """Whether s depends on x."""
        return self.scale_coefficients.size > 1

    @property
    def scale_regressors(self) -> np.ndarray:
        """The rows of the effects' regressors that log s takes."""
        return self.effects.scale_regressors[: self.scale_coefficients.size]

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """m and s as columns, with one row for each row of x or a single row for them all."""
        if self.regression is None:
            return np.zeros((1, 1)), np.ones((1, 1))
        return self._function(self.location_coefficients, x), self.scale(x)

    def scale(self, x: Floats) -> Floats:
        if self.regression is None:
            return np.ones((1, 1))
        coefficients = np.zeros(1 + self.effects.owner.size)
        coefficients[self.scale_regressors] = self.scale_coefficients
        scale: Floats = LOGISTIC_SD * np.exp(self._function(coefficients, x).clip(*LOG_SCALES))
        return scale

    def _function(self, coefficients: Floats, x: Floats) -> Floats:
        if not coefficients[1:].any():
            return np.full((1, 1), coefficients[0])
        return float(coefficients[0]) + self.effects.combine(coefficients[1:], x)[:, None]


@dataclass(frozen=True)
class Frame:
    """A coordinate for the response. Methods take y or t of shape (k, m) and k rows of the design.

    With `components`, the residual is the normal score of T(y) under that mixture.
    `log_evidence` is that of the frame's own regression, as a density of y: a quick guide to which
    frames are worth a fit. It is None for a frame that has no regression.
    """

    name: str
    transform: Transform
    placement: Placement
    axis: Axis
    log_evidence: float | None
    components: Components | None = None

    @property
    def effects(self) -> Effects:
        return self.placement.effects

    @property
    def plain(self) -> bool:
        """Whether the frame is the same at every x."""
        return self.log_evidence is None

    @property
    def edf(self) -> float:
        """The effective number of parameters, counting a location and a scale in any case."""
        fit = self.placement.regression if self.components is None else self.components.posterior
        return 2.0 if fit is None else float(fit.edf.sum())

    def widened(self, edf: Floats, events: float) -> Frame:
        """This frame with the scale of new rows' residuals, which the fitted ones understate.

        `edf` starts with those of the location's effects. With a share h of the degrees of freedom
        spent, the two kinds of residual have variances of 1 + h and 1 − h.
        """
        placement = self.placement
        if placement.regression is None:
            return self
        spent = spent_on_location(edf[: self.effects.owner.size], events)
        coefficients = placement.regression.coefficients.copy()
        coefficients[placement.location_coefficients.size] -= np.log1p(-spent / events)
        regression = replace(placement.regression, coefficients=coefficients)
        return replace(self, placement=replace(placement, regression=regression))

    def residual(self, y: Floats, x: Floats) -> Floats:
        if self.components is not None:
            return self.components.normal_score(self.transform(y), x)
        return self._residual_and_slope(y, x)[0]

    def _residual_and_slope(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """u, and du/dT."""
        if self.components is not None:
            return self.components.residual(self.transform(y), x)
        location, scale = self.placement(x)
        return (self.transform(y) - location) / scale, 1 / scale

    def position(self, y: Floats, x: Floats) -> Floats:
        return self.axis.position(self.residual(y, x))

    def locate(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The position t, and dt/dy."""
        u, slope = self._residual_and_slope(y, x)
        return self.axis.position(u), self.axis.slope(u) * self.transform.slope(y) * slope

    def response(self, t: Floats, x: Floats) -> Floats:
        """The inverse of `position`; for a mixture, to the nearest of its knots."""
        u = self.axis.residual(t)
        if self.components is not None:
            knots = self.components.knots(x)
            found = search_rows(self.components.normal_score(knots, x)[:, :-1], u)
            return self.transform.inverse(np.take_along_axis(knots, found, axis=1))
        location, scale = self.placement(x)
        y = self.transform.inverse(location + scale * u)
        return np.broadcast_to(y, (len(x), y.shape[1]))
