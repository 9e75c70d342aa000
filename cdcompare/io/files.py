"""Read the named columns of a file or a DataFrame, with their cells as they are."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from pyarrow import parquet

from cdcompare.io.delimited import read_delimited
from cdcompare.io.headers import ROWS_SEARCHED, column_positions, header_likeness, named_columns
from cdcompare.plumbing.spelling import suggest

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")


def read_cells(
    source: Any,
    names: Sequence[str],
    *,
    sheet: str | int | None,
    sep: str | None,
    encoding: str,
    by_code: Sequence[str],
) -> tuple[pd.DataFrame, str | None]:
    """The columns called `names`, less the empty rows, and the separator if there was one.

    Stata's labelled values are read as their labels, except in the columns `by_code`.
    """
    if isinstance(source, xr.Dataset):
        source = source.to_dataframe()
    if isinstance(source, pd.DataFrame | Mapping):
        table = pd.DataFrame(source)
        levels = [name for name in table.index.names if name is not None and name not in table]
        table = pd.concat([table, table.index.to_frame()[levels]], axis=1) if levels else table
        return named_columns(table, list(table.columns), names), None
    if not isinstance(source, str | PathLike):
        raise ValueError(f"Give a file's path or a pandas DataFrame, not {type(source).__name__}.")
    path = Path(source).expanduser()
    if not path.is_file():
        raise MissingFileError(f"There is no file {str(path)!r}. Check its name and its folder.")
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        return _read_workbook(path, names, sheet), None
    if sheet is not None:
        raise ValueError(f"{path.name} is not a workbook, so it has no sheets. Leave sheet=… out.")
    if suffix in (".parquet", ".pq"):
        table = _read_parquet(path, names)
    elif suffix == ".dta":
        table = _read_stata(path, names, by_code)
    else:
        return read_delimited(path, names, sep, encoding)
    return named_columns(table.set_axis(range(1, len(table) + 1)), list(table.columns), names), None


class MissingFileError(FileNotFoundError, ValueError):
    """Bad input, which code that expects the usual error for a missing file can catch too."""


def _opened(reader: Callable[..., Any], path: Path, kind: str, **options: Any) -> Any:
    try:
        return reader(path, **options)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # Each reader has errors of its own for a damaged file.
        raise ValueError(
            f"{path.name} cannot be read as {kind} data ({error}). Save it again, or as CSV."
        ) from error


def _read_parquet(path: Path, names: Sequence[str]) -> pd.DataFrame:
    header = _opened(parquet.read_schema, path, "Parquet").names
    used = sorted({header[j] for j in column_positions(header, names)})
    table = _opened(pd.read_parquet, path, "Parquet", columns=used)
    # Only the other columns can tell an empty row from one with gaps.
    if table.isna().all(axis=1).any():
        table = _opened(pd.read_parquet, path, "Parquet")
    return table.reset_index(drop=not {*table.index.names} & {*used})


def _read_stata(path: Path, names: Sequence[str], by_code: Sequence[str]) -> pd.DataFrame:
    table = _opened(pd.read_stata, path, "Stata", convert_categoricals=False)
    # Only the columns in use get their labels, since pandas refuses labels that repeat.
    positions = zip(names, column_positions(table.columns, names), strict=True)
    if labelled := [table.columns[j] for name, j in positions if name not in by_code]:
        table[labelled] = _opened(pd.read_stata, path, "Stata", columns=labelled)
    return table


def _read_workbook(path: Path, names: Sequence[str], sheet: str | int | None) -> pd.DataFrame:
    options = {"header": None, "dtype": object, "keep_default_na": False}
    tops = _opened(pd.read_excel, path, "Excel", sheet_name=None, nrows=ROWS_SEARCHED, **options)
    if isinstance(sheet, int):
        sheet = dict(enumerate(tops)).get(sheet, str(sheet))
    if sheet is not None and sheet not in tops:
        raise ValueError(f"{path.name} has no sheet {sheet!r}. {suggest(sheet, tops)}")
    likeness = {
        (title, row): header_likeness(cells, names)
        for title in (tops if sheet is None else [sheet])
        for row, cells in enumerate(tops[title].to_numpy().tolist())
    }
    if not likeness:
        raise ValueError(f"Too few rows: {path.name} is empty.")
    complete = dict.fromkeys(place[0] for place, (n, *_) in likeness.items() if n == len(names))
    if len(complete) > 1:
        raise ValueError(
            f"The sheets {', '.join(map(repr, complete))} all have these columns. "
            "Choose one with sheet=…."
        )
    title, row = max(likeness, key=likeness.__getitem__)
    header = tops[title].iloc[row].tolist()
    column_positions(header, names)
    table = _opened(pd.read_excel, path, "Excel", sheet_name=title, **options)
    table.index += 1
    return named_columns(table.iloc[row + 1 :], header, names)
