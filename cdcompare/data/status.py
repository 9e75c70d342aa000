"""Read a status column as event flags."""

import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from cdcompare.data.columns import Column, as_list
from cdcompare.numerics.arrays import Bools


def fold_word(word: Any) -> str:
    """The form in which two spellings of a status word are equal."""
    return " ".join(unicodedata.normalize("NFKC", str(word)).split()).casefold().rstrip(".")


def event_flags(status: Column, event_value: Any) -> tuple[Bools, tuple[Any, ...]]:
    """Which rows are events, and the codes that `event_value` leaves to mean censored."""
    values = status.values
    if event_value is None:
        flags = np.asarray(values == 1)
        if not (flags | (values == 0)).all():
            raise ValueError(
                f"The status {status.name!r} is not 0/1: its codes are {_code_counts(status)}. "
                "Name the code that means an event with event_value=…."
            )
        censored_codes = ()
    else:
        seen = set(values.tolist()) if values.dtype.kind == "O" else set(np.unique(values).tolist())
        flags, censored = np.zeros(values.size, dtype=bool), set(seen)
        for code in as_list(event_value):
            spellings = {s for s in seen if s == code or fold_word(s) == fold_word(code)}
            if not spellings:
                raise ValueError(
                    f"No events: {status.name!r} never equals the event_value "
                    f"{code!r}. Its codes are {_code_counts(status)}."
                )
            for spelling in spellings:
                flags |= values == spelling
            censored -= spellings
        censored_codes = tuple(sorted(map(_plain_code, censored), key=str))
    if not flags.any():
        raise ValueError(
            f"No events: {status.name!r} marks every row as censored. Code events as 1 or True."
        )
    return flags, censored_codes


def _plain_code(code: Any) -> Any:
    """A code as it was typed: a gap in its column turns 1 into 1.0."""
    return int(code) if isinstance(code, float) and code.is_integer() else code


def _code_counts(status: Column, most: int = 12) -> str:
    counts = Counter(status.values.tolist())
    listed = ", ".join(
        f"{_plain_code(code)!r} ({count} row{'s' * (count > 1)})"
        for code, count in sorted(counts.most_common(most), key=lambda pair: str(pair[0]))
    )
    return listed if len(counts) <= most else f"{listed} and {len(counts) - most} more"
