"""From the columns of a table that hold times or dates to the response that a Sample takes."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cdcompare.data.codes import Codes, refuse_undeclared_code
from cdcompare.data.columns import Column, read_column
from cdcompare.data.durations import DAYS
from cdcompare.data.gaps import complete_rows
from cdcompare.data.responses import LIMIT_SIGN
from cdcompare.io.cells import CellReader, refuse_cells
from cdcompare.io.dates import holds_dates, read_days, refuse_short_dates

ROLES = ("y", "start", "end", "left", "right", "entry", "follow_up_end")
_ROWS_TO_TELL_A_TOTAL = 10
_NOT_A_NUMBER = (
    "Write a value that is below a limit of detection as '<0.5'. If it stands for a blank, say so "
    "with missing=…."
)


def is_time(value: Any) -> bool:
    """Whether `follow_up_end` is a number, a duration or a date, and so no column's name."""
    if not isinstance(value, str):
        return True
    return not re.search(r"[^\W\d]", value) or holds_dates(pd.Series([value]), CellReader())


def read_times(
    written: Mapping[str, pd.Series],
    cells: Mapping[str, CellReader],
    closing: Any,
    date_order: str | None,
    real: Codes,
    *,
    has_status: bool,
    dropna: bool,
) -> dict[str, Column]:
    """The arguments of `Sample` that hold times, from the columns `written` in each role.

    `closing` is the end of follow-up, if that is one time for all rows.
    """
    written, cells = dict(written), dict(cells)
    if closing is not None:
        rows = next(iter(written.values())).index
        written["follow_up_end"] = pd.Series(closing, rows, name="follow_up_end")
        cells["follow_up_end"] = CellReader()
    times, unit = _on_their_clock(written, cells, date_order, real, closing is not None)
    if "end" in times:
        _check_ends(written, times, closing is not None, has_status)
        if "follow_up_end" in times:
            times["follow_up_end"] = times["follow_up_end"].mask(np.isfinite(times["end"]))
    if "start" in times:
        complete_rows({"start": read_column(times["start"], "start")}, [], None, dropna)
        times = _since_start(written, times, unit)
    if "left" in times:
        known = times["left"].notna() | times["right"].notna()
        times["left"] = times["left"].fillna(-np.inf).where(known)
        times["right"] = times["right"].fillna(np.inf).where(known)
    elif times["y"].dtype.kind == "f":
        _refuse_total_row(times["y"])
        if closing is not None and "end" not in written:
            _check_ends({"end": written["y"]}, times | {"end": times["y"]}, True, has_status)
    return {role: replace(read_column(time, role), unit=unit) for role, time in times.items()}


def _on_their_clock(
    written: Mapping[str, pd.Series],
    cells: Mapping[str, CellReader],
    date_order: str | None,
    real: Codes,
    closing: bool,
) -> tuple[dict[str, pd.Series], str | None]:
    """Each column as numbers, which are days for dates and durations, and their unit."""
    kinds = {
        role: _kind(column, cells[role])
        for role, column in written.items()
        if cells[role].any_known(column)
    }
    named = {kind: written[role].name for role, kind in reversed(kinds.items())}
    if "dates" in named and "start" not in written:
        raise ValueError(
            f"{named['dates']!r} holds dates. Name the dates that times count from with start=…, "
            "beside end=… or beside left=… and right=…."
        )
    # A lone number beside durations is in days, as it is in a query.
    compared = {kind for role, kind in kinds.items() if not (closing and role == "follow_up_end")}
    if len(named) > 1 and (len(compared) > 1 or {*named} != {"durations", "numbers"}):
        first, second, *_ = sorted(named)
        raise ValueError(
            f"{named[first]!r} holds {first} and {named[second]!r} holds {second}. "
            "Give all the times as dates, all as durations, or all as numbers."
        )
    if "dates" in named:
        columns, readers = list(written.values()), [cells[role] for role in written]
        days = read_days(columns, readers, date_order, len(columns) - 1 if closing else -1)
        return dict(zip(written, days, strict=True)), DAYS
    times = {}
    for role, column in written.items():
        if "start" in written:
            refuse_short_dates(column, cells[role])
        read = _with_limits if role == "y" else _numbers
        times[role] = read(column, cells[role])
        if "durations" not in named and not (closing and role == "follow_up_end"):
            refuse_undeclared_code(read_column(times[role], role), real[str(column.name)])
    return times, DAYS if "durations" in named else None


