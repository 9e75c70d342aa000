"""What each row says about its recorded response, in the form in which every model is scored."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cdcompare.data.outcome import Outcome
from cdcompare.data.recording import ROUND_OFF, Grid
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.numerics.arrays import Floats, Ints

# As a share of the bulk: wider than a fit's allowance for round-off, and too narrow to hold mass.
_INSTANT = 1e-7


@dataclass(frozen=True)
class Record:
    """The values that can be recorded. A value on the `grid`, or a heap, has a chance of its own.

    Attributes
    ----------
    floor, cap
        The least and the greatest value. Each owns whatever mass a law has past it.
    instant
        A span of y that only a point mass can fill.
    per_unit
        Whether an event's interval is a rounding cell, and not the span between two visits.
    """

    grid: Grid | None
    heaps: Floats
    floor: float
    cap: float
    instant: float
    per_unit: bool

    @classmethod
    def of(cls, sample: Sample, fits: Iterable[FittedDistribution] = ()) -> Record:
        """That of the sample, made as coarse as that of any of the `fits` to other data."""
        grid, heaps, y = sample.recording.grid, sample.recording.heaps, sample.y
        floor = y.min() if y.min() in heaps and sample.entry is None else sample.lower
        cap = y.max() if y.max() in heaps and sample.event[y == y.max()].all() else np.inf
        for fit in () if sample.outcome.bracketed.any() else fits:
            heaps, own = np.union1d(heaps, fit._heaped_values()), grid_of(fit)
            if own is not None and (
                grid is None or (own.step > grid.step and not alike(own, grid))
            ):
                grid, floor, cap = own, sample.lower, np.inf
        instant = _INSTANT * (sample.schema.span or 1.0)
        per_unit = bool(sample.rounding) or not sample.outcome.bracketed.any()
        return cls(grid, heaps, float(floor), float(cap), instant, per_unit)

    @property
    def tied(self) -> bool:
        """Whether any value has a chance of its own."""
        return self.grid is not None or self.heaps.size > 0

    def cells(self, values: Floats) -> tuple[Floats, Floats]:
        """The ends of the spans (left, right] that hold these recorded values and no other."""
        if self.grid is None:
            return values - self.instant, values
        number = self.grid.number(values)
        return self.grid.value(number - 0.5), self.grid.value(number + 0.5)

    def heaps_up_to(self, y: Floats) -> Ints:
        """How many of the heaps lie at or before y."""
        return np.searchsorted(self.heaps, y + self.instant / 100, "right")

    def outcome(self, sample: Sample) -> Outcome:
        """The sample's outcome, with each value that has a chance of its own as its cell.

        `entry` is minus infinity for a row that was observed from the start.
        """
        outcome, y, lower = sample.outcome, sample.y, sample.lower
        entry = np.full(sample.n, -np.inf) if sample.risk_start is None else sample.risk_start
        if self.grid is not None:
            # Events come before censorings and entries, so both have outlived their cell. So has
            # an event that falls between the values of another sample's grid.
            number = self.grid.number(y)
            number += sample.event & (y > self.grid.value(number + 2 * ROUND_OFF))
            start, end = self.cells(self.grid.value(number))
            left, right = np.where(sample.event, start, end), np.where(sample.event, end, np.inf)
            entry = self.grid.cell_end(entry)
        else:
            left, right = outcome.left, outcome.right
            heaped = (left == right) & (
                self.heaps_up_to(y) > self.heaps_up_to(y - self.instant / 50)
            )
            # Some densities are infinite at the bound, so a time there means "before the next".
            first = y.min(where=y > lower, initial=y.max())
            right = np.where((right == lower) & ~heaped, (lower + first) / 2, right)
            left = np.where(heaped | (sample.event & (left == lower)), left - self.instant, left)
        return replace(outcome, left=left, right=right, entry=np.minimum(entry, left))

    def widths(self, outcome: Outcome) -> Floats:
        """What each row's chance is divided by, so that rounded and exact values score alike."""
        width = outcome.right - np.maximum(outcome.left, outcome.lower)
        return np.where(self.per_unit & np.isfinite(width) & (width > 2 * self.instant), width, 1.0)

    def limit(self, horizon: float) -> float:
        """The horizon or, on a grid, the end of its cell."""
        if self.grid is None or np.isinf(horizon):
            return horizon
        return float(self.grid.cell_end(np.array(horizon)))


def grid_of(fit: FittedDistribution) -> Grid | None:
    """The grid on which a fit's cdf steps. A user's subclass may have another use for the name."""
    return fit.grid if isinstance(fit.grid, Grid) else None


def alike(first: Grid | None, second: Grid | None) -> bool:
    """Whether both are grids, with one step."""
    return first is not None and second is not None and abs(first.step / second.step - 1) < 0.05


def entry_times(outcome: Outcome) -> Floats:
    """When each row came under observation, with minus infinity for "from the start"."""
    return np.full(len(outcome), -np.inf) if outcome.entry is None else outcome.entry


def cut_at(outcome: Outcome, limit: float) -> Outcome:
    """The outcome with each row that lies past `limit` reduced to having survived that long."""
    right = np.where((outcome.left >= limit) & (outcome.right > limit), np.inf, outcome.right)
    entry = np.minimum(entry_times(outcome), limit)
    return replace(outcome, left=np.minimum(outcome.left, limit), right=right, entry=entry)
