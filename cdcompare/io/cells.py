"""Turn cells, as people type and save them, into numbers and words."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cdcompare.data.covariates import MOST_NUMBERED_LEVELS
from cdcompare.data.status import fold_word

TEXT = pd.StringDtype("pyarrow")
# "None" is not among them: it is a common name for a category.
_MISSING = ("", ".", "na", "n/a", "nan", "nat", "null", "#n/a", "<na>")
_BLOCK = 50_000
_AMOUNT = r"[$€£]?[-+−]?[\d.,]*\d\s*\D*"


def _grouping(mark: str) -> str:
    """The characters that may set off thousands, given the decimal mark."""
    return " '’\u00a0\u202f,.".replace(mark, "")


def _number_pattern(mark: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_grouping(mark)}]\d{{3}})+)"
    return rf"([-+−]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?|[-+]?(?i:inf|infinity))"


def refuse_cells(column: pd.Series, flagged: Any, fault: str, mend: str) -> None:
    """Raise a ValueError that shows the first `flagged` cell, if there is one."""
    if len(found := column[flagged]):
        others = f" and {len(found) - 1:,} more" if len(found) > 1 else ""
        cell = f"{str(found.iloc[0])[:60]!r} in row {found.index[0]}"
        raise ValueError(f"{column.name!r} {fault}: {cell}{others}. {mend}")


@dataclass(frozen=True)
class CellReader:
    """The conventions of one table.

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

    def text(self, column: pd.Series) -> pd.Series:
        """The cells as text without outer spaces and quotes, and NA for the missing ones."""
        text = column.astype(TEXT).str.strip(' \t\r\n\0\u00a0"')
        codes = [*_MISSING, *(str(code).strip().lower() for code in self.missing)]
        return text.mask(text.str.lower().isin(codes))

    def numbers(self, column: pd.Series, mend: str = "") -> pd.Series:
        """The cells as floats. Durations become days."""
        if column.dtype.kind == "m":
            return column / np.timedelta64(1, "D")
        if column.dtype.kind == "M":
            raise ValueError(f"{column.name!r} holds dates. Give a number, such as the year.")
        if column.dtype.kind in "biuf":
            numbers = column.astype(float)
        elif isinstance(column.dtype, pd.StringDtype):
            numbers = self._parse(column, mend)
        else:
            # A workbook mixes text with true numbers, to which the decimal mark does not apply.
            cells = column.astype(object)
            typed = np.array([isinstance(cell, int | float | np.number) for cell in cells], bool)
            numbers = cells.where(typed).astype(float)
            numbers[~typed] = self._parse(cells[~typed], mend).to_numpy()
        codes = pd.to_numeric(pd.Series(self.missing, dtype=str), errors="coerce")
        return numbers.mask(numbers.isin(codes)) if self.missing else numbers

    def looks_numeric(self, column: pd.Series) -> bool:
        """Whether most cells, or most of many different ones, are numbers, perhaps with a unit."""
        if column.dtype.kind not in "OU":
            return True
        some = self.text(column.iloc[:: len(column) // 1000 + 1]).dropna()
        some = some if len(some) else self.text(column).dropna()
        pattern = f"({_AMOUNT}|{_number_pattern('.')}|{_number_pattern(',')})"
        numbers = some[some.str.fullmatch(pattern)]
        varied = numbers.nunique() > max(MOST_NUMBERED_LEVELS, some.nunique() / 2)
        return bool(varied or 2 * len(numbers) >= len(some))

    def words(self, column: pd.Series) -> pd.Series:
        """The cells as categories. A pandas categorical keeps the order of its own."""
        if isinstance(column.dtype, pd.CategoricalDtype):
            named = pd.Series(column.cat.categories)
            column = column.cat.remove_categories(named[self.text(named).isna()])
        else:
            column = self.text(column).astype("category")
        return _renamed(
            column, [_tidy(c) if isinstance(c, str) else c for c in column.cat.categories]
        )

    def status_words(self, column: pd.Series) -> pd.Series:
        """`words`, each in its commonest spelling."""
        words = self.words(column)
        spelling: dict[str, Any] = {}
        for word, _ in Counter(words.value_counts(sort=False).to_dict()).most_common():
            spelling.setdefault(fold_word(word), word)
        return _renamed(words, [spelling[fold_word(word)] for word in words.cat.categories])

    def _parse(self, column: pd.Series, mend: str) -> pd.Series:
        if self.sep == "," and self.decimal != ",":
            with suppress(ValueError):
                return _floats(column)
        text = self.text(column)
        mark = self._decimal_mark(text.dropna(), mend)
        # In blocks, since each replacement copies the text.
        blocks = (text.iloc[first : first + _BLOCK] for first in range(0, len(text) + 1, _BLOCK))
        return pd.concat([_floats(_in_plain_notation(block, mark)) for block in blocks])

    def _decimal_mark(self, text: pd.Series, mend: str) -> str:
        """The one mark under which every cell is a number."""
        readable = {
            mark: text.str.fullmatch(_number_pattern(mark)) for mark in self.decimal or ".,"
        }
        marks = [mark for mark, cells in readable.items() if cells.all()]
        if not marks:
            refuse_cells(
                text,
                ~max(readable.values(), key=pd.Series.sum),
                "holds something that is not a number",
                f"Correct it or, if it stands for a missing value, say so with missing=….{mend}",
            )
        if len(marks) == 1 or not (marked := text.str.contains("[.,]")).any():
            return marks[0]
        # Left are cells such as 1.234. Beside whole numbers, they may well be thousands.
        usual = "," if self.sep == ";" else "."
        if not (usual in text[marked].iloc[0] and (marked.all() or self.sep == ",")):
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


def _tidy(word: str) -> str:
    return re.sub(r"\s+", " ", unicodedata.normalize("NFC", word)).strip()


def _renamed(words: pd.Series, names: list[Any]) -> pd.Series:
    """`words` with new names for its categories, which merge where the names are equal."""
    codes, categories = pd.Index(names, dtype=object, tupleize_cols=False).factorize()
    merged = pd.Categorical.from_codes(np.append(codes, -1)[words.cat.codes], categories)
    return pd.Series(merged, words.index, name=words.name)
