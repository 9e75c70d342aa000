"""lifelines' Kaplan–Meier curve, under this package's rules for ties and entry."""

from typing import NamedTuple

import numpy as np

from cdcompare.data.risk_sets import StepCurve
from cdcompare.numerics.arrays import Bools, Floats


class ReferenceCurve(NamedTuple):
    """A curve at the times asked for, with its 95% band and Greenwood's standard error."""

    survival: Floats
    lower: Floats
    upper: Floats
    error: Floats


def lifelines_curve(
    exit_time: Floats, ends: Bools, start: Floats | None, at: Floats, *, ends_last: bool = False
) -> ReferenceCurve:
    """Kaplan–Meier at the times `at`, for rows at risk on (start, exit_time].

    The curve falls at the rows that `ends` marks. Other rows that exit at the same time are still
    at risk then, unless `ends_last`.
    """
    from lifelines import KaplanMeierFitter

    # Ranks keep the order of the times, and leave room to break each kind of tie exactly.
    times, rank = np.unique(exit_time, return_inverse=True)
    position = 4.0 * (rank + 1) - (~ends if ends_last else 0)
    entry = None if start is None else 4.0 * np.searchsorted(times, start, "right") + 1
    asked = 4.0 * np.searchsorted(times, at, "right") + 2
    timeline, back = np.unique(asked, return_inverse=True)
    fitted = KaplanMeierFitter().fit(position, ends, timeline=timeline, entry=entry)
    table = fitted.event_table
    steps = StepCurve(table.index.to_numpy(), *table[["observed", "at_risk"]].to_numpy().T)
    lower, upper = fitted.confidence_interval_.to_numpy()[back].T
    survival = fitted.survival_function_.to_numpy()[back, 0]
    return ReferenceCurve(survival, lower, upper, steps.standard_error(asked))


def unbroken_rows(exit_time: Floats, start: Floats | None) -> Bools:
    """The rows at risk before the risk set first empties, past which lifelines gives no curve."""
    if start is None:
        return np.ones(exit_time.size, dtype=bool)
    ever_at_risk = start < exit_time
    order = np.argsort(start[ever_at_risk])
    followed_to = np.maximum.accumulate(exit_time[ever_at_risk][order])
    broken = np.append(start[ever_at_risk][order][1:] >= followed_to[:-1], True)
    rows: Bools = ever_at_risk & (exit_time <= followed_to[broken.argmax()])
    return rows
