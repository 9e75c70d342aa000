"""What a covariate is, and how its values become the numbers that estimators work on."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cdcompare.data.codes import MISSING_WORDS, as_number, numbers_among, words_among
from cdcompare.data.columns import Column, as_array, find_gaps, query_numbers
from cdcompare.data.frames import as_plain
from cdcompare.data.spread import bulk_range
from cdcompare.data.status import fold_word
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import MAX_COVARIATES, MAX_LEVELS, refuse_above

_LEAST_MARGIN = 0.25
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")
# More different numbers than this in a column of text are measurements, not categories.
MOST_NUMBERED_LEVELS = 12
_IDENTIFYING_SHARE = 0.75
# Flags that are rarer than this may coincide by chance.
_RARE_SHARE = 0.05
# The ways in which a query may spell a category, the strictest first.
_SPELLINGS = (lambda value: " ".join(str(value).split()), fold_word, as_number)


@dataclass(frozen=True)
class Covariate:
    """A numeric covariate, or a categorical one whose `levels` are coded 0, 1, ….

    `low` and `high` bound the observed values (or codes), outliers aside. `typical` is their median
    or the commonest code, and `gaps` counts the rows without a value. If it is `of_interest`, a
    method that shrinks effects leaves its effect whole. `unit` is "days" if it came as durations.
    `missing_codes` stood for a gap in the sample, and so do in a query. Fits answer up to `margin`
    times the observed range outside it.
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
    margin: float = _LEAST_MARGIN

    @property
    def reach(self) -> tuple[float, float]:
        """The values at which fits answer: the observed range, and the margin on each side."""
        margin = self.margin * (self.high - self.low)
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
            numbers = query_numbers(values, self.name, self.unit)
            coded = numbers_among(self.missing_codes)
            return np.where(np.isin(numbers, coded), np.nan, numbers) if coded else numbers
        values = as_plain(values)
        if hasattr(categorical := getattr(values, "array", values), "remove_unused_categories"):
            used = categorical.remove_unused_categories()
            by_code = np.append(self.encode(used.categories.astype(object)), np.nan)
            return np.asarray(by_code[used.codes])
        given = as_array(values).astype(object)
        known, encoded = ~find_gaps(values, given), np.full(given.shape, np.nan)
        present = given[known].tolist()
        codes = self._codes_of(set(present))
        try:
            encoded[known] = np.fromiter(map(codes.__getitem__, present), float)
        except KeyError as error:
            raise ValueError(
                f"{self.name!r} has no category {error} in the fitted data. "
                f"Use one of {list(self.levels)[:50]}."
            ) from None
        return encoded

    def unknown_levels(self, values: Iterable[Any]) -> set[Any]:
        """Those of the values that are neither a level nor a gap."""
        distinct = set(values)
        return distinct - self._codes_of(distinct).keys()

    def _codes_of(self, values: set[Any]) -> dict[Any, float]:
        """The code of each value that is a level, spells only one level, or stands for a gap."""
        levels = self.levels or ()
        codes = {level: float(code) for code, level in enumerate(levels)}
        for spell in _SPELLINGS:
            if not (unknown := values - codes.keys()):
                return codes
            spelt = defaultdict(list)
            for level in levels:
                spelt[spell(level)].append(codes[level])
            # The number 250.1 may have been written as "250.10".
            strict = spell is not as_number
            unknown = {v for v in unknown if not (strict and isinstance(v, float))}
            codes |= {v: spelt[spell(v)][0] for v in unknown if len(spelt[spell(v)]) == 1}
        blanks, numbers = (*MISSING_WORDS, *self.missing_codes), numbers_among(self.missing_codes)
        for value in values - codes.keys():
            if words_among([value])[0] in blanks or as_number(value) in numbers:
                codes[value] = np.nan
        return codes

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
    margin = _margin(described)
    covariates = (c if c.levels else replace(c, margin=margin) for c, _ in described)
    return tuple(covariates), [values for _, values in described]


def _margin(described: Sequence[tuple[Covariate, Floats]]) -> float:
    """Among many covariates, an ordinary new row is well outside the range of some.

    With exponential tails, the largest of n·p values is log p / log n ranges past the largest of n.
    """
    numeric = sum(covariate.levels is None for covariate, _ in described)
    return max(_LEAST_MARGIN, math.log(numeric, described[0][1].size) if numeric > 1 else 0)


def _describe(column: Column) -> tuple[Covariate, Floats]:
    if column.missing.all():
        raise ValueError(f"The covariate {column.name!r} is missing in every row. Leave it out.")
    covariate = Covariate(
        column.name, 0.0, 0.0, unit=column.unit, missing_codes=column.missing_codes
    )
    if column.categories is None and not column.is_text:
        values = column.numbers()
        return covariate.observed_at(values), values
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
        "If it is numeric, give it as numbers; otherwise merge its rare categories.",
    )
    levels = tuple(level for level in column.categories or sorted(seen, key=str) if level in seen)
    covariate = replace(covariate, high=len(levels) - 1.0, levels=levels)
    values = covariate.encode(np.ma.array(column.values, mask=column.missing))
    return covariate.observed_at(values), values


def _refuse_numbers_as_text(name: str, seen: set[Any]) -> None:
    """One stray word makes pandas read a whole column of numbers as text."""
    words = sorted(str(value) for value in seen if not _NUMBER.fullmatch(str(value)))
    if len(seen) - len(words) > max(MOST_NUMBERED_LEVELS, len(words)):
        raise ValueError(
            f"{name!r} holds numbers as text{f', beside {words[0]!r}' if words else ''}. "
            "Convert it with pandas.to_numeric or, for categories, with pandas.Categorical. "
            "read_table reads numbers as people write them."
        )


def _refuse_duplicates(described: Sequence[tuple[Covariate, Floats]]) -> None:
    # With more covariates than rows, some coincide by chance.
    if len(described) < 2 or len(described) > described[0][1].size:
        return
    # A few rows tell most columns apart, so few need a full look.
    alike = defaultdict(list)
    for covariate, values in described:
        if not covariate.gaps and np.mean(values != covariate.typical) >= _RARE_SHARE:
            alike[_pattern(covariate, values[:: values.size // 200 + 1])].append(
                (covariate, values)
            )
    seen: dict[bytes, str] = {}
    for covariate, values in (one for group in alike.values() if len(group) > 1 for one in group):
        first = seen.setdefault(_pattern(covariate, values), covariate.name)
        if first != covariate.name:
            raise ValueError(
                f"The covariate {covariate.name!r} duplicates {first!r}. Leave one out."
            )


def _pattern(covariate: Covariate, values: Floats) -> bytes:
    """A digest that no change of unit, and no renaming of categories, alters."""
    if covariate.levels is not None:
        _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
        values = firsts.argsort().argsort()[codes].astype(float)
    steps = values - values[0]
    steps = steps / (np.ptp(steps) or 1.0) * np.sign(steps[(steps != 0).argmax()])
    return hashlib.sha256((steps + 2).astype(np.float32).tobytes()).digest()
