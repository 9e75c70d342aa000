"""Read dates, without ever guessing whether the day or the month comes first."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cdcompare.io.cells import TEXT, CellReader, refuse_cells

DATE_ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = r"^(\d{1,4})([-/.]\d{1,2}[-/.]|[-/. ]*[A-Za-z]{3,9}[-/., ]*)(\d{1,4})([ T].*)?$"
_MONTH_NAME_FIRST = r"^([A-Za-z]{3,9})\.? (\d{1,2}),? "
_COMPACT = r"^((?:1[89]|2[01])\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])(?:\.0)?$"


def holds_dates(column: pd.Series, cells: CellReader) -> bool:
    """Whether a column holds dates, as against numbers."""
    if column.dtype.kind == "M":
        return True
    some = cells.text(column.iloc[:: len(column) // 1000 + 1]).dropna()
    if len(some) and some.str.fullmatch(_COMPACT).all():
        return True
    return bool(2 * _parts(some)["first"].count() > len(some)) and not some.str.isdigit().any()


def read_days(
    columns: Sequence[pd.Series], cells: CellReader, order: str | None
) -> list[pd.Series]:
    """Each column of dates as days since 1970. The columns share one order of day and month."""
    texts = [cells.text(column) for column in columns if column.dtype.kind != "M"]
    written = pd.Series(pd.concat(texts).dropna().unique() if texts else [], dtype=TEXT)
    dates = pd.Series(_parse(written, order).array, index=written.to_numpy(dtype=object))
    days = []
    for column in columns:
        if column.dtype.kind == "M":
            # On the local clock, so that summer time leaves whole days whole.
            read = column.dt.tz_localize(None)
        else:
            text = cells.text(column)
            read = dates.reindex(text.to_numpy(dtype=object)).set_axis(column.index)
            mend = "Write it as 2024-01-31, or check date_order=…."
            refuse_cells(
                text, text.notna() & read.isna(), "holds something that is not a date", mend
            )
        days.append(
            ((read - pd.Timestamp(0)) / np.timedelta64(1, "D")).astype(float).rename(column.name)
        )
    return days


def _parts(written: pd.Series) -> pd.DataFrame:
    """The three fields of each date as numbers, and what follows them."""
    written = written.str.replace(_COMPACT, r"\1-\2-\3", regex=True)
    written = written.str.replace(_MONTH_NAME_FIRST, r"\2 \1 ", regex=True)
    first, middle, last, time = (written.str.extract(_DATE)[j] for j in range(4))
    middle = middle.str.strip("-/., ").str.lower()
    month = middle.str[:3].map({name: float(j) for j, name in enumerate(_MONTHS, 1)}).astype(float)
    return pd.DataFrame(
        {
            "first": first.astype(float),
            "middle": month.fillna(pd.to_numeric(middle, errors="coerce").astype(float)),
            "last": last.astype(float),
            "month_named": month.notna(),
            "time": time.fillna("").str.lstrip("T "),
        }
    )


def _parse(written: pd.Series, order: str | None) -> pd.Series:
    parts = _parts(written)
    first, middle, last = parts["first"], parts["middle"], parts["last"]
    order = order or _evident_order(written, parts)
    year_first = (first > 99) | ((order == "ymd") & (last <= 99))
    month_first = (order == "mdy") & ~year_first & ~parts["month_named"]
    year = first.where(year_first, last)
    # The POSIX rule for years of two digits.
    year += np.select([year < 69, year < 100], [2000, 1900])
    day = last.where(year_first, middle.where(month_first, first))
    fields = pd.DataFrame({"year": year, "month": first.where(month_first, middle), "day": day})
    valid = fields.notna().all(axis=1) & (fields["day"] <= 31) & (fields["month"] <= 12)
    if order == "ymd":
        valid &= year_first | parts["month_named"]
    dates = pd.to_datetime(fields.where(valid), errors="coerce")
    times, distinct = parts["time"].factorize()
    clock = pd.to_datetime("1970-01-01 " + distinct, format="mixed", errors="coerce", utc=True)
    return dates + (clock.tz_localize(None) - pd.Timestamp(0))[times]


def _evident_order(written: pd.Series, parts: pd.DataFrame) -> str:
    """The order that some date proves, as 31/01/2024 does."""
    year_last = parts["first"] <= 99
    open_order = year_last & ~parts["month_named"]
    day_first = (open_order & (parts["first"] > 12)).any()
    month_first = (open_order & (parts["middle"] > 12)).any()
    if (short := year_last & (parts["last"] <= 99)).any():
        fault = f"{written[short].iloc[0]!r} has a year of two digits, which may be first or last"
    elif open_order.any() and day_first == month_first:
        fault = f"{written[open_order].iloc[0]!r} may be day-first or month-first"
    else:
        return "mdy" if month_first else "dmy"
    raise ValueError(
        f"The dates are ambiguous: {fault}. "
        "Name the order with date_order='dmy' or date_order='mdy'."
    )
