"""How a response was recorded: on a grid of values, with heaps at some of them, or neither."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy.special import xlogy

from cdcompare.data.outcome import Outcome
from cdcompare.numerics.arrays import Bools, Floats, Ints

# In steps: a query this close below a recorded value is that value, but for round-off.
ROUND_OFF = 2e-3
# Millions of continuous values hold a few ties that are not rounding.
CHANCE_TIES = 1e-4
# A heap has twice the rows that its neighbours suggest, and chance does that in one sample of 300.
_HEAP_RATIO, _HEAP_DEVIANCE = 2, 9
_MOST_NEIGHBOURS = 8
_MOST_HEAPS = 200


@dataclass(frozen=True)
class Grid:
    """The values that could have been recorded, numbered by whole numbers.

    Numbers run linearly between the `anchors`, which have the `numbers`, and by `step` past them.
    """

    anchors: Floats
    numbers: Floats
    step: float

    @classmethod
    def of(cls, values: Floats, counts: Ints) -> Grid | None:
        """The grid behind these distinct values, or None if their ties do not show one."""
        tied, gaps = np.count_nonzero(counts > 1), np.diff(values)
        if not gaps.size or (tied <= CHANCE_TIES * values.size and counts.max() > 1):
            return None
        # Neighbours on a grid are about twice as common as ties, so this gap is one step.
        rank = min(int(tied) // 2, gaps.size // 2)
        near = np.partition(gaps, rank)[rank]
        step = float(gaps[np.abs(gaps / near - 1) < 0.05].mean())
        cells = np.maximum(np.round(gaps / step), 1)
        even = np.abs(gaps / step - cells) < 0.05
        if not (even.mean() >= 0.8 and tied) and 2 * tied < values.size:
            return None
        bends = np.abs(np.diff(gaps / cells)) > ROUND_OFF * step
        kept = np.concatenate([[True], bends, [True]])
        return cls(values[kept], np.append(0, np.cumsum(cells))[kept], step)

    def number(self, y: Floats) -> Floats:
        """The number of the last value at or before y."""
        past = (y - np.clip(y, self.anchors[0], self.anchors[-1])) / self.step
        number: Floats = np.floor(np.interp(y, self.anchors, self.numbers) + past + ROUND_OFF)
        return number

    def value(self, number: Floats) -> Floats:
        """The value with this number. Halves give the edges of its cell."""
        past = (number - np.clip(number, 0, self.numbers[-1])) * self.step
        value: Floats = np.interp(number, self.numbers, self.anchors) + past
        return value

    def nearest(self, y: Floats) -> Floats:
        """The value whose cell holds y."""
        number = self.number(y)
        return self.value(number + (y > self.value(number + 0.5)))

    def previous(self, y: Floats) -> Floats:
        """The value one step before the last at or before y."""
        return self.value(self.number(y) - 1)

    def cell_end(self, y: Floats) -> Floats:
        """Where the cell of the last value at or before y ends."""
        return self.value(self.number(y) + 0.5)


@dataclass(frozen=True)
class Recording:
    """The `grid` of a response, and the `heaps` at which it has `excess` rows beyond its trend."""

    grid: Grid | None = None
    heaps: Floats = field(default_factory=lambda: np.empty(0))
    excess: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))

    @classmethod
    def of(cls, outcome: Outcome) -> Recording:
        """What the ties among the event times show. Bracketed rows are of a continuous value."""
        values, counts = _distinct_events(outcome)
        if counts.max() == 1 or outcome.bracketed.any():
            return cls()
        if values.size == 1:
            values, counts = np.unique(outcome.y, return_counts=True)
        return cls(Grid.of(values, counts))._with_heaps(outcome)

    def for_rows(self, outcome: Outcome) -> Recording:
        """The recording of some of the rows, or of a resample, whose new ties make no grid."""
        return self._with_heaps(outcome) if self.tied else self

    def _with_heaps(self, outcome: Outcome) -> Recording:
        grid, (values, counts) = self.grid, _distinct_events(outcome)
        quartiles = values[
            np.searchsorted(np.cumsum(counts), counts.sum() * np.array([0.25, 0.75]))
        ]
        candidates = np.flatnonzero(counts > _HEAP_RATIO * counts.min())
        seen = counts[candidates]
        expected: Floats = np.zeros(seen.size)
        if grid is not None and candidates.size:
            width = int(np.clip(np.ptp(quartiles) / grid.step / 8, 1, _MOST_NEIGHBOURS))
            expected = _expected_counts(grid.number(values), counts, candidates, width)
        floor = np.maximum(expected, counts.min() / 2)
        deviance = 2 * (xlogy(seen, seen / floor) - seen + floor) / counts.min()
        heaped = (seen > _HEAP_RATIO * floor) & (
            deviance > _HEAP_DEVIANCE + 2 * np.log(values.size)
        )
        largest = np.sort(
            np.argsort(-seen * heaped, kind="stable")[: min(heaped.sum(), _MOST_HEAPS)]
        )
        # A heap at the end is a cap: it holds every row that would have lain past it.
        expected[values[candidates] == outcome.y.max()] = 0
        excess = (seen - np.round(expected)).astype(np.intp)
        return Recording(grid, values[candidates[largest]], excess[largest])

    @property
    def tied(self) -> bool:
        """Whether the law of the recorded value has any jumps."""
        return self.grid is not None or self.heaps.size > 0

    def round_off(self, span: float) -> float:
        """How far below a recorded value a query may be and still mean it, given the range of y."""
        return round_off(self.step, span)

    def only(self, heaps: Bools) -> Recording:
        """This recording with some of its heaps."""
        return Recording(self.grid, self.heaps[heaps], self.excess[heaps])

    @property
    def step(self) -> float:
        """That of the grid, or 0."""
        return 0.0 if self.grid is None else self.grid.step


def _distinct_events(outcome: Outcome) -> tuple[Floats, Ints]:
    times = np.sort(outcome.y.compress(outcome.event))
    firsts = np.flatnonzero(np.append(True, times[1:] > times[:-1]))
    return times[firsts], np.diff(firsts, append=times.size)


def _expected_counts(numbers: Floats, counts: Ints, at: Ints, width: int) -> Floats:
    """For the values `at`, the larger of the median counts in the `width` cells on either side."""

    def beside(offsets: Ints) -> Floats:
        sought = numbers[at, None] + offsets
        found = np.minimum(np.searchsorted(numbers, sought), numbers.size - 1)
        return np.where(numbers[found] == sought, counts[found], 0.0)

    near = np.arange(1, width + 1)
    expected = np.maximum(*(np.median(beside(side * near), axis=1) for side in (-1, 1)))
    # A law may be highest at either end, so the trend towards it is carried on.
    for side, end in ((1, 0), (-1, numbers.size - 1)):
        first, second = beside(side * np.array([1, 2])).T
        trend = first * np.maximum(first / (second + 1), 1)
        expected = np.where(at == end, np.maximum(expected, trend), expected)
    result: Floats = expected
    return result


def round_off(step: float, span: float) -> float:
    return max(ROUND_OFF * step, 1e-9 * span)
