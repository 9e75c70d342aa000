"""Read a status column as the cause that ended each row."""

import unicodedata
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cdcompare.data.columns import Column, as_list
from cdcompare.numerics.arrays import Ints

CENSORED, UNKNOWN = -1, -2


def fold_word(word: Any) -> str:
    """The form in which two spellings of a status word are equal."""
    return " ".join(unicodedata.normalize("NFKC", str(word)).split()).casefold().rstrip(".")


class Status(NamedTuple):
    """Each row's `cause`, which is 0 for the event and -1 if censored, and the codes behind them.

    The cause is `UNKNOWN` where the status is missing. `causes` is empty unless causes compete.
    """

    cause: Ints
    causes: tuple[Any, ...] = ()
    censored_codes: tuple[Any, ...] = ()


def read_status(status: Column, event_value: Any, competing: Any, censored_value: Any) -> Status:
    """Assign every code to the event, to a competing cause or to censoring. "" names a blank."""
    roles = [event_value, competing, censored_value]
    roles = [None if r is None else ["" if _is_blank(c) else c for c in as_list(r)] for r in roles]
    gaps = status.missing
    if not gaps.any():
        return _assigned(status, *roles)
    if any(code == "" for role in roles for code in role or ()):
        values = np.where(gaps, "", status.values.astype(object))
        return _assigned(replace(status, values=values), *roles)
    known = status.take(~gaps)
    one_kind = len({*map(fold_word, set(known.values.tolist()))}) < 2
    if one_kind or not ((read := _assigned(known, *roles)).cause == CENSORED).any():
        raise ValueError(
            f"{status.name!r} is missing (NaN) {status.where(gaps)}, and is otherwise "
            f"{_code_counts(known) or 'empty'}. Dropping the blanks would remove a whole kind of "
            "outcome. If they mean censored, say so with censored_value='', and if they mean the "
            "event, with event_value=''."
        )
    cause = np.full(gaps.size, UNKNOWN, dtype=read.cause.dtype)
    cause[~gaps] = read.cause
    return read._replace(cause=cause)


def _is_blank(code: Any) -> bool:
    return code is None or (isinstance(code, float) and np.isnan(code)) or not str(code).strip()


def _assigned(status: Column, event_value: Any, competing: Any, censored_value: Any) -> Status:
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
    left = set(seen)
    rivals = [_claim(status, "competing", [code], seen, left) for code in as_list(competing)]
    censored = _claim(status, "censored_value", as_list(censored_value), seen, left)
    events = as_list(event_value)
    if not events:
        evident = censored and len({fold_word(code) for code in left}) == 1
        events = [min(left, key=str)] if evident else [1]
    cause = np.full(values.size, CENSORED, dtype=np.int16)
    for index, spellings in enumerate([_claim(status, "event_value", events, seen, left), *rivals]):
        for spelling in spellings:
            cause[values == spelling] = index
    if len({fold_word(code) for code in left}) > 1:
        raise ValueError(
            f"Besides the event, {status.name!r} has the codes {_code_counts(status, left)}. Add "
            "any other spelling of the event to event_value=…. Name those that rule it out, as "
            "death does a relapse, with competing=…, and those that mean that it is still to come "
            "with censored_value=…. One code may be left as censored. A code for an unknown "
            "status is missing=…."
        )
    causes = tuple(map(_plain_code, [events[0], *as_list(competing)])) if rivals else ()
    return Status(cause, causes, tuple(sorted(map(_plain_code, censored | left), key=str)))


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
