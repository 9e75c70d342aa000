"""Read the named columns of a CSV or TSV file, as text."""

import csv
import re
from contextlib import suppress
from io import BytesIO, StringIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from cdcompare.io.cells import TEXT
from cdcompare.io.headers import NO_DATA, ROWS_SEARCHED, Table, Wanted

# A lone column has no separator, and its commas are decimal, so the comma must not come first.
_SEPARATORS = "\t,;|"
_LEAST_SHORT_SHARE = 0.01


class _Layout(NamedTuple):
    sep: str
    header: list[str]
    header_line: int


def read_delimited(path: Path, wanted: Wanted, sep: str | None, encoding: str) -> Table:
    """The columns, indexed by the row numbers that a spreadsheet shows."""
    sep = "\t" if sep == r"\t" else sep
    if sep is not None and not (len(sep) == 1 and sep.isascii()):
        raise ValueError(f"The separator must be one character, such as sep=';', not {sep!r}.")
    try:
        with TextIOWrapper(pa.input_stream(path), encoding) as file:
            lines = list(islice(file, ROWS_SEARCHED))
        if "\0" in "".join(lines[:1]):
            raise UnicodeError
        layout = _find_layout(lines, wanted, sep or _SEPARATORS)
        sep = layout.sep if len(layout.header) > 1 else sep or ","
        return Table(_read_rows(path, layout, wanted, encoding), layout.header, sep)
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


def _find_layout(lines: list[str], wanted: Wanted, separators: str) -> _Layout:
    """The separator and the line that show the most of the wanted names."""
    splits = {}
    for sep in separators:
        reader = csv.reader(
            (line.lstrip("\ufeff") for line in lines), delimiter=sep, skipinitialspace=sep != " "
        )
        # Under the wrong separator, a wide row is one field, too long for the reader.
        with suppress(csv.Error):
            splits[sep] = [_Layout(sep, row, reader.line_num) for row in reader]
    layout = max(
        (candidate for candidates in splits.values() for candidate in candidates),
        key=lambda candidate: wanted.likeness(candidate.header),
        default=_Layout(",", [], 0),
    )
    wanted.positions(layout.header)
    below = [row for _, row, line in splits.get(layout.sep, ()) if line > layout.header_line]
    rows = [row for row in below if "".join(row).strip()]
    if not rows and len(lines) < ROWS_SEARCHED:
        raise ValueError(NO_DATA)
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


def _read_rows(
    path: Path, layout: _Layout, wanted: Wanted, encoding: str, padded: BytesIO | None = None
) -> pd.DataFrame:
    # pandas' own parser pads short rows and cuts long ones unasked, which can shift the columns.
    blank: list[int] = []
    uneven: list[arrow_csv.InvalidRow] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        if row.text.replace(layout.sep, "").strip():
            uneven.append(row)
            return "error"
        blank.append(row.number)
        return "skip"

    fields, positions = [str(j) for j in range(len(layout.header))], wanted.positions(layout.header)
    parts, filled = [], []
    try:
        for batch in arrow_csv.open_csv(
            padded or path,
            arrow_csv.ReadOptions(
                skip_rows=layout.header_line,
                column_names=fields,
                encoding="utf8" if encoding.lower() == "utf-8" else encoding,
                use_threads=False,
                block_size=max(1 << 22, len(fields) << 13),
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.sep,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.large_string())),
        ):
            cells = pa.concat_arrays(batch.columns)
            _refuse_open_quote(cells, layout, path)
            written = pc.not_equal(pc.utf8_trim_whitespace(cells), "")
            filled.append(np.asarray(written).reshape(len(fields), -1).any(axis=0))
            parts.append(batch.select(list(positions.values())))
    except pa.ArrowInvalid:
        if not uneven:
            raise
        if not padded and (padded := _with_rows_padded(path, layout, encoding)):
            return _read_rows(path, layout, wanted, "utf-8", padded)
        row = uneven[0]
        raise ValueError(
            f"Row {row.number} of {path.name} has {row.actual_columns} field(s), and the header "
            f"has {len(fields)}: {row.text[:60]!r}. Delete the row if it is a note; otherwise "
            f"give it every field, with quotes round any that holds {layout.sep!r}."
        ) from None
    if not any(rows.any() for rows in filled):
        raise ValueError(NO_DATA)
    kept = np.concatenate(filled)
    numbers = np.setdiff1d(layout.header_line + 1 + np.arange(kept.size + len(blank)), blank, True)
    columns = pa.Table.from_batches(parts).columns
    arrays = {
        name: TEXT.__from_arrow__(column) for name, column in zip(positions, columns, strict=True)
    }
    frame = pd.DataFrame(arrays, numbers, copy=False)
    return frame[kept] if wanted.skips_empty_rows(layout.header) and not kept.all() else frame


def _with_rows_padded(path: Path, layout: _Layout, encoding: str) -> BytesIO | None:
    """The file with full rows, if it always leaves out the empty fields at the end of a row.

    In any other, a short row may have lost a field in its middle, or the header gained one.
    """
    with TextIOWrapper(pa.input_stream(path), encoding, newline="") as file:
        rows = list(csv.reader(islice(file, layout.header_line, None), delimiter=layout.sep))
    width, written = len(layout.header), [row for row in rows if "".join(row).strip()]
    short = sum(len(row) < width for row in written)
    habit = max(1, _LEAST_SHORT_SHARE * len(written)) < short < len(written)
    if not habit or not all(row[-1] for row in written):
        return None
    text = StringIO()
    text.write("\n" * layout.header_line)
    csv.writer(text, delimiter=layout.sep).writerows(
        row + [""] * (width - len(row)) for row in rows
    )
    return BytesIO(text.getvalue().encode())


def _refuse_open_quote(cells: pa.Array, layout: _Layout, path: Path) -> None:
    """A stray quote swallows the rows up to the next one, and can still leave the width right."""
    sep = layout.sep
    number = re.compile(rf"[\n{re.escape(sep)}][\d.]+[\r\n{re.escape(sep)}]")
    for cell in cells.filter(pc.match_substring(cells, "\n")).to_pylist():
        rows = cell.rstrip().count("\n")
        if 0 < rows * (len(layout.header) - 1) <= cell.count(sep) and number.search(cell):
            raise ValueError(
                f"A quote is left open in {path.name}, before {cell[:40]!r}. Close it or delete it."
            )
