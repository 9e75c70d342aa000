"""Models that predict survival curves, with scikit-survival's forest as the example."""

import numpy as np
import pytest
from scipy import stats
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import cdcompare as cdc
from cdcompare.interop.sklearn.survival_curves import SurvivalCurves
from cdcompare.protocol import UnsupportedSampleError
from cdcompare.testing import check_estimator, example_sample


def forest():
    return RandomSurvivalForest(10, min_samples_leaf=20, random_state=0)


def weibull(_):
    return lambda times, dose: stats.weibull_min.sf(times, 2.5, scale=1 + dose[:, None])


def test_the_curves_pass_through_the_forests_own():
    sample = example_sample(["dose", "age"])
    sample = sample.take(sample.canonical_order())
    unfitted = forest()
    fit = SurvivalCurves(unfitted, pieces=4).fit(sample)
    own = forest().fit(sample.design, Surv.from_arrays(sample.event, sample.y))
    y = np.quantile(sample.y[sample.event], [0.25, 0.5, 0.75], method="inverted_cdf")
    expected = [curve(y) for curve in own.predict_survival_function(sample.design[:10])]
    np.testing.assert_allclose(fit.sf(y, sample.design[:10, None]), expected, atol=1e-3)
    assert not hasattr(unfitted, "estimators_")


@pytest.mark.parametrize("covariates", [[], ["arm"], ["dose", "age", "arm"]])
def test_the_forest_keeps_the_contract(covariates):
    check_estimator(SurvivalCurves(forest()), example_sample(covariates))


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
