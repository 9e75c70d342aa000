"""Work out how the arrays in a user's model follow from the sample, to remake them for new x."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.numerics.arrays import Floats

# Values that have passed through float32 agree to about this share of their size.
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Conversion:
    """intercept + slope·v, where v is a value itself or the log of `offset` plus it."""

    intercept: float = 0.0
    slope: float = 1.0
    offset: float | None = None

    @classmethod
    def between(cls, source: Floats, target: Floats) -> Conversion | None:
        """The conversion that turns every value of `source` into that of `target`, if one does."""
        if not np.isfinite(target).all() or source.shape != target.shape or not source.size:
            return None
        tolerance = _TOLERANCE * min(np.abs(target).max(), 100 * np.ptp(target) or np.inf)
        for candidate in cls._candidates(source, target):
            if np.abs(candidate(source) - target).max() <= tolerance:
                return candidate
        return None

    @classmethod
    def _candidates(cls, source: Floats, target: Floats) -> Iterator[Conversion]:
        low, high = source.argmin(), source.argmax()
        for offset in (None, 0.0, 1.0):
            yield (plain := cls(offset=offset))
            v = plain(source)
            if np.isfinite(v).all() and v[high] > v[low]:
                slope = (target[high] - target[low]) / (v[high] - v[low])
                yield cls(target[low] - slope * v[low], slope, offset)

    def __call__(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            v = values if self.offset is None else np.log(values + self.offset)
            return self.intercept + self.slope * v

    def log_jacobian(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            bend = 0.0 if self.offset is None else np.log(values + self.offset)
        return np.asarray(np.log(self.slope) - bend)


@dataclass(frozen=True)
class _ByLevel:
    """A value for each category, which is NaN for one that the sample lacks."""

    values: Floats

    def __call__(self, codes: Floats) -> Floats:
        return np.take(self.values, codes.astype(np.intp))


@dataclass(frozen=True)
class RowInput:
    """An array with a row for each row of data, whose every column follows from one covariate.

    Attributes
    ----------
    columns
        For each column, the position of its covariate, and its formula.
    shape, dtype
        Those of one row.
    """

    columns: Sequence[tuple[int, Callable[[Floats], Floats]]]
    shape: tuple[int, ...]
    dtype: str

    @classmethod
    def matching(cls, array: Any, covariates: Sequence[Covariate], x: Floats) -> RowInput | None:
        """The rule behind `array`, whose rows go with the encoded rows x, or None."""
        columns, whole = [], True
        for values in np.asarray(array, dtype=float).reshape(len(x), -1).T:
            if (found := _column(values, covariates, x)) is None:
                return None
            columns.append(found)
            whole &= found[0] < 0 or covariates[found[0]].levels is not None
        # Whole numbers, such as ages, may be asked about in between. Codes stay whole.
        return cls(columns, array.shape[1:], array.dtype.name if whole else "float64")

    def at(self, x: Floats) -> Any:
        """The array for these encoded rows."""
        x = np.column_stack([x, np.zeros(len(x))])
        values = np.column_stack([formula(x[:, j]) for j, formula in self.columns])
        if not self.dtype.startswith("float"):
            if np.isnan(values).any():
                raise ValueError("The model was fitted to no row of that category. Use another.")
            values = values.round()
        return values.reshape(len(x), *self.shape).astype(self.dtype)


def _column(
    values: Floats, covariates: Sequence[Covariate], x: Floats
) -> tuple[int, Callable[[Floats], Floats]] | None:
    if values.min() == values.max():
        return -1, Conversion(values[0], 0.0)
    for j in range(len(covariates)):
        if (conversion := Conversion.between(x[:, j], values)) is not None:
            return j, conversion
    # Of nested factors, such as regions and centres, the coarsest that will do is the one meant.
    for count, j in sorted((len(c.levels), j) for j, c in enumerate(covariates) if c.levels):
        table = np.full(count, np.nan)
        table[x[:, j].astype(int)] = values
        if np.array_equal(_ByLevel(table)(x[:, j]), values):
            return j, _ByLevel(table)
    return None
