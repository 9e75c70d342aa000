"""The scenario and the method that plan.toml names."""

import numpy as np
from scipy import stats

import cdcompare as cdc
from cdcompare.censoring.weights import censoring_weights

heavy_tails = cdc.Scenario("heavy_tails", lambda x: stats.t(3, 10 + 2 * np.sin(6 * x)))


def normal_regression(sample, degree):
    """Polynomial least squares with censoring weights, and normal errors."""
    weights = censoring_weights(sample)
    mean = np.polynomial.Polynomial.fit(sample.x, sample.y, degree, w=np.sqrt(weights))
    spread = np.sqrt(np.average((sample.y - mean(sample.x)) ** 2, weights=weights))
    return lambda x: stats.norm(mean(x), spread)
