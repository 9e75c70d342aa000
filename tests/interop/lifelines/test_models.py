"""The adapters answer as lifelines' own predictions do."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, LogNormalAFTFitter, WeibullAFTFitter, WeibullFitter
from lifelines.datasets import load_gbsg2, load_lung

import cdcompare as cdc
from cdcompare.interop.lifelines.models import Cox
from cdcompare.protocol import UnsupportedSampleError

FITTERS = {
    "cox": lambda: CoxPHFitter(baseline_estimation_method="spline", n_baseline_knots=4),
    "weibull_aft": WeibullAFTFitter,
    "lognormal_aft": LogNormalAFTFitter,
}
every_model = pytest.mark.parametrize("model", FITTERS)


@every_model
@pytest.mark.parametrize("late", [False, True])
def test_predictions_are_those_of_lifelines(model, late):
    # Tied times would be read as rounded, which lifelines does not do.
    table = load_gbsg2().assign(years=lambda t: (t["time"] + np.sqrt(t.index) / 30) / 365)
    table["entry"] = table["years"] * (table.index % 3) / 4 * late
    x = table[["age", "pnodes", "tgrade"]]
    sample = cdc.Sample(x=x, y=table["years"], event=table["cens"], entry=table["entry"])
    fit = cdc.estimator(model).fit(sample)
    own = pd.get_dummies(x, drop_first=True, dtype=float).join(table[["years", "cens", "entry"]])
    options = {"entry_col": "entry", "fit_options": {"ftol": 1e-12}}
    fitter = FITTERS[model]().fit(own, "years", "cens", **options)
    for y in (0.5, 2.0, 6.0):
        survival = fitter.predict_survival_function(own[:20], times=[y]).iloc[0]
        np.testing.assert_allclose(fit.sf(y, x[:20]), survival, atol=1e-4)
        steps = fitter.predict_cumulative_hazard(own[:20], times=[y - 1e-5, y + 1e-5]).to_numpy()
        np.testing.assert_allclose(fit.hazard(y, x[:20]), (steps[1] - steps[0]) / 2e-5, rtol=2e-3)


def test_the_hazards_standard_error_is_that_of_lifelines():
    lung, y = load_lung(), [50.0, 300.0, 800.0]
    fit = cdc.estimator("weibull_aft").fit(cdc.Sample(y=lung["time"], event=lung["status"]))
    theirs = WeibullFitter().fit(lung["time"], lung["status"], timeline=y)
    lower, upper = fit.interval("hazard", y)
    width = np.diff(theirs.confidence_interval_hazard_.to_numpy()).ravel()
    np.testing.assert_allclose(np.log(upper / lower) * fit.hazard(y), width, rtol=2e-3)


@pytest.mark.parametrize("model", ["weibull_aft", "lognormal_aft"])
def test_analytic_bands_match_the_spread_of_repeated_fits(model):
    rng, y = np.random.default_rng(0), np.array([0.7, 2.5])
    values, widths = [], []
    for _ in range(16):
        x = rng.random(300)
        noise = rng.lognormal(0, 0.6, 300) if model == "lognormal_aft" else rng.weibull(2, 300)
        fit = cdc.estimator(model).fit(cdc.Sample(x=x, y=np.exp(x) * noise))
        bands = fit.intervals(["pdf", "sf", "cdf", "hazard"], y, 0.8, level=0.6827)
        values.append([getattr(fit, quantity)(y, 0.8) for quantity in bands])
        widths.append([(upper - lower) / 2 for lower, upper in bands.values()])
    ratios = np.mean(widths, axis=0) / np.std(values, axis=0, ddof=1)
    assert ((ratios > 0.6) & (ratios < 1.7)).all()


@every_model
def test_collinear_covariates_and_zero_times_are_fitted(model):
    rng = np.random.default_rng(0)
    a, b, y = rng.random(200), rng.random(200), np.round(rng.exponential(20, 200))
    full = cdc.estimator(model).fit(cdc.Sample(x={"a": a, "b": b, "sum": a + b}, y=y))
    reduced = cdc.estimator(model).fit(cdc.Sample(x={"a": a, "b": b}, y=y))
    assert y.min() == 0
    assert full.sf(15, [0.2, 0.7, 0.9]) == pytest.approx(reduced.sf(15, [0.2, 0.7]), abs=1e-5)


@every_model
def test_late_entry_conditions_on_survival_to_the_first_entry(model):
    rng = np.random.default_rng(0)
    entry, time = rng.uniform(1, 1.5, 1500), rng.weibull(2, 1500)
    sample = cdc.Sample(y=time[time > entry], entry=entry[time > entry])
    fit, curve, y = cdc.estimator(model).fit(sample), cdc.kaplan_meier(sample), np.array([1.3, 1.8])
    lower, upper = fit.interval("sf", y, level=0.6827)
    assert (np.abs(fit.sf(y) - curve(y)) < 1.5 * curve.standard_error(y)).all()
    np.testing.assert_allclose((upper - lower) / 2, curve.standard_error(y), rtol=0.45)
    np.testing.assert_allclose(fit.quantile(fit.cdf(y)), y, rtol=1e-6)
    assert fit.sf(0.5) == 1


def test_cox_drops_knots_that_ties_leave_no_room_for():
    fit = Cox().fit(cdc.Sample(y=[7] * 16 + [9, 15, 16, 20]))
    assert fit.facts()["parameters"] < 5
    assert (fit.hazard(np.linspace(1, 20, 50)) > 0).all()


@every_model
def test_negative_responses_are_refused_by_name(model):
    with pytest.raises(UnsupportedSampleError, match=f"{model} models log time"):
        cdc.estimator(model).fit(cdc.Sample(y=np.arange(-5, 20)))


def test_a_bad_number_of_knots_is_refused():
    with pytest.raises(ValueError, match="whole number"):
        Cox(knots=0)
