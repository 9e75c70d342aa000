"""Fit tables to the page of a LaTeX article, by wrapping their labels and splitting them."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil

import pandas as pd

from cdcompare.io.captioned import Captioned, emphasised
from cdcompare.io.latex_text import latex_text, width

# In ems and lines of \footnotesize, which fit the standard classes at 10, 11 and 12 points.
_PAGE_WIDTH, _PAGE_LINES = 38.5, 32
_GUTTER, _WIDEST_LABEL, _WIDEST_HEADER, _BOLDER = 0.8, 11.0, 8.0, 0.5
# LaTeX can hold only so many floats that are waiting for a page.
_FLOATS_AT_ONCE = 12


def latex(tables: Sequence[Captioned]) -> str:
    """Floats that need no package."""
    floats = [part for table in tables for part in _floats(table)]
    for j in range(_FLOATS_AT_ONCE, len(floats), _FLOATS_AT_ONCE):
        floats[j] = f"\\clearpage\n{floats[j]}"
    return "\n".join(floats)


def _floats(table: Captioned) -> Iterator[str]:
    layout, caption = _Layout(table), latex_text(table.full_caption)
    for columns in layout.blocks():
        for rows in layout.pages(columns):
            yield _float(layout.body(rows, columns), [layout.side(j) for j in columns], caption)
            caption = "Continued from the table before."


class _Layout:
    """Rows are counted below the header, and columns from the first label."""

    def __init__(self, table: Captioned) -> None:
        self.table, self.levels = table, table.cells.index.nlevels
        self.header, *self.rows = table.lines()
        # The first of several labels heads its rows, which leaves the page's width to the numbers.
        self.groups = [row[0] if self.levels > 1 else "" for row in self.rows]
        self.labels = list(range(self.levels > 1, self.levels))
        self.widths = [self._narrowest(j) for j in range(len(self.header))]
        self.room = _PAGE_WIDTH - self._span(self.labels)
        unwrapped = [max(pair) for pair in zip(self.widths, map(width, self.header), strict=True)]
        if sum(each + _GUTTER for each in unwrapped[self.labels[0] :]) <= _PAGE_WIDTH:
            self.widths = unwrapped
        self.widths = [min(each, self.room - _GUTTER) for each in self.widths]

    def side(self, column: int) -> str:
        return "l" if column < self.levels or self.table.prose else "r"

    def blocks(self) -> list[list[int]]:
        """The columns of each part of a table that is too wide."""
        runs = _split([each + _GUTTER for each in self.widths[self.levels :]], self.room)
        return [self.labels + [self.levels + j for j in run] for run in runs]

    def pages(self, columns: list[int]) -> list[list[int]]:
        """The rows of each part of a table that is too long."""
        heights = [max(_lines(row[j], self.widths[j]) for j in columns) for row in self.rows]
        pieces = []
        for group, members in groupby(range(len(heights)), self.groups.__getitem__):
            rows = list(members)
            heights[rows[0]] += bool(group) * (_lines(group, self._heading_width(columns)) + 0.5)
            runs = _split([heights[i] for i in rows], _PAGE_LINES)
            pieces += [[rows[k] for k in run] for run in runs]
        # A group is cut only if it is longer than a page.
        runs = _split([sum(heights[i] for i in piece) for piece in pieces], _PAGE_LINES)
        return [[i for k in run for i in pieces[k]] for run in runs]

    def body(self, rows: list[int], columns: list[int]) -> list[list[str]]:
        """The header and these rows, in LaTeX."""
        body = [[_cell(self.header[j], self.widths[j], self.side(j)) for j in columns]]
        for group, members in groupby(rows, self.groups.__getitem__):
            if group:
                heading = _heading(group, self._heading_width(columns))
                body.append([heading, *[""] * (len(columns) - 1)])
            body += [[self._typeset(i, j) for j in columns] for i in members]
        return body

    def _typeset(self, row: int, column: int) -> str:
        cell = _cell(self.rows[row][column], self.widths[column], self.side(column))
        bold = column >= self.levels and self.table.bold[row, column - self.levels]
        return emphasised(cell, r"\textbf{", "}") if bold else cell

    def _narrowest(self, column: int) -> float:
        header, widest = self.header[column], max(width(row[column]) for row in self.rows)
        word = min(max(map(width, _words(header))), _WIDEST_HEADER)
        return max(min(widest, _WIDEST_LABEL) if column < self.levels else widest + _BOLDER, word)

    def _span(self, columns: list[int]) -> float:
        return sum(self.widths[j] + _GUTTER for j in columns)

    def _heading_width(self, columns: list[int]) -> float:
        return max(self._span(columns) - _GUTTER, _PAGE_WIDTH / 2)


def _float(body: list[list[str]], sides: list[str], caption: str) -> str:
    rules = [{"selector": f"{rule}rule", "props": ":hline;"} for rule in ("top", "mid", "bottom")]
    styler = pd.DataFrame(body[1:], columns=pd.Index(body[0])).style.hide(axis="index")
    lines = [
        r"\begin{table}[htbp]",
        rf"\centering\caption{{{caption}}}\medskip",
        r"\footnotesize\renewcommand{\arraystretch}{1.1}",
        rf"\setlength{{\tabcolsep}}{{{_GUTTER / 2}em}}",
        styler.set_table_styles(rules).to_latex(column_format="".join(sides)).strip(),
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])


def _split(sizes: Sequence[float], room: float) -> list[list[int]]:
    """The positions in consecutive runs that each fit in `room`, as even as they can be."""

    def runs(most: float) -> list[list[int]]:
        found: list[list[int]] = [[]]
        for j, size in enumerate(sizes):
            if found[-1] and sum(sizes[k] for k in found[-1]) + size > most:
                found.append([])
            found[-1].append(j)
        return found

    fewest = runs(room)
    even = runs(min(sum(sizes) / len(fewest) + max(sizes) / 2, room))
    return even if len(even) == len(fewest) else fewest


def _cell(text: str, room: float, side: str) -> str:
    if width(text) <= room:
        return latex_text(text)
    ragged = r"\raggedright" if side == "l" else r"\raggedleft"
    return rf"\parbox[t]{{{room:.1f}em}}{{{ragged} {_breakable(text, room)}\strut}}"


def _heading(text: str, room: float) -> str:
    heading = rf"\raggedright\rule{{0pt}}{{3ex}}\itshape {_breakable(text, room)}\strut"
    return rf"\rlap{{\parbox[t]{{{room:.1f}em}}{{{heading}}}}}"


def _breakable(text: str, room: float) -> str:
    return "".join(latex_text(word, width(word) > room) for word in _words(text))


def _words(text: str) -> list[str]:
    return re.split("(?<=[ _])", text)


def _lines(text: str, room: float) -> float:
    return ceil(width(text) / room) or 1
