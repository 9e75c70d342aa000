"""Read dates, without ever guessing whether the day or the month comes first."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cdcompare.io.cells import TEXT, CellReader, refuse_cells, some_rows

DATE_ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = (
    r"^(?P<first>\d{1,4})(?P<middle>[-/.]\d{1,2}[-/.]|[-/. ]*[A-Za-z]{3,9}[-/., ]*)"
    r"(?P<last>\d{1,4})(?P<time>(?:[ T:,].*)?)$"
)
_TIME = (
    r"^[ T:,]*(?:(?P<hours>\d{1,2}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)?"
    r" ?(?P<half>[AaPp][Mm])? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$"
)
_MONTH, _DAY = "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_YEAR_FIRST = rf"^((?:1[89]|2[01])\d\d|9999){_MONTH}{_DAY}"
# Other ways to write a date, and how each becomes one that `_DATE` reads.
_REWRITES = (
    (rf"{_YEAR_FIRST}(?:\.0)?$", r"\1-\2-\3"),
    (rf"{_YEAR_FIRST}T?([0-2]\d)([0-5]\d)([0-5]\d)(?:\.0)?$", r"\1-\2-\3 \4:\5:\6"),
    (rf"{_YEAR_FIRST}T?([0-2]\d)([0-5]\d)(?:\.0)?$", r"\1-\2-\3 \4:\5"),
    (rf"^([0-2]?\d|3[01]){_DAY}((?:19|20)\d\d)(?:\.0)?$", r"\1/\2/\3"),
    (r"^([A-Za-z]{3,9})\.? (\d{1,2}),? ", r"\2 \1 "),
)
_SIX_DIGITS = rf"((19|20)\d\d{_MONTH}|\d\d{_MONTH}{_DAY}|{_DAY}{_DAY}\d\d)(\.0)?"
# Databases mark "still open" with the last day that they can hold: in 2262, 4712 or 9999.
_NEVER = float(np.datetime64("2262-01-01").astype(int))
_LAST_OF_2099 = float(np.datetime64("2099-12-31").astype(int))


def holds_dates(column: pd.Series, cells: CellReader) -> bool:
    """Whether a column holds mostly dates, as against numbers. 20200131 is a date."""
    if column.dtype.kind == "M":
        return True
    some = _telling_cells(column, cells)
    return bool(2 * _rewritten(some).str.match(_DATE).sum() > len(some))


def refuse_short_dates(column: pd.Series, cells: CellReader) -> None:
    """Refuse a column of numbers such as 202001 or 200131, whose differences mean nothing."""
    some = _telling_cells(column, cells)
    padded = some.str.replace(r"^(\d{5}(\.0)?)$", r"0\1", regex=True)
    if some.str.match(r"\d{6}").any() and padded.str.fullmatch(_SIX_DIGITS).all():
        raise ValueError(
            f"{column.name!r} holds numbers that look like dates, such as {some.iloc[0]}. Write "
            "them as 2024-01-31 or, if they are plain numbers, give their differences as y=…."
        )


def read_days(
    columns: Sequence[pd.Series], cells: Sequence[CellReader], order: str | None, zoneless: int = -1
) -> list[pd.Series]:
    """Each column of dates as days since 1970, and infinite where a date stands for "never".

    The columns share one order of day and month. The one at `zoneless` needs no time zone.
    """
    pairs = zip(columns, cells, strict=True)
    texts = [None if column.dtype.kind == "M" else reader.text(column) for column, reader in pairs]
    given = [text for text in texts if text is not None]
    written = pd.Series(pd.concat(given).dropna().unique() if given else [], dtype=TEXT)
    parsed = _parse(written, order).set_axis(pd.Index(written))
    clocks = []
    for column, text in zip(columns, texts, strict=True):
        if text is None:
            clock = _typed(column)
        else:
            clock = parsed.reindex(pd.Index(text)).set_axis(column.index)
            refuse_cells(
                text,
                text.notna() & clock["local"].isna(),
                "holds something that is not a date",
                "Write it as 2024-01-31 or 2024-01-31 14:30+01:00, or check date_order=…. If it "
                "stands for a blank, say so with missing=….",
            )
        never = (clock["local"] >= _NEVER) | (np.floor(clock["local"]) == _LAST_OF_2099)
        clocks.append(clock.mask(never).assign(local=clock["local"].mask(never, np.inf)))
    return _on_one_clock(columns, clocks, zoneless)


def _on_one_clock(
    columns: Sequence[pd.Series], clocks: Sequence[pd.DataFrame], zoneless: int
) -> list[pd.Series]:
    every = pd.concat(clocks)
    offsets, local = every["offset"].dropna(), every["local"][np.isfinite(every["local"])]
    # Midnights in one zone are calendar dates, and summer time must leave whole days whole.
    calendar = (local % 1 == 0).all() and not offsets.max() - offsets.min() > 1.5 / 24
    if offsets.empty or calendar:
        return [clock["local"].rename(c.name) for c, clock in zip(columns, clocks, strict=True)]
    days = []
    for j, (column, clock) in enumerate(zip(columns, clocks, strict=True)):
        refuse_cells(
            column,
            np.isfinite(clock["local"]) & clock["offset"].isna() & (j != zoneless),
            "has no time zone, although other times have one",
            "Give them all a zone, or none.",
        )
        days.append((clock["local"] - clock["offset"].fillna(offsets.iloc[0])).rename(column.name))
    return days


def _telling_cells(column: pd.Series, cells: CellReader) -> pd.Series:
    """Some of the cells, less the gaps and the zeros and nines that stand for gaps."""
    some = cells.text(some_rows(column)).dropna()
    return some[~some.str.fullmatch(r"(0+|9+)(\.0)?")]


def _rewritten(written: pd.Series) -> pd.Series:
    for pattern, standard in _REWRITES:
        written = written.str.replace(pattern, standard, regex=True)
    return written


def _typed(column: pd.Series) -> pd.DataFrame:
    """The days on the local clock, and how far that is ahead of UTC if it has a zone."""
    local = column.dt.tz_localize(None).to_numpy()
    ahead = np.timedelta64("NaT", "s")
    if column.dt.tz is not None:
        ahead = local - column.dt.tz_convert(None).to_numpy()
    day = np.timedelta64(1, "D")
    days = {"local": (local - np.datetime64(0, "D")) / day, "offset": ahead / day}
    return pd.DataFrame(days, column.index)


def _parse(written: pd.Series, order: str | None) -> pd.DataFrame:
    """What `_typed` gives, from text. It is NaN for what is no date."""
    parts = _rewritten(written).str.extract(_DATE)
    first, last = parts["first"].astype(float), parts["last"].astype(float)
    middle = parts["middle"].str.strip("-/., ").str.lower()
    named = middle.str[:3].map({name: float(j) for j, name in enumerate(_MONTHS, 1)}).astype(float)
    month_named, middle = named.notna(), named.fillna(pd.to_numeric(middle, "coerce").astype(float))
    order = order or _evident_order(written, first, middle, last, month_named)
    year_first = (first > 99) | ((order == "ymd") & (last <= 99))
    month_first = (order == "mdy") & ~year_first & ~month_named
    year = first.where(year_first, last)
    # The POSIX rule for years of two digits.
    year += np.select([year < 69, year < 100], [2000, 1900])
    month = first.where(month_first, middle)
    day = last.where(year_first, middle.where(month_first, first))
    months = ((year - 1970) * 12 + month - 1).fillna(0).to_numpy(int).astype("datetime64[M]")
    begins, ends = ((months + j).astype("datetime64[D]").astype(float) for j in (0, 1))
    valid = month.between(1, 12) & day.between(1, ends - begins) & (year >= 1000)
    if order == "ymd":
        valid &= year_first | month_named
    codes, times = parts["time"].fillna("").factorize()
    clock = _times_of_day(pd.Series(times, dtype=TEXT)).iloc[codes].set_axis(written.index)
    return clock.assign(local=(begins + day - 1 + clock["local"]).where(valid))


def _times_of_day(written: pd.Series) -> pd.DataFrame:
    parts = written.str.extract(_TIME)
    hours, minutes, seconds = (
        parts[name].astype(float).fillna(0) for name in ("hours", "minutes", "seconds")
    )
    half = parts["half"].fillna("").str.lower()
    hours = hours.where(half == "", hours % 12 + 12 * (half == "pm").astype(float))
    valid = written.str.match(_TIME) & (hours <= 24)
    zone = parts["zone"].str.replace(r"^[A-Z]+$", "+00", regex=True).str.replace(":", "")
    ahead = zone.str.pad(5, "right", "0").astype(float)
    offset = np.sign(ahead) * (ahead.abs() // 100 * 60 + ahead.abs() % 100) / 1440
    local = (3600 * hours + 60 * minutes + seconds) / 86_400
    return pd.DataFrame({"local": local.where(valid), "offset": offset})


def _evident_order(
    written: pd.Series, first: pd.Series, middle: pd.Series, last: pd.Series, month_named: pd.Series
) -> str:
    """The order that some date proves, as 31/01/2024 does."""
    year_last = first <= 99
    open_order = year_last & ~month_named
    day_first = (open_order & (first > 12)).any()
    month_first = (open_order & (middle > 12)).any()
    if (short := year_last & (last <= 99)).any():
        fault = f"{written[short].iloc[0]!r} has a year of two digits, which may be first or last"
    elif open_order.any() and day_first == month_first:
        fault = f"{written[open_order].iloc[0]!r} may be day-first or month-first"
    else:
        return "mdy" if month_first else "dmy"
    raise ValueError(
        f"The dates are ambiguous: {fault}. "
        "Name the order with date_order='dmy', date_order='mdy' or date_order='ymd'."
    )
