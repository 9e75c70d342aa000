"""The priors of the hazard's shape. Those of the effects of x are in `smoothing.priors`."""

import numpy as np

from cdcompare.numerics.laplace import Hyperparameter
from cdcompare.smoothing.priors import size


def trend_size(events: float) -> Hyperparameter:
    """The log variance of the baseline's level and of its two whole-axis trends."""
    return size("trend", -1.5, events)


def baseline_size(events: float) -> Hyperparameter:
    """The log variance of the smoothest departure from the reference law."""
    return size("baseline", -2.5, events)


def baseline_functions(events: float) -> int:
    """How many departures there are. The count grows as a spline's best number of knots does."""
    return int(np.clip(4 * events**0.2, 6, 28))


# How far the log variance falls from one departure to the next rougher.
BASELINE_FADE = Hyperparameter("baseline fade", 0.9, 0.3, initial=0.4)
# The same for an effect that changes along the response: along it, and along x.
FADE_IN_T = Hyperparameter("fade in t", 0.9, 0.4, initial=0.5)
FADE_IN_X = Hyperparameter("fade in x", 1.4, 0.5, initial=0.8)
# How much less log variance such an effect has if it is curved in x.
VARYING_CURVES = Hyperparameter("varying curves", -2.5, 1.0, initial=-1.0)
# Among several covariates, such an effect is a line in x times this many functions of t.
VARYING_FUNCTIONS = 4
