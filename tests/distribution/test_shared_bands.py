"""Bands for many values of a lone covariate are those that each row would get alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cdcompare as cdc


@pytest.mark.parametrize("kind", ["plain", "zeros", "causes"])
def test_a_long_query_gets_the_bands_of_short_ones(kind):
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=800)
    y, cause = rng.weibull(2, 800) * (1 + np.log1p(x)), rng.integers(3, size=800)
    x[::20] = np.nan
    outcome = {
        "plain": {"y": y},
        "zeros": {"y": y * (cause > 0)},
        "causes": {"y": y, "event": cause, "competing": 2},
    }
    fit, at = cdc.SplineHazard().fit(cdc.Sample(x=x, **outcome[kind])), np.array([[1.0], [2.0]])
    quantity = "incidence" if kind == "causes" else "sf"
    long = np.array(fit.interval(quantity, at, x))
    assert_allclose(long[..., :41], fit.interval(quantity, at, x[:41]), atol=2e-3)
