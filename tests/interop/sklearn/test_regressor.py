import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

import cdcompare as cdc
from cdcompare.testing import example_sample
from known_laws import Exponential

SAMPLE = example_sample(["dose", "age", "arm"])
X, Y = pd.DataFrame(SAMPLE.x), Surv.from_arrays(SAMPLE.event, SAMPLE.y)


def test_it_passes_the_checks_of_scikit_learn():
    results = check_estimator(cdc.DistributionRegressor(), on_fail=None, on_skip=None)
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


def test_its_answers_are_those_of_the_fit():
    regressor, fit = cdc.DistributionRegressor().fit(X, Y), cdc.SplineHazard().fit(SAMPLE)
    fit, times = fit.extrapolated(), np.array([[1.0], [2.0]])
    assert_allclose(regressor.predict_survival(X, times), fit.sf(times, X).T)
    assert_allclose(regressor.predict_quantiles(X, 0.3)[:, 0], fit.quantile(0.3, X))
    means = fit.mean(X) if np.isinf(fit.horizon) else fit.rmst(fit.horizon, X)
    assert_allclose(regressor.predict(X), means)
    harrell = concordance_index_censored(SAMPLE.event, SAMPLE.y, -means)[0]
    assert regressor.score(X, Y) == pytest.approx(harrell, abs=1e-4)
    assert regressor.log_score(X, Y) == pytest.approx(
        cdc.score(fit, SAMPLE)["log_score"].mean().item()
    )


def test_it_works_in_a_pipeline_a_search_and_permutation_importance():
    # The two indicators of `arm` repeat each other.
    encoder = make_column_transformer((OneHotEncoder(), ["arm"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, cdc.DistributionRegressor())
    grid = {"distributionregressor__model": [Exponential(), "spline_hazard"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, Y)
    assert search.best_index_ == 1
    found = permutation_importance(search, X, Y, n_repeats=2, random_state=0).importances_mean
    assert X.columns[np.argsort(-found)].tolist() == ["dose", "arm", "age"]


def test_a_search_can_use_the_log_score():
    grid, scoring = {"model": [Exponential(), "spline_hazard"]}, cdc.DistributionRegressor.log_score
    search = GridSearchCV(cdc.DistributionRegressor(), grid, cv=2, scoring=scoring).fit(X, Y)
    assert np.diff(search.cv_results_["mean_test_score"]) > 0.3


def test_far_values_gaps_and_new_categories_get_an_answer():
    regressor = cdc.DistributionRegressor().fit(X.assign(constant=1.0), Y)
    new = pd.DataFrame({"dose": [50, X["dose"].max(), np.nan], "age": 60, "arm": ["a", "a", "z"]})
    means = regressor.predict(new.assign(constant=2.0))
    assert means[0] == means[1] > means[2] > 0


def test_without_scikit_learn_the_message_names_the_extra():
    script = "import sys;sys.modules['sklearn']=None; from cdcompare import DistributionRegressor"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "cdcompare[sklearn]" in done.stderr
