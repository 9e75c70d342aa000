"""Restricted means, answers given survival so far, draws, and the intervals that they give."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc
from known_laws import Exponential, KnownLaw, exponential_cohort

LAW = KnownLaw(exponential_cohort(), lambda x: stats.expon(scale=np.exp(x)), start=0.0)
WITH_A_POSTERIOR = pytest.mark.parametrize("model", ["spline_hazard", "projection", "cox"])


def test_the_summaries_of_an_exponential_law_are_those_of_the_maths():
    tau, mean = np.array([0, 0.5, 3]), np.exp(0.5)
    assert_allclose(LAW.rmst(tau, 0.5), -mean * np.expm1(-tau / mean), rtol=1e-4)
    assert_allclose(LAW.sf([1, 2, 5], 0.5, given=2), np.exp(-np.array([0, 0, 3]) / mean))
    assert_allclose(LAW.mean(0.5, given=[1, 2]), np.array([1, 2]) + mean, rtol=5e-3)
    assert LAW.quantile(0.5, 0.5, given=2) == pytest.approx(2 + mean * np.log(2))
    assert LAW.rmst(3, 0.5, given=1) == pytest.approx(1 - mean * np.expm1(-2 / mean), rel=1e-4)
    assert LAW.incidence(1, 0.5) == pytest.approx(LAW.cdf(1, 0.5))


def test_what_lies_past_the_horizon_has_no_summary():
    fit = KnownLaw(LAW.data, LAW.law, start=0.0, horizon=2.0)
    assert np.isnan(fit.rmst([1, 2, 3], 0.5)).tolist() == [False, False, True]
    assert np.isnan([fit.mean(0.5, given=1), fit.sf(3, 0.5, given=1)]).all()


@WITH_A_POSTERIOR
def test_draws_are_whole_curves_whose_spread_is_that_of_the_band(model):
    fit, y = cdc.estimator(model).fit(exponential_cohort(600)), np.array([0.3, 1, 2.5])
    draws = fit.draws(2000, rng=0)
    curves = draws.sf(y, 0.4)
    assert (draws.kind, curves.shape) == ("posterior", (2000, 3))
    assert (np.diff(curves) <= 0).all()
    assert_allclose(
        np.quantile(curves, [0.025, 0.975], axis=0), fit.interval("sf", y, 0.4), atol=0.015
    )
    assert_allclose(draws[7].sf(y[1], [0.9, 0.4])[1], curves[7, 1], rtol=1e-5)
    fine = np.linspace(0.3, 2.5, 500)
    assert np.trapezoid(draws[7].pdf(fine, 0.4), fine) == pytest.approx(
        np.ptp(curves[7]), abs=0.003
    )


def test_without_a_posterior_the_draws_are_refits_and_keep_labels():
    draws = Exponential().fit(exponential_cohort()).draws(300, rng=0)
    rates = draws.hazard(xr.DataArray([1.0, 2.0], dims="y"), 0.5)
    assert (draws.kind, rates.dims, len(list(draws[:3]))) == ("bootstrap", ("draw", "y"), 3)
    assert np.log(rates[:, 0]).std() == pytest.approx(draws.fit.schema.events**-0.5, rel=0.2)


@WITH_A_POSTERIOR
def test_intervals_for_summaries_and_for_a_whole_curve_cover(model):
    y, mean, covered, whole = np.linspace(0.1, 3, 20), np.exp(0.5), [], []
    for seed in range(25):
        fit = cdc.estimator(model).fit(exponential_cohort(300, seed))
        for quantity, at, truth in [
            ("quantile", 0.5, mean * np.log(2)),
            ("rmst", 2, LAW.rmst(2, 0.5)),
        ]:
            lower, upper = fit.interval(quantity, at, 0.5)
            covered.append(lower <= truth <= upper)
        lower, upper = fit.interval("sf", y, 0.5, simultaneous=True)
        whole.append(((lower <= LAW.sf(y, 0.5)) & (LAW.sf(y, 0.5) <= upper)).all())
    assert min(np.mean(covered), np.mean(whole)) >= 0.84
    assert (upper - lower).mean() > 1.1 * np.ptp(fit.interval("sf", y, 0.5), axis=0).mean()


def test_the_interval_for_a_mean_is_about_students():
    y = np.random.default_rng(0).normal(20, 2, 400)
    expected = stats.t.interval(0.95, 399, y.mean(), stats.sem(y))
    assert_allclose(cdc.SplineHazard().fit(cdc.Sample(y=y)).interval("mean"), expected, atol=0.05)
