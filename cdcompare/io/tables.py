"""From an analyst's file or DataFrame to a Sample."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from cdcompare.data.columns import as_list, complete_rows, read_column, refuse_repeats
from cdcompare.data.sample import Sample
from cdcompare.data.status import fold_word
from cdcompare.io.cells import CellReader, refuse_cells
from cdcompare.io.dates import DATE_ORDERS, holds_dates, read_days
from cdcompare.io.files import read_cells

_ROWS_TO_TELL_A_TOTAL = 10
_RESPONSES = ({"y"}, {"start", "end"}, {"left", "right"}, {"start", "left", "right"})
_CLOCK = ("y", "start", "end", "left", "right", "entry")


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
    rounding: str | None = None,
    step: float | None = None,
    weights: str | None = None,
    counts: str | None = None,
    cluster: str | None = None,
    categorical: Any = (),
    dropna: bool = False,
    lower: float | None = None,
    missing: Any = (),
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    date_order: str | None = None,
) -> Sample:
    """Read a Sample from a CSV, TSV, Excel, Parquet or Stata file, or from a DataFrame.

    Spaces and letter case do not matter in column names and status words. What is ambiguous is
    refused, with the option that settles it.

    Parameters
    ----------
    source
        A path or a DataFrame.
    y
        The column of the response.
    x
        The column of a covariate, or a list of them. Text is categorical.
    event
        The column of the status: 1 or true for an event, unless `event_value` is given.
    event_value, competing, censored_value
        The codes that mean the event, a competing event and censoring, as in `Sample`.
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
    rounding, step
        How a continuous response was rounded, as in `Sample`.
    weights, counts, cluster
        The columns of sampling weights, of repeat counts, and of the labels of dependent rows.
    categorical
        Those of `x` that are categories whatever they look like, such as 1, 2, 3.
    dropna
        Drop the rows with a gap in a used column instead of refusing them.
    lower
        The least possible response, as in `Sample`.
    missing
        Codes for a missing value, besides an empty cell, NA, N/A, NaN, null and a dot.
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
    covariates, categories = ([_name(name) for name in as_list(v)] for v in (x, categorical))
    roles = {"y": y, "start": start, "end": end, "event": event, "entry": entry}
    roles |= {
        "left": left,
        "right": right,
        "weights": weights,
        "counts": counts,
        "cluster": cluster,
    }
    used = {role: _name(name) for role, name in roles.items() if name is not None}
    _check_roles(used, covariates, categories)
    if decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark is decimal='.' or decimal=',', not {decimal!r}.")
    if date_order not in (None, *DATE_ORDERS):
        raise ValueError(f"Unknown date order {date_order!r}. Choose from {DATE_ORDERS}.")
    names = list(dict.fromkeys([*used.values(), *covariates]))
    status_codes = {"event_value": event_value, "competing": competing}
    status_codes["censored_value"] = censored_value
    codes = [_as_number(code) for given in status_codes.values() for code in as_list(given)]
    numbered = event is not None and codes and not any(isinstance(code, str) for code in codes)
    by_code = [used["event"]] if numbered else []
    table, sep = read_cells(source, names, sheet=sheet, sep=sep, encoding=encoding, by_code=by_code)
    cells = CellReader(sep, decimal, tuple(as_list(missing)))

    clock = {role: table[name] for role, name in used.items() if role in _CLOCK}
    if start is not None:
        times = _durations(clock, cells, date_order, dropna)
    else:
        for column in clock.values():
            if column.dtype.kind not in "iufm" and holds_dates(column, cells):
                raise ValueError(
                    f"{column.name!r} holds dates. Name the dates that they count from with start=…, and give y=… as end=…."
                )
        times = {role: cells.numbers(column) for role, column in clock.items()}
    if "y" in times:
        _refuse_total_row(times["y"])
    else:
        known = times["left"].notna() | times["right"].notna()
        times["left"] = times["left"].fillna(-np.inf).where(known)
        times["right"] = times["right"].fillna(np.inf).where(known)
    others = {
        role: cells.numbers(table[used[role]]) for role in used.keys() & {"weights", "counts"}
    }
    if cluster is not None:
        others["cluster"] = cells.words(table[used["cluster"]])
    if event is not None:
        others["event"], status_codes = _status(table[used["event"]], status_codes, cells)
    return Sample(
        x={name: _covariate(table[name], name in categories, cells) for name in covariates} or None,
        **times,
        **others,
        **status_codes,
        rounding=rounding,
        step=step,
        lower=lower,
        dropna=dropna,
    )


def _name(column: Any) -> str:
    if np.ndim(column) > 0:
        raise ValueError(
            f"Give a column's name, not a {type(column).__name__}. For values, use Sample(y=…)."
        )
    return str(column)


