"""From checked columns to an Outcome: exact, censored, bracketed or rounded responses."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cdcompare.data.columns import Column
from cdcompare.data.outcome import Outcome
from cdcompare.data.spread import with_ties_restored
from cdcompare.numerics.arrays import Bools, Floats

# Where a recorded value's cell begins, in steps from that value.
CELL_STARTS = {"up": -1.0, "nearest": -0.5, "down": 0.0}
# What begins a value that is known only to lie below or above a limit, as in "<0.5".
LIMIT_SIGN = r"^\s*([<≤>≥])=?\s*"


def read_response(
    columns: Mapping[str, Column], ended: Bools | None, lower: float | None
) -> Outcome:
    """The outcome in the columns "y", or "left" and "right", and perhaps "entry".

    `ended` marks the rows that the status calls events, if there is one.
    """
    if "y" in columns and columns["y"].is_text:
        columns = _with_limits(columns, ended)
    if "y" in columns:
        first, left = columns["y"], with_ties_restored(columns["y"].numbers())
        lower = _lower_bound(first, left, lower, timed=ended is not None)
        outcome = Outcome(left, left if ended is None else np.where(ended, left, np.inf), lower)
    else:
        first, outcome = columns["left"], _brackets(columns, ended, lower)
    if "entry" not in columns:
        return outcome
    column, entry = columns["entry"], columns["entry"].numbers()
    if "y" in columns:
        # Restoring ties must not put an exit before its entry.
        entry = np.where(entry <= first.numbers(), np.minimum(entry, outcome.left), entry)
    if (late := (entry > outcome.left) & ~(outcome.bracketed & (entry < outcome.right))).any():
        raise ValueError(
            f"The entry {column.name!r} is after the exit {first.name!r} {column.where(late)}. "
            "Both must be on the same clock, with entry first."
        )
    if not (entry < outcome.last_seen).any():
        raise ValueError(
            f"There is no time at risk: the entry {column.name!r} equals the exit {first.name!r} "
            "in every row. Give as entry the time at which each row came under observation."
        )
    if not (entry > outcome.lower).any():
        return outcome
    return replace(outcome, left=np.maximum(outcome.left, entry), entry=entry)


def in_cells(outcome: Outcome, rounding: str, step: float) -> Outcome:
    """Each recorded time as the interval of times that would have been rounded to it."""
    y, event = outcome.y, outcome.event
    start = y + CELL_STARTS[rounding] * step
    # A row is censored half-way through its cell on average, but follow-up ends at a round time.
    left, right = np.where(event, start, start + step / 2), np.where(event, start + step, np.inf)
    last = y == y.max()
    if not event[last].all() and not (rounding == "down" and event[last].any()):
        left[last & ~event] = right[last & event] = y.max()
    kept = outcome.bracketed
    left, right = np.where(kept, outcome.left, left), np.where(kept, outcome.right, right)
    floor = outcome.onset
    return replace(outcome, left=np.maximum(left, floor), right=np.maximum(right, floor))


def read_amounts(column: Column, role: str, whole: bool) -> Floats:
    """Weights or counts, none of them negative."""
    values = column.numbers()
    if (bad := (values < 0) | (whole & (values % 1 != 0))).any():
        kind = "whole numbers from 0 up. For sampling weights, use weights=…"
        raise ValueError(
            f"{column.name!r} is {values[bad][0]:g} {column.where(bad)}. "
            f"The {role} must be {kind if whole else 'zero or positive'}."
        )
    return values


def _with_limits(columns: Mapping[str, Column], ended: Bools | None) -> Mapping[str, Column]:
    """The columns with a response of text as numbers, or as intervals if some are "<0.5"."""
    y = columns["y"]
    cells, signs = y.values.astype(object), np.zeros(y.values.size, dtype="U1")
    for row, cell in enumerate(cells):
        if isinstance(cell, str) and (sign := re.match(LIMIT_SIGN, cell)):
            cells[row], signs[row] = cell[sign.end() :], sign[1]
    y = replace(y, values=replace(y, values=cells).numbers())
    below, above = np.isin(signs, ["<", "≤"]), np.isin(signs, [">", "≥"])
    if not (below | above).any():
        return {**columns, "y": y}
    if ended is not None and (bad := np.where(ended, above, below)).any():
        raise ValueError(
            f"The sign in {y.name!r} and the status disagree {y.where(bad)}. A value after '>' "
            "is right-censored, and one after '<' is an event."
        )
    right = np.where(above if ended is None else ~ended, np.inf, y.values)
    ends = {"left": np.where(below, -np.inf, y.values), "right": right}
    others = {role: column for role, column in columns.items() if role != "y"}
    return others | {role: replace(y, values=values) for role, values in ends.items()}


def _brackets(columns: Mapping[str, Column], ended: Bools | None, lower: float | None) -> Outcome:
    first, second = columns["left"], columns["right"]
    left, right = first.numbers(infinite=True), second.numbers(infinite=True)
    if (bad := (left > right) | (left == np.inf) | (right == -np.inf)).any():
        raise ValueError(
            f"{first.name!r} is after {second.name!r} {first.where(bad)}. "
            "Give the start of each interval as left, and its end as right."
        )
    if ended is not None and (bad := ended != np.isfinite(right)).any():
        raise ValueError(
            f"The status {columns['event'].name!r} and {second.name!r} disagree "
            f"{second.where(bad)}. A censored row, and no other, has an infinite right end."
        )
    if not np.isfinite(right).any():
        raise ValueError(f"No events: {second.name!r} is infinite in every row.")
    known = np.where(np.isfinite(left), left, right)
    if lower is None and ended is None and (right[np.isinf(left)] <= 0).any():
        lower = -np.inf
    lower = _lower_bound(first, known, lower, timed=ended is not None)
    left = np.maximum(left, lower)
    if (bad := np.isinf(left) & np.isinf(right)).any():
        raise ValueError(
            f"Both {first.name!r} and {second.name!r} are infinite {first.where(bad)}, "
            "which says nothing of the response. Leave such rows out."
        )
    return Outcome(left, right, lower)


def _lower_bound(response: Column, y: Floats, lower: float | None, timed: bool) -> float:
    if lower is None:
        lower = 0.0 if timed or y.min() >= 0 else -np.inf
    if (below := ~(y >= lower)).any():
        fault = "negative" if lower == 0 else f"below the bound {lower:g}"
        raise ValueError(
            f"{response.name!r} is {fault} {response.where(below)}. Correct the times or, "
            "if such values are possible (log-times), lower the bound with lower=-inf."
        )
    return float(lower)
