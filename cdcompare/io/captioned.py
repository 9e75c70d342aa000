"""A table for a reader: a DataFrame of text with a caption. Whatever a cell holds stays text."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cdcompare.numerics.arrays import Bools

# An underscore inside a word is not emphasis.
_MARKDOWN = re.compile(r"[\\`*\[\]|$~&]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Captioned:
    """The index of `cells` labels the rows. With several levels, the first groups them.

    Attributes
    ----------
    best
        Which cells to set in bold, up to any bracket.
    prose
        Whether the cells are sentences, and not numbers.
    """

    caption: str
    cells: pd.DataFrame
    best: Bools | None = None
    prose: bool = False

    @property
    def bold(self) -> Bools:
        return np.zeros(self.cells.shape, bool) if self.best is None else self.best

    @property
    def full_caption(self) -> str:
        return self.caption + " The best is in bold." * bool(self.bold.any())

    def lines(self) -> list[list[str]]:
        """The header and each row, with their labels."""
        index, cells = self.cells.index, self.cells
        header = [*(name or "" for name in index.names), *cells.columns]
        rows = np.hstack([index.to_frame().to_numpy(object), cells.to_numpy(object)])
        return [[" ".join(str(cell).split()) for cell in row] for row in (header, *rows)]

    def markdown(self) -> str:
        labels = self.cells.index.nlevels
        header, *rows = ([_markdown(cell) for cell in row] for row in self.lines())
        for i, j in np.argwhere(self.bold):
            rows[i][labels + j] = emphasised(rows[i][labels + j], "**", "**")
        rule = ["---" if j < labels or self.prose else "--:" for j in range(len(header))]
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        return "\n".join([_markdown(self.full_caption), "", *lines, ""])


def emphasised(cell: str, opening: str, closing: str) -> str:
    value, bracket, error = cell.partition(" (")
    return f"{opening}{value}{closing}{bracket}{error}"


def _markdown(text: str) -> str:
    escaped = _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("<", "&lt;").replace(">", "&gt;")
