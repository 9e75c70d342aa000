import pickle
from functools import partial

import numpy as np
import pytest
from scipy import stats

from cdcompare import Sample
from cdcompare.evaluation.models import as_estimator, resolve_models
from cdcompare_baselines import Eta2

RNG = np.random.default_rng(0)
X = RNG.random(300)
DATA = Sample(x=X, y=RNG.normal(2 * X + 8))
AT_X, AT_Y = np.array([[0.2], [0.7]]), np.linspace(6, 12, 7)
TRUTH = stats.norm(2 * AT_X + 8)


def density(sample):
    return lambda y, x: stats.norm.pdf(y, 2 * x + 8)


def law(sample):
    return lambda x: stats.norm(2 * x + 8)


class KeepsItsFit:
    def __init__(self):
        self.state = {}

    def fit(self, sample):
        self.state["shift"] = round(sample.y.mean()) - 1
        return self

    def pdf(self, y, x):
        return stats.norm.pdf(y, 2 * x + self.state["shift"])

    def facts(self):
        return self.state


def x_first(sample):
    return lambda x, y: stats.norm.pdf(y, 2 * x + 8)


def newer_law(sample):
    return lambda x: stats.Normal(mu=2 * x + 8)


@pytest.mark.parametrize("method", [density, x_first, law, newer_law, KeepsItsFit, KeepsItsFit()])
def test_each_form_of_method_gives_a_whole_distribution(method):
    fit = as_estimator(method).fit(DATA)
    np.testing.assert_allclose(fit.pdf(AT_Y, AT_X), TRUTH.pdf(AT_Y), rtol=1e-12)
    np.testing.assert_allclose(fit.sf(AT_Y, AT_X), TRUTH.sf(AT_Y), atol=2e-4)
    np.testing.assert_allclose(fit.quantile([0.1, 0.8], AT_X), TRUTH.ppf([0.1, 0.8]), atol=2e-3)
    np.testing.assert_allclose(fit.mean(AT_X), TRUTH.mean(), atol=2e-3)


@pytest.mark.parametrize("result", [stats.norm(9), stats.norm(9).pdf, stats.Normal(mu=9)])
def test_a_method_without_a_covariate(result):
    fit = as_estimator(lambda sample: result).fit(Sample(y=DATA.y))
    np.testing.assert_allclose(fit.cdf(AT_Y), stats.norm(9).cdf(AT_Y), atol=2e-4)


def test_a_scipy_distribution_ignores_the_covariate():
    fit = as_estimator(lambda sample: stats.Normal(mu=9)).fit(DATA)
    np.testing.assert_allclose(fit.cdf(9, AT_X), 0.5)


def test_a_density_of_y_alone_ignores_the_covariate():
    fit = as_estimator(lambda sample: lambda y: stats.norm.pdf(y, 9)).fit(DATA)
    np.testing.assert_allclose(fit.pdf(9, AT_X), stats.norm.pdf(0))


def test_a_later_fit_leaves_an_earlier_one_alone():
    estimator = as_estimator(KeepsItsFit())
    first = estimator.fit(DATA)
    estimator.fit(Sample(x=X, y=DATA.y + 100))
    assert pickle.loads(pickle.dumps(first)).facts() == {"shift": 8}
    np.testing.assert_allclose(first.pdf(AT_Y, AT_X), TRUTH.pdf(AT_Y))


def test_missing_mass_stays_missing():
    fit = as_estimator(lambda _: lambda y, x: 0.4 * stats.norm.pdf(y, 9)).fit(DATA)
    assert fit.mass_beyond(0.5) == pytest.approx(0.6, abs=1e-3)
    assert np.isnan([fit.quantile(0.5, 0.5), fit.mean(0.5)]).all()


def test_a_signed_estimate_is_kept_as_raw():
    fit = as_estimator(lambda _: lambda y, x: 9 - y).fit(DATA)
    assert (fit.raw(10, 0.5), fit.pdf(10, 0.5)) == (-1, 0)


def test_labels():
    models = [density, KeepsItsFit(), partial(law), lambda sample: None]
    assert list(resolve_models(models)) == ["density", "KeepsItsFit", "law", "lambda"]
    assert list(resolve_models(density)) == ["density"]
    assert resolve_models(resolve_models({"mine": law})) == resolve_models({"mine": law})


def test_settings_of_one_method_are_told_apart_and_a_fit_stands_for_its_estimator():
    hazard = Eta2(target="hazard")
    assert resolve_models([Eta2(), hazard.fit(DATA)]) == {
        "Eta2": Eta2(),
        "Eta2(target='hazard')": hazard,
    }
    powers = [partial(lambda sample, power: None, power=power) for power in (1, 2)]
    assert list(resolve_models(powers)) == ["lambda(power=1)", "lambda(power=2)"]


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (["projectoin"], "Did you mean 'projection'"),
        ([law, law], "'law' is given twice"),
        ([Eta2(), Eta2()], "'Eta2' is given twice"),
        ([], "No models"),
        ([3], "3 is not a model"),
        ([lambda x, y: None], "a function of one sample"),
    ],
)
def test_bad_models_are_refused(models, message):
    with pytest.raises(ValueError, match=message):
        resolve_models(models)


def test_bad_results_name_the_mend():
    with pytest.raises(ValueError, match="returned float"):
        as_estimator(lambda sample: 1.0).fit(DATA)
    with pytest.raises(ValueError, match="one value for each pair"):
        as_estimator(lambda _: lambda y, x: np.outer(y, x)).fit(DATA).pdf(AT_Y, 0.5)
    with pytest.raises(ValueError, match="not a distribution"):
        as_estimator(lambda _: lambda value: value).fit(DATA).pdf(AT_Y, 0.5)
