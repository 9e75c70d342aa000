"""The estimate in one frame: a parametric reference, times a series in v = F₀(residual)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.projection.adaptive.averaging import Models
from cdcompare.projection.adaptive.bins import Bins
from cdcompare.projection.adaptive.imputation import survivors
from cdcompare.projection.adaptive.space import Space
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.reference import ReferenceLaw
from cdcompare.smoothing.uncertainty import Source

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
        return self.frame.edf + float(np.sum(self.shrinkage @ self.bins.functions.any(axis=1)))

    def widened(self, events: float) -> Series:
        """This series for new rows, whose residuals are larger than the fitted ones."""
        if (regression := self.frame.placement.regression) is None:
            return self
        return replace(self, frame=self.frame.widened(regression.edf[1:], events))

    def curves(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The density and the survival function at each row's increasing values of y."""
        t, slope = self.frame.locate(self.frame.transform.levelled(y), x)
        v, reference_density = self.reference(t)
        ratios = self._ratios(self.space(x))
        density = self.bins.interpolate(ratios, v) * reference_density * slope
        return density, np.maximum(self.bins.integral_past(ratios, v), 0)

    def block(self, index: int) -> tuple[Models, Floats]:
        """The models of a block of the space, with its coefficients over their errors."""
        rows, orders = self.space.blocks[index]
        return self.space.models(orders, self.estimates.shape[1]), self.estimates[
            rows
        ] / self.errors[rows]

    def sources(self, y: Floats, x: Floats, survival: Floats) -> list[Source]:
        """The errors of the series and, by the delta method, of m(x) and log s(x)."""
        phi, t = self.space(x), self.frame.position(y, x)
        v, ratios, bins = self.reference(t)[0], self._ratios(phi), self.bins
        height, left = bins.interpolate(ratios, v), np.maximum(bins.integral_past(ratios, v), 1e-12)
        functions, masses = bins.functions, bins.functions * bins.widths
        cell = np.where(v > bins.top, bins.widths.size - 1, bins.place(v).astype(np.intp))
        later = (survivors(masses) - masses / 2) / (survivors(bins.widths) - bins.widths / 2)
        profiles = (
            functions.T[cell] / height[..., None] - later.T[cell] * ((1 - v) / left)[..., None]
        )
        sources = [Source(profiles, [phi.T], [len(functions)], np.sqrt(self._variances).ravel())]
        placement, axis = self.frame.placement, self.frame.axis
        if placement.regression is None:
            return sources

        def log_hazard(u: Floats) -> Floats:
            v, density = self.reference(axis.position(u))
            hazard = bins.interpolate(ratios, v) * density * axis.slope(u) + 1e-300
            return np.log(hazard / np.maximum(bins.integral_past(ratios, v), 1e-12))

        u = axis.residual(t)
        rise = np.clip((log_hazard(u + _NUDGE) - log_hazard(u - _NUDGE)) / (2 * _NUDGE), -10, 10)
        regressors = self.frame.effects.regressors(x)
        columns = [regressors / placement.scale(x).T, regressors[placement.scale_regressors]]
        moves = np.stack([-rise, -1 - u * rise], axis=-1)
        return [*sources, Source(moves, columns, [1, 1], placement.regression.root)]

    def _ratios(self, phi: Floats) -> Floats:
        return self.bins.ratios(phi @ (self.estimates * self.shrinkage))

    @cached_property
    def _variances(self) -> Floats:
        """The coefficients' posterior variances, with the reference's own error among them."""
        blocks = map(self.block, range(len(self.space.blocks)))
        shares = np.vstack([models.variance(z) for models, z in blocks])
        # Fitting the reference spends the first terms: location, scale and, in part, shape.
        own = float(self.frame.plain)
        shares[0, :5] = np.maximum(shares[0, :5], [own, own, own, 1, 0.5])
        return shares * self.errors**2
