"""What the published estimator returns: the signed estimate, and a distribution built from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.polynomial.legendre import leggauss

from cdcompare.censoring.weights import effective_sample_size
from cdcompare.data.sample import Sample
from cdcompare.distribution import Curves, TabulatedDistribution
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import MAX_GRID_CELLS, refuse_above
from cdcompare.projection.bases import Basis
from cdcompare.projection.contrast import least_norm_solution
from cdcompare.projection.positive import nearest_density, trapezoid_weights
from cdcompare.projection.published.support import Support
from cdcompare.protocol import Estimator

if TYPE_CHECKING:
    import xarray as xr

_JUMP = 1e-11
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Selection:
    """The contrast and the penalty by (D₁, D₂). A model outside the collection has no contrast."""

    sizes: tuple[list[int], list[int]]
    contrast: Floats
    penalty: Floats

    @cached_property
    def best(self) -> tuple[int, int]:
        """The dimensions that minimise the sum."""
        row, column = divmod(
            int(np.fmin(self.contrast + self.penalty, np.inf).argmin()), len(self.sizes[1])
        )
        return self.sizes[0][row], self.sizes[1][column]


class PublishedFit(TabulatedDistribution):
    """The selected projection π̃. `raw` is the paper's estimate, and `pdf` the nearest density.

    Attributes
    ----------
    dimensions
        The selected (D₁, D₂).
    support
        The rectangle A.
    weights
        The censoring weight of each row.
    """

    def __init__(
        self,
        sample: Sample,
        estimator: Estimator,
        support: Support,
        bases: tuple[Basis, Basis],
        gram: Floats,
        coefficients: Floats,
        selection: Selection,
        weights: Floats,
    ) -> None:
        low, high = support.y
        open_ended = np.isfinite(sample.horizon) or sample.y.max() > high
        # The fit answers on A₁, which need not be the range of the data.
        covariates = [replace(c, low=support.x[0], high=support.x[1]) for c in sample.covariates]
        super().__init__(
            sample.with_covariates(covariates, sample.design),
            estimator,
            start=low if (sample.y[sample.event] < low).any() else -np.inf,
            horizon=min(high, sample.horizon) if open_ended else np.inf,
        )
        self.support, self.weights = support, weights
        self.dimensions = selection.best
        self._bases, self._gram, self._coefficients = bases, gram, coefficients
        self._selection = selection

    def raw(self, y: Any, x: Any = None) -> Any:
        """The signed estimate of the paper, which is zero outside the support."""
        return self._evaluate(self._raw, y, x)

    @property
    def selection(self) -> xr.Dataset:
        """The `contrast`, the `penalty` and their sum, the `criterion`, by D₁ and D₂."""
        import xarray as xr

        table, dims = self._selection, ("dimension_x", "dimension_y")
        values = {"contrast": table.contrast, "penalty": table.penalty}
        values["criterion"] = table.contrast + table.penalty
        return xr.Dataset(
            {name: (dims, value) for name, value in values.items()},
            dict(zip(dims, table.sizes, strict=True)),
        )

    def empirical_norm(self, minus: Callable[..., Any] | None = None) -> float:
        """‖π̃‖ₙ of equation (8), or ‖π̃ − π1_A‖ₙ for a density π given as `minus(y, x)`."""
        if minus is None:
            squares = float(np.sum(self._coefficients * (self._gram @ self._coefficients)))
            return float(np.sqrt(squares / (self.schema.n * self.support.height)))
        edges = np.union1d(self._bases[1].nodes(self.dimensions[1]), np.linspace(0, 1, 65))
        roots, weights = leggauss(3)
        halves = np.diff(edges)[:, None] * self.support.height / 2
        y = self.support.y[0] + edges[:-1, None] * self.support.height + halves * (roots + 1)
        y, weights = y.reshape(1, -1), (halves * weights).ravel()
        design, squares = self.data.design[self._rows_on_support], 0.0
        for x in np.array_split(design, len(design) // _ROWS_AT_ONCE + 1):
            truth = minus(y, x) if self.schema.covariates else minus(y)
            squares += np.sum((self._raw(y.repeat(len(x), axis=0), x) - truth) ** 2 @ weights)
        return float(np.sqrt(squares / self.schema.n))

    def facts(self) -> dict[str, float | str]:
        return {
            "dimension_x": self.dimensions[0],
            "dimension_y": self.dimensions[1],
            "effective_sample_size": effective_sample_size(self.weights),
        }

    @property
    def _rows_on_support(self) -> Any:
        u = self.support.unit_x(self.data.design)
        return (u >= 0) & (u <= 1)

    def _raw(self, y: Floats, x: Floats) -> Floats:
        u, v = self.support.unit_x(x), self.support.unit_y(np.clip(y, -1e200, 1e200))
        series = self._values(0, u).T @ self._coefficients / self.support.height
        if (v == v[0]).all():
            values = series @ self._values(1, v[0])
        else:
            values = np.einsum(
                "kd,dkm->km", series, self._values(1, v.ravel()).reshape(-1, *v.shape)
            )
        return np.where(((u >= 0) & (u <= 1))[:, None] & (v >= 0) & (v <= 1), values, 0.0)

    def _values(self, axis: int, unit: Floats) -> Floats:
        return self._bases[axis].values(np.clip(unit, 0, 1), self.dimensions[axis])

    def _nodes(self, axis: int) -> Floats:
        """The basis's nodes, with each jump just before its edge, so rounding cannot cross it."""
        nodes = self._bases[axis].nodes(self.dimensions[axis])
        jumps = np.flatnonzero(np.diff(nodes) == 0)
        nodes[jumps] -= 3 * _JUMP
        nodes[jumps + 1] -= _JUMP
        return nodes

    def _covariate_grid(self) -> Floats:
        low, high = self.support.x
        return np.unique(low + (high - low) * self._nodes(0))

    def _curves(self, x: Floats) -> Curves:
        (low, high), height = self.support.y, self.support.height
        end = (min(high, self.horizon) - low) / height
        v = self._nodes(1)
        v = np.append(v[v < end], end)
        refuse_above(
            MAX_GRID_CELLS, len(x) * v.size, "tabulated values", "Lower the dimensions, or use raw."
        )
        phi = self._values(0, self.support.unit_x(x) + 2 * _JUMP).T
        signed = phi @ self._coefficients @ self._values(1, v + 2 * _JUMP)
        widths = trapezoid_weights(v)
        below = np.clip(phi @ self._share_below(), 0, 1)
        inside = 1 - below
        if np.isfinite(self.horizon):
            inside = np.clip(signed @ widths, 0, inside)
        density = nearest_density(signed, widths, inside)
        # Where the estimate vanishes, as on a cell without data, the nearest density is flat.
        density[density @ widths < 1e-12] = 1
        knots = np.append(low + height * v[:-1], min(high, self.horizon))
        return Curves(knots, density, below, np.maximum(1 - below - inside, 0))

    def _share_below(self) -> Floats:
        """The coefficients of P(Y < start | x) in the selected space of x."""
        if not np.isfinite(self.start):
            return np.zeros(self.dimensions[0])
        rows = self._rows_on_support & (self.data.y < self.start)
        u = self.support.unit_x(self.data.design[rows])
        return least_norm_solution(self._gram, self._values(0, u) @ self.weights[rows])