def _check_roles(used: dict[str, str], covariates: list[str], categories: list[str]) -> None:
    if used.keys() & set.union(*_RESPONSES) not in _RESPONSES:
        raise ValueError(
            "Name the response either with y=…, with start=… and end=…, or with left=… and right=…."
        )
    if stray := [name for name in categories if name not in covariates]:
        raise ValueError(f"{stray[0]!r} is named as categorical, but is not among x=…. Add it.")
    refuse_repeats(covariates)
    for role in ("y", "event"):
        if role in used and [*used.values(), *covariates].count(used[role]) > 1:
            raise ValueError(
                f"{used[role]!r} is given as {role} and in another role. Give it once."
            )


def _durations(
    clock: dict[str, pd.Series], cells: CellReader, date_order: str | None, dropna: bool
) -> dict[str, pd.Series]:
    """The response and the entry, as times since the start."""
    dated = [role for role, column in clock.items() if holds_dates(column, cells)]
    days = read_days([clock[role] for role in dated], cells, date_order) if dated else []
    read = dict(zip(dated, days, strict=True))
    read |= {role: cells.numbers(column) for role, column in clock.items() if role not in dated}
    if 0 < len(dated) < len(clock):
        other = next(column.name for role, column in clock.items() if role not in dated)
        raise ValueError(
            f"{clock[dated[0]].name!r} holds dates and {other!r} holds numbers. "
            "Give start, end and entry all as dates or all as numbers."
        )
    start, times = read["start"], {}
    complete_rows([read_column(start, "start")], dropna)
    # Equal durations must stay tied, whatever the subtraction does to their last bits.
    largest = max(column[np.isfinite(column)].abs().max() for column in read.values())
    digits = 13 - int(np.log10(largest)) if largest > 0 else 13
    for role in read.keys() & {"end", "left", "right"}:
        end = read[role]
        refuse_cells(clock[role], end < start, f"is before {start.name!r}", "Correct it.")
        name = f"{end.name} − {start.name}{' (days)' if dated else ''}"
        times["y" if role == "end" else role] = (end - start).round(digits).rename(name)
    if (entry := read.get("entry")) is not None:
        if not dated:
            mend = "Give it on the same clock, not as a duration."
            refuse_cells(clock["entry"], entry < start, f"is before {start.name!r}", mend)
        times["entry"] = (entry - start).round(digits).clip(lower=0).rename(entry.name)
    return times


def _refuse_total_row(response: pd.Series) -> None:
    above = response.iloc[:-1]
    if above.count() >= _ROWS_TO_TELL_A_TOTAL and above.min() >= 0 and above.sum() > above.max():
        last = response.iloc[-1:]
        is_total = np.isclose(last, above.sum(), rtol=1e-6, atol=0)
        refuse_cells(last, is_total, "ends with the total of its other rows", "Delete that row.")


def _status(
    column: pd.Series, codes: dict[str, Any], cells: CellReader
) -> tuple[pd.Series, dict[str, Any]]:
    """The status, and its codes in the spelling or the type that it has."""
    numbered = {
        role: None if given is None else [_as_number(code) for code in as_list(given)]
        for role, given in codes.items()
    }
    if column.dtype.kind != "b" and cells.looks_numeric(column):
        numbers = cells.numbers(column)
        odd = numbers.abs().ge(2**53) | numbers.mod(1).gt(0)
        if not odd.iloc[:-1].any():
            refuse_cells(numbers, odd, "ends with no code", "If that row holds means, delete it.")
        status = numbers if odd.any() else numbers.astype("Int64")
        codes = numbered
    else:
        status = cells.status_words(column)
        spelling = {fold_word(word): word for word in status.cat.categories}
        if spelling.keys() <= {"true", "false"}:
            status = status.map({word: key == "true" for key, word in spelling.items()})
            codes = numbered
    return status, codes


def _as_number(code: Any) -> Any:
    with suppress(TypeError, ValueError):
        number = float(code)
        return int(number) if number.is_integer() else number
    return code


def _covariate(column: pd.Series, declared: bool, cells: CellReader) -> pd.Series:
    # Stata's labels make a categorical of numbers and words, if only a code such as 99 has one.
    if isinstance(column.dtype, pd.CategoricalDtype):
        declared |= not column.cat.categories.inferred_type.startswith("mixed")
        if declared:
            return cells.words(column)
    if cells.looks_numeric(column):
        if not declared:
            return cells.numbers(column, " If these are categories, say so with categorical=….")
        with suppress(ValueError):
            numbers = cells.numbers(column).astype("category")
            return numbers.cat.rename_categories(_as_number)
    words = cells.words(column)
    if not declared:
        refuse_cells(
            words,
            words.isin(_rarer_spellings(words)),
            "has categories that differ only in letter case or a full stop",
            "Spell them alike or, if they are different, say so with categorical=….",
        )
    return words


def _rarer_spellings(words: pd.Series) -> pd.Index:
    by_count = words.value_counts().index
    return by_count[pd.Index([fold_word(word) for word in by_count]).duplicated()]
