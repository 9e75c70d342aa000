"""The estimate in one frame: a parametric reference, times a series in v = F₀(residual)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.laplace import covariance
from cdcompare.projection.adaptive.averaging import Models, models_for
from cdcompare.projection.adaptive.bins import Bins
from cdcompare.projection.adaptive.imputation import survivors
from cdcompare.projection.adaptive.space import Space
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.reference import ReferenceLaw

_NUDGE = 0.05


@dataclass(frozen=True)
class Series:
    """The density of y is that of the reference times 1 + Σ aⱼₖ φⱼ(x) ψₖ(v), made positive.

    Attributes
    ----------
    estimates
        The minimiser of the contrast, before shrinkage.
    errors
        Its standard errors.
    shrinkage
        Each coefficient's factor, averaged over the models.
    """

    frame: Frame
    reference: ReferenceLaw
    space: Space
    bins: Bins
    estimates: Floats
    errors: Floats
    shrinkage: Floats

    @property
    def edf(self) -> float:
        """The effective number of parameters, the frame's included."""
        terms = np.sum(self.shrinkage @ self.bins.functions.any(axis=1))
        return self.frame.placement.edf + float(terms)

    def density(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The density at each row's increasing values of y, and the mass past the last."""
        t, slope = self.frame.locate(y, x)
        v, reference_density = self.reference(t)
        ratios = self._ratios(self.space(x))
        density = self.bins.interpolate(ratios, v) * reference_density * slope
        return density, np.maximum(self.bins.integral_past(ratios, v[:, -1:])[:, 0], 0)

    def block(self, index: int) -> tuple[Models, Floats]:
        """The models of a block of the space, with its coefficients over their errors."""
        rows, orders = self.space.blocks[index]
        return models_for(orders, self.estimates.shape[1]), self.estimates[rows] / self.errors[rows]

    def spread(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The density and the survival function, (2, k, m), and their covariance, (2, 2, k, m)."""
        phi, (t, slope) = self.space(x), self.frame.locate(y, x)
        v, reference_density = self.reference(t)
        ratios = self._ratios(phi)
        density = self.bins.interpolate(ratios, v) * reference_density * slope
        values = np.stack([density, self.bins.integral_past(ratios, v)])

        masses = self.bins.functions * self.bins.widths
        terms = np.stack([self.bins.functions, survivors(masses) - masses / 2])
        tables = phi**2 @ self._variances() @ (terms[:, None] * terms)
        series = np.array([[self.bins.interpolate(table, v) for table in row] for row in tables])
        factors = np.stack(np.broadcast_arrays(reference_density * slope, np.ones(v.shape)))
        placing = self._placement_spread(ratios, t, slope, density, x)
        return values, series * factors[:, None] * factors + placing

    def _ratios(self, phi: Floats) -> Floats:
        return self.bins.ratios(phi @ (self.estimates * self.shrinkage))

    def _variances(self) -> Floats:
        """The coefficients' posterior variances, with the reference's own error among them."""
        blocks = map(self.block, range(len(self.space.blocks)))
        shares = np.vstack([models.variance(z) for models, z in blocks])
        # Fitting the reference spends the first terms: location, scale and, in part, shape.
        own = float(self.frame.placement.regression is None)
        shares[0, :5] = np.maximum(shares[0, :5], [own, own, own, 1, 0.5])
        return shares * self.errors**2

    def _placement_spread(
        self, ratios: Floats, t: Floats, slope: Floats, density: Floats, x: Floats
    ) -> Floats:
        """What the errors of m(x) and log s(x) add to the covariance, by the delta method."""
        placement, axis = self.frame.placement, self.frame.axis
        if placement.regression is None:
            return np.zeros(1)

        def residual_density(u: Floats) -> Floats:
            v, reference_density = self.reference(axis.position(u))
            return self.bins.interpolate(ratios, v) * reference_density * axis.slope(u)

        u = axis.residual(t)
        jacobian = slope / axis.slope(u)
        level = density / jacobian
        fall = (residual_density(u - _NUDGE) - residual_density(u + _NUDGE)) / (2 * _NUDGE)
        by_location = np.stack([fall * jacobian, level])
        by_scale = np.stack([(fall * u - level) * jacobian, level * u])

        terms = placement.effects.regressors(x).T
        located, scaled = terms / placement(x)[1], terms[:, : placement.scale_coefficients.size]
        split = located.shape[1]
        joint = covariance(placement.regression.information, placement.regression.prior_variance)
        moves = (by_location, located, slice(split)), (by_scale, scaled, slice(split, None))
        total = sum(
            one[:, None] * other * np.sum(left @ joint[rows, columns] * right, axis=1)[:, None]
            for one, left, rows in moves
            for other, right, columns in moves
        )
        return np.asarray(total)
