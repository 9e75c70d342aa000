"""Turnbull's (1976) estimate of a survival curve from rows that are known only to intervals."""

import numpy as np

from cdcompare.data.outcome import Outcome
from cdcompare.data.risk_sets import StepCurve

_MOST_STEPS = 5000
_TOLERANCE = 1e-7
# Past this many distinct ends, each is moved up to one of as many quantiles.
_MOST_TIMES = 2000


def turnbull(outcome: Outcome) -> StepCurve:
    """The self-consistent curve, by EM on its hazards. It falls at the right ends of intervals."""
    weights = outcome.row_weights
    times = np.unique(outcome.right[outcome.event])
    times = times[:: -max(times.size // _MOST_TIMES, 1)][::-1]
    last = np.searchsorted(times, outcome.right)
    first = np.minimum(np.searchsorted(times, outcome.left, "right"), last)
    entered = np.zeros(len(outcome), dtype=np.intp)
    if outcome.risk_start is not None:
        entered = np.minimum(np.searchsorted(times, outcome.risk_start, "right"), first)
    size = times.size + 1
    arrived = np.cumsum(np.bincount(entered, weights, size))[:-1]
    # A censored row leaves the risk set, and each other row's event is shared among its times.
    lost = np.cumsum(np.bincount(first, weights * ~outcome.event, size))[:-1]
    pairs, pair = np.unique((first * size + last)[outcome.event], return_inverse=True)
    (first, last), rows = divmod(pairs, size), np.bincount(pair, weights[outcome.event])
    survival = np.linspace(1, 0.1, size)
    for _ in range(_MOST_STEPS):
        shares = rows / np.maximum(survival[first] - survival[last + 1], 1e-300)
        reach = np.cumsum(np.bincount(first, shares, size) - np.bincount(last + 1, shares, size))
        events = np.maximum(-np.diff(survival) * reach[:-1], 0)
        curve = StepCurve(times, events, arrived - lost - np.cumsum(events) + events)
        previous, survival = survival, np.append(1, curve.values)
        if np.abs(survival - previous).max() < _TOLERANCE:
            break
    return curve
