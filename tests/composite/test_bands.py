"""The analytic bands of fits with competing causes or point masses, against their own draws."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cdcompare as cdc

MODELS = ["spline_hazard", "projection", "cox"]
X = {"dose": np.array([0.2, 0.5, 0.9]), "age": np.array([0.6, 0.3, 0.5])}
Y = np.array([0.4, 0.7, 0.99, 1.4])[:, None]


@cache
def fitted(model, kind, n=900):
    rng = np.random.default_rng(0)
    x = {"dose": rng.random(n), "age": rng.random(n)}
    times = np.stack([rng.weibull(2, n) * np.exp(x["dose"]), 1.5 * rng.weibull(0.8, n)])
    y, status = times.min(axis=0), 1 + times.argmin(axis=0)
    y = y * (rng.random(n) > 0.2 + 0.2 * x["age"]) if "zeros" in kind else y
    y = np.ceil(3 * y) / 3 if "coarse" in kind else y
    causes = {"event": status, "competing": 2} if "causes" in kind else {}
    return cdc.estimator(model).fit(cdc.Sample(x=x, y=y, **causes))


def assert_holds_the_draws(band, draws):
    held = np.mean((band[0] <= draws) & (draws <= band[1]), axis=0)
    assert held.min() > 0.9
    assert_allclose(held.mean(), 0.95, atol=0.02)
    widths = np.ptp(np.quantile(draws, [0.025, 0.975], axis=0), axis=0)
    assert_allclose(np.median(np.ptp(band, axis=0) / widths), 1, atol=0.07)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", ["causes", "zeros", "coarse causes", "zeros and causes"])
def test_the_band_of_survival_is_that_of_the_draws(model, kind):
    fit = fitted(model, kind)
    band = np.array(fit.interval("sf", Y[:3], X))
    assert_holds_the_draws(band, fit.draws(4000, rng=0).sf(Y[:3], X))
    assert_allclose(fit.interval("cdf", Y[:3], X), 1 - band[::-1])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", ["causes", "coarse causes", "zeros and causes"])
@pytest.mark.parametrize("cause", [1, 2])
def test_the_band_of_an_incidence_is_that_of_the_draws(model, kind, cause):
    fit = fitted(model, kind)
    band = np.array(fit.interval("incidence", Y, X, cause=cause))
    assert_holds_the_draws(band, fit.draws(4000, rng=0).incidence(Y, X, cause))


@pytest.mark.parametrize("model", MODELS)
def test_draws_of_an_incidence_centre_on_the_estimate_when_times_are_coarse(model):
    fit = fitted(model, "coarse causes")
    draws = fit.draws(2000, rng=0).incidence(Y, X)
    assert_allclose(
        (np.median(draws, axis=0) - fit.incidence(Y, X)) / draws.std(axis=0), 0, atol=0.3
    )


@pytest.mark.parametrize("kind", ["causes", "coarse causes", "zeros and causes"])
def test_the_ends_are_monotone_and_do_not_depend_on_the_other_times(kind):
    fit, y = fitted("spline_hazard", kind), np.linspace(-0.5, 3, 141)[:, None]
    for quantity in ("cdf", "incidence"):
        band = np.array(fit.interval(quantity, y, X))
        assert_allclose(band[:, :20], 0)
        assert not (np.diff(band, axis=1) < -1e-9).any()
        assert_allclose(fit.interval(quantity, y[60], X), band[:, 60])


def test_without_competing_causes_the_band_of_the_incidence_is_that_of_the_cdf():
    fit = fitted("spline_hazard", "zeros")
    assert_allclose(fit.interval("incidence", Y, X), fit.interval("cdf", Y, X))


def test_an_incidence_is_level_between_the_values_of_a_fine_grid():
    rng = np.random.default_rng(0)
    days = np.ceil(200 * rng.weibull(1.5, 900))
    sample = cdc.Sample(y=days, event=rng.integers(1, 3, days.size), competing=2)
    fit, y = cdc.estimator("spline_hazard").fit(sample), np.arange(1, 400)
    assert_allclose(fit.incidence(y + 0.9), fit.incidence(y), rtol=1e-12)
