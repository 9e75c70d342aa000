"""What the default projection returns: a mixture over frames, with its bands and its selection."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cdcompare.censoring.weights import CensoringModel, censoring_weights, effective_sample_size
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.spelling import suggest
from cdcompare.projection.adaptive.series import Series
from cdcompare.protocol import Estimator
from cdcompare.smoothing.average import FrameAverage
from cdcompare.smoothing.choice import FrameChoice

if TYPE_CHECKING:
    import xarray as xr


class ProjectionFit(FrameAverage[Series]):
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
        choice: FrameChoice,
        fits: Sequence[Series],
        weights: Floats,
        censoring: CensoringModel,
    ) -> None:
        super().__init__(data, estimator, choice, fits, weights)
        self.censoring, self._weighted_by_x = censoring, censoring.depends_on_x
        self._fits = fits

    @cached_property
    def weights(self) -> Floats:
        """δ/Ḡ(Z− | x) for each row of `data`."""
        return censoring_weights(self.data)

    @cached_property
    def _effective_rows(self) -> float:
        return effective_sample_size(self.weights) * self._rows_worth / self.schema.n

    @property
    def selection(self) -> xr.Dataset:
        """`selection_for` the first covariate in the series or, failing that, the law itself."""
        own = [j for j in self._fits[0].space.columns if j < len(self.schema.covariates)]
        return self.selection_for(self.schema.names[own[0]] if own else None)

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
        columns = [None, *self._fits[0].space.columns]
        if (column := None if covariate is None else names.index(covariate) - 1) not in columns:
            raise ValueError(
                f"{covariate!r} only moves the response, and has no terms in the series."
            )
        tables, block = [], columns.index(column)
        for series in self._fits:
            models, z = series.block(block)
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
            "censoring_weights": "by x" if self._weighted_by_x else "pooled",
            "effective_sample_size": self._effective_rows,
        }
