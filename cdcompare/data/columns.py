"""Turn the lists, arrays, Series and tables that users pass into aligned, checked columns."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcompare.data.durations import DAYS, in_days
from cdcompare.data.frames import as_plain, as_table
from cdcompare.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class Column:
    """One input column.

    `labels` is its pandas index, if it came with one. `unit` is "days" if it came as durations.
    `missing_codes` are the words and numbers that were read as gaps.
    """

    name: str
    values: NDArray[Any]
    missing: Bools
    labels: Any = None
    categories: tuple[Any, ...] | None = None
    unit: str | None = None
    missing_codes: tuple[str, ...] = ()

    def take(self, rows: NDArray[Any]) -> "Column":
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, values=self.values[rows], missing=self.missing[rows], labels=labels)

    def where(self, flagged: Bools) -> str:
        """Words for how many rows are flagged, and which is the first."""
        first, count = int(flagged.argmax()), int(flagged.sum())
        row = first if self.labels is None else self.labels[first]
        return (
            f"in 1 row (row {row})" if count == 1 else f"in {count} rows (the first is row {row})"
        )

    @property
    def is_text(self) -> bool:
        kind = self.values.dtype.kind
        known = self.values[~self.missing] if kind == "O" else ()
        return kind in "US" or any(isinstance(value, str) for value in known)

    def numbers(self, infinite: bool = False) -> Floats:
        """The values as floats, which must not be `infinite` unless allowed. Gaps are NaN."""
        numbers = _floats(self.values, self.missing, self.name)
        if not infinite and (endless := np.isinf(numbers)).any():
            raise ValueError(
                f"{self.name!r} is infinite {self.where(endless)}. Give finite values. If it is "
                "a time that never ended, give its last known value and mark it as censored."
            )
        return numbers


def query_numbers(values: Any, name: str, unit: str | None) -> Floats:
    """Values of any shape as floats, for a column that was fitted in `unit`."""
    source = as_plain(values)
    array = as_array(source)
    if array.dtype.kind == "f" and not np.ma.isMaskedArray(source):
        return np.asarray(array, dtype=float)
    if (days := in_days(array, name)) is None:
        return _floats(array, find_gaps(source, array), name)
    if unit is None:
        raise ValueError(
            f"{name!r} is a duration, but it was fitted as plain numbers, whose unit is unknown. "
            "Give a number in that unit."
        )
    return days


def _floats(values: NDArray[Any], gaps: Bools, name: str) -> Floats:
    if values.dtype.kind == "c":
        raise ValueError(f"{name!r} holds {values.dtype} values. Give real numbers.")
    if gaps.any():
        values = np.where(
            gaps, np.nan, values.astype(object) if values.dtype.kind == "U" else values
        )
    try:
        return values.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name!r} must hold numbers: {error}") from None


def as_list(given: Any) -> list[Any]:
    """None, one value or several, as a list."""
    if given is None:
        return []
    return list(given) if np.iterable(given) and not isinstance(given, str | bytes) else [given]


def read_column(source: Any, role: str, name: str | None = None) -> Column:
    if isinstance(source, Column):
        return source
    if (table := as_table(source)) is not None and len(keys := list(table)) == 1:
        return read_column(table[keys[0]], role, name or str(keys[0]))
    own_name, source = getattr(source, "name", None), as_plain(source)
    shape = np.shape(source)
    if shape[1:] == (1,):
        return read_column(_split(source)[0], role, name)
    if len(shape) != 1:
        raise ValueError(f"{role} must be one column of values, not shape {shape}.")
    if name is None:
        name = role if own_name in (None, "") else str(own_name)
    if hasattr(source, "dims"):
        source = source.to_series() if source.indexes else source.values
    values, labels = as_array(source), source.index if hasattr(source, "iloc") else None
    if (categories := getattr(getattr(source, "dtype", None), "categories", None)) is not None:
        if values.dtype.kind in "mM":
            values = np.asarray(source.astype(object))
        return Column(name, values, find_gaps(source, values), labels, tuple(categories.tolist()))
    if (days := in_days(values, name)) is not None:
        return Column(name, days, np.isnan(days), labels, unit=DAYS)
    return Column(name, values, find_gaps(source, values), labels)


def read_columns(source: Any, role: str) -> list[Column]:
    """The columns of a table, a list of Series or a 2-D array, or the single column given."""
    if (table := as_table(source)) is not None:
        keys = list(table)
        refuse_repeats([str(key) for key in keys])
        return [read_column(table[key], role, str(key)) for key in keys]
    if isinstance(source, list | tuple) and source and _is_named_column(source[0]):
        parts = list(source)
    elif np.ndim(as_plain(source)) == 2:
        parts = _split(source)
    else:
        return [read_column(source, role)]
    columns = [read_column(part, f"{role}{j + 1}") for j, part in enumerate(parts)]
    refuse_repeats([column.name for column in columns])
    return columns


def refuse_repeats(covariates: list[str]) -> None:
    if repeated := [name for name, count in Counter(covariates).items() if count > 1]:
        raise ValueError(f"The covariate {repeated[0]!r} is duplicated. Give it once.")


def _is_named_column(source: Any) -> bool:
    return hasattr(source, "name") and len(getattr(source, "shape", ())) == 1


def _split(matrix: Any) -> list[Any]:
    """The columns of a DataFrame, a DataArray or an array, with whatever labels they have."""
    if hasattr(matrix, "iloc"):
        return [column for _, column in matrix.items()]
    if hasattr(matrix, "dims"):
        names = matrix.indexes.get(matrix.dims[1], [None] * matrix.shape[1])
        return [matrix.isel({matrix.dims[1]: j}).rename(name) for j, name in enumerate(names)]
    return list((matrix if np.ma.isMaskedArray(matrix) else as_array(matrix)).T)


def as_array(source: Any) -> NDArray[Any]:
    values = np.asarray(source)
    # In a list that holds any text or duration, NumPy would turn the numbers into that too.
    mixed = values.dtype.kind in "USm" and isinstance(source, list | tuple)
    return np.array(source, dtype=object) if mixed else values


def find_gaps(source: Any, values: NDArray[Any]) -> Bools:
    """Which of the `values` of `source` are NaN, None, empty text or masked."""
    flat = values.ravel()
    if flat.dtype.kind == "f":
        missing = np.isnan(flat)
    elif flat.dtype.kind == "O" and (pandas := sys.modules.get("pandas")):
        missing = pandas.isna(flat)
    elif flat.dtype.kind == "O":
        missing = np.array([value is None or value != value for value in flat], dtype=bool)
    else:
        missing = np.zeros(flat.size, dtype=bool)
    if flat.dtype.kind in "OU":
        missing[~missing] = flat[~missing] == ""
    missing = missing.reshape(values.shape)
    return np.asarray(missing | source.mask if np.ma.isMaskedArray(source) else missing)


def align(columns: Sequence[Column]) -> list[Column]:
    """Put labelled columns in the order of the first one, and check that all lengths agree."""
    if len({column.values.size for column in columns}) > 1:
        named = {column.values.size: column.name for column in reversed(columns)}
        sizes = ", ".join(f"{name!r} has {size}" for size, name in sorted(named.items())[::-1])
        raise ValueError(f"The columns differ in length: {sizes}. Give one value for each row.")
    lead = next((column for column in columns if column.labels is not None), None)
    return [column if lead is None else _in_order_of(lead, column) for column in columns]


def _in_order_of(lead: Column, column: Column) -> Column:
    if column.labels is None or column.labels.equals(lead.labels):
        return column
    whose = f"{column.name!r} and {lead.name!r}"
    return column.take(_rows_by_label(lead.labels, column.labels, whose))


def paired_by_label(parts: Sequence[Any]) -> list[Any]:
    """The parts of a query, with each labelled one in the order of the first that it meets.

    DataArrays meet along a dimension that they share. A Series meets any other labelled column of
    its length.
    """
    paired = list(parts)
    by_dimension: dict[Any, Any] = {}
    by_length: dict[int, Any] = {}
    with_series = any(hasattr(part, "iloc") for part in parts)
    for j, part in enumerate(parts):
        indexes = {None: part.index} if hasattr(part, "iloc") else getattr(part, "indexes", {})
        for dim in getattr(part, "dims", indexes):
            if (labels := indexes.get(dim)) is None:
                continue
            if with_series and part.ndim == 1 and len(labels) > 1:
                lead = by_length.setdefault(len(labels), labels)
            else:
                lead = labels if dim is None else by_dimension.setdefault(dim, labels)
            if not labels.equals(lead):
                rows = _rows_by_label(lead, labels, "the arguments")
                paired[j] = part.iloc[rows] if dim is None else paired[j].isel({dim: rows})
    return paired


def _rows_by_label(wanted: Any, labels: Any, whose: str) -> Any:
    if wanted.is_unique and labels.is_unique and len(wanted) == len(labels):
        rows = labels.get_indexer(wanted)
        if (rows >= 0).all():
            return rows
    raise ValueError(
        f"The row labels of {whose} differ or repeat, so their rows cannot be paired. "
        "Give them the same index, or pass plain arrays to pair by position."
    )
