"""Read the named columns of a CSV or TSV file, as text."""

import csv
import re
from collections.abc import Sequence
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from cdcompare.io.headers import ROWS_SEARCHED, column_positions, header_likeness, named_columns

# A lone column has no separator, and its commas are decimal, so the comma must not come first.
_SEPARATORS = "\t,;|"


class _Layout(NamedTuple):
    sep: str
    header: list[str]
    header_line: int


def read_delimited(
    path: Path, names: Sequence[str], sep: str | None, encoding: str
) -> tuple[pd.DataFrame, str]:
    """The columns, indexed by the row numbers that a spreadsheet shows, and the separator."""
    sep = "\t" if sep == r"\t" else sep
    if sep is not None and not (len(sep) == 1 and sep.isascii()):
        raise ValueError(f"The separator must be one character, such as sep=';', not {sep!r}.")
    try:
        with TextIOWrapper(pa.input_stream(path), encoding) as file:
            layout = _find_layout(list(islice(file, ROWS_SEARCHED)), names, sep or _SEPARATORS)
        sep = layout.sep if len(layout.header) > 1 else sep or ","
        return _read_rows(path, layout, names, encoding), sep
    except LookupError:
        raise ValueError(f"{encoding!r} is not a text encoding. Try encoding='cp1252'.") from None
    except (UnicodeError, pa.ArrowInvalid, csv.Error, OSError) as error:
        if not isinstance(error, UnicodeError) and "UTF8" not in str(error):
            raise ValueError(f"{path.name} cannot be read as CSV: {error}") from None
        raise ValueError(
            f"{path.name} is not {encoding.upper()} text. Save it as UTF-8, or name its encoding: "
            "encoding='cp1252' for Western European Windows, encoding='utf-16' for Unicode Text."
        ) from None


def _find_layout(lines: list[str], names: Sequence[str], separators: str) -> _Layout:
    """The separator and the line that show the most of `names`."""
    splits = {}
    for sep in separators:
        reader = csv.reader(
            (line.lstrip("\ufeff") for line in lines), delimiter=sep, skipinitialspace=sep != " "
        )
        splits[sep] = [_Layout(sep, row, reader.line_num) for row in reader]
    layout = max(
        (candidate for candidates in splits.values() for candidate in candidates),
        key=lambda candidate: header_likeness(candidate.header, names),
        default=_Layout(",", [], 0),
    )
    column_positions(layout.header, names)
    below = [row for _, row, line in splits[layout.sep] if line > layout.header_line]
    rows = [row for row in below if "".join(row).strip()]
    if not rows and len(lines) < ROWS_SEARCHED:
        raise ValueError("Too few rows: the table has a header and no data.")
    return layout._replace(header=_as_wide_as(rows, layout))


def _as_wide_as(rows: list[list[str]], layout: _Layout) -> list[str]:
    """The header, mended if a trailing separator or R's row names make every row differ from it."""
    header, widths = layout.header, {len(row) for row in rows}
    if widths == {len(header) - 1} and not header[-1].strip():
        return header[:-1]
    if widths == {len(header) + 1}:
        if not any(row[-1].strip() for row in rows):
            return [*header, ""]
        # Between commas, the extra field may as well be half of a number.
        if layout.sep != ",":
            return ["", *header]
    return header


def _read_rows(path: Path, layout: _Layout, names: Sequence[str], encoding: str) -> pd.DataFrame:
    # pandas' own parser pads short rows and cuts long ones unasked, which can shift the columns.
    blank: list[int] = []
    ragged = []

    def on_other_width(row: arrow_csv.InvalidRow) -> str:
        if row.text.replace(layout.sep, "").strip():
            ragged.append(row)
            return "error"
        blank.append(row.number)
        return "skip"

    fields = [str(j) for j in range(len(layout.header))]
    parts, count = [], 0
    try:
        for batch in arrow_csv.open_csv(
            path,
            arrow_csv.ReadOptions(
                skip_rows=layout.header_line,
                column_names=fields,
                encoding="utf8" if encoding.lower() == "utf-8" else encoding,
                use_threads=False,
                block_size=1 << 22,
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.sep,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.large_string())),
        ):
            table = batch.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
            table.index += count
            count += len(table)
            _refuse_open_quote(table, layout.sep, path)
            parts.append(named_columns(table, layout.header, names))
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise ValueError(
            f"Row {ragged[0].number} of {path.name} has {ragged[0].actual_columns} field(s), and "
            f"the header has {len(fields)}: {ragged[0].text[:60]!r}. Delete the row if it is a "
            f"note; otherwise give it every field, with quotes round any that holds {layout.sep!r}."
        ) from None
    numbers = layout.header_line + 1 + np.arange(count + len(blank))
    columns = pd.concat(parts)
    return columns.set_axis(numbers[~np.isin(numbers, blank)][columns.index])


def _refuse_open_quote(table: pd.DataFrame, sep: str, path: Path) -> None:
    """A stray quote swallows the rows up to the next one, and can still leave the width right."""
    number = re.compile(rf"[\n{re.escape(sep)}][\d.]+[\r\n{re.escape(sep)}]")
    for _, column in table.items():
        for cell in column[column.str.contains("\n", regex=False)]:
            rows = cell.rstrip().count("\n")
            if 0 < rows * (table.shape[1] - 1) <= cell.count(sep) and number.search(cell):
                raise ValueError(
                    f"A quote is left open in {path.name}, before {cell[:40]!r}. "
                    "Close it or delete it."
                )
