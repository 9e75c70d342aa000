"""From an analyst's file or data frame to a Sample."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cdcompare.data.codes import Codes, as_number, refuse_undeclared_code, words_among
from cdcompare.data.columns import Column, as_list, read_column, refuse_repeats
from cdcompare.data.durations import DAYS
from cdcompare.data.names import find_columns
from cdcompare.data.sample import Sample
from cdcompare.data.status import fold_word
from cdcompare.io import times
from cdcompare.io.cells import CellReader, refuse_cells
from cdcompare.io.dates import DATE_ORDERS, holds_dates
from cdcompare.io.files import read_cells
from cdcompare.io.headers import Wanted

_RESPONSES = ({"y"}, {"start", "end"}, {"left", "right"}, {"start", "left", "right"})
_OTHERS = "..."
_NOT_A_NUMBER = (
    "If it stands for a value that is unknown, say so with missing=…. If these are categories, "
    "say so with categorical=…."
)
_CENSORED_LABEL = re.compile(r"censor|alive|living|^no\b", re.IGNORECASE)


def read_table(
    source: Any,
    *,
    y: str | None = None,
    x: Any = None,
    event: str | None = None,
    event_value: Any = None,
    competing: Any = None,
    censored_value: Any = None,
    entry: str | None = None,
    start: str | None = None,
    end: str | None = None,
    left: str | None = None,
    right: str | None = None,
    follow_up_end: Any = None,
    rounding: str | None = None,
    step: Any = None,
    weights: str | None = None,
    counts: str | None = None,
    cluster: str | None = None,
    exclude: Any = (),
    categorical: Any = (),
    dropna: bool = False,
    lower: float | None = None,
    missing: Any = (),
    real: Any = (),
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    date_order: str | None = None,
) -> Sample:
    """Read a Sample from a CSV, Excel, Parquet, SPSS, SAS or Stata file, or from a data frame.

    Spaces and letter case do not matter in column names and status words. What is ambiguous is
    refused, with the option that settles it.

    Parameters
    ----------
    source
        A path, or a data frame of pandas, polars or Arrow.
    y
        The column of the response. "<0.5" is left-censored at 0.5.
    x
        The column of a covariate, or a list of them. Text is categorical. `...` stands for all
        the columns that have no other use, as in `x=...` or `x=["age", ...]`.
    exclude
        The columns that `...` leaves out.
    event
        The column of the status: 1 or true for an event, unless `event_value` is given.
    event_value, competing, censored_value
        The codes that mean the event, a competing event and censoring, as in `Sample`.
        "" names a blank.
    entry
        The column of delayed entry, on the clock of `y`, or of `start` and `end`.
    start
        With `end` and in place of `y`, columns of numbers or dates. The response is the time
        between them, in days for dates.
    end
        See `start`.
    left, right
        In place of `y`, the columns of an interval that holds the response, counted from `start`
        if that is given. A blank right end is right-censored, and a blank left end left-censored.
    follow_up_end
        When the rows whose `y` or `end` is blank or open (9999-12-31) were censored: a date, a
        number, or a column of them.
    rounding, step
        How a continuous response was rounded, as in `Sample`.
    weights, counts, cluster
        The columns of sampling weights, of repeat counts, and of the labels of dependent rows.
    categorical
        Those of `x` that are categories whatever they look like, such as 1, 2, 3. They keep
        their text.
    dropna
        Drop the rows with a gap in a used column, unless that would remove a whole kind of outcome.
    lower
        The least possible response, as in `Sample`.
    missing
        Codes for a missing value, besides an empty cell, NA, N/A, NaN, null and a dot: for
        every column, by column as in `{"age": 99}`, or a list of both.
    real
        Values that look like such codes but are true, in the same forms. True allows all.
    sheet
        A workbook's sheet, by name or counted from 0. By default, the one with the columns.
    sep
        The separator. By default, the comma, semicolon, tab or bar that the header uses.
    decimal
        The decimal mark, "." or ",". By default, the one that the numbers show.
    encoding
        The encoding of a text file.
    date_order
        "dmy", "mdy" or "ymd". By default, the order that the dates prove.

    Returns
    -------
    Sample
    """
    listed, categories, excluded = ([*map(_name, as_list(v))] for v in (x, categorical, exclude))
    closing = follow_up_end if times.is_time(follow_up_end) else None
    roles = {"y": y, "start": start, "end": end, "left": left, "right": right, "entry": entry}
    roles |= {"event": event, "weights": weights, "counts": counts, "cluster": cluster}
    roles["follow_up_end"] = follow_up_end if closing is None else None
    used = {role: _name(name) for role, name in roles.items() if name is not None}
    named = [name for name in listed if name != _OTHERS]
    wanted = Wanted(list(dict.fromkeys([*used.values(), *named])), _OTHERS in listed, excluded)
    _check_roles(used, named, wanted, date_order)

    table = read_cells(source, wanted, sheet=sheet, sep=sep, encoding=encoding)
    if closing is not None and len(table.header) == 1:
        raise ValueError(
            "In a table of one column, a blank time cannot be told from an empty row. "
            "For follow_up_end=…, add a column that every row fills, such as an identifier."
        )
    names = list(table.cells)
    missing, real = (Codes.of(codes, names, table.header) for codes in (missing, real))
    cells = {name: CellReader(table.sep, decimal, missing[name]) for name in names}
    written = dict(table.cells.items())
    for name in used.values() if missing.everywhere else ():
        missing.refuse_in_outcome(name, _numbers_in(written[name]))
    written |= {name: cells[name].labelled(written[name], by) for name, by in table.labels.items()}

    clock = {role: name for role, name in used.items() if role in times.ROLES}
    columns: dict[str, Any] = times.read_times(
        {role: written[name] for role, name in clock.items()},
        {role: cells[name] for role, name in clock.items()},
        closing,
        date_order,
        real,
        has_status=event is not None,
        dropna=dropna,
    )
    for role in used.keys() & {"weights", "counts", "cluster"}:
        reader, column = cells[used[role]], written[used[role]]
        columns[role] = reader.categories(column) if role == "cluster" else reader.numbers(column)
    codes = {"event_value": event_value, "competing": competing, "censored_value": censored_value}
    if "event" in used:
        name = used["event"]
        columns["event"], codes = _status(written[name], codes, cells[name], table.labels.get(name))

    others = names[len(wanted.names) :]
    order = [one for name in listed for one in (others if name == _OTHERS else [name])]
    declared = _declared(categories, order)
    covariates = {n: _covariate(written[n], n in declared, cells[n], real[n]) for n in order}
    for name in others:
        if not _tells_rows_apart(covariates[name]):
            del covariates[name]
    return Sample(
        x=covariates or None,
        **columns,
        **codes,
        rounding=rounding,
        step=step,
        lower=lower,
        real=True,
        dropna=dropna,
    )


def _name(column: Any) -> str:
    if np.ndim(column) > 0:
        raise ValueError(
            f"Give a column's name, not a {type(column).__name__}. For values, use Sample(y=…)."
        )
    return _OTHERS if column is ... else str(column)


def _check_roles(
    used: Mapping[str, str], covariates: list[str], wanted: Wanted, date_order: str | None
) -> None:
    if used.keys() & set.union(*_RESPONSES) not in _RESPONSES:
        raise ValueError(
            "Name the response either with y=…, with start=… and end=…, or with left=… and right=…."
        )
    if wanted.excluded and not wanted.others:
        raise ValueError("exclude=… applies only to all other columns. Ask for those with x=...")
    if date_order not in (None, *DATE_ORDERS):
        raise ValueError(f"Unknown date order {date_order!r}. Choose from {DATE_ORDERS}.")
    refuse_repeats(covariates)
    for role in ("y", "end", "left", "right", "event"):
        if role in used and [*used.values(), *covariates].count(used[role]) > 1:
            raise ValueError(
                f"{used[role]!r} is given as {role} and in another role. Give it once."
            )


def _declared(categories: list[str], covariates: list[str]) -> set[str]:
    positions = find_columns(covariates, dict.fromkeys(categories))
    if None in positions:
        stray = list(dict.fromkeys(categories))[positions.index(None)]
        raise ValueError(f"{stray!r} is named as categorical, but is not among x=…. Add it.")
    return {covariates[j] for j in positions if j is not None}


def _numbers_in(column: pd.Series) -> Any:
    text = column.astype("string").str.strip().str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").astype(float).to_numpy()


def _status(
    column: pd.Series, codes: Mapping[str, Any], cells: CellReader, labels: Mapping[Any, str] | None
) -> tuple[pd.Series, dict[str, Any]]:
    """The status, and its codes in the spelling or the type that it has."""

    def spelt(respell: Any) -> dict[str, Any]:
        return {role: v if v is None else [*map(respell, as_list(v))] for role, v in codes.items()}

    if labels:
        # The labels of 0 and 1 may show that they are the other way round.
        usual = {*column.dropna()} <= {labels.get(0), labels.get(1)}
        if codes["event_value"] is None and usual and _CENSORED_LABEL.search(labels.get(0, "")):
            codes = {**codes, "event_value": 1}
        return cells.status_words(column), spelt(lambda code: labels.get(as_number(code), code))
    numbers = None
    with suppress(ValueError):
        numbers = cells.numbers(column)
    if numbers is None:
        return cells.status_words(column), dict(codes)
    odd = numbers.abs().ge(2**53) | numbers.mod(1).gt(0)
    if not odd.iloc[:-1].any():
        refuse_cells(numbers, odd, "ends with no code", "If that row holds means, delete it.")
    flags = {"true": 1, "false": 0}
    return numbers, spelt(lambda code: flags.get(fold_word(code), as_number(code)))


def _covariate(written: pd.Series, declared: bool, cells: CellReader, real: Any) -> Column:
    unit = None
    if declared or isinstance(written.dtype, pd.CategoricalDtype):
        values = cells.categories(written)
    elif (values := cells.plain_numbers(written)) is not None:
        pass
    elif cells.looks_numeric(written):
        values = cells.numbers(written, _NOT_A_NUMBER)
        unit = DAYS if cells.holds_durations(written) else None
    else:
        values = _words(written, cells)
    codes = tuple(words_among(cells.missing))
    column = replace(read_column(values, "x"), unit=unit, missing_codes=codes)
    refuse_undeclared_code(column, real)
    return column


def _words(written: pd.Series, cells: CellReader) -> pd.Series:
    words = cells.words(written)
    names = words.cat.categories
    if any(map(str.isdigit, names[0][-4:])) and holds_dates(written, cells):
        raise ValueError(
            f"{written.name!r} holds dates. Give a number, such as the year or, if they are "
            "categories, say so with categorical=…."
        )
    if len({*map(fold_word, names)}) < len(names):
        by_count = words.value_counts().index
        refuse_cells(
            words,
            words.isin(by_count[pd.Index([*map(fold_word, by_count)]).duplicated()]),
            "has categories that differ only in letter case or a full stop",
            "Spell them alike or, if they are different, say so with categorical=….",
        )
    return words


def _tells_rows_apart(column: Column) -> bool:
    """Whether a column that came only with `...` varies. One that numbers the rows is refused."""
    known = column.values[~column.missing]
    if column.categories is None and known.size > 2 and not (known % 1).any():
        steps = np.diff(known)
        if (steps > 0).all() or (np.diff(np.sort(known)) == 1).all():
            raise ValueError(
                f"{column.name!r} numbers the rows, so it is an identifier. Leave it out with "
                "exclude=… or, if it is a covariate, name it in x=…."
            )
    return bool(known.size and (column.missing.any() or (known != known[0]).any()))
