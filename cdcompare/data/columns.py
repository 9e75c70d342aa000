"""Turn the lists, arrays, Series and tables that users pass into aligned, checked columns."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcompare.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class Column:
    """One input column. `labels` is its pandas index, if it came with one."""

    name: str
    values: NDArray[Any]
    missing: Bools
    labels: Any = None
    categories: tuple[Any, ...] | None = None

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
        return kind in "US" or (kind == "O" and any(isinstance(v, str) for v in self.values))

    def numbers(self, infinite: bool = False) -> Floats:
        """The values as floats, which must not be `infinite` unless allowed. Gaps are NaN."""
        if self.values.dtype.kind in "mMc":
            raise ValueError(
                f"{self.name!r} holds {self.values.dtype} values. Give real numbers, such as days."
            )
        try:
            gaps = self.missing.any()
            numbers = (np.where(self.missing, np.nan, self.values) if gaps else self.values).astype(
                float
            )
        except (TypeError, ValueError) as error:
            raise ValueError(f"{self.name!r} must hold numbers: {error}") from None
        if not infinite and (endless := np.isinf(numbers)).any():
            raise ValueError(
                f"{self.name!r} is infinite {self.where(endless)}. Give finite values; "
                "a time that never ended is its last known value, marked as censored."
            )
        return numbers


def query_numbers(values: Any, name: str, unit: str | None) -> Floats:
    """Values of any shape as floats, for a column that was fitted in `unit`."""
    array = np.asarray(values)
    if array.dtype.kind == "m" and unit is None:
        raise ValueError(f"{name!r} was fitted as plain numbers. Give numbers in the same unit.")
    return np.asarray(array / np.timedelta64(1, "D") if array.dtype.kind == "m" else array, float)


def paired_by_label(parts: Sequence[Any]) -> list[Any]:
    """The parts of a query, with the labelled ones in the order of the first of them."""
    series = [part for part in parts if hasattr(part, "iloc") and len(part) > 1]
    lead = series[0].index if series else None
    return [
        part.iloc[_rows_by_label(lead, part.index, "the query's parts")]
        if any(part is one for one in series) and len(part) == len(series[0])
        else part
        for part in parts
    ]


def _rows_by_label(wanted: Any, labels: Any, whose: str) -> Any:
    if labels.equals(wanted):
        return slice(None)
    if wanted.is_unique and labels.is_unique and ((rows := labels.get_indexer(wanted)) >= 0).all():
        return rows
    raise ValueError(
        f"The row labels of {whose} differ or repeat, so their rows cannot be paired. "
        "Give them the same index, or pass plain arrays to pair by position."
    )


def as_list(given: Any) -> list[Any]:
    """None, one value or several, as a list."""
    if given is None:
        return []
    return list(given) if np.iterable(given) and not isinstance(given, str | bytes) else [given]


def as_table(source: Any) -> Any:
    """`source` as columns by name if it is a table or a list of records, and otherwise None."""
    if isinstance(source, Mapping) or hasattr(source, "columns"):
        return source
    if isinstance(source, np.ndarray) and source.dtype.names:
        return {name: source[name] for name in source.dtype.names}
    if isinstance(source, list | tuple) and source and isinstance(source[0], Mapping):
        return {name: [row.get(name) for row in source] for name in source[0]}
    return None


def read_column(source: Any, role: str, name: str | None = None) -> Column:
    shape = np.shape(source)
    if shape[1:] == (1,):
        (source,) = _split(source)
    elif len(shape) != 1:
        raise ValueError(f"{role} must be one column of values, not shape {shape}.")
    own_name = getattr(source, "name", None)
    if name is None:
        name = role if own_name is None else str(own_name)
    if hasattr(source, "dims"):
        source = source.to_series() if source.indexes else source.values
    values = _as_array(source)
    categories = getattr(getattr(source, "dtype", None), "categories", None)
    return Column(
        name,
        values,
        find_gaps(source, values),
        source.index if hasattr(source, "iloc") else None,
        None if categories is None else tuple(categories.tolist()),
    )


def read_columns(source: Any, role: str) -> list[Column]:
    """The columns of a table, a list of Series or a 2-D array, or the single column given."""
    if (table := as_table(source)) is not None:
        keys = list(getattr(table, "columns", table))
        refuse_repeats([str(key) for key in keys])
        return [read_column(table[key], role, str(key)) for key in keys]
    if isinstance(source, list | tuple) and source and _is_named_column(source[0]):
        parts = list(source)
    elif np.ndim(source) == 2:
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
    return hasattr(source, "name") and np.ndim(source) == 1


def _split(matrix: Any) -> list[Any]:
    """The columns of a DataFrame, a DataArray or an array, with whatever labels they have."""
    if hasattr(matrix, "iloc"):
        return [column for _, column in matrix.items()]
    if hasattr(matrix, "dims"):
        names = matrix.indexes.get(matrix.dims[1], [None] * matrix.shape[1])
        return [matrix.isel({matrix.dims[1]: j}).rename(name) for j, name in enumerate(names)]
    return list((matrix if np.ma.isMaskedArray(matrix) else _as_array(matrix)).T)


def _as_array(source: Any) -> NDArray[Any]:
    values = np.asarray(source)
    # In a list that holds any text, NumPy would turn the numbers and NaNs into text too.
    mixed = values.dtype.kind in "US" and isinstance(source, list | tuple)
    return np.array(source, dtype=object) if mixed else values


def find_gaps(source: Any, values: NDArray[Any]) -> Bools:
    """Which of the flat `values` of a column are NaN, None, empty text or masked."""
    if values.dtype.kind == "f":
        missing = np.isnan(values)
    elif values.dtype.kind == "O" and (pandas := sys.modules.get("pandas")):
        missing = pandas.isna(values)
    elif values.dtype.kind == "O":
        missing = np.array([value is None or value != value for value in values], dtype=bool)
    else:
        missing = np.zeros(values.size, dtype=bool)
    if values.dtype.kind in "OU":
        missing[~missing] = values[~missing] == ""
    return np.asarray(missing | source.mask if hasattr(source, "filled") else missing)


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
    if lead.labels.is_unique and column.labels.is_unique:
        rows = column.labels.get_indexer(lead.labels)
        if (rows >= 0).all():
            return column.take(rows)
    raise ValueError(
        f"The row labels of {column.name!r} and {lead.name!r} differ or repeat, so their rows "
        "cannot be paired. Give them the same index, or pass plain arrays to pair by position."
    )


def complete_rows(columns: Sequence[Column], dropna: bool) -> Bools:
    """Which rows have no gap in these columns. A gap is an error unless `dropna`."""
    gaps = [column for column in columns if column.missing.any()]
    if gaps and not dropna:
        raise ValueError(
            f"{gaps[0].name!r} is missing (NaN) {gaps[0].where(gaps[0].missing)}. "
            "Fill the gaps, or drop such rows with dropna=True."
        )
    complete = np.ones(columns[0].values.size, dtype=bool)
    for column in gaps:
        complete &= ~column.missing
    return complete
