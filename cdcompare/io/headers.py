"""Find the columns that the user named, under whatever stands above the header."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import pandas as pd

from cdcompare.plumbing.spelling import suggest

ROWS_SEARCHED = 100


def header_likeness(row: Sequence[Any], names: Sequence[str]) -> tuple[int, int, int]:
    """How many of `names` a row holds as cells and within cells, and how many words it holds.

    The header is the row with the most. The later counts find it when the names are wrong.
    """
    wanted, cells = {*map(_fold, names)}, {*map(_fold, row)}
    words = [cell for cell in row if isinstance(cell, str) and any(map(str.isalpha, cell))]
    within = sum(any(name in cell for cell in cells) for name in wanted)
    return len(wanted & cells), within, len(words)


def column_positions(header: Sequence[Any], names: Sequence[str]) -> list[int]:
    """Where each name is: as it is spelt, or else ignoring spaces, underscores and letter case."""
    positions: list[int] = []
    for name in names:
        found = [j for j, cell in enumerate(header) if str(cell) == name]
        found = found or [j for j, cell in enumerate(header) if _fold(cell) == _fold(name)]
        if len(found) > 1:
            raise ValueError(
                f"Columns {found[0] + 1} and {found[1] + 1} are both called {name!r}. Rename one."
            )
        if not found:
            known = [text for cell in header if (text := str(cell).strip())]
            mend = suggest(name, known) if known else "The table is empty."
            if len(known) == 1:
                mend += " If that is several columns, name their separator with sep=…."
            raise ValueError(f"There is no column {name!r}. {mend}")
        if found[0] in positions:
            twin = names[positions.index(found[0])]
            raise ValueError(f"{name!r} and {twin!r} are the same column. Give it once.")
        positions += found
    return positions


def named_columns(table: pd.DataFrame, header: Sequence[Any], names: Sequence[str]) -> pd.DataFrame:
    """The columns called `names`, without the rows that are empty in every column of `table`."""
    positions = column_positions(header, names)
    empty = _is_blank(table.iloc[:, positions[0]])
    for j in range(table.shape[1] if empty.any() else 0):
        empty[empty] = _is_blank(table.iloc[:, j][empty])
    used = table.iloc[:, positions].set_axis(list(names), axis=1)
    return used[~empty] if empty.any() else used


def _is_blank(column: pd.Series) -> Any:
    blank = column.isna()
    if column.dtype.kind in "OU":
        blank |= column.astype("string[pyarrow]").str.strip() == ""
    return blank.to_numpy(dtype=bool, copy=True)


def _fold(name: Any) -> str:
    return re.sub(r"[\s_\ufeff]", "", unicodedata.normalize("NFKC", str(name))).casefold()
