"""Rounded values and point masses: by default, a fit answers for the value as it was recorded."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc

METHODS = [name for name in cdc.estimator_names() if name != "statsmodels_kde"]
DEFAULTS = pytest.mark.parametrize("model", ["spline_hazard", "projection"])
ROUND = {"up": np.ceil, "down": np.floor, "nearest": np.round}


@pytest.mark.parametrize("model", [name for name in METHODS if name != "lognormal_aft"])
@pytest.mark.parametrize("rounding", ROUND)
def test_survival_at_a_recorded_value_is_kaplan_meiers(model, rounding):
    rng = np.random.default_rng(0)
    time, limit = ROUND[rounding](rng.exponential([[4], [12]], (2, 3000)))
    sample = cdc.Sample(y=np.minimum(time, limit), event=time <= limit)
    fit, at = cdc.estimator(model).fit(sample), np.arange(1.0, 8)
    assert_allclose(fit.sf(at), cdc.kaplan_meier(sample)(at), atol=0.02)
    assert_allclose(fit.sf(at + 0.7), fit.sf(at))


@DEFAULTS
def test_counts_have_their_own_law_mean_quantiles_and_draws(model):
    rng = np.random.default_rng(1)
    x = rng.random(3000)
    fit = cdc.estimator(model).fit(cdc.Sample(x=x, y=rng.poisson(1 + 4 * x)))
    law, counts = stats.poisson(3), np.arange(-1.0, 8)
    assert_allclose(fit.cdf(counts, 0.5), law.cdf(counts), atol=0.025)
    assert fit.mean(0.5) == pytest.approx(3, abs=0.1)
    assert fit.mean(0.5) == pytest.approx(fit.sf(np.arange(60), 0.5).sum(), abs=0.005)
    assert fit.quantile([0.1, 0.3, 0.55, 0.88], 0.5).tolist() == [1, 2, 3, 5]
    assert (fit.sample(0.5, size=500, rng=0) % 1 == 0).all()


@pytest.mark.parametrize("model", cdc.estimator_names())
def test_zeros_are_a_point_mass_that_depends_on_x(model):
    rng = np.random.default_rng(2)
    x = rng.random(2000)
    cost = rng.lognormal(3, 0.5, 2000) * (rng.random(2000) < 0.2 + 0.5 * x)
    fit = cdc.estimator(model).fit(cdc.Sample(x=x, y=cost))
    at, paying = np.array([0.2, 0.8]), np.array([0.3, 0.6])
    assert list(fit.point_masses(at)) == [0]
    assert_allclose(fit.point_masses(at)[0], 1 - paying, atol=0.04)
    assert_allclose(fit.cdf(0, at), fit.point_masses(at)[0], atol=0.005)
    assert fit.quantile(0.5, 0.2) == 0
    if model != "statsmodels_kde":
        assert_allclose(fit.mean(at), paying * np.exp(3.125), rtol=0.12)
        y = np.linspace(0, 150, 1500)
        assert np.trapezoid(fit.pdf(y, 0.8), y) == pytest.approx(fit.sf(0, 0.8), abs=0.01)


@DEFAULTS
def test_a_cap_holds_all_that_is_left(model):
    rng = np.random.default_rng(3)
    x = rng.random(1500)
    fit = cdc.estimator(model).fit(cdc.Sample(x=x, y=np.minimum(rng.normal(8 + 2 * x), 10)))
    assert fit.point_masses(0.75)[10] == pytest.approx(stats.norm.sf(0.5), abs=0.04)
    assert fit.cdf([10, 11], 0.75).tolist() == [1, 1]
    assert not np.any(fit.interval("sf", [10, 11], 0.75))
    assert fit.quantile(0.9, 0.75) == 10
    assert fit.mean(0.75) == pytest.approx(
        9.5 - stats.norm.pdf(0.5) + stats.norm.sf(0.5) / 2, abs=0.07
    )
    assert fit.hdr(0.2, 0.75).tolist() == [[10, 10]]


@pytest.mark.parametrize("model", ["spline_hazard", "projection", "lognormal_aft"])
def test_favoured_values_draw_their_rows_from_nearby(model):
    rng = np.random.default_rng(4)

    def recorded(x):
        y = rng.lognormal(3 + x, 0.2)
        return np.where(rng.random(x.size) < 0.4, 5 * np.round(y / 5), y)

    x = rng.random(4000)
    fit, truth = (
        cdc.estimator(model).fit(cdc.Sample(x=x, y=recorded(x))),
        recorded(np.full(10**5, 0.3)),
    )
    at = np.array([20, 24.9, 25, 29.9, 30, 40])
    assert_allclose(fit.cdf(at, 0.3), (truth[:, None] <= at).mean(axis=0), atol=0.035)
    assert fit.point_masses(0.3)[25] == pytest.approx(np.mean(truth == 25), abs=0.03)
    assert fit.point_masses(0.95)[25] < 0.01


def test_ties_that_round_off_has_broken_are_still_ties():
    rng = np.random.default_rng(5)
    age, years = rng.integers(400, 800, 500) / 10, rng.integers(1, 30, 500) / 10
    broken = cdc.Sample(y=(age + years).astype("f4") - age.astype("f4"))
    assert np.unique(broken.y).size == np.unique(years).size
    fits = [cdc.SplineHazard().fit(sample) for sample in (broken, cdc.Sample(y=years))]
    assert_allclose(*(fit.sf([0.3, 1.1, 2.0]) for fit in fits), atol=1e-3)


@pytest.mark.parametrize("model", ["spline_hazard", "projection", "weibull_aft", "eta2_hazard"])
@pytest.mark.parametrize("rounding", ROUND)
def test_declared_rounding_gives_the_law_behind_the_record(model, rounding):
    rng = np.random.default_rng(6)
    time, limit = 5 * rng.weibull(1.5, 4000), np.minimum(rng.exponential(15, 4000), 9)
    y = ROUND[rounding](np.minimum(time, limit))
    fit = cdc.estimator(model).fit(cdc.Sample(y=y, event=time <= limit, rounding=rounding, step=1))
    at = np.array([2, 2.5, 4.2, 6, 8])
    assert_allclose(fit.sf(at), np.exp(-((at / 5) ** 1.5)), atol=0.025)