def _kind(column: pd.Series, cells: CellReader) -> str:
    if cells.holds_durations(column):
        return "durations"
    return "dates" if holds_dates(column, cells) else "numbers"


def _numbers(column: pd.Series, cells: CellReader) -> pd.Series:
    return cells.numbers(column, "If it stands for a blank, say so with missing=….")


def _with_limits(column: pd.Series, cells: CellReader) -> pd.Series:
    """The response as numbers, with one such as "< 0,5" in the form "<0.5" that Sample reads."""
    if column.dtype.kind not in "OU":
        return cells.numbers(column)
    text = cells.text(column)
    limited = text.str.match(LIMIT_SIGN).fillna(False).to_numpy(bool)
    if not limited.any():
        return cells.numbers(column, _NOT_A_NUMBER)
    bare = column.astype(object).mask(limited, text.str.replace(LIMIT_SIGN, "", regex=True).array)
    numbers = cells.numbers(bare, _NOT_A_NUMBER).astype(object)
    limited &= numbers.notna().to_numpy()
    signs = text[limited].str[0]
    numbers[limited] = [f"{sign}{n}" for sign, n in zip(signs, numbers[limited], strict=True)]
    return numbers


def _check_ends(
    written: Mapping[str, pd.Series], times: Mapping[str, pd.Series], closing: bool, status: bool
) -> None:
    column, end = written["end"], times["end"]
    if closing:
        later = np.isfinite(end) & (np.floor(end) > times["follow_up_end"])
        refuse_cells(column, later, "is after the end of follow-up", "Give the true end.")
    if "follow_up_end" in times:
        return
    mend = "Give the date on which follow-up ended, or a column of them, with follow_up_end=…."
    refuse_cells(column, end == np.inf, "is open-ended", mend)
    if not status and (blank := end.isna() & times["start"].notna()).any():
        where = read_column(end, "end").where(blank.to_numpy())
        raise ValueError(
            f"{end.name!r} is missing (NaN) {where}. A blank may mean censored, that the event had "
            f"not come, and dropping those rows would then remove every survivor. {mend}"
        )


def _since_start(
    written: Mapping[str, pd.Series], times: dict[str, pd.Series], unit: str | None
) -> dict[str, pd.Series]:
    start, since = times["start"], {}
    refuse_cells(written["start"], np.isinf(start), "is open-ended", "Correct it.")
    # Equal durations must stay tied, whatever the subtraction does to their last bits.
    largest = pd.Series([time[np.isfinite(time)].abs().max() for time in times.values()]).max()
    digits = 13 - int(np.log10(largest)) if largest > 0 else 13
    for role, time in times.items():
        if role == "start":
            continue
        if role != "entry":
            refuse_cells(written[role], time < start, f"is before {start.name!r}", "Correct it.")
        elif unit is None:
            mend = "Give it on the same clock, not as a duration."
            refuse_cells(written[role], time < start, f"is before {start.name!r}", mend)
        name = f"{time.name} − {start.name}{f' ({unit})' if unit else ''}"
        elapsed = (time - start).round(digits).clip(lower=0)
        since["y" if role == "end" else role] = elapsed.rename(name if role == "end" else time.name)
    return since


def _refuse_total_row(response: pd.Series) -> None:
    above = response.iloc[:-1]
    if above.count() >= _ROWS_TO_TELL_A_TOTAL and above.min() >= 0 and above.sum() > above.max():
        last = response.iloc[-1:]
        is_total = np.isclose(last, above.sum(), rtol=1e-6, atol=0)
        refuse_cells(last, is_total, "ends with the total of its other rows", "Delete that row.")
