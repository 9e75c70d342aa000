"""Any fit, read as the law of the value that gets recorded."""

from __future__ import annotations

import numpy as np

from cdcompare.censoring.kaplan_meier import kaplan_meier
from cdcompare.data.recording import ROUND_OFF
from cdcompare.data.sample import Sample, spread_rows
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.record import Record, alike, entry_times, grid_of
from cdcompare.evaluation.scoring.completion import Completed, FallbackLaw
from cdcompare.evaluation.user_fits import with_unit_mass
from cdcompare.numerics.arrays import Floats

# Where a value's cell ends, in steps past it, under rounding to the nearest, up and down.
_CELL_ENDS = (0.5, 1.5 * ROUND_OFF, 1 - 1.5 * ROUND_OFF)
# The log likelihood by which rounding up or down must beat rounding to the nearest.
_CLEAR_GAIN = 2
# Among fewer rows, the few that lie on a kink or an end of the law could decide.
_FEWEST_ROWS_FOR_DENSITY = 8
_ROWS_FOR_ROUNDING, _ROWS_FOR_HEAPS, _ROWS_FOR_DENSITY = 10_000, 200, 32
# log(pdf / slope of the cdf): its three quartiles, and its median size. A tabulated law
# strays both ways, and only an excess can win.
_MOST_GAPS = (0.002, 0.02, 0.2, 0.3)


class Forecast(Completed):
    """A completed fit whose cdf steps where the `record` does.

    A continuous law does not say how it is rounded, so it is rounded in the way that suits `data`.
    If `adds_heaps`, a fit that all but ignores a heap of `data` is given that heap's share.
    """

    def __init__(
        self,
        fit: FittedDistribution,
        data: Sample,
        record: Record,
        reference: FallbackLaw | None = None,
        adds_heaps: bool = True,
    ) -> None:
        super().__init__(with_unit_mass(fit), data, reference)
        self.record, self._cell_end, self._added = record, 0.0, np.zeros(record.heaps.size)
        # A bare density has had its own check, and its cdf is only a quadrature of it.
        if record.grid is None and self.fit is fit:
            self._require_density_of_cdf(data)
        if record.grid is not None and not alike(grid_of(fit), record.grid):
            self._choose_rounding(data)
        if adds_heaps and record.heaps.size:
            self._add_heaps(data)

    def _sf(self, y: Floats, x: Floats) -> Floats:
        recorded, latent = self._read(y)
        survival = np.where(recorded >= self._cap, 0.0, self._through_last_cell(latent, x))
        survival = np.where(recorded < self._floor, 1.0, survival)
        return self._kept * survival + self._added_after(recorded)

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return self._kept * super()._pdf(y, x)

    def _incidences(self, y: Floats, x: Floats) -> Floats:
        recorded, latent = self._read(y)
        own = self._kept * super()._incidences(latent, x) * (recorded >= self._floor)
        incidences: Floats = own + (self._cdf(y, x) - own.sum(axis=0)) / len(own)
        return incidences

    def _through_last_cell(self, latent: Floats, x: Floats) -> Floats:
        """Survival, with the hazard held level over the rest of a cell that the horizon cuts."""
        horizon = self.fit.horizon
        if not self._cell_end or not (latent > horizon).any():
            return super()._sf(latent, x)
        at = np.full((len(x), 1), horizon)
        past = np.maximum(np.minimum(latent, self._read(at)[1]) - horizon, 0)
        hazard = super()._pdf(at, x) / np.maximum(super()._sf(at, x), 1e-300)
        ends = np.where(latent > horizon, np.maximum(latent - past, horizon), latent)
        return super()._sf(ends, x) * np.exp(-hazard * past)

    def _read(self, y: Floats) -> tuple[Floats, Floats]:
        """The last recordable value up to y, and where the fit's own law holds the answer."""
        if (grid := self.record.grid) is None:
            return y, y
        number = grid.number(y)
        return grid.value(number), grid.value(number + self._cell_end)

    @property
    def _floor(self) -> float:
        return self.record.floor - self.record.instant / 100

    @property
    def _cap(self) -> float:
        return self.record.cap - self.record.instant / 100

    @property
    def _kept(self) -> float:
        return 1 - float(self._added.sum())

    def _added_after(self, y: Floats) -> Floats | float:
        if not self._added.any():
            return 0.0
        return np.append(np.cumsum(self._added[::-1])[::-1], 0)[self.record.heaps_up_to(y)]

    def _choose_rounding(self, data: Sample) -> None:
        rows = spread_rows(data, _ROWS_FOR_ROUNDING)
        outcome = self.record.outcome(data).take(rows)
        ends = np.column_stack([entry_times(outcome), outcome.left, outcome.right])
        likelihoods = []
        for self._cell_end in _CELL_ENDS:
            survival = self._sf(np.where(np.isfinite(ends), ends, ends[:, [1]]), data.design[rows])
            entered, before, after = np.where(np.isfinite(ends), survival, ends < 0).T
            chances = np.nan_to_num((before - after) / np.maximum(entered, 1e-300))
            likelihoods.append(np.log(np.maximum(chances, 1e-3 / rows.size)).sum())
        likelihoods[0] += _CLEAR_GAIN
        self._cell_end = _CELL_ENDS[int(np.argmax(likelihoods))]

    def _add_heaps(self, data: Sample) -> None:
        x = data.design[spread_rows(data, _ROWS_FOR_HEAPS)]
        ends = self.record.cells(self.record.heaps)
        before, after = (self._sf(np.tile(end, (len(x), 1)), x) for end in ends)
        predicted, curve = np.nan_to_num(before - after).mean(axis=0), kaplan_meier(data)
        seen = curve(ends[0]) - curve(ends[1])
        ignored = predicted < seen / 2
        kept = (1 - seen[ignored].sum()) / (1 - predicted[ignored].sum())
        self._added = np.where(ignored, seen - kept * predicted, 0.0)

    def _require_density_of_cdf(self, data: Sample) -> None:
        """Refuse a pdf that is not the slope of its cdf, since it need not integrate to 1."""
        outcome = self.record.outcome(data)
        order = data.value_order()
        exact = order[(outcome.left == outcome.right)[order]]
        rows = exact[:: max(exact.size // _ROWS_FOR_DENSITY, 1)]
        if rows.size < _FEWEST_ROWS_FOR_DENSITY:
            return
        y, x = data.y[rows, None], data.design[rows]
        # Of two widths, one is spared both the bends of a narrow law and round-off.
        widths = np.minimum(y - data.lower, self.reference.scale) * np.array([1e-4, 1e-7])
        low, high = y - widths, y + widths
        before, after = np.split(self._sf(np.hstack([low, high]), x), 2, axis=1)
        slope, density = (before - after) / np.maximum(high - low, 1e-300), self._pdf(y, x)
        noise = 1e-3 * self.reference.pdf(y)
        gaps = np.nan_to_num(np.log(np.maximum(density + noise, 1e-300) / (np.abs(slope) + noise)))
        gaps = np.take_along_axis(gaps, np.abs(gaps).argmin(axis=1, keepdims=True), axis=1)
        found = *np.quantile(gaps, [0.25, 0.5, 0.75], method="lower"), np.median(np.abs(gaps))
        if np.greater(found, _MOST_GAPS).any():
            ratio = np.exp(np.median(gaps))
            raise ValueError(
                f"Its pdf is about {ratio:.3g} times the slope of its cdf, so it does not "
                "integrate to 1. If it models a transform of y, multiply the pdf by the Jacobian."
            )
