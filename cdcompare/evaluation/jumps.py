"""The summaries of a law whose cdf may jump at the recorded values."""

from functools import cached_property

import numpy as np

from cdcompare.data.recording import ROUND_OFF
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.formulas import NEGLIGIBLE_MASS
from cdcompare.distribution.regions import Cells
from cdcompare.distribution.summaries import area_under_survival
from cdcompare.evaluation.record import Record
from cdcompare.numerics.arrays import Floats

# A continuous law has less than this in the instant before a heap.
_LEAST_POINT_MASS = 1e-4


class JumpingFit(FittedDistribution):
    """A fit whose cdf may jump on the grid of `_record`, and at its heaps."""

    @cached_property
    def _record(self) -> Record:
        return Record.of(self.data)

    @property
    def _instant(self) -> float:
        grid = self._record.grid
        return self._record.instant if grid is None else 2 * ROUND_OFF * grid.step

    def _just_before(self, y: Floats, x: Floats) -> Floats:
        """The cdf's left limit. Below the least possible response, its formula may mean nothing."""
        with np.errstate(all="ignore"):
            before = self._cdf(y - self._instant, x)
        return np.where(before <= self._cdf(y, x), before, 0.0).clip(0)

    def _mass_below(self, x: Floats) -> Floats:
        if not self._record.tied or np.isinf(self.start):
            return super()._mass_below(x)
        return self._just_before(np.full((len(x), 1), self.start), x)

    def _point_masses(self, x: Floats) -> tuple[Floats, Floats]:
        if not (heaps := self._record.heaps).size:
            return super()._point_masses(x)
        rows = np.vstack([self._typical_row(), x])
        y = np.tile(heaps, (len(rows), 1))
        masses = self._cdf(y, rows) - self._just_before(y, rows)
        own = masses[0] > _LEAST_POINT_MASS
        return heaps[own], masses[1:, own]

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        values, record = super()._quantile(q, x), self._record
        if not record.tied:
            return values
        if record.grid is not None:
            recorded = record.grid.nearest(values)
        else:
            recorded = np.append(-np.inf, record.heaps)[record.heaps_up_to(values + record.instant)]
        jumped = self._cdf(np.nan_to_num(values), x) > q + NEGLIGIBLE_MASS
        return np.where(jumped & (np.abs(recorded - values) <= self._instant), recorded, values)

    def _knots(self, x: Floats) -> Floats:
        """Each value, and the point just before it, so that the cdf is linear between knots."""
        if not self._record.tied:
            return super()._knots(x)
        values = np.hstack([super()._knots(x), np.tile(self._record.heaps, (len(x), 1))])
        return self._clip(np.sort(np.hstack([values - self._instant, values])))

    def _mean(self, x: Floats) -> Floats:
        return area_under_survival(self, x) if self._record.tied else super()._mean(x)

    def _cells(self, x: Floats) -> Cells:
        """The smooth part alone."""
        cells = super()._cells(x)
        if not self._record.tied:
            return cells
        return Cells(*cells[:3], (cells.left + cells.right) / 2 * np.diff(cells.knots))
