"""Models that predict survival curves, with scikit-survival's forest as the example."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_is_fitted
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import cdcompare as cdc
from cdcompare.interop.sklearn.survival_curves import SurvivalCurves
from cdcompare.io.datasets import breast_cancer
from cdcompare.protocol import UnsupportedSampleError
from cdcompare.testing import check_estimator, example_sample


def forest():
    return RandomSurvivalForest(10, min_samples_leaf=20, random_state=0)


def weibull(_):
    return lambda times, dose: stats.weibull_min.sf(times, 2.5, scale=1 + dose[:, None])


def penalised_cox():
    return CoxPHSurvivalAnalysis(alpha=30)


def by_name():
    steps = [
        ("log", FunctionTransformer(np.log), ["age"]),
        ("arm", OneHotEncoder(drop="first"), ["arm"]),
    ]
    return make_pipeline(ColumnTransformer(steps), penalised_cox())


@pytest.mark.parametrize(
    ("make", "covariates"),
    [
        (penalised_cox, ["dose", "age"]),
        (forest, ["dose", "age"]),
        (by_name, ["age", "arm"]),
        (lambda: GridSearchCV(penalised_cox(), {"alpha": [1, 30]}, cv=2), ["dose", "age"]),
    ],
)
def test_the_curves_follow_those_of_the_model_fitted_to_the_users_own_columns(make, covariates):
    sample = example_sample(covariates)
    sample = sample.take(sample.canonical_order())
    unfitted, table = make(), pd.DataFrame(sample.x)
    fit = SurvivalCurves(unfitted, pieces=1000).fit(sample)
    own = make().fit(table, Surv.from_arrays(sample.event, sample.y))
    curves = getattr(own, "best_estimator_", own).predict_survival_function(table[:10])
    # Half-way up each step, a smooth curve and the steps agree.
    for row, curve in enumerate(curves):
        steps = (np.diff(curve.y, prepend=1) < -0.004) & (curve.y > 0.05)
        middles = (curve.y + np.append(1, curve.y[:-1]))[steps] / 2
        np.testing.assert_allclose(fit.sf(curve.x[steps], table.iloc[row]), middles, atol=0.02)
    with pytest.raises(NotFittedError):
        check_is_fitted(unfitted)


def test_a_pipeline_that_does_not_encode_categories_gets_indicators():
    sample = example_sample(["dose", "arm"])
    models = [make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis()), CoxPHSurvivalAnalysis()]
    first, second = (SurvivalCurves(model).fit(sample).sf(1.5, sample.x) for model in models)
    np.testing.assert_allclose(first, second, atol=0.02)


@pytest.mark.parametrize("covariates", [[], ["arm"], ["dose", "age", "arm"]])
def test_the_forest_keeps_the_contract(covariates):
    # Trees round the user's own columns to single precision.
    skip = ["units"] if "age" in covariates else []
    check_estimator(SurvivalCurves(forest()), example_sample(covariates), skip=skip)


def test_the_cox_model_keeps_up_with_the_smooth_one():
    scores = cdc.cross_validate(breast_cancer("pnodes"), ["cox", CoxPHSurvivalAnalysis()], folds=3)
    assert not scores["defended"].any()
    # Its baseline has about five more parameters, each of which costs about 1.
    assert cdc.rank(scores)["elpd_diff"].min() > -10


def test_wrapped_models_are_scored_beside_the_others():
    models = {"forest": SurvivalCurves(forest()), "cox": SurvivalCurves(CoxPHSurvivalAnalysis())}
    scores = cdc.cross_validate(example_sample(), models | {"truth": "weibull_aft"}, folds=3)
    means = scores["log_score"].mean("obs")
    np.testing.assert_allclose(means, means.sel(model="truth"), atol=0.15)


def test_a_functions_curves_give_back_their_density():
    fit, y = SurvivalCurves(weibull, pieces=40).fit(example_sample()), np.linspace(0.6, 2.2, 20)
    np.testing.assert_allclose(fit.pdf(y, 0.5), stats.weibull_min.pdf(y, 2.5, scale=1.5), atol=0.01)


def test_delayed_entry_is_refused_unless_the_function_uses_it():
    sample = example_sample(entry=True)
    with pytest.raises(UnsupportedSampleError, match="RandomSurvivalForest cannot use delayed"):
        SurvivalCurves(forest()).fit(sample)
    fit = SurvivalCurves(weibull, uses_entry=True).fit(sample)
    assert fit.sf(1.5, 0.5) == pytest.approx(np.exp(-1), abs=0.01)


@pytest.mark.parametrize(
    ("predict", "message"),
    [
        (lambda times, x: np.ones((len(times), len(x))), "a row for each x"),
        (lambda times, x: np.tile(1 - np.exp(-times), (len(x), 1)), "never rise"),
        (lambda times, x: np.full((len(x), len(times)), np.nan), "not survival probabilities"),
    ],
)
def test_curves_that_are_not_survival_curves_are_refused(predict, message):
    with pytest.raises(ValueError, match=message):
        SurvivalCurves(lambda _: predict).fit(example_sample()).pdf(1, 0.5)


@pytest.mark.parametrize("model", [RandomSurvivalForest, "forest"])
def test_what_is_not_a_model_is_refused(model):
    with pytest.raises(ValueError, match="cannot predict survival curves"):
        SurvivalCurves(model)
