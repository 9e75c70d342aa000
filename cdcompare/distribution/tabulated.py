"""A fitted distribution defined by its density at knots."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from cdcompare.distribution.base import FittedDistribution
from cdcompare.distribution.curves import Blend, Curves
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.numerics.blocks import blocks, distinct_rows, edges_passed
from cdcompare.numerics.latest import keeps_latest

# Rows whose curves are made together. Questions about this many or fewer share them.
CURVES_AT_ONCE = 512


class TabulatedDistribution(FittedDistribution):
    """A subclass gives one formula, `_curves`, and inherits the rest.

    With at most one covariate, the curves are made once on a grid and interpolated, so a query
    costs the same whatever the method. With several, they are made for the rows asked about.
    """

    _rows_at_once = CURVES_AT_ONCE

    @property
    def _block(self) -> int:
        return CURVES_AT_ONCE if len(self.schema.covariates) > 1 else super()._block

    @abstractmethod
    def _curves(self, x: Floats) -> Curves:
        """The density for each encoded row of x, on the same number of knots for any x.

        Where `Curves` has mass below or beyond, its knots must end at `start` or `horizon`.
        """

    def _covariate_grid(self) -> Floats:
        """Increasing values of a lone numeric covariate. The end curves serve beyond the ends."""
        (covariate,) = self.schema.covariates
        return np.unique(np.linspace(covariate.low, covariate.high, 129))

    def _tabulates(self, x: Floats) -> bool:
        """Whether to answer from the grid, and not from curves made for these very rows."""
        return len(self.schema.covariates) <= 1

    @cached_property
    def _table(self) -> tuple[Floats, Curves]:
        if not self.schema.covariates:
            return np.zeros(1), self._curves(np.empty((1, 0)))
        levels = self.schema.covariates[0].levels
        nodes = self._covariate_grid() if levels is None else np.arange(len(levels), dtype=float)
        return nodes, self._curves(nodes[:, None])

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return self._look_up(Blend.pdf, y, x)

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._sf(y, x)

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return self._look_up(Blend.sf, y, x)

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        return np.clip(self._look_up(Blend.quantile, q, x), self.start, self.horizon)

    def _knots(self, x: Floats) -> Floats:
        def every_knot(blend: Blend, _: Floats) -> Floats:
            count = blend.curves.knots.shape[-1]
            return blend.knots_at(np.broadcast_to(np.arange(count), (len(blend.row), count)))

        return self._look_up(every_knot, x, x)

    def _look_up(
        self, read: Callable[[Blend, Floats], Floats], values: Floats, x: Floats
    ) -> Floats:
        if not self._tabulates(x):
            return self._read_directly(read, values, x)
        if not x.size or not (off := self._off_grid(x)).any():
            return read(self._blend(x), values)
        direct = self._read_directly(read, values[off], x[off])
        result = np.empty((len(x), direct.shape[1]))
        result[off], result[~off] = direct, read(self._blend(x[~off]), values[~off])
        return result

    def _off_grid(self, x: Floats) -> Bools:
        """Which rows of a lone covariate the grid cannot answer for."""
        return np.zeros(len(x), dtype=bool)

    def _read_directly(
        self, read: Callable[[Blend, Floats], Floats], values: Floats, x: Floats
    ) -> Floats:
        parts = []
        for block in blocks(len(x), self._rows_at_once):
            parts.append(read(self._made_for(x[block]), values[block]))
        return np.concatenate(parts)

    @keeps_latest
    def _made_for(self, x: Floats) -> Blend:
        rows, row = distinct_rows(x)
        return Blend(self._curves(rows), row[:, None])

    def _blend(self, x: Floats) -> Blend:
        nodes, curves = self._table
        if nodes.size == 1:
            return Blend(curves, np.zeros((len(x), 1), dtype=np.intp))
        row = edges_passed(nodes[1:-1], x)
        share = (x - nodes[row]) / (nodes[row + 1] - nodes[row])
        return Blend(curves, row, np.clip(share, 0, 1))
