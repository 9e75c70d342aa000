"""Read a status column as the cause that ended each row."""

import unicodedata
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from cdcompare.data.columns import Column, as_list
from cdcompare.numerics.arrays import Ints


def fold_word(word: Any) -> str:
    """The form in which two spellings of a status word are equal."""
    return " ".join(unicodedata.normalize("NFKC", str(word)).split()).casefold().rstrip(".")


class Status(NamedTuple):
    """Each row's `cause`, which is 0 for the event and -1 if censored, and the codes behind them.

    `causes` is empty unless causes compete.
    """

    cause: Ints
    causes: tuple[Any, ...] = ()
    censored_codes: tuple[Any, ...] = ()


def read_status(status: Column, event_value: Any, competing: Any, censored_value: Any) -> Status:
    """Assign every code to the event, to a competing cause or to censoring."""
    values = status.values
    if event_value is None and competing is None and censored_value is None:
        flags = np.asarray(values == 1)
        if not (flags | (values == 0)).all():
            raise ValueError(
                f"The status {status.name!r} is not 0/1: its codes are {_code_counts(status)}. "
                "Name the code that means an event with event_value=…."
            )
        if not flags.any():
            raise ValueError(
                f"No events: {status.name!r} marks every row as censored. Code events as 1 or True."
            )
        return Status(flags.astype(np.int8) - 1)
    seen = set(values.tolist()) if values.dtype.kind == "O" else set(np.unique(values).tolist())
    events = [1] if event_value is None else as_list(event_value)
    roles = [("event_value", events), *(("competing", [code]) for code in as_list(competing))]
    cause, left = np.full(values.size, -1, dtype=np.int16), set(seen)
    for index, (role, codes) in enumerate(roles):
        for spelling in _claim(status, role, codes, seen, left):
            cause[values == spelling] = index
    censored = tuple(sorted(map(_plain_code, left), key=str))
    _claim(status, "censored_value", as_list(censored_value), seen, left)
    if len({fold_word(code) for code in left}) > 1:
        raise ValueError(
            f"Besides the event, {status.name!r} has the codes {_code_counts(status, left)}. Say "
            "which rule out the event, as death does a relapse, with competing=…, and which mean "
            "that it is still to come with censored_value=…. One code may be left as censored."
        )
    causes = tuple(_plain_code(codes[0]) for _, codes in roles) if len(roles) > 1 else ()
    return Status(cause, causes, censored)


def _claim(status: Column, role: str, codes: list[Any], seen: set[Any], left: set[Any]) -> set[Any]:
    """The spellings of `codes` among those `seen`, which are taken out of those `left`."""
    claimed: set[Any] = set()
    for code in codes:
        spellings = {s for s in seen if s == code or fold_word(s) == fold_word(code)}
        if not spellings and role != "censored_value":
            raise ValueError(
                f"No events: {status.name!r} never equals the {role} {code!r}. "
                f"Its codes are {_code_counts(status, seen)}."
            )
        if spellings - left:
            raise ValueError(f"The code {code!r} of {status.name!r} is given in two roles.")
        claimed |= spellings
    left -= claimed
    return claimed


def _plain_code(code: Any) -> Any:
    """A code as it was typed: a gap in its column turns 1 into 1.0."""
    return int(code) if isinstance(code, float) and code.is_integer() else code


def _code_counts(status: Column, among: set[Any] | None = None, most: int = 12) -> str:
    counts = Counter(code for code in status.values.tolist() if among is None or code in among)
    listed = ", ".join(
        f"{_plain_code(code)!r} ({count} row{'s' * (count > 1)})"
        for code, count in sorted(counts.most_common(most), key=lambda pair: str(pair[0]))
    )
    return listed if len(counts) <= most else f"{listed} and {len(counts) - most} more"
