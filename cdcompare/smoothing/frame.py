"""One frame: the residual u = (T(y) − m(x))/s(x), and its position t on a bounded axis."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.laplace import Posterior
from cdcompare.smoothing.gap import ClosedGap
from cdcompare.smoothing.regression import LOGISTIC_SD
from cdcompare.smoothing.terms import Effects

_MARGIN = 0.1
_WARP = 2.5


def centre_and_spread(values: Floats) -> tuple[float, float]:
    """The median, and a robust match for the standard deviation."""
    ordered = np.sort(values)
    tenth, quarter = ordered.size // 10, ordered.size // 4
    wide, narrow = ordered[-1 - tenth] - ordered[tenth], ordered[-1 - quarter] - ordered[quarter]
    spread = min(wide / 2.56, narrow / 1.2) or ordered.std() or 1.0
    return float(ordered[ordered.size // 2]), float(spread)


@dataclass(frozen=True)
class Transform:
    """T(y), standardised: y, log(y − `origin`) stopped at `floor`, or y with a `gap` closed."""

    centre: float = 0.0
    spread: float = 1.0
    origin: float | None = None
    floor: float = 0.0
    gap: ClosedGap | None = None

    def __call__(self, y: Floats) -> Floats:
        if self.origin is not None:
            y = np.log(np.maximum(y - self.origin, self.floor))
        if self.gap is not None:
            y = self.gap(y)
        return (y - self.centre) / self.spread

    def inverse(self, value: Floats) -> Floats:
        plain = self.centre + self.spread * value
        if self.gap is not None:
            return self.gap.inverse(plain)
        return plain if self.origin is None else self.origin + np.exp(np.minimum(plain, 200))

    def slope(self, y: Floats) -> Floats:
        if self.gap is not None:
            return self.gap.slope(y) / self.spread
        if self.origin is None:
            return np.full(y.shape, 1 / self.spread)
        distance: Floats = np.maximum(y - self.origin, self.floor)
        return 1 / (self.spread * distance)


@dataclass(frozen=True)
class Axis:
    """Maps residuals to t, with the data inside [0, 1]. Long tails are drawn in by asinh."""

    centre: float
    width: float
    low: float
    span: float

    @classmethod
    def around(cls, typical: Floats, least: float, most: float, bound: float) -> Axis:
        """An axis for residuals from `least` to `most`, with a margin that stops at `bound`."""
        centre, spread = centre_and_spread(typical)
        width = _WARP * spread
        low, high, stop = np.arcsinh((np.array([least, most, bound]) - centre) / width)
        margin = _MARGIN * max(high - low, 0.1)
        low = max(low - margin, min(stop, low))
        return cls(centre, width, low, high + margin - low)

    def position(self, u: Floats) -> Floats:
        return (np.arcsinh((u - self.centre) / self.width) - self.low) / self.span

    def residual(self, t: Floats) -> Floats:
        return self.centre + self.width * np.sinh(self.low + self.span * t)

    def slope(self, u: Floats) -> Floats:
        """dt/du."""
        return 1 / (self.span * np.sqrt(self.width**2 + (u - self.centre) ** 2))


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
        """The intercept of log s, and its effects if it has any."""
        fitted = np.empty(0) if self.regression is None else self.regression.coefficients
        return fitted[1 + self.effects.owner.size :]

    @property
    def scale_varies(self) -> bool:
        """Whether s depends on x."""
        return self.scale_coefficients.size > 1

    @property
    def edf(self) -> float:
        """The effective number of parameters, counting a location and a scale in any case."""
        return 2.0 if self.regression is None else float(self.regression.edf.sum())

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """m and s as columns, with one row for each row of x or a single row for them all."""
        log_scale = self._function(self.scale_coefficients, x).clip(-12.0, 8.0)
        unit = 1.0 if self.regression is None else LOGISTIC_SD
        return self._function(self.location_coefficients, x), unit * np.exp(log_scale)

    def _function(self, coefficients: Floats, x: Floats) -> Floats:
        if coefficients.size <= 1:
            return np.full((1, 1), coefficients.sum())
        varying = self.effects.combine(coefficients[1:], x)[:, None]
        return float(coefficients[0]) + varying


@dataclass(frozen=True)
class Frame:
    """A coordinate for the response. Methods take y or t of shape (k, m) and x of shape (k, p).

    `log_evidence` is that of the frame's own regression, as a density of y: a quick guide to which
    frames are worth a fit. It is None for a frame that has no regression.
    """

    name: str
    transform: Transform
    placement: Placement
    axis: Axis
    log_evidence: float | None

    def residual(self, y: Floats, x: Floats) -> Floats:
        location, scale = self.placement(x)
        return (self.transform(y) - location) / scale

    def position(self, y: Floats, x: Floats) -> Floats:
        return self.axis.position(self.residual(y, x))

    def locate(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The position t, and dt/dy."""
        location, scale = self.placement(x)
        u = (self.transform(y) - location) / scale
        return self.axis.position(u), self.axis.slope(u) * self.transform.slope(y) / scale

    def response(self, t: Floats, x: Floats) -> Floats:
        """The inverse of `position`."""
        location, scale = self.placement(x)
        y = self.transform.inverse(location + scale * self.axis.residual(t))
        return np.broadcast_to(y, (len(x), y.shape[1]))
