"""What is kept of one model's replicates on one scenario and size, or on one data set."""

from array import array
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdcompare.numerics.arrays import Floats

_LONGEST_MESSAGE = 300

Row = dict[str, float | str]


class Series(NamedTuple):
    """Whose replicates these are. `source` is the label of a scenario or of a data set."""

    source: str
    n: int
    model: str


@dataclass(frozen=True)
class Measurement:
    """One method on one sample.

    `pointwise` holds a study's errors on (curve, x, y), or a benchmark's scores on (score, row). It
    is NaN where nothing is measured, and None if the fit failed.
    """

    row: Row
    pointwise: Floats | None = None

    @classmethod
    def of_failure(cls, error: Exception, row: Row) -> "Measurement":
        message = " ".join(f"{type(error).__name__}: {error}".split())
        return cls(row | {"message": message[:_LONGEST_MESSAGE]})


@dataclass(frozen=True)
class Totals:
    """The first `count` replicates: a value of each column for each, and sums of `pointwise`.

    Replicates are always added in order, so the sums are the same to the last bit however the
    work was split, stopped and resumed.

    Attributes
    ----------
    terms
        How many values each sum holds. Stores of release 0.1.0 lack it: they measured every cell.
    """

    count: int = 0
    columns: dict[str, Any] = field(default_factory=dict)
    sums: Floats = field(default_factory=lambda: np.zeros(()))
    squares: Floats = field(default_factory=lambda: np.zeros(()))
    terms: Floats | None = field(default_factory=lambda: np.zeros(()))

    def plus(self, measurement: Measurement) -> "Totals":
        """These totals and one more replicate. The two share their columns, which only grow."""
        columns = {}
        for name in {**self.columns, **measurement.row}:
            kept = self.columns.get(name)
            if not isinstance(kept, list | array):
                kept = list(self.column(name)) if _is_text(name) else array("d", self.column(name))
            kept.append(measurement.row.get(name, "" if _is_text(name) else np.nan))
            columns[name] = kept
        sums, squares, terms = self.sums, self.squares, self._terms
        if measurement.pointwise is not None:
            unknown = np.isnan(measurement.pointwise)
            values = np.where(unknown, 0.0, measurement.pointwise)
            sums, squares, terms = sums + values, squares + values**2, terms + ~unknown
        return Totals(self.count + 1, columns, sums, squares, terms)

    def column(self, name: str) -> NDArray[Any]:
        values = blank(name, self.count)
        if name in self.columns:
            values[:] = self.columns[name][: self.count]
        return values

    @property
    def failed(self) -> NDArray[np.bool_]:
        return np.asarray(self.column("message") != "")

    def mean_and_variance(self) -> tuple[Any, Any]:
        """Of `pointwise`, over the fits that measured each cell; NaN if there are too few."""
        terms = self._terms
        mean = self.sums / np.where(terms > 0, terms, np.nan)
        spread = np.maximum(self.squares - self.sums * mean, 0)
        return mean, spread / np.where(terms > 1, terms - 1, np.nan)

    @property
    def _terms(self) -> Floats:
        return np.array(np.sum(~self.failed), float) if self.terms is None else self.terms


def blank(name: str, shape: Any) -> NDArray[Any]:
    """A column with no values yet: empty text, or NaN."""
    return np.full(shape, "", dtype=object) if _is_text(name) else np.full(shape, np.nan)


def _is_text(name: str) -> bool:
    return name == "message" or name.startswith("text:")
