"""Fit tables to the page of a LaTeX article, by wrapping their labels and splitting them."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil

import pandas as pd

from cdcompare.io.captioned import Captioned, emphasised
from cdcompare.io.latex_text import latex_text, width

# In ems and lines of \footnotesize, which fit the standard classes at 10, 11 and 12 points.
_PAGE_WIDTH, _PAGE_LINES = 38.5, 34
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
    header, *rows = table.lines()
    levels, caption = table.cells.index.nlevels, latex_text(table.caption)
    # The first of several labels heads its rows, which leaves the page's width to the numbers.
    labels = list(range(levels > 1, levels))
    widths = [
        _column_width(column, j < levels)
        for j, column in enumerate(zip(header, *rows, strict=True))
    ]
    room = _PAGE_WIDTH - sum(widths[j] + _GUTTER for j in labels)
    widths = [min(each, room - _GUTTER) for each in widths]
    for block in _split([each + _GUTTER for each in widths[levels:]], room):
        shown = [*labels, *(levels + j for j in block)]
        heights = [max(_lines(row[j], widths[j]) for j in shown) for row in rows]
        span = max(sum(widths[j] + _GUTTER for j in shown) - _GUTTER, _PAGE_WIDTH / 3)
        for i, row in enumerate(rows):
            heights[i] += _lines(row[0], span) * (
                levels > 1 and (not i or row[0] != rows[i - 1][0])
            )
        sides = ["l" if j < levels or table.prose else "r" for j in shown]
        for page in _split(heights, _PAGE_LINES):
            body = [[_cell(header[j], widths[j], s) for j, s in zip(shown, sides, strict=True)]]
            for group, members in groupby(page, lambda i: rows[i][0] * (levels > 1)):
                if group:
                    body.append([_heading(group, span), *[""] * (len(shown) - 1)])
                for i in members:
                    cells = [
                        _cell(rows[i][j], widths[j], s) for j, s in zip(shown, sides, strict=True)
                    ]
                    for k, j in enumerate(block, len(labels)):
                        cells[k] = (
                            emphasised(cells[k], r"\textbf{", "}") if table.bold[i, j] else cells[k]
                        )
                    body.append(cells)
            yield _float(body, "".join(sides), caption)
            caption = "Continued from the table before."


def _float(body: list[list[str]], sides: str, caption: str) -> str:
    rules = [
        {"selector": rule, "props": ":hline;"} for rule in ("toprule", "midrule", "bottomrule")
    ]
    styler = pd.DataFrame(body[1:], columns=pd.Index(body[0])).style.hide(axis="index")
    tabular = styler.set_table_styles(rules).to_latex(column_format=sides)
    look = (
        rf"\centering\caption{{{caption}}}"
        "\n"
        rf"\footnotesize\setlength{{\tabcolsep}}{{{_GUTTER / 2}em}}"
    )
    return f"\\begin{{table}}[htbp]\n{look}\n{tabular}\\end{{table}}\n"


def _column_width(column: Sequence[str], label: bool) -> float:
    header, *cells = column
    widest = max(map(width, cells))
    if label:
        return min(max(widest, width(header)), _WIDEST_LABEL)
    longest_word = max(map(width, _words(header)))
    return max(widest + _BOLDER, min(longest_word, _WIDEST_HEADER))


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


def _lines(text: str, room: float) -> int:
    return ceil(width(text) / room) or 1
