"""The cumulative incidence of each competing cause, after Aalen and Johansen (1978)."""

import numpy as np

from cdcompare.data.outcome import Outcome
from cdcompare.data.risk_sets import weighted_curve
from cdcompare.numerics.arrays import Floats


def aalen_johansen(
    outcome: Outcome, weights: Floats, cause: int, at: Floats
) -> tuple[Floats, Floats]:
    """The incidence of a cause at the times `at`, and its standard error by the delta method."""
    curve = weighted_curve(outcome, weights)
    own = outcome.cause == cause
    if outcome.risk_start is not None:
        own &= outcome.risk_start < outcome.y
    exits = np.bincount(np.searchsorted(curve.times, outcome.y), weights * own, curve.times.size)
    at_risk, before = np.maximum(curve.at_risk, 1e-100), np.append(1.0, curve.values[:-1])
    hazard = np.minimum(exits / at_risk, 1)
    incidence = np.cumsum(before * hazard)

    greenwood = curve.greenwood_terms
    mixed = before * hazard / at_risk
    # Each time's terms hold F(t) − F(time), so the variance is a quadratic in F(t).
    variance = (
        incidence**2 * np.cumsum(greenwood)
        - 2 * incidence * np.cumsum(incidence * greenwood + mixed)
        + np.cumsum(incidence**2 * greenwood + (2 * incidence + before * (1 - hazard)) * mixed)
    )
    passed = np.searchsorted(curve.times, at, "right")
    error = np.sqrt(np.maximum(variance, 0))
    return np.append(0, incidence)[passed], np.append(0, error)[passed]
