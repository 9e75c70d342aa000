"""How much weight each frame's fit gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.smoothing.rows import Rows

# Scores are noisy, so they count for a little less than a marginal likelihood would.
_TEMPER = 0.7
# Stacking starts from this many rows' worth of equal weights.
_PRIOR_ROWS = 3
_NEGLIGIBLE_WEIGHT = 0.02
_MOST_STEPS = 200
# In log-likelihood. Stacking judges row by row, so there it is the lag for each event that matters.
HOPELESS, _HOPELESS_PER_EVENT = 10.0, 0.25

P = TypeVar("P")


@dataclass(frozen=True)
class Scored(Generic[P]):
    """A fit in one frame, and its log-likelihood less the cost of its parameters.

    With several covariates, `by_row` is the weighted log-likelihood of each row.
    """

    part: P
    score: float
    by_row: Floats


def frame_weights(fits: Sequence[Scored[P]], rows: Rows) -> Floats:
    """Weights that sum to 1, with those too small to matter set to zero.

    With one covariate, one frame is usually about right, and the weights follow the scores. With
    several, each frame is wrong in its own way, and they are stacked (Yao et al., 2018).
    """
    scores = np.array([fit.score for fit in fits])
    if rows.several_covariates:
        weights = _stacked(scores, np.array([fit.by_row for fit in fits]), rows.weights)
    else:
        weights = np.exp(_TEMPER * (scores - scores.max()))
    weights[weights < _NEGLIGIBLE_WEIGHT * weights.max()] = 0
    normalised: Floats = weights / weights.sum()
    return normalised


def hopeless_lag(rows: Rows) -> float:
    """How far a frame's first score may trail, if the frame is still to get any weight."""
    return HOPELESS + (_HOPELESS_PER_EVENT * rows.events if rows.several_covariates else 0)


def _stacked(scores: Floats, by_row: Floats, counted: Floats) -> Floats:
    """The mixture with the best likelihood, by EM, once each row has paid its share of the cost."""
    logs = by_row / counted + ((scores - by_row.sum(axis=1)) / counted.sum())[:, None]
    likelihood, weights = np.exp(logs - logs.max(axis=0)), np.full(scores.size, 1 / scores.size)
    for _ in range(_MOST_STEPS):
        rows = (
            weights * (likelihood @ (counted / (weights @ likelihood))) + _PRIOR_ROWS / scores.size
        )
        previous, weights = weights, rows / rows.sum()
        if np.abs(weights - previous).max() < 5e-4:
            break
    return weights
