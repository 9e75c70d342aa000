"""Whether follow-up ends while mass remains."""

import numpy as np

from cdcompare.data.outcome import Outcome
from cdcompare.data.risk_sets import RiskTable
from cdcompare.numerics.arrays import Floats, Ints

# With less than this left by Kaplan–Meier, a fit may close its own tail.
_OPEN_MASS = 0.05
_FINAL_ROWS = 20
_LAST_ROWS = 1000


def horizon_of(outcome: Outcome, last: float) -> float:
    """`last`, the end of the bulk, if mass remains past it; otherwise infinity."""
    y, event = outcome.y, outcome.event
    if (y > last).any() or not event[y == y.max()].all():
        return last
    if event.all():
        return np.inf
    latest = _latest(y, _LAST_ROWS)
    # Where follow-up runs out, much mass may remain at some x although little does overall.
    if np.mean(~event[latest[_latest(y[latest], _FINAL_ROWS)]]) >= 1 / 3:
        return last
    # The curve of the last rows alone lies above the whole one, and mostly settles the matter.
    if y.size > 10 * _LAST_ROWS and _mass_left(outcome.take(latest)) <= _OPEN_MASS:
        return np.inf
    return last if _mass_left(outcome) > _OPEN_MASS else np.inf


def _latest(y: Floats, count: int) -> Ints:
    """The last `count` rows, and any that are tied with them."""
    first = max(y.size - count, 0)
    return np.flatnonzero(y >= np.partition(y, first)[first])


def _mass_left(outcome: Outcome) -> float:
    """Kaplan–Meier after a last event, given one more row. Without it the curve is always 0."""
    curve = RiskTable.of(outcome).survival_curve()
    return float(curve.before(curve.times[-1]) / (curve.at_risk[-1] + 1))
