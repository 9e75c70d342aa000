"""What the default projection returns: a mixture over frames, with its bands and its selection."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from cdcompare.censoring.weights import CensoringModel, censoring_weights, effective_sample_size
from cdcompare.data.sample import Sample
from cdcompare.distribution import Quantity
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.spelling import suggest
from cdcompare.projection.adaptive.series import Series
from cdcompare.protocol import Estimator
from cdcompare.smoothing.mixture import FrameMixture
from cdcompare.smoothing.rows import Rows

if TYPE_CHECKING:
    import xarray as xr


class ProjectionFit(FrameMixture[Series]):
    """The fit of `AdaptiveProjection()`.

    Attributes
    ----------
    frame_weights
        The weight of each frame that was tried.
    censoring
        The model of Ḡ(t | x), with the test of `dependence` that chose it.
    """

    # The series has fewer bins than this table has knots, so a finer one would add nothing.
    _table_fineness = 7

    def __init__(
        self,
        data: Sample,
        estimator: Estimator,
        rows: Rows,
        fits: Sequence[Series],
        weights: Floats,
        censoring: CensoringModel,
    ) -> None:
        super().__init__(data, estimator, rows, fits, weights)
        self.censoring = censoring
        self._fits = fits

    @cached_property
    def weights(self) -> Floats:
        """δ/Ḡ(Z− | x) for each row of `data`."""
        return censoring_weights(self.data)

    @property
    def selection(self) -> xr.Dataset:
        """`selection_for` the first covariate or, if there is none, for the law itself."""
        return self.selection_for(
            self.schema.covariates[0].name if self.schema.covariates else None
        )

    def selection_for(self, covariate: str | None) -> xr.Dataset:
        """The models for a covariate's terms or, given None, for the terms free of x.

        By frame, D₁ and D₂: the `contrast`, `penalty` and `criterion` at the best strength, in
        units of a coefficient's variance, and the `weight` in the average, which sums to 1.
        """
        import xarray as xr

        names = [None, *(covariate.name for covariate in self.schema.covariates)]
        if covariate not in names:
            raise ValueError(
                f"No covariate {covariate!r}. {suggest(str(covariate), map(str, names))}"
            )
        tables = []
        for series in self._fits:
            models, z = series.block(names.index(covariate))
            contrast, penalty = map(models.by_dimensions, (models.contrast(z), models.penalty))
            best = (contrast + penalty).argmin(axis=0)[None]
            contrast, penalty = (
                np.take_along_axis(a, best, axis=0)[0] for a in (contrast, penalty)
            )
            weight = models.by_dimensions(models.weights(z)).sum(axis=0)
            weight *= self.frame_weights[series.frame.name]
            tables.append([contrast, penalty, contrast + penalty, weight])
        dims = "frame", "dimension_x", "dimension_y"
        values = zip(
            ("contrast", "penalty", "criterion", "weight"), np.swapaxes(tables, 0, 1), strict=True
        )
        coords = dict(zip(dims, (list(self.frame_weights), *models.dimensions), strict=True))
        return xr.Dataset({name: (dims, table) for name, table in values}, coords)

    def facts(self) -> dict[str, float | str]:
        lead = self._parts[0][1]
        blocks = [lead.block(index) for index in range(len(lead.space.blocks))]
        across, along = np.max([models.mean_dimensions(z) for models, z in blocks], axis=0)
        return super().facts() | {
            "start": lead.reference.law,
            "dimension_x": float(across),
            "dimension_y": float(along),
            "degrees_of_freedom": sum(weight * part.edf for weight, part in self._parts),
            "censoring_weights": "by x" if self.censoring.depends_on_x else "pooled",
            "effective_sample_size": effective_sample_size(self.weights),
        }

    def band_kind(self, quantity: Quantity) -> str:
        return "analytic"

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        centre = np.stack([self._pdf(y, x), self._sf(y, x)])
        spread = np.zeros((2, *centre.shape))
        for weight, part in self._parts:
            values, within = part.spread(y, x)
            spread += weight * (within + (values - centre)[:, None] * (values - centre))
        z, (density, survival) = ndtri((1 + level) / 2), centre
        # Two rows' worth of doubt remain where the fit sees no mass at all.
        row = np.full(y.shape, 2 / self.schema.n)
        if quantity in ("sf", "cdf"):
            value, variance, top = survival if quantity == "sf" else 1 - survival, spread[1, 1], 1.0
        else:
            value, variance, top = density, spread[0, 0], np.inf
            row /= self.schema.span
        if quantity == "hazard":
            survival = np.where(survival > 1e-100, survival, np.nan)
            value, row = density / survival, row / survival
            variance = (variance - 2 * value * spread[0, 1] + value**2 * spread[1, 1]) / survival**2
        margin = z * np.sqrt(np.maximum(variance, 0) + row**2)
        ends: Floats = np.clip(np.stack([value - margin, value + margin], axis=-1), 0, top)
        return ends
