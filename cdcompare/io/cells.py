"""Turn cells, as people type and save them, into numbers and words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from cdcompare.data.codes import MISSING_WORDS, as_number, numbers_among, words_among
from cdcompare.data.covariates import MOST_NUMBERED_LEVELS
from cdcompare.data.responses import LIMIT_SIGN
from cdcompare.data.status import fold_word

TEXT = pd.StringDtype("pyarrow")
_BLOCK = 50_000
_PADDING = ' \t\r\n\0\u00a0"'
_USUAL_GAPS = pa.array(["", "NA", "."], pa.large_string())
_AMOUNT = re.compile(r"[$€£]?[-+−]?[\d.,]*\d\s*(\D*)")
# As spreadsheets, pandas and R write them: 30:15:00, "1 days 06:15:00" and "12 days".
_DURATION = r"(-?\d+ days?(,? \+?\d+:\d\d:\d\d(\.\d+)?)?|\d+:\d\d:\d\d(\.\d+)?)"
_NOT_A_NUMBER = "If it stands for a value that is unknown, say so with missing=…."


def _grouping(mark: str) -> str:
    """The characters that may set off thousands, given the decimal mark."""
    return " '’\u00a0\u202f,.".replace(mark, "")


def _number_pattern(mark: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_grouping(mark)}]\d{{3}})+)"
    return rf"([-+−]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?|[-+]?(?i:inf|infinity))"


_NUMBER = re.compile(f"{_number_pattern('.')}|{_number_pattern(',')}")


def some_rows(column: pd.Series) -> pd.Series:
    """Up to a thousand cells from all along a column, from which to tell what it holds."""
    return column.iloc[:: len(column) // 1000 + 1]


def refuse_cells(column: pd.Series, flagged: Any, fault: str, mend: str) -> None:
    """Raise a ValueError that shows the first `flagged` cell, if there is one."""
    if len(found := column[flagged]):
        others = f" and {len(found) - 1:,} more" if len(found) > 1 else ""
        cell = f"{str(found.iloc[0])[:60]!r} in row {found.index[0]}"
        raise ValueError(f"{column.name!r} {fault}: {cell}{others}. {mend}")


@dataclass(frozen=True)
class CellReader:
    """The conventions of one column.

    Attributes
    ----------
    sep
        The file's separator, if it has one. It tells the likely decimal mark.
    decimal
        The decimal mark, if the user named it.
    missing
        Further codes for a missing value.
    """

    sep: str | None = None
    decimal: str | None = None
    missing: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(
                f"The decimal mark is decimal='.' or decimal=',', not {self.decimal!r}."
            )

    def text(self, column: pd.Series) -> pd.Series:
        """The cells as text without outer spaces and quotes, and NA for the missing ones."""
        text = column.astype(TEXT).str.strip(_PADDING)
        return text.mask(text.str.lower().isin([*MISSING_WORDS, *words_among(self.missing)]))

    def any_known(self, column: pd.Series) -> bool:
        """Whether any cell is not missing."""
        return any(self.text(part).notna().any() for part in (some_rows(column), column))

    def numbers(self, column: pd.Series, mend: str = _NOT_A_NUMBER) -> pd.Series:
        """The cells as floats. Durations become days, and true and false 1 and 0."""
        if column.dtype.kind == "M":
            raise ValueError(f"{column.name!r} holds dates. Give a number, such as the year.")
        numbers = self.plain_numbers(column)
        if numbers is not None:
            return numbers
        if self.holds_durations(column):
            return self._days(column)
        if isinstance(column.dtype, pd.StringDtype):
            return self._without_codes(self._parse(column, mend))
        # A workbook mixes text with true numbers, to which the decimal mark does not apply.
        cells = column.astype(object)
        typed = np.array([isinstance(cell, int | float | np.number) for cell in cells], bool)
        numbers = cells.where(typed).astype(float)
        numbers[~typed] = self._parse(cells[~typed], mend, numbers.notna().any()).to_numpy()
        return self._without_codes(numbers)

    def plain_numbers(self, column: pd.Series) -> pd.Series | None:
        """The cells as floats, quickly, if they are numbers as programs write them."""
        if column.dtype.kind in "biuf":
            return self._without_codes(column.astype(float))
        if not isinstance(column.dtype, pd.StringDtype) or self.decimal == ",":
            return None
        text = pa.array(column.array)
        # Away from commas, the point in 1.234 may set off thousands.
        if self.sep != "," and self.decimal is None:
            pointed = text.filter(pc.match_substring(text, "."))
            if len(pointed) and pc.all(pc.match_substring_regex(pointed, r"\.(\d{3}|$)")).as_py():
                return None
        try:
            known = pc.if_else(pc.is_in(text, _USUAL_GAPS), None, text)
            numbers = np.asarray(known.cast(pa.float64()))
        except pa.ArrowInvalid:
            return None
        return self._without_codes(pd.Series(numbers, column.index, name=column.name))

    def holds_durations(self, column: pd.Series) -> bool:
        """Whether the cells are lengths of time, typed or written as 30:15:00."""
        if column.dtype.kind not in "OU":
            return bool(column.dtype.kind == "m")
        some = self.text(some_rows(column)).dropna()
        return bool(2 * some.str.fullmatch(_DURATION).sum() > len(some))

    def looks_numeric(self, column: pd.Series) -> bool:
        """Whether most cells, or most of many different ones, are numbers, perhaps with a unit."""
        if column.dtype.kind not in "OU":
            return True
        counts = Counter(filter(None, map(self._word, some_rows(column).dropna().tolist())))
        counts = counts or Counter(self.text(column).dropna())
        numbers = {word for word in counts if _NUMBER.fullmatch(word)}
        # Different numbers share a unit, as in "70 kg", but not a label, as in "1: male".
        units = {word: found[1] for word in counts if (found := _AMOUNT.fullmatch(word))}
        shared = Counter(units.values())
        numbers |= {word for word, unit in units.items() if shared[unit] > 1}
        varied = len(numbers) > max(MOST_NUMBERED_LEVELS, len(counts) / 2)
        durations = any(re.fullmatch(_DURATION, word) for word in list(counts)[:1])
        return varied or durations or 2 * sum(counts[word] for word in numbers) >= counts.total()

    def words(self, column: pd.Series, missing_words: Sequence[str] = MISSING_WORDS) -> pd.Series:
        """The cells as categories, in order. A pandas categorical keeps its own, and their type."""
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, names = column.cat.codes, column.cat.categories.tolist()
        else:
            codes, distinct = pd.factorize(column)
            names = distinct.tolist()
        words = [self._word(name, missing_words) for name in names]
        if isinstance(column.dtype, pd.CategoricalDtype):
            kept = zip(names, words, strict=True)
            return _categorical(
                column, codes, [n if w and not isinstance(n, str) else w for n, w in kept]
            )
        return _categorical(column, codes, words, sorted({*words} - {None}, key=str))

    def categories(self, column: pd.Series) -> pd.Series:
        """The cells as declared categories, which keep their text: 250.10 is not 250.1.

        NA is a category, unless the rest are numbers. Numbers in their plain spelling stay numbers.
        """
        words = self.words(column, missing_words=())
        names = words.cat.categories.tolist()
        known = [name for name in names if words_among([name])[0] not in MISSING_WORDS]
        if isinstance(column.dtype, pd.CategoricalDtype) or len(numbers_among(known)) < len(known):
            return words
        numbers = {name: as_number(name) for name in sorted(known, key=float)}
        plain = all(name in (str(n), str(float(n))) for name, n in numbers.items())
        if not plain or len({*numbers.values()}) < len(numbers):
            numbers = {name: name for name in numbers}
        return _categorical(words, words.cat.codes, [*map(numbers.get, names)], numbers.values())

    def labelled(self, column: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
        """The cells with the labels of SPSS, SAS or Stata in place of the codes that have one."""
        codes, distinct = pd.factorize(column, sort=True)
        names = [self._word(code) and labels.get(code, as_number(code)) for code in distinct]
        labelled = _categorical(column, codes, names)
        return (
            labelled
            if all(not name or name in labels.values() for name in names)
            else labelled.astype(object)
        )

    def status_words(self, column: pd.Series) -> pd.Series:
        """`words`, each in its commonest spelling."""
        words = self.words(column)
        spelling: dict[str, Any] = {}
        for word, _ in Counter(words.value_counts(sort=False).to_dict()).most_common():
            spelling.setdefault(fold_word(word), word)
        names = [spelling[fold_word(word)] for word in words.cat.categories]
        return _categorical(words, words.cat.codes, names)

    def _word(self, cell: Any, missing_words: Sequence[str] = MISSING_WORDS) -> str | None:
        """A cell as tidy text, or None if it is missing."""
        word = str(as_number(cell) if isinstance(cell, float) else cell).strip(_PADDING)
        word = " ".join(unicodedata.normalize("NFC", word).split())
        coded = self.missing and (
            word.lower() in words_among(self.missing)
            or as_number(word) in numbers_among(self.missing)
        )
        return None if coded or not word or word.lower() in missing_words else word

    def _without_codes(self, numbers: pd.Series) -> pd.Series:
        return numbers.mask(numbers.isin(numbers_among(self.missing))) if self.missing else numbers

    def _days(self, column: pd.Series) -> pd.Series:
        if column.dtype.kind != "m":
            text = self.text(column)
            odd = ~text.str.fullmatch(_DURATION).fillna(True)
            refuse_cells(
                text, odd, "holds something that is not a duration", "Write it as 30:15:00."
            )
            column = pd.to_timedelta(text.astype(object))
        return column / np.timedelta64(1, "D")

    def _parse(self, column: pd.Series, mend: str, among_typed: bool = False) -> pd.Series:
        text = self.text(column)
        if (words := text.dropna().str.lower()).size and words.isin(["true", "false"]).all():
            return (text.str.lower() == "true").astype("Float64").astype(float)
        mark = self._decimal_mark(text.dropna(), mend, among_typed)
        # In blocks, since each replacement copies the text.
        blocks = (text.iloc[first : first + _BLOCK] for first in range(0, len(text) + 1, _BLOCK))
        return pd.concat([_floats(_in_plain_notation(block, mark)) for block in blocks])

    def _decimal_mark(self, text: pd.Series, mend: str, among_typed: bool) -> str:
        """The one mark under which every cell is a number."""
        readable = {
            mark: text.str.fullmatch(_number_pattern(mark)) for mark in self.decimal or ".,"
        }
        marks = [mark for mark, cells in readable.items() if cells.all()]
        if not marks:
            odd = ~max(readable.values(), key=pd.Series.sum)
            if re.match(LIMIT_SIGN, text[odd].iloc[0]):
                mend = "Only a response given as y=… can be censored so. Write a number here."
            refuse_cells(text, odd, "holds something that is not a number", f"Correct it. {mend}")
        if len(marks) == 1 or not (marked := text.str.contains("[.,]")).any():
            return marks[0]
        # Left are cells such as 1.234. Beside whole numbers, they may well be thousands.
        usual = "," if self.sep == ";" else "."
        evident = self.sep == "," or (marked.all() and not among_typed)
        if not (evident and usual in text[marked].iloc[0]):
            refuse_cells(
                text,
                marked,
                "is ambiguous, as its mark may be decimal or set off thousands",
                "Name the decimal mark with decimal='.' or decimal=','.",
            )
        return usual


def _in_plain_notation(text: pd.Series, mark: str) -> pd.Series:
    ungrouped = text.str.replace(f"[{_grouping(mark)}]", "", regex=True)
    return ungrouped.str.replace(mark, ".").str.replace("−", "-")


def _floats(text: pd.Series) -> pd.Series:
    return text.astype("float64[pyarrow]").astype(float)


def _categorical(
    like: pd.Series, codes: Any, names: Sequence[Any], order: Iterable[Any] | None = None
) -> pd.Series:
    """A categorical of `names[codes]`. Equal names merge, and None is a gap."""
    levels = [name for name in dict.fromkeys(names if order is None else order) if name is not None]
    position = {name: j for j, name in enumerate(levels)}
    merged = np.array([*(position.get(name, -1) for name in names), -1])[codes]
    categories = pd.Index(levels, dtype=object, tupleize_cols=False)
    return pd.Series(pd.Categorical.from_codes(merged, categories), like.index, name=like.name)
