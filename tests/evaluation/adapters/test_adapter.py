import numpy as np
import pandas as pd
import pytest
from lifelines import AalenAdditiveFitter, CoxPHFitter, KaplanMeierFitter, WeibullAFTFitter
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import PchipInterpolator
from sklearn.linear_model import BayesianRidge, LinearRegression

import cdcompare as cdc
from cdcompare.evaluation.adapters.adapter import Adapter
from cdcompare.evaluation.adapters.monotone import MonotoneCubic
from cdcompare.evaluation.models import as_estimator, resolve_models
from cdcompare.protocol import UnsupportedSampleError
from cdcompare.testing import check_estimator, example_sample

COMPLETE = example_sample(["dose", "arm"], censored=False)
# Far enough from 0 for a normal law to keep its mass above it.
COMPLETE = cdc.Sample(x=COMPLETE.x, y=COMPLETE.y + 3)
ROWS = {"dose": np.array([0.2, 0.9]), "arm": np.array(["a", "b"])}
LEVELS = np.arange(1, 20) / 20


def normal(model, X):
    return stats.norm(*model.predict(X, return_std=True))


def on_its_own_grid(model, X, _):
    grid = np.linspace(0, 10, 400)
    return normal(model, X).pdf(grid[:, None]).T, grid


FORMS = {
    "distribution": {"distribution": normal},
    "cdf": {"cdf": lambda m, X, t: normal(m, X).cdf(t[:, None]).T},
    "density": {"density": on_its_own_grid},
    "quantiles": {"quantiles": lambda m, X, q: normal(m, X).ppf(q[:, None]).T},
    "levels": {"quantiles": lambda m, X, q: normal(m, X).ppf(LEVELS[:, None]).T, "levels": LEVELS},
    "draws": {"draws": lambda m, X: normal(m, X).rvs((20_000, len(X)), random_state=0).T},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_models_own_law(form):
    fit = Adapter(BayesianRidge(), **FORMS[form]).fit(COMPLETE)
    model = BayesianRidge().fit(COMPLETE.design, COMPLETE.y)
    own, y = normal(model, [[0.2, 0], [0.9, 1]]), np.linspace(3.6, 5.8, 9)[:, None]
    assert_allclose(fit.cdf(y, ROWS), own.cdf(y), atol=0.01)
    assert_allclose(fit.pdf(y, ROWS), own.pdf(y), atol=0.05)
    assert_allclose(fit.mean(ROWS), own.mean(), atol=0.02)


@pytest.mark.parametrize("form", ["distribution", "cdf", "quantiles"])
def test_an_adapter_keeps_the_contract_and_refuses_censored_rows(form):
    adapter = Adapter(BayesianRidge(), **FORMS[form])
    check_estimator(adapter, COMPLETE, skip=["units"])
    with pytest.raises(UnsupportedSampleError, match="BayesianRidge cannot use censored rows"):
        adapter.fit(example_sample())


@pytest.mark.parametrize(
    ("make", "tolerance"),
    [(WeibullAFTFitter, 1e-4), (CoxPHFitter, 0.05), (lambda: AalenAdditiveFitter(), 0.06)],
)
def test_a_lifelines_regression_is_recognised(make, tolerance):
    sample, times = example_sample(["dose", "arm"]), np.array([1.0, 1.5, 2.0])
    table = pd.DataFrame(sample.design).add_prefix("x").assign(t=sample.y, e=sample.event)
    curves = make().fit(table, "t", "e").predict_survival_function(table[["x0", "x1"]][:5], times)
    fit = as_estimator(make()).fit(sample)
    expected = curves.reindex(times, method="ffill")
    assert_allclose(
        fit.sf(times[:, None], sample.decode(sample.design[:5])), expected, atol=tolerance
    )


def test_lifelines_gets_entry_times_and_scores_as_the_built_in_route_does():
    models = {"bare": WeibullAFTFitter(), "built in": "weibull_aft"}
    scores = cdc.cross_validate(example_sample(entry=True), models, folds=2)
    assert cdc.rank(scores)["elpd_diff"].min() > -0.1


def test_ngboost_and_a_quantile_forest_are_recognised():
    ngboost, forests = pytest.importorskip("ngboost"), pytest.importorskip("quantile_forest")
    boosted = ngboost.NGBRegressor(n_estimators=20, verbose=False, random_state=0)
    forest = forests.RandomForestQuantileRegressor(
        20, min_samples_leaf=30, max_samples_leaf=None, random_state=0
    )
    sample = COMPLETE.take(COMPLETE.canonical_order())
    for model, tolerance in [(boosted, 1e-6), (forest, 0.1)]:
        medians = as_estimator(model).fit(sample).quantile(0.5, sample.x)[:20]
        own = model.fit(sample.design, sample.y).predict(sample.design[:20])
        assert_allclose(medians, own, atol=tolerance)


def test_a_bare_model_is_labelled_by_its_class_or_told_its_adapter():
    models = [CoxPHFitter(), Adapter(BayesianRidge(), distribution=normal)]
    assert list(resolve_models(models)) == ["CoxPHFitter", "BayesianRidge"]
    for model in (LinearRegression(), KaplanMeierFitter()):
        with pytest.raises(ValueError, match=r"cdcompare\.Adapter\(model, quantiles="):
            as_estimator(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "BayesianRidge is not recognised"),
        ({"distribution": normal, "cdf": normal}, "one form"),
        ({"distribution": normal, "levels": LEVELS}, "goes with quantiles"),
        ({"quantiles": normal, "levels": [5, 50, 95]}, "between 0 and 1"),
        ({"quantiles": lambda m, X, q: m.predict(X)}, "a column for each level"),
        ({"draws": lambda m, X: np.full((len(X), 9), np.nan)}, "not all finite"),
        ({"cdf": lambda m, X, t: normal(m, X).sf(t[:, None]).T}, "never rise"),
    ],
)
def test_bad_adapters_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Adapter(BayesianRidge(), **options).fit(COMPLETE)


def test_the_cubic_is_scipys_between_inner_points_and_skips_those_that_do_not_rise():
    t, z = np.cumsum(np.random.default_rng(0).exponential(size=(2, 8)), axis=1)
    spoilt = MonotoneCubic(np.insert(t, 3, t[2])[None], np.insert(z, 3, np.nan)[None])
    at, theirs = np.linspace(t[1], t[-2], 50), PchipInterpolator(t, z)
    assert_allclose(np.vstack(spoilt(at[None])), [theirs(at), theirs(at, 1)])
    slope = (z[-1] - z[-2]) / (t[-1] - t[-2])
    assert_allclose(np.ravel(spoilt(np.array([[t[-1] + 9]]))), [z[-1] + 9 * slope, slope])
