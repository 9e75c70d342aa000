"""What is kept of one model's replicates on one scenario and size."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcompare.numerics.arrays import Floats
from cdcompare.simulation.replicates import Measurement

# A scenario's label, a sample size and a model's label.
SeriesKey = tuple[str, int, str]


@dataclass(frozen=True)
class Totals:
    """The first `count` replicates: a value of each column for each, and sums of their errors.

    Replicates are always added in order, so the sums are the same to the last bit however the
    work was split, stopped and resumed.
    """

    count: int = 0
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    sums: Floats = field(default_factory=lambda: np.zeros(()))
    squares: Floats = field(default_factory=lambda: np.zeros(()))

    def plus(self, measurements: Sequence[Measurement]) -> "Totals":
        sums, squares = self.sums, self.squares
        for measurement in measurements:
            if measurement.errors is not None:
                sums, squares = sums + measurement.errors, squares + measurement.errors**2
        columns = {}
        for name in {*self.columns, *(name for each in measurements for name in each.row)}:
            added = blank(name, len(measurements))
            added[:] = [each.row.get(name, added[0]) for each in measurements]
            columns[name] = np.concatenate([self.column(name), added])
        return Totals(self.count + len(measurements), columns, sums, squares)

    def column(self, name: str) -> NDArray[Any]:
        return self.columns[name] if name in self.columns else blank(name, self.count)

    def bias_and_variance(self) -> tuple[Any, Any]:
        """Over the fits that succeeded, with shape (curve, x, y); NaN if there are too few."""
        fits = np.count_nonzero(self.column("message") == "")
        bias = self.sums / fits if fits else np.nan
        spread = np.maximum(self.squares - self.sums * bias, 0)
        return bias, spread / (fits - 1) if fits > 1 else np.nan


def blank(name: str, shape: Any) -> NDArray[Any]:
    """A column with no values yet: empty text, or NaN."""
    text = name == "message" or name.startswith("text:")
    return np.full(shape, "", dtype=object) if text else np.full(shape, np.nan)
