"""Results as CSV, for spreadsheets and for R."""

import re
from os import PathLike
from typing import Any

import pandas as pd
import pyarrow as pa
import xarray as xr
from pyarrow import csv as arrow_csv

from cdcompare.evaluation.metadata import check_format, storable_name
from cdcompare.evaluation.quantities import QUANTITIES
from cdcompare.plumbing.atomic import replacing

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with an apostrophe before each header and text that a spreadsheet would run."""
    safe = table.rename(index=_quoted, columns=_quoted)
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind in "OU":
            safe.isetitem(j, safe.iloc[:, j].map(_quoted))
    return safe.rename_axis(index=[_quoted(name) for name in table.index.names])


def tidy_table(result: xr.Dataset) -> pd.DataFrame:
    """A `compare` result with a row for each model, cause, x and y, under the user's names."""
    check_format(result, "compare", QUANTITIES)
    values = result[list(QUANTITIES)]
    if "lower" in result:
        for name in QUANTITIES:
            for end in ("lower", "upper"):
                values[f"{name}_{end}"] = result[end].sel(quantity=name, drop=True)
    for name in ("incidence", "incidence_lower", "incidence_upper"):
        if name in result:
            values[name] = result[name]
    causes = ["cause"] if "incidence" in values else []
    dims = [dim for dim in ("model", "cause", "x", "y") if dim in values.dims]
    covariates = [name for name in values.coords if name not in ("model", *causes, "x", "y")]
    keys = ["model", *causes, *(covariates or {"x"} & {*values.coords}), "y"]
    table = values.to_dataframe(dims).reset_index()[[*keys, *values.data_vars]]
    headers = {name: name for name in ("model", *values.data_vars)}
    for key in keys[1:]:
        name = values[key].attrs.get("long_name", key)
        headers[key] = storable_name(name, headers.values()) if name in headers.values() else name
    return table.rename(columns=headers)


def write_csv(result: xr.Dataset, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write a `compare` result as tidy CSV. A failed write leaves an existing file as it was.

    Parameters
    ----------
    result
        The result of `compare`.
    path
        The file to write.
    overwrite
        Whether to replace a file that exists.
    """
    write_rows(tidy_table(result), path, overwrite)


def write_rows(table: pd.DataFrame, path: str | PathLike[str], overwrite: bool) -> None:
    """Write a table as CSV, without its index, and with its text kept as text."""
    table = as_text(table)
    with replacing(path, overwrite=overwrite) as draft:
        # pandas' own writer takes ten times as long over the floats.
        arrow_csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), draft)


def _quoted(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
