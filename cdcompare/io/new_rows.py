"""Read the covariates of new rows as a fit knows them."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from cdcompare.data.codes import Codes
from cdcompare.data.covariates import Covariate
from cdcompare.data.names import find_columns
from cdcompare.data.schema import Schema
from cdcompare.io.cells import CellReader, refuse_cells
from cdcompare.io.files import read_cells
from cdcompare.io.headers import Wanted


def read_covariates(
    source: Any,
    schema: Schema,
    *,
    identifier: str | None = None,
    missing: Any = (),
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read the rows to predict for, matching names and categories as `read_table` does.

    Parameters
    ----------
    source
        A path or a data frame, of any kind that `read_table` takes.
    schema
        `fit.schema`. The codes that meant a gap in the fitted table mean one here too.
    identifier
        A column that names the rows. Its cells are kept as they are.
    missing, sheet, sep, decimal, encoding
        As in `read_table`.

    Returns
    -------
    DataFrame
        A column for each covariate, to pass as `x`. The index is the identifier, or else "row",
        the row's number in the file. Empty rows are left out, unless the table has one column.
    """
    names = schema.names
    if identifier is not None:
        (same,) = find_columns(names, [identifier])
        identifier = identifier if same is None else names[same]
        names = list(dict.fromkeys([*names, identifier]))
    table = read_cells(
        source, Wanted(names, lone_gaps=True), sheet=sheet, sep=sep, encoding=encoding
    )
    codes, columns = Codes.of(missing, names, table.header), {}
    for covariate in schema.covariates:
        name = covariate.name
        cells = CellReader(table.sep, decimal, (*covariate.missing_codes, *codes[name]))
        if covariate.levels is None:
            columns[name] = _numbers(table.cells[name], covariate, cells)
            continue
        # The fit may have seen a labelled column by its labels, or by its codes.
        with suppress(ValueError):
            if name in table.labels:
                labelled = cells.labelled(table.cells[name], table.labels[name])
                columns[name] = _levels(labelled, covariate, cells)
        if name not in columns:
            columns[name] = _levels(table.cells[name], covariate, cells)
    index = (
        table.cells.index.set_names("row") if table.cells.index.nlevels == 1 else table.cells.index
    )
    return pd.DataFrame(columns, index if identifier is None else pd.Index(table.cells[identifier]))


def _numbers(column: pd.Series, covariate: Covariate, cells: CellReader) -> Any:
    if (plain := cells.plain_numbers(column)) is not None:
        return plain.to_numpy()
    numbers = cells.numbers(column).to_numpy()
    return (
        covariate.encode(pd.to_timedelta(numbers, "D"))
        if cells.holds_durations(column)
        else numbers
    )


def _levels(column: pd.Series, covariate: Covariate, cells: CellReader) -> pd.Categorical:
    words = cells.words(column, missing_words=()).cat.remove_unused_categories()
    names = words.cat.categories.astype(object)
    unknown = covariate.unknown_levels(names)
    mend = f"Use one of {list(covariate.levels or ())[:50]}, or leave the cell empty."
    refuse_cells(words, words.isin(unknown), "has a category that the fitted data lack", mend)
    codes = np.nan_to_num(np.append(covariate.encode(names), np.nan), nan=-1).astype(int)
    levels = pd.Index(covariate.levels, dtype=object, tupleize_cols=False)
    return pd.Categorical.from_codes(codes[words.cat.codes], levels)
