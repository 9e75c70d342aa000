"""Read the wanted columns of a file or a data frame, with their cells as they are."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import parquet

from cdcompare.data.frames import as_plain, as_table
from cdcompare.io import packages
from cdcompare.io.delimited import read_delimited
from cdcompare.io.headers import NO_DATA, ROWS_SEARCHED, Table, Wanted
from cdcompare.plumbing.spelling import suggest

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_PACKAGES = {
    ".dta": ("Stata", packages.load_stata),
    ".sav": ("SPSS", packages.load_spss),
    ".zsav": ("SPSS", packages.load_spss),
    ".sas7bdat": ("SAS", packages.load_sas),
    ".xpt": ("SAS", packages.load_sas_transport),
}
_UNREAD = (".rds", ".rda", ".rdata", ".ods", ".xlsb", ".json", ".pkl", ".zip", ".por")


def read_cells(
    source: Any, wanted: Wanted, *, sheet: str | int | None, sep: str | None, encoding: str
) -> Table:
    """The wanted columns of a path or a data frame, less the empty rows."""
    if not isinstance(source, str | PathLike):
        return _read_frame(_as_frame(source), wanted)
    path = Path(source).expanduser()
    if not path.is_file():
        raise MissingFileError(f"There is no file {str(path)!r}. Check its name and its folder.")
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        return _read_workbook(path, wanted, sheet)
    if sheet is not None:
        raise ValueError(f"{path.name} is not a workbook, so it has no sheets. Leave sheet=… out.")
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path, wanted)
    if suffix in (".feather", ".arrow"):
        return _read_frame(_opened(pd.read_feather, path, "Feather"), wanted, numbered=True)
    if suffix in _PACKAGES:
        kind, load = _PACKAGES[suffix]
        frame, labels = _opened(load, path, kind)
        table = _read_frame(frame, wanted, numbered=True)
        own = {name: table.header[j] for name, j in wanted.positions(table.header).items()}
        return replace(
            table, labels={name: labels[own[name]] for name in own if own[name] in labels}
        )
    if suffix in _UNREAD:
        raise ValueError(f"{path.name} is in a format that is not read. Save it as CSV or Parquet.")
    return read_delimited(path, wanted, sep, encoding)


class MissingFileError(FileNotFoundError, ValueError):
    """Bad input, which code that expects the usual error for a missing file can catch too."""


def _opened(reader: Callable[..., Any], path: Path, kind: str, **options: Any) -> Any:
    try:
        return reader(path, **options)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # Each reader has errors of its own for a damaged file.
        cause = f" ({error})" if str(error).isprintable() and "\\x" not in str(error) else ""
        raise ValueError(
            f"{path.name} cannot be read as {kind} data{cause}. Save it again, or as CSV."
        ) from error


def _as_frame(source: Any) -> pd.DataFrame:
    table = as_table(source.to_dataframe() if hasattr(source, "data_vars") else source)
    if table is None:
        raise ValueError(f"Give a file's path or a data frame, not {type(source).__name__}.")
    if isinstance(table, pd.DataFrame):
        return table
    return pd.DataFrame({name: as_plain(column) for name, column in table.items()})


def _read_frame(frame: pd.DataFrame, wanted: Wanted, numbered: bool = False) -> Table:
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = pd.concat([frame, frame.index.to_frame()[levels]], axis=1)
    if numbered:
        frame = frame.set_axis(range(1, len(frame) + 1))
    table = wanted.among(frame, list(frame.columns))
    cells = {name: as_plain(column).array for name, column in table.cells.items()}
    return replace(table, cells=pd.DataFrame(cells, table.cells.index, copy=False))


def _read_parquet(path: Path, wanted: Wanted) -> Table:
    header = _opened(parquet.read_schema, path, "Parquet").names
    header = [name for name in header if not name.startswith("__index_level_")]
    used = [header[j] for j in sorted({*wanted.positions(header).values()})]
    frame = _opened(pd.read_parquet, path, "Parquet", columns=used)
    # Only the other columns can tell an empty row from one with gaps.
    if wanted.others or frame.isna().all(axis=1).any():
        frame = _opened(pd.read_parquet, path, "Parquet")
    return replace(_read_frame(frame, wanted, numbered=True), header=header)


def _read_workbook(path: Path, wanted: Wanted, sheet: str | int | None) -> Table:
    options = {"header": None, "dtype": object, "keep_default_na": False}
    tops = _opened(pd.read_excel, path, "Excel", sheet_name=None, nrows=ROWS_SEARCHED, **options)
    if isinstance(sheet, int):
        sheet = dict(enumerate(tops)).get(sheet, str(sheet))
    if sheet is not None and sheet not in tops:
        raise ValueError(f"{path.name} has no sheet {sheet!r}. {suggest(sheet, tops)}")
    likeness = {
        (title, row): wanted.likeness(cells)
        for title in (tops if sheet is None else [sheet])
        for row, cells in enumerate(tops[title].to_numpy().tolist())
    }
    if not likeness:
        raise ValueError(f"Too few rows: {path.name} is empty.")
    count = len(wanted.names)
    complete = dict.fromkeys(place[0] for place, (n, *_) in likeness.items() if n == count)
    if len(complete) > 1:
        raise ValueError(
            f"The sheets {', '.join(map(repr, complete))} all have these columns. "
            "Choose one with sheet=…."
        )
    title, row = max(likeness, key=likeness.__getitem__)
    header = tops[title].iloc[row].tolist()
    wanted.positions(header)
    frame = _opened(pd.read_excel, path, "Excel", sheet_name=title, **options)
    frame.index += 1
    if len(frame) <= row + 1:
        raise ValueError(NO_DATA)
    return wanted.among(frame.iloc[row + 1 :], header)
