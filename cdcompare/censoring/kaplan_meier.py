"""Product-limit curves. Where times are tied, events come before censorings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cdcompare.arrays import Floats, Ints

if TYPE_CHECKING:
    from cdcompare.sample import Sample


@dataclass(frozen=True)
class StepCurve:
    """A right-continuous survival curve, with `exits` of `at_risk` rows at each distinct time."""

    times: Floats
    exits: Ints
    at_risk: Ints

    @property
    def values(self) -> Floats:
        """The curve at `times`."""
        return np.cumprod(1 - self.exits / np.maximum(self.at_risk, 1))

    def __call__(self, y: ArrayLike) -> Any:
        return self._pick(np.append(1.0, self.values), y, "right")

    def before(self, y: ArrayLike) -> Any:
        """The left limit at y."""
        return self._pick(np.append(1.0, self.values), y, "left")

    def standard_error(self, y: ArrayLike) -> Any:
        """Greenwood's standard error at y."""
        left = self.at_risk - self.exits
        terms = np.where(left > 0, self.exits / np.maximum(self.at_risk * left, 1), 0)
        return self._pick(np.append(0.0, self.values * np.sqrt(np.cumsum(terms))), y, "right")

    def _pick(self, steps: Floats, y: ArrayLike, side: Any) -> Any:
        y = np.asarray(y, dtype=float)
        return np.where(np.isnan(y), np.nan, steps[np.searchsorted(self.times, y, side)])[()]


def _risk_table(sample: Sample) -> tuple[Floats, Ints, Ints, Ints]:
    """Distinct times, with the events, the censorings and the rows at risk at each."""
    start = sample.risk_start
    ever_at_risk = slice(None) if start is None else start < sample.y
    times, exits = np.unique(sample.y[ever_at_risk], return_counts=True)
    event_times = np.sort(sample.y[sample.event])
    events = np.diff(np.searchsorted(event_times, times, "right"), prepend=0)
    entered = sample.n if start is None else np.searchsorted(np.sort(start[ever_at_risk]), times)
    return times, events, exits - events, entered - (np.cumsum(exits) - exits)


def kaplan_meier(sample: Sample) -> StepCurve:
    """The Kaplan–Meier curve of the response, left-truncated if the sample has entry times."""
    times, events, _, at_risk = _risk_table(sample)
    return StepCurve(times, events, at_risk)


def censoring_survival(sample: Sample, *, modified: bool = True) -> StepCurve:
    """Ḡ, the survival function of the censoring time.

    The modification of Lo, Mack and Wang (1989) counts one extra row that outlasts all the others,
    which keeps Ḡ at or above 1/(n + 1). `modified=False` gives the plain product.
    """
    times, events, censorings, at_risk = _risk_table(sample)
    return StepCurve(times, censorings, at_risk - events + modified)


def pooled_weights(sample: Sample, *, modified: bool = True) -> Floats:
    """δ/Ḡ(Z−) for each row. They suit censoring that does not depend on the covariates."""
    if not sample.censored:
        return np.ones(sample.n)
    events = np.flatnonzero(sample.event)
    # Sorted queries keep the search in cache, which is several times faster on long samples.
    events = events[np.argsort(sample.y[events])]
    weights = np.zeros(sample.n)
    weights[events] = 1 / censoring_survival(sample, modified=modified).before(sample.y[events])
    return weights
