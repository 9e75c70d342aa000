"""Find the columns that the user named, under whatever stands above the header."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cdcompare.data.names import column_positions, fold_name
from cdcompare.plumbing.limits import MAX_COVARIATES, refuse_above

ROWS_SEARCHED = 100
NO_DATA = "Too few rows: the table has a header and no data."
_NAMES_SOUGHT_WITHIN_CELLS = 10


@dataclass(frozen=True)
class Table:
    """The wanted columns of a source, with their cells as they are, indexed by row number.

    Attributes
    ----------
    header
        The names of all its columns.
    sep
        The separator, if it is a text file.
    labels
        The value labels of each column that has them, by code.
    """

    cells: pd.DataFrame
    header: Sequence[Any]
    sep: str | None = None
    labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Wanted:
    """The columns to read: `names` and, if `others`, every other named one but the `excluded`.

    If `lone_gaps`, an empty row of a table with one column is a gap, and is kept.
    """

    names: Sequence[str]
    others: bool = False
    excluded: Sequence[str] = ()
    lone_gaps: bool = False

    def likeness(self, row: Sequence[Any]) -> tuple[int, int, int]:
        """How many names a row holds as cells and within cells, and how many words it holds.

        The header is the row with the most. The later counts find it when the names are wrong.
        """
        names, cells = (fold_name("\0".join(map(str, texts))) for texts in (self.names, row))
        sought = names.split("\0") if self.names else []
        within = sum(name in cells for name in sought[:_NAMES_SOUGHT_WITHIN_CELLS])
        words = sum(isinstance(cell, str) and cell.lower() != cell.upper() for cell in row)
        return len({*sought} & {*cells.split("\0")}), within, words

    def positions(self, header: Sequence[Any]) -> dict[str, int]:
        """Where each wanted column is, by the name that the user gave it or else by its own."""
        found = column_positions(header, [*self.names, *self.excluded])
        positions, taken = dict(zip(self.names, found, strict=False)), set(found)
        if not self.others:
            return positions
        others = [j for j, cell in enumerate(header) if j not in taken and _is_name(cell)]
        refuse_above(MAX_COVARIATES, len(others), "other columns", "Name those to use.")
        column_positions(header, [str(header[j]) for j in others])
        return positions | {str(header[j]).strip(): j for j in others}

    def skips_empty_rows(self, header: Sequence[Any]) -> bool:
        return not (self.lone_gaps and len(header) == 1)

    def among(self, frame: pd.DataFrame, header: Sequence[Any]) -> Table:
        """The wanted columns of `frame`, less the rows that are empty in all of its columns."""
        positions = self.positions(header)
        rows = pd.RangeIndex(len(frame)).to_numpy()
        for j in range(frame.shape[1]):
            if not (rows := rows[_is_blank(frame.iloc[:, j].iloc[rows])]).size:
                break
        cells = frame.iloc[:, list(positions.values())].set_axis(list(positions), axis=1)
        if rows.size and self.skips_empty_rows(header):
            cells = cells[~pd.RangeIndex(len(frame)).isin(rows)]
        return Table(cells, header)


def _is_name(cell: Any) -> bool:
    """R and pandas write their row numbers under an empty name, which pandas then fills in."""
    return bool(fold_name(cell)) and not str(cell).startswith("Unnamed: ")


def _is_blank(column: pd.Series) -> Any:
    blank = column.isna()
    if column.dtype.kind in "OU":
        blank |= column.astype("string[pyarrow]").str.strip() == ""
    return blank.to_numpy(dtype=bool)
