"""lifelines' nonparametric curves, under this package's rules for ties and entry."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cdcompare.data.outcome import Outcome
from cdcompare.numerics.arrays import Bools, Floats


def lifelines_curve(
    exit_time: Floats,
    ends: Bools,
    start: Floats | None,
    at: Floats,
    *,
    weights: Floats | None = None,
    ends_last: bool = False,
) -> Floats:
    """Kaplan–Meier at the times `at`, for rows at risk on (start, exit_time].

    The curve falls at the rows that `ends` marks. Other rows that exit at the same time are still
    at risk then, unless `ends_last`.
    """
    from lifelines import KaplanMeierFitter

    position, entry, asked = _ranks(exit_time, start, at)
    position -= ~ends if ends_last else 0
    timeline, back = np.unique(asked, return_inverse=True)
    with _quietly():
        fitted = KaplanMeierFitter().fit(position, ends, timeline, entry, weights=_exact(weights))
    return np.asarray(fitted.survival_function_.to_numpy()[back, 0])


def lifelines_incidence(outcome: Outcome, cause: int, at: Floats) -> Floats:
    """Aalen and Johansen's incidence of one cause at the times `at`."""
    from lifelines import AalenJohansenFitter

    assert outcome.cause is not None
    position, entry, asked = _ranks(outcome.y, outcome.risk_start, at)
    # lifelines would part tied events at random. Any order gives the same curve, if they are first.
    position -= outcome.event * (1 + outcome.cause) / (1 + outcome.cause.max())
    with _quietly():
        fitted = AalenJohansenFitter(calculate_variance=False).fit(
            position, outcome.cause + 1, cause + 1, entry=entry, weights=_exact(outcome.weights)
        )
    curve = fitted.cumulative_density_.iloc[:, 0].ffill()
    return np.append(0, curve)[np.searchsorted(curve.index, asked, "right")]


def lifelines_turnbull(outcome: Outcome) -> tuple[Floats, Floats]:
    """Turnbull's estimate: a point in each interval that has mass, and that mass."""
    from lifelines.fitters.npmle import npmle

    times = np.unique(np.append(outcome.left, outcome.right))
    # Its intervals hold both ends, and ours only the right one.
    left = np.searchsorted(times, outcome.left) + (outcome.left < outcome.right) / 2
    right = np.searchsorted(times, outcome.right) * 1.0
    with _quietly():
        masses, intervals = npmle(left, right, weights=outcome.weights, tol=1e-5)
    return times[[int(interval.right) for interval in intervals]], masses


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


def _ranks(
    exit_time: Floats, start: Floats | None, at: Floats
) -> tuple[Floats, Floats | None, Floats]:
    """Ranks keep the order of the times, and leave room to break each kind of tie exactly."""
    times, rank = np.unique(exit_time, return_inverse=True)
    entry = None if start is None else 4.0 * np.searchsorted(times, start, "right") + 1
    return 4.0 * (rank + 1), entry, 4.0 * np.searchsorted(times, at, "right") + 2


def _exact(weights: Floats | None) -> Floats | None:
    """Weights whose sums have no round-off, which would keep lifelines' curve from reaching 0."""
    return None if weights is None else np.ceil(weights * 2.0**35) / 2.0**35


@contextmanager
def _quietly() -> Iterator[None]:
    """Its advice is about variances, which are not used."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield
