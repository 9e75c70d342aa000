"""What a covariate is, and how its values become the numbers that estimators work on."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from cdcompare.data.columns import Column, find_gaps
from cdcompare.data.spread import bulk_range
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import MAX_COVARIATES, MAX_LEVELS, refuse_above

_REACH = 0.25
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")
# More different numbers than this in a column of text are measurements, not categories.
MOST_NUMBERED_LEVELS = 12
_IDENTIFYING_SHARE = 0.75
# Flags that are rarer than this may coincide by chance.
_RARE_SHARE = 0.05


@dataclass(frozen=True)
class Covariate:
    """A numeric covariate, or a categorical one whose `levels` are coded 0, 1, ….

    `low` and `high` bound the observed values (or codes), outliers aside. `typical` is their median
    or the commonest code, and `gaps` counts the rows without a value. If it is `of_interest`, a
    method that shrinks effects leaves its effect whole. `unit` is "days" if it came as durations.
    `missing_codes` stood for a gap in the sample, and so do in a query.
    """

    name: str
    low: float
    high: float
    levels: tuple[Any, ...] | None = None
    typical: float = 0.0
    gaps: int = 0
    of_interest: bool = False
    unit: str | None = None
    missing_codes: tuple[str, ...] = ()

    @property
    def reach(self) -> tuple[float, float]:
        """The values at which fits answer: the observed range and a quarter of it on each side."""
        margin = _REACH * (self.high - self.low)
        return self.low - margin, self.high + margin

    def observed_at(self, values: Floats) -> "Covariate":
        """This covariate as other encoded rows show it. A categorical one keeps all its levels."""
        known = values[~np.isnan(values)]
        gaps = values.size - known.size
        if not known.size:
            return replace(self, gaps=gaps)
        if self.levels is not None:
            return replace(self, typical=float(np.bincount(known.astype(int)).argmax()), gaps=gaps)
        low, high = bulk_range(known)
        middle = (known.size - 1) // 2
        known.partition(middle)
        return replace(self, low=low, high=high, typical=float(known[middle]), gaps=gaps)

    def encode(self, values: Any) -> Floats:
        """Numbers as floats, or levels as their codes. A gap is NaN."""
        if self.levels is None:
            with suppress(TypeError, ValueError):
                return np.asarray(values, dtype=float)
        given = np.asarray(values, dtype=object)
        known, encoded = ~find_gaps(given, given.ravel()), np.full(given.size, np.nan)
        codes = {level: float(code) for code, level in enumerate(self.levels or ())}
        try:
            present = given.ravel()[known]
            encoded[known] = [codes[value] for value in present] if self.levels else present
        except KeyError as error:
            raise ValueError(
                f"{self.name!r} has no category {error} in the fitted data. "
                f"Use one of {list(codes)[:50]}."
            ) from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"{self.name!r} must hold numbers: {error}") from None
        return encoded.reshape(given.shape)

    def decode(self, numbers: Floats) -> Any:
        """The inverse of `encode`. A gap in a categorical covariate is None."""
        if self.levels is None:
            return numbers
        if (gaps := np.isnan(numbers)).any():
            levels = np.fromiter([*self.levels, None], dtype=object)
            return levels[np.where(gaps, -1, numbers).astype(int)]
        alike = len({*map(type, self.levels)}) == 1 and np.isscalar(self.levels[0])
        levels = np.array(self.levels) if alike else np.fromiter(self.levels, dtype=object)
        return levels[numbers.astype(int)]


def describe(columns: Sequence[Column]) -> tuple[tuple[Covariate, ...], list[Floats]]:
    """Each column's Covariate and encoded values. Refuses constant and duplicated columns."""
    refuse_above(MAX_COVARIATES, len(columns), "covariates", "Use fewer.")
    described = [_describe(column) for column in columns]
    for covariate, _ in described:
        if covariate.low == covariate.high and not covariate.gaps:
            raise ValueError(
                f"The covariate {covariate.name!r} is constant, so nothing can depend on it. "
                "Leave it out."
            )
    _refuse_duplicates(described)
    return tuple(covariate for covariate, _ in described), [values for _, values in described]


def _describe(column: Column) -> tuple[Covariate, Floats]:
    if column.missing.all():
        raise ValueError(f"The covariate {column.name!r} is missing in every row. Leave it out.")
    if column.categories is None and not column.is_text:
        values = column.numbers()
        return Covariate(column.name, 0.0, 0.0).observed_at(values), values
    present = column.values[~column.missing]
    seen = set(present.tolist())
    if column.categories is None:
        _refuse_numbers_as_text(column.name, seen)
    if len(seen) > max(_IDENTIFYING_SHARE * present.size, MOST_NUMBERED_LEVELS):
        raise ValueError(
            f"{column.name!r} has {len(seen):,} categories in {present.size:,} rows, so it is an "
            "identifier. Leave it out."
        )
    refuse_above(
        MAX_LEVELS,
        len(seen),
        f"categories in {column.name!r}",
        "If it is numeric, remove the text from it; otherwise merge its rare categories.",
    )
    levels = tuple(level for level in column.categories or sorted(seen, key=str) if level in seen)
    covariate = Covariate(column.name, 0.0, len(levels) - 1.0, levels)
    values = covariate.encode(np.where(column.missing, None, column.values))  # type: ignore[call-overload]
    return covariate.observed_at(values), values


def _refuse_numbers_as_text(name: str, seen: set[Any]) -> None:
    """One stray word makes pandas read a whole column of numbers as text."""
    words = sorted(str(value) for value in seen if not _NUMBER.fullmatch(str(value)))
    if len(seen) - len(words) > max(MOST_NUMBERED_LEVELS, len(words)):
        raise ValueError(
            f"{name!r} holds numbers as text{f', beside {words[0]!r}' if words else ''}. "
            "Convert it with pandas.to_numeric or, for categories, with pandas.Categorical."
        )


def _refuse_duplicates(described: Sequence[tuple[Covariate, Floats]]) -> None:
    # Duplicates tie in the same rows and rise or fall together, so few pairs need a full look.
    alike = defaultdict(list)
    for covariate, values in described if len(described) > 1 else ():
        if not covariate.gaps and np.mean(values != covariate.typical) >= _RARE_SHARE:
            steps = np.sign(np.diff(values[:200]))
            steps = steps * steps[np.abs(steps).argmax()]
            plain = covariate.levels is None or len(covariate.levels) == 2
            alike[(steps if plain else np.abs(steps)).astype(np.int8).tobytes()].append(
                (covariate, values)
            )
    for group in alike.values():
        for first, second in combinations(group, 2):
            if _same_information(first, second):
                raise ValueError(
                    f"The covariate {second[0].name!r} duplicates {first[0].name!r}. Leave one out."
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
    return bool(np.abs(b - b[low] - slope * (a - a[low])).max() <= tolerance)
