"""Small tables of text as Markdown or LaTeX. Whatever a cell holds stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_LATEX = {
    **{sign: rf"\{sign}" for sign in "&%$#_{}"},
    # After a line break, LaTeX would read these as its options.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}
# An underscore inside a word is not emphasis.
_MARKDOWN = re.compile(r"[\\`*\[\]|$~&]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are set to the left, and the rest, numbers, to the right."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1

    def markdown(self) -> str:
        rule = ["---" if j < self.labels else "--:" for j in range(len(self.header))]
        header, *rows = ([_markdown(cell) for cell in row] for row in (self.header, *self.rows))
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        return "\n".join([_markdown(self.caption), "", *lines, ""])

    def latex(self) -> str:
        """A float that needs no package."""
        header, *rows = (
            " & ".join(_latex(cell, j >= self.labels) for j, cell in enumerate(row)) + r" \\"
            for row in (self.header, *self.rows)
        )
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{_latex(self.caption)}}}",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\hline", header, r"\hline", *rows, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join([*lines, ""])


def _markdown(text: str) -> str:
    escaped = _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("<", "&lt;").replace(">", "&gt;")


def _latex(text: str, number: bool = False) -> str:
    escaped = " ".join(text.split()).translate(str.maketrans(_LATEX))
    return re.sub(r"-(?=\d)", "$-$", escaped) if number else re.sub("-(?=-)", "-{}", escaped)
