"""What a covariate is, and how its values become the numbers that estimators work on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from cdcompare.data.columns import Column
from cdcompare.data.spread import bulk_range
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import MAX_COVARIATES, MAX_LEVELS, refuse_above

_REACH = 0.25
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")
# More different numbers than this in a column of text are measurements, not categories.
MOST_NUMBERED_LEVELS = 12


@dataclass(frozen=True)
class Covariate:
    """A numeric covariate, or a categorical one whose `levels` are coded 0, 1, ….

    `low` and `high` bound the observed values (or codes), outlying ones aside.
    """

    name: str
    low: float
    high: float
    levels: tuple[Any, ...] | None = None

    @property
    def reach(self) -> tuple[float, float]:
        """The values at which fits answer: the observed range and a quarter of it on each side."""
        margin = _REACH * (self.high - self.low)
        return self.low - margin, self.high + margin

    def observed_at(self, values: Floats) -> "Covariate":
        """This covariate with the range of other rows. A categorical one keeps all its levels."""
        if self.levels is not None:
            return self
        low, high = bulk_range(values)
        return replace(self, low=low, high=high)

    def encode(self, values: Any) -> Floats:
        """Numbers as floats, or levels as their codes."""
        if self.levels is None:
            try:
                return np.asarray(values, dtype=float)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{self.name!r} must hold numbers: {error}") from None
        given = np.asarray(values, dtype=object)
        codes = {level: float(code) for code, level in enumerate(self.levels)}
        try:
            return np.array([codes[value] for value in given.flat]).reshape(given.shape)
        except KeyError as error:
            raise ValueError(
                f"{self.name!r} has no category {error} in the fitted data. "
                f"Use one of {list(self.levels)}."
            ) from None

    def decode(self, numbers: Floats) -> Any:
        """The inverse of `encode`."""
        if self.levels is None:
            return numbers
        alike = len({*map(type, self.levels)}) == 1 and np.isscalar(self.levels[0])
        levels = np.array(self.levels) if alike else np.fromiter(self.levels, dtype=object)
        return levels[numbers.astype(int)]


def describe(columns: Sequence[Column]) -> tuple[tuple[Covariate, ...], list[Floats]]:
    """Each column's Covariate and encoded values. Refuses constant and duplicated columns."""
    refuse_above(MAX_COVARIATES, len(columns), "covariates", "Use fewer.")
    described = [_describe(column) for column in columns]
    for covariate, _ in described:
        if covariate.low == covariate.high:
            raise ValueError(
                f"The covariate {covariate.name!r} is constant, so nothing can depend on it. "
                "Leave it out."
            )
    for first, second in combinations(described, 2):
        if _same_information(first, second):
            raise ValueError(
                f"The covariate {second[0].name!r} duplicates {first[0].name!r}. Leave one out."
            )
    return tuple(covariate for covariate, _ in described), [values for _, values in described]


def _describe(column: Column) -> tuple[Covariate, Floats]:
    if column.categories is None and not column.is_text:
        values = column.numbers()
        return Covariate(column.name, *bulk_range(values)), values
    seen = set(column.values.tolist())
    if column.categories is None:
        _refuse_numbers_as_text(column.name, seen)
    refuse_above(
        MAX_LEVELS,
        len(seen),
        f"categories in {column.name!r}",
        "If it is numeric, remove the text from it; otherwise merge its rare categories.",
    )
    levels = tuple(level for level in column.categories or sorted(seen, key=str) if level in seen)
    covariate = Covariate(column.name, 0.0, len(levels) - 1.0, levels)
    return covariate, covariate.encode(column.values)


def _refuse_numbers_as_text(name: str, seen: set[Any]) -> None:
    """One stray word makes pandas read a whole column of numbers as text."""
    words = sorted(str(value) for value in seen if not _NUMBER.fullmatch(str(value)))
    if len(seen) - len(words) > max(MOST_NUMBERED_LEVELS, len(words)):
        raise ValueError(
            f"{name!r} holds numbers as text{f', beside {words[0]!r}' if words else ''}. "
            "Convert it with pandas.to_numeric or, for categories, with pandas.Categorical."
        )


def _same_information(first: tuple[Covariate, Floats], second: tuple[Covariate, Floats]) -> bool:
    """Whether one column is the other in another unit, or with its categories renamed."""
    (one, a), (other, b) = first, second
    if one.levels and other.levels:
        pairs = np.count_nonzero(np.bincount((a * len(other.levels) + b).astype(int)))
        return pairs == len(one.levels) == len(other.levels)
    low, high = a.argmin(), a.argmax()
    slope = (b[high] - b[low]) / (a[high] - a[low])
    tolerance = 1e-9 * (other.high - other.low)
    # The first rows settle nearly every pair, which matters with many long columns.
    return all(
        np.abs(b[rows] - b[low] - slope * (a[rows] - a[low])).max() <= tolerance
        for rows in (slice(100), slice(None))
    )
