"""Read durations as days, whatever their unit, and never as the ticks that store them."""

from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcompare.numerics.arrays import Floats

DAYS = "days"
_DURATIONS = (timedelta, np.timedelta64)


def in_days(values: NDArray[Any], name: str) -> Floats | None:
    """The values as days, with NaN for a gap, if they are durations. Dates are refused."""
    kind = values.dtype.kind
    types = set(map(type, values.flat)) if kind == "O" else set()
    # pandas' NaT is a date by type, and also stands for a missing duration.
    types = {one for one in types if one.__name__ != "NaTType"}
    if kind == "M" or any(issubclass(one, date | np.datetime64) for one in types):
        raise ValueError(
            f"{name!r} holds dates. Give real numbers or durations, such as the time since a start."
        )
    if kind != "m" and not any(issubclass(one, _DURATIONS) for one in types):
        return None
    if kind == "O":
        import pandas as pd

        known = values[~pd.isna(values)]
        if not all(isinstance(value, _DURATIONS) for value in known):
            raise ValueError(f"{name!r} mixes durations with other values. Give one kind.")
        values = pd.to_timedelta(values.ravel()).to_numpy().reshape(values.shape)
    if np.datetime_data(values.dtype)[0] in ("Y", "M", "generic"):
        raise ValueError(f"{name!r} is in a unit of no fixed length. Give days, or plain numbers.")
    return np.asarray(values / np.timedelta64(1, "D"))
