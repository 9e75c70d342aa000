"""Decide which replicates to run next, and estimate how long the rest will take."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from itertools import islice, product

from cdcompare.simulation.design import Design
from cdcompare.simulation.replicates import Batch, Measurement
from cdcompare.simulation.totals import SeriesKey, Totals

# A batch is long enough to be worth sending, and short enough to lose.
_BATCH_SECONDS = 0.25
_BATCH_CELLS = 250_000
# Results wait in memory for any slower batch before them, so only so many are sent at once.
_BATCHES_PER_WORKER = 32

Cell = tuple[str, int]


class Schedule:
    """The totals of a design so far, and the recent pace on each scenario and size."""

    def __init__(self, design: Design, workers: int) -> None:
        self.design, self.workers = design, workers
        self.cells: list[Cell] = list(product(design.truths, design.sizes))
        self.all_totals: dict[SeriesKey, Totals] = {
            (*cell, model): Totals() for cell in self.cells for model in design.models
        }
        self._paces: dict[Cell, deque[float]] = defaultdict(lambda: deque(maxlen=9))

    def next_batches(self) -> list[Batch]:
        """One round of work. The first times every cell, so that the time left is soon known."""
        unfinished = [cell for cell in self.cells if self._fits_left(cell)]
        if untimed := [cell for cell in unfinished if not self._paces[cell]]:
            each = -(-self.workers // len(untimed))
            batches = (b for cell in untimed for b in islice(self._batches(cell), each))
        else:
            batches = (batch for cell in unfinished for batch in self._batches(cell))
        return list(islice(batches, _BATCHES_PER_WORKER * self.workers))

    def record(
        self, batch: Batch, measurements: Mapping[str, list[Measurement]], seconds: float
    ) -> list[SeriesKey]:
        """Add a batch's results, and return the series that grew."""
        cell = batch.label, batch.n
        for model, added in measurements.items():
            self.all_totals[*cell, model] = self.all_totals[*cell, model].plus(added)
        self._paces[cell].append(seconds / (len(batch.replicates) * len(measurements)))
        return [(*cell, model) for model in measurements]

    def status(self) -> str:
        """The fits done and the time left, in words."""
        left = {cell: fits for cell in self.cells if (fits := self._fits_left(cell))}
        total = len(self.all_totals) * self.design.replicates
        done = f"{total - sum(left.values()):,} of {total:,} fits"
        paces = {cell: self._pace(cell) for cell in self.cells if self._paces[cell]}
        if not left or not paces:
            return done
        slowest = max(paces.values())
        seconds = sum(fits * paces.get(cell, slowest) for cell, fits in left.items())
        return f"{done}, about {_duration(seconds / self.workers)} left"

    def _fits_left(self, cell: Cell) -> int:
        return sum(self.design.replicates - count for count in self._counts(cell).values())

    def _counts(self, cell: Cell) -> dict[str, int]:
        return {model: self.all_totals[*cell, model].count for model in self.design.models}

    def _pace(self, cell: Cell) -> float:
        """Seconds for each fit. The median ignores a first batch that had to import libraries."""
        paces = sorted(self._paces[cell])
        return paces[(len(paces) - 1) // 2] if paces else float("inf")

    def _batches(self, cell: Cell) -> Iterator[Batch]:
        design, counts = self.design, self._counts(cell)
        label, n = cell
        fits = min(
            _BATCH_SECONDS / max(self._pace(cell), 1e-6), _BATCH_CELLS / design.settings.grid**2
        )
        first = min(counts.values())
        while first < design.replicates:
            models = {k: model for k, model in design.models.items() if counts[k] <= first}
            # A batch stops where a model that is further on joins in.
            joins = [count for count in counts.values() if count > first]
            # Batches start small and double, so that a short study also spreads over the workers.
            size = max(min(int(fits / len(models)), first), 1)
            stop = min(first + size, design.replicates, *joins)
            yield Batch(label, design.truths[label], n, range(first, stop), models, design.settings)
            first = stop


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
