"""Gaps in the outcome. A blank often means censored, so dropping its row would bias the fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cdcompare.data.columns import Column
from cdcompare.data.status import CENSORED, UNKNOWN, Status
from cdcompare.numerics.arrays import Bools

_FOLLOW_UP = (
    "If a blank means that the event had not come, give the time at which follow-up ended with "
    "follow_up_end=…."
)
_RESTORE = "Enter the true values."
_MENDS = {
    "y": _FOLLOW_UP,
    "event": "If a blank means censored, say so with censored_value=''.",
    "entry": "If a blank means that the row was followed from the start, write that time.",
}
# With this many rows on each side, gaps do not follow the status by chance.
_ROWS_TO_TELL_A_LEAK = 10


def censor_blanks(y: Column, end: Column, status: Status | None) -> tuple[Column, Status]:
    """Censor at the `end` of follow-up the rows that have no time and no event."""
    times = y.numbers(infinite=True)
    endless = y.missing | (times == np.inf)
    if status is None:
        status = Status(np.where(endless, CENSORED, 0))
    times = np.where(endless & (status.cause == CENSORED), end.numbers(), times)
    return replace(y, values=times, missing=np.isnan(times)), status


def complete_rows(
    outcome: Mapping[str, Column], covariates: Sequence[Column], status: Status | None, dropna: bool
) -> Bools:
    """Which rows to keep. A gap in the outcome is an error, unless `dropna` can drop it."""
    _refuse_blank_ends(outcome)
    if status is not None and "event" in outcome:
        outcome = {**outcome, "event": replace(outcome["event"], missing=status.cause == UNKNOWN)}
    columns = [*outcome.items(), *(("x", column) for column in covariates)]
    complete = np.ones(columns[0][1].values.size, dtype=bool)
    for role, column in columns:
        if not column.missing.any():
            continue
        if role == "x" and not dropna:
            _refuse_leak(column, status)
            continue
        fault = f"{column.name!r} is missing (NaN) {column.where(column.missing)}"
        complete &= ~column.missing
        if kind := _lost_kind(status, complete):
            mend = _RESTORE
            if role == "x":
                mend = "Leave out dropna=True, since covariates may have gaps."
            elif kind == "censored row":
                mend = _MENDS.get(role, mend)
            raise ValueError(f"{fault}. Dropping such rows would remove every {kind}. {mend}")
        if not dropna:
            mend = _MENDS.get(role, _RESTORE)
            raise ValueError(
                f"{fault}. {mend} Only if the gaps have nothing to do with the outcome, drop "
                "their rows with dropna=True."
            )
    return complete


def _lost_kind(status: Status | None, kept: Bools) -> str | None:
    if status is None:
        return None
    lost = np.setdiff1d(status.cause[~kept], np.append(status.cause[kept], UNKNOWN))
    if not lost.size:
        return None
    if lost[0] == CENSORED:
        return "censored row"
    return f"event of the cause {status.causes[lost[0]]!r}" if status.causes else "event"


def _refuse_blank_ends(outcome: Mapping[str, Column]) -> None:
    for role, other, endless in (("right", "left", "inf"), ("left", "right", "-inf")):
        if role in outcome and (blank := outcome[role].missing & ~outcome[other].missing).any():
            raise ValueError(
                f"{outcome[role].name!r} is missing (NaN) {outcome[role].where(blank)}. An "
                f"interval with no {role} end is {role}-censored: write that end as {endless}."
            )


def _refuse_leak(covariate: Column, status: Status | None) -> None:
    if status is None:
        return
    censored, gaps = status.cause == CENSORED, covariate.missing
    coincide = (gaps == censored).all() or (gaps != censored).all()
    if coincide and min(gaps.sum(), (~gaps).sum()) >= _ROWS_TO_TELL_A_LEAK:
        raise ValueError(
            f"{covariate.name!r} is missing in exactly the rows that are "
            f"{'' if censored[gaps].all() else 'not '}censored, so it was recorded after the "
            "outcome, as a cause of death is. Leave it out."
        )
