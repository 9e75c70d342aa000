"""Read the named columns of a CSV or TSV file, as text."""

import csv
import re
from collections.abc import Iterator, Sequence
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from cdcompare.io.cells import TEXT
from cdcompare.io.headers import ROWS_SEARCHED, column_positions, header_likeness, named_columns

# A lone column has no separator, and its commas are decimal, so the comma must not come first.
_SEPARATORS = "\t,;|"
_LEAST_SHORT_SHARE = 0.01
_ROWS_AT_ONCE = 50_000
_NO_DATA = "Too few rows: the table has a header and no data."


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
            f"{path.name} is not {encoding.upper()} text. Save it as CSV UTF-8, or name its "
            "encoding: encoding='cp1252' for Windows-1252, which Excel's plain CSV is in Western "
            "Europe and the Americas, or encoding='utf-16' for its Unicode Text."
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
        raise ValueError(_NO_DATA)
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
    uneven = _UnevenRows(layout, path.name)
    fields = [str(j) for j in range(len(layout.header))]
    parts, count, writes_empty_ends = [], 0, False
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
                invalid_row_handler=uneven.set_aside,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.large_string())),
        ):
            table = batch.to_pandas(types_mapper=lambda _: TEXT)
            table.index += count
            count += len(table)
            _refuse_open_quote(table, layout.sep, path)
            if not writes_empty_ends:
                writes_empty_ends = (table[table[fields[-1]] == ""] != "").any(axis=None)
            parts.append(named_columns(table, layout.header, names))
    except pa.ArrowInvalid:
        if uneven.long is None:
            raise
        raise uneven.refusal(*uneven.long) from None
    uneven.refuse_unless_habit(sum(map(len, parts)), writes_empty_ends)
    if not parts:
        raise ValueError(_NO_DATA)
    aside = [*uneven.blank, *uneven.short]
    numbers = layout.header_line + 1 + np.arange(count + len(aside))
    columns = pd.concat(parts)
    columns = columns.set_axis(numbers[~np.isin(numbers, aside)][columns.index])
    short = [named_columns(block, layout.header, names) for block in uneven.padded()]
    return pd.concat([columns, *short]).sort_index() if short else columns


class _UnevenRows:
    """The rows that have more or fewer fields than the header, by row number."""

    def __init__(self, layout: _Layout, file_name: str) -> None:
        self.sep, self.width, self.file_name = layout.sep, len(layout.header), file_name
        self.blank: list[int] = []
        self.short: dict[int, str] = {}
        self.long: tuple[int, str] | None = None

    def set_aside(self, row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(self.sep, "").strip():
            self.blank.append(row.number)
        elif row.actual_columns < self.width:
            self.short[row.number] = row.text
        else:
            self.long = row.number, row.text
            return "error"
        return "skip"

    def refuse_unless_habit(self, full_rows: int, writes_empty_ends: bool) -> None:
        """Accept short rows only in a file that always leaves out the empty fields of a row's end.

        In any other, a short row may have lost a field in its middle, or the header gained one.
        """
        texts = self.short.values()
        habit = full_rows > 0 and len(texts) > max(1, _LEAST_SHORT_SHARE * full_rows)
        if texts and (writes_empty_ends or not habit or any(t.endswith(self.sep) for t in texts)):
            raise self.refusal(*next(iter(self.short.items())))

    def padded(self) -> Iterator[pd.DataFrame]:
        """The short rows as tables of the header's width."""
        rows = iter(self.short.items())
        while block := dict(islice(rows, _ROWS_AT_ONCE)):
            table = pd.DataFrame(csv.reader(block.values(), delimiter=self.sep), list(block))
            yield table.reindex(columns=range(self.width)).astype(TEXT)

    def refusal(self, number: int, text: str) -> ValueError:
        fields = len(next(csv.reader([text], delimiter=self.sep)))
        return ValueError(
            f"Row {number} of {self.file_name} has {fields} field(s), and the header has "
            f"{self.width}: {text[:60]!r}. Delete the row if it is a note; otherwise give it "
            f"every field, with quotes round any that holds {self.sep!r}."
        )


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
