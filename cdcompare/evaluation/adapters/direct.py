"""Fits of the models that give a density themselves: on a grid, or as a distribution."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample, spread_rows
from cdcompare.distribution import Curves, TabulatedDistribution
from cdcompare.evaluation.adapters.points import checked, reading_times
from cdcompare.evaluation.jumps import JumpingFit
from cdcompare.evaluation.user_fits import ask_law, require_unit_mass
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.latest import keeps_latest
from cdcompare.protocol import Estimator

_ROWS_CHECKED = 32


class GridDensityFit(TabulatedDistribution):
    """`predict(times, x)` gives densities at those times, or a pair: densities and their grid."""

    def __init__(
        self,
        data: Sample,
        estimator: Estimator,
        predict: Callable[[Floats, Floats], Any],
        takes_gaps: bool,
    ) -> None:
        self._predict, self._times, self._takes_gaps = predict, reading_times(data), takes_gaps
        # A density may be infinite at the bound itself.
        self._times = np.maximum(self._times, data.lower + 1e-9 * data.schema.span)
        grid, density = self._read(data.design[spread_rows(data, _ROWS_CHECKED)])
        self._open = bool(np.isfinite(data.horizon))
        require_unit_mass(np.asarray(np.trapezoid(density, grid)), self._open)
        super().__init__(data, estimator, horizon=float(grid[-1]) if self._open else np.inf)

    def _tabulates(self, x: Floats) -> bool:
        # A forest's steps in x are part of the model, and interpolation would hide them.
        return not self.schema.covariates

    def _read(self, x: Floats) -> tuple[Floats, Floats]:
        answer = self._predict(self._times, x)
        values, grid = answer if isinstance(answer, tuple) else (answer, self._times)
        grid = np.ravel(grid).astype(float)
        density = checked(values, (len(x), grid.size), "densities", "time")
        if not (np.isfinite(density).all() and (np.diff(grid) >= 0).all()):
            raise ValueError("The model's densities must be finite, and their grid must increase.")
        return grid, np.maximum(density, 0)

    def _curves(self, x: Floats) -> Curves:
        grid, density = self._read(x)
        missing = np.maximum(1 - np.trapezoid(density, grid), 0)
        return Curves(grid, density, beyond=missing * self._open)


class DistributionFit(JumpingFit):
    """`predict(x)` gives a scipy-like distribution whose parameters have one value for each row."""

    def __init__(
        self, data: Sample, estimator: Estimator, predict: Callable[[Floats], Any], takes_gaps: bool
    ) -> None:
        super().__init__(data, estimator, horizon=data.horizon)
        self._predict, self._takes_gaps = predict, takes_gaps

    @keeps_latest
    def _law(self, x: Floats) -> Any:
        return self._predict(x)

    def _ask(self, quantity: str, y: Floats, x: Floats) -> Floats:
        values = np.asarray(ask_law(self._law(x), quantity, y.T), dtype=float)
        if values.shape != y.T.shape:
            raise ValueError(
                f"The model's distribution gave shape {values.shape} for values of shape "
                f"{y.T.shape}. Give it flat parameters, with one value for each row of X."
            )
        return values.T

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return self._ask("pdf", y, x)

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return self._ask("cdf", y, x)

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return self._ask("sf", y, x)
