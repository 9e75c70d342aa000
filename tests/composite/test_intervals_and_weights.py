"""Rows known only to an interval, and rows that are weighted or clustered."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter, LogNormalAFTFitter, WeibullAFTFitter
from lifelines.datasets import load_diabetes
from numpy.testing import assert_allclose

import cdcompare as cdc
from cdcompare.protocol import UnsupportedSampleError

AT = np.array([0.5, 1, 1.6])


def truth(y, x):
    return np.exp(-((y / np.exp(0.6 * x)) ** 1.6))


def visits(count, n=800, seed=0):
    """Each row is seen at `count` random times. One visit gives current-status data."""
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    time = (np.exp(0.6 * x) * rng.weibull(1.6, n))[:, None]
    seen = np.cumsum(rng.uniform(0, 3.5 / count, (n, count)), axis=1)
    left = np.where(seen < time, seen, 0).max(axis=1)
    return cdc.Sample(x=x, left=left, right=np.where(seen >= time, seen, np.inf).min(axis=1))


@pytest.mark.parametrize(
    ("model", "count"), [("spline_hazard", 4), *product(["cox", "weibull_aft"], [1, 4])]
)
def test_the_law_is_recovered_from_visits(model, count):
    x = np.array([[0.2], [0.8]])
    assert_allclose(
        cdc.estimator(model).fit(visits(count, 4000)).sf(AT, x), truth(AT, x), atol=0.04
    )


def test_from_one_visit_each_the_default_errs_little_more_than_the_true_family():
    x, samples = np.array([[0.2], [0.8]]), [visits(1, 4000, seed) for seed in range(10)]
    ours, family = (
        np.mean([np.abs(model.fit(s).sf(AT, x) - truth(AT, x)).max() for s in samples])
        for model in map(cdc.estimator, ("spline_hazard", "weibull_aft"))
    )
    assert ours < min(0.025, 1.3 * family)


def test_the_band_knows_that_an_interval_says_less_than_an_exact_time():
    fits = [cdc.SplineHazard().fit(visits(1, 500, seed)) for seed in range(20)]
    lower, upper = np.stack([fit.interval("sf", AT, 0.5) for fit in fits], axis=1)
    assert np.mean((lower <= truth(AT, 0.5)) & (truth(AT, 0.5) <= upper)) >= 0.88
    exact = cdc.SplineHazard().fit(cdc.Sample(y=np.random.default_rng(0).weibull(1.6, 500)))
    assert (upper - lower)[:, 1].mean() > 1.4 * np.ptp(exact.interval("sf", 0.8))


@pytest.mark.parametrize(
    ("model", "fitter"), [("weibull_aft", WeibullAFTFitter), ("lognormal_aft", LogNormalAFTFitter)]
)
def test_the_parametric_fits_and_their_errors_are_those_of_lifelines(model, fitter):
    sample = visits(3)
    table = pd.DataFrame(
        {"x": sample.x, "left": sample.outcome.left + 1e-12, "right": sample.outcome.right}
    )
    theirs = fitter().fit_interval_censoring(table, "left", "right", fit_options={"ftol": 1e-12})
    fit = cdc.estimator(model).fit(sample)
    assert_allclose(
        fit.sf(AT[:, None], sample.x[:5]),
        theirs.predict_survival_function(table[:5], AT),
        atol=1e-4,
    )
    row = theirs.summary.xs("x", level=1)[["coef", "se(coef)", "exp(coef)"]]
    assert_allclose(fit.coefficients.iloc[:, :3], row, rtol=2e-3)


def test_turnbulls_curve_is_that_of_lifelines_and_the_fit_follows_it():
    table = load_diabetes()
    # lifelines' intervals are closed on the left.
    opened = table["left"] + 1e-3 * (table["left"] < table["right"])
    theirs = KaplanMeierFitter().fit_interval_censoring(opened, table["right"], tol=1e-7)
    sample, at = cdc.Sample(left=table["left"], right=table["right"]), np.arange(8, 30, 3) + 0.5
    # Its curve is continuous from the left.
    expected = theirs.survival_function_.asof(at + 0.5).iloc[:, 0]
    assert_allclose(cdc.kaplan_meier(sample)(at), expected, atol=0.005)
    assert_allclose(cdc.SplineHazard().fit(sample).sf(at), expected, atol=0.035)


def test_values_under_a_detection_limit_keep_their_share():
    y = np.random.default_rng(1).normal(size=1500)
    sample = cdc.Sample(left=np.where(y < -0.5, -np.inf, y), right=np.maximum(y, -0.5))
    assert_allclose(
        cdc.SplineHazard().fit(sample).cdf([-0.5, 0, 1]), [0.309, 0.5, 0.841], atol=0.03
    )


@pytest.mark.parametrize("model", ["projection", "eta2"])
def test_a_method_without_intervals_refuses_them_by_name(model):
    with pytest.raises(UnsupportedSampleError, match=f"{model} cannot use left- or interval-"):
        cdc.estimator(model).fit(visits(2))


WEIGHTED = pytest.mark.parametrize("model", ["spline_hazard", "projection", "cox"])


@WEIGHTED
def test_weights_undo_a_biased_selection_whatever_their_scale(model):
    rng = np.random.default_rng(2)
    x = rng.random(8000)
    y = np.exp(0.6 * x) * rng.weibull(1.6, 8000)
    chance = np.where(y < 1, 0.9, 0.2)
    kept = rng.random(8000) < chance
    first, second = (
        cdc.estimator(model).fit(cdc.Sample(x=x[kept], y=y[kept], weights=unit / chance[kept]))
        for unit in (1, 1e4)
    )
    assert_allclose(first.sf(AT, 0.5), truth(AT, 0.5), atol=0.025)
    assert_allclose(first.interval("sf", AT, 0.5), second.interval("sf", AT, 0.5), atol=1e-5)


@WEIGHTED
def test_copies_of_a_row_in_one_cluster_say_no_more_than_the_row(model):
    rng = np.random.default_rng(3)
    x = rng.random(400)
    y = np.exp(0.6 * x) * rng.weibull(1.6, 400)
    family = np.repeat(np.arange(400), 4)
    near = y[family] * np.exp(rng.normal(0, 0.01, family.size))
    single, clustered = (
        np.ptp(cdc.estimator(model).fit(sample).interval("sf", AT, 0.5), axis=0)
        for sample in (cdc.Sample(x=x, y=y), cdc.Sample(x=x[family], y=near, cluster=family))
    )
    assert_allclose(clustered, single, rtol=0.2)


def test_the_weighted_curve_is_that_of_lifelines():
    rng = np.random.default_rng(4)
    y, event, weights = rng.integers(2, 30, 200), rng.random(200) < 0.7, rng.integers(1, 5, 200)
    entry = y * rng.random(200) * (rng.random(200) < 0.5)
    theirs = KaplanMeierFitter().fit(y, event, entry=entry, weights=weights).predict([5, 12, 25])
    ours = cdc.kaplan_meier(cdc.Sample(y=y, event=event, entry=entry, weights=weights))
    assert_allclose(ours([5, 12, 25]), theirs)
