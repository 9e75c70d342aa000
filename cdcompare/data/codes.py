"""Values that stand for something else: codes for a gap, and dates written as numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cdcompare.data.columns import Column, as_list
from cdcompare.data.names import column_positions, find_columns
from cdcompare.numerics.arrays import Floats

# "None" is not among them: it is a common name for a category.
MISSING_WORDS = ("", ".", "na", "n/a", "nan", "nat", "null", "#n/a", "<na>")
# As codebooks write "unknown" and "refused": 99, 998, −7, 888, 99.9, −1.
_CODE = re.compile(r"-[1789]|-?(9+[789]|77+|88+)(\.9+)?")
_SPACINGS_OFF = 5


@dataclass(frozen=True)
class Codes:
    """The values given to `missing` or `real`: some for every column, and some for one."""

    everywhere: tuple[Any, ...]
    by_column: Mapping[str, tuple[Any, ...]]

    @classmethod
    def of(cls, given: Any, names: Sequence[str], header: Iterable[Any] = ()) -> "Codes":
        """Read a value, a mapping by column, or a list of both. Its keys may be in `header`."""
        items = [given] if isinstance(given, Mapping) else as_list(given)
        by_column: dict[str, tuple[Any, ...]] = {}
        for item in (item for item in items if isinstance(item, Mapping)):
            for key, j in zip(item, find_columns(names, map(str, item)), strict=True):
                if j is None:
                    column_positions(list(header) or names, [str(key)])
                else:
                    by_column[names[j]] = (*by_column.get(names[j], ()), *as_list(item[key]))
        return cls(tuple(item for item in items if not isinstance(item, Mapping)), by_column)

    def __getitem__(self, name: str) -> tuple[Any, ...]:
        return (*self.everywhere, *self.by_column.get(name, ()))

    def refuse_in_outcome(self, name: str, values: Floats) -> None:
        """A number that was meant for a covariate must not take rows out of the outcome."""
        own = numbers_among(self.by_column.get(name, ()))
        for code in numbers_among(self.everywhere):
            if code not in own and (values == code).any():
                raise ValueError(
                    f"The missing code {code} also occurs in {name!r}, where it may be a real "
                    f"value. Name each column that it is meant for: missing={{'COLUMN': {code}}}."
                )


def as_number(code: Any) -> Any:
    """A code as an int or a float if it spells one, and otherwise as it is."""
    with suppress(TypeError, ValueError):
        number = float(code)
        return int(number) if number.is_integer() else number
    return code


def numbers_among(codes: Iterable[Any]) -> list[float]:
    return [number for number in map(as_number, codes) if isinstance(number, int | float)]


def words_among(codes: Iterable[Any]) -> list[str]:
    return [str(code).strip().lower() for code in codes]


def read_codes(columns: Sequence[Column], outcomes: int, missing: Any) -> list[Column]:
    """The columns with the `missing` codes as gaps. The first `outcomes` are not covariates."""
    codes, read = Codes.of(missing, [column.name for column in columns]), list(columns)
    for j, column in enumerate(columns):
        if not codes[column.name]:
            continue
        values = np.where(column.missing, np.nan, column.values.astype(object))
        if j < outcomes:
            codes.refuse_in_outcome(column.name, values)
        words, numbers = words_among(codes[column.name]), numbers_among(codes[column.name])
        coded = {v for v in set(values) if as_number(v) in numbers or words_among([v])[0] in words}
        gaps = column.missing | np.fromiter(map(coded.__contains__, values), bool)
        read[j] = replace(column, missing=gaps, missing_codes=tuple(words))
    return read


def refuse_undeclared_code(column: Column, real: Sequence[Any]) -> None:
    """Refuse a repeated number such as −99 or 999 that lies far from all the others."""
    if column.categories is not None or column.unit or _allows_all(real):
        return
    values = column.values[~column.missing] if column.missing.any() else column.values
    if values.dtype.kind == "O" and not column.is_text:
        values = column.numbers(infinite=True)[~column.missing]
    if values.dtype.kind not in "iuf" or not values.size:
        return
    if not np.isfinite([values.min(), values.max()]).all():
        values = values[np.isfinite(values)]
    if not values.size or not any(map(_looks_like_code, (values.min(), values.max()))):
        return
    ordered = np.sort(values).astype(float)
    for code in _far_codes(ordered):
        if code not in numbers_among(real):
            name, code = column.name, as_number(f"{code:.7g}")
            rows = ~column.missing & np.isclose(column.numbers(infinite=True), code, 1e-7, 0)
            raise ValueError(
                f"{name!r} is {code} {column.where(rows)}, far from all its other values. If that "
                f"is a code for a missing value, say so with missing={{{name!r}: {code}}}. "
                f"If it is a true value, say so with real={{{name!r}: {code}}}."
            )


def _allows_all(real: Sequence[Any]) -> bool:
    return any(code is True for code in real)


def _looks_like_code(value: float) -> bool:
    return bool(_CODE.fullmatch(str(as_number(f"{value:.7g}"))))


def _far_codes(ordered: Floats) -> list[float]:
    distinct, counts = np.unique(ordered, return_counts=True)
    # A column may have several codes, such as 97, 98 and 99, which must not hide each other.
    first, last = 0, distinct.size - 1
    while first <= last and distinct[first] < 0 and _looks_like_code(distinct[first]):
        first += 1
    while first <= last and _looks_like_code(distinct[last]):
        last -= 1
    if last <= first:
        return []
    low, high = distinct[first], distinct[last]
    central = np.ptp(np.quantile(ordered[(ordered >= low) & (ordered <= high)], [0.1, 0.9]))
    spacing = np.median(np.diff(distinct[first : last + 1]))
    far = max(central, (high - low) / 2, _SPACINGS_OFF * spacing)
    found = []
    for side, edge in ((range(first - 1, -1, -1), low), (range(last + 1, distinct.size), high)):
        parted = False
        for value, count in zip(distinct[side], counts[side], strict=True):
            # However widely a quantity spreads, one that is never negative cannot be −99.
            parted |= abs(value - edge) > far or (value <= -9 and edge >= 0)
            found += [as_number(f"{value:.7g}")] if parted and count > 1 else []
            edge = value
    return found


def refuse_dates_as_numbers(column: Column, real: Sequence[Any]) -> None:
    """Refuse times that are mostly numbers such as 20200131."""
    some = column.values[:: column.values.size // 1000 + 1]
    if some.dtype.kind not in "iuf" or _allows_all(real):
        return
    some = some[np.isfinite(some) & (some != 0)].astype(float)
    if not (some > 1e7).any():
        return
    year, month, day = some // 10_000, some // 100 % 100, some % 100
    dated = (abs(year - 2000) <= 200) & (abs(month - 6.5) < 6) & np.isin(day, range(1, 32))
    if 2 * dated.sum() > dated.size:
        raise ValueError(
            f"{column.name!r} holds dates such as {some[dated][0]:.0f}. read_table finds the days "
            "between two columns of dates, with start=… and end=…."
        )
