import subprocess
import sys

import numpy as np
import pytest
from arviz_base import from_dict
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc
from known_laws import exponential_cohort

DATA = exponential_cohort(100)
RNG = np.random.default_rng(0)
SHAPE, BETA = RNG.uniform(0.7, 1.5, (2, 20)), RNG.normal([0, 1], 0.3, (2, 20, 2))
IDATA = from_dict({"posterior": {"shape": SHAPE, "beta": BETA}})


def weibull(x, draws):
    scale = np.exp(draws["beta"][..., 0] + draws["beta"][..., 1] * x)
    return stats.weibull_min(draws["shape"], scale=scale)


def logpdf(y, x, draws):
    return weibull(x, draws).logpdf(y)


def logcdf(y, x, draws):
    return weibull(x, draws).logcdf(y)


@pytest.mark.parametrize(("cdf", "tolerance"), [(logcdf, 1e-12), (None, 1e-3)])
def test_estimates_are_means_over_draws_and_bands_are_their_quantiles(cdf, tolerance):
    y = np.linspace(0.1, 4, 7)
    law = weibull(0.4, {"shape": SHAPE.reshape(-1, 1), "beta": BETA.reshape(-1, 1, 2)})
    fit = cdc.from_posterior(DATA, IDATA, logpdf, cdf)
    grid = cdc.compare(DATA, {"m": fit}, x=[0.4], y=y, level=0.8).squeeze()
    density, survival = law.pdf(y), law.sf(y)
    assert_allclose(grid["density"], density.mean(axis=0), tolerance)
    assert_allclose(grid["survival"], survival.mean(axis=0), tolerance)
    assert_allclose(grid["hazard"], density.sum(axis=0) / survival.sum(axis=0), tolerance)
    ordered = np.sort([density, survival, density / survival], axis=1)
    assert_allclose(grid["lower"], ordered[:, 4], 10 * tolerance)
    assert_allclose(grid["upper"], ordered[:, -5], 10 * tolerance)
    assert (grid["band_kind"] == "credible").all()
    assert fit.cdf(fit.quantile(0.3, 0.4), 0.4) == pytest.approx(0.3)


def test_any_sampler_joins_cross_validation():
    def conjugate(sample):
        posterior = stats.gamma(sample.event.sum(), scale=1 / sample.y.sum())
        rates = posterior.ppf(np.linspace(0, 1, 201)[1::2])
        return cdc.from_posterior(
            sample,
            from_dict({"posterior": {"rate": rates[None]}}),
            lambda y, x, draws: np.log(draws["rate"]) - draws["rate"] * y,
            lambda y, x, draws: np.log(-np.expm1(-draws["rate"] * y)),
        )

    def exact(sample):
        return stats.lomax(sample.event.sum(), scale=sample.y.sum())

    scores = cdc.cross_validate(DATA, [conjugate, exact], folds=3)
    for name in ("log_score", "brier", "pit"):
        assert_allclose(scores[name][:, 0], scores[name][:, 1], atol=5e-3)


@pytest.mark.parametrize("cdf", [logcdf, None])
def test_each_replicate_comes_from_one_draw(cdf):
    beta = np.array([[[0.0, 1.0], [1.0, 0.0]]])
    idata = from_dict({"posterior": {"shape": np.array([[1.0, 3.0]]), "beta": beta}})
    tree = cdc.to_arviz(cdc.from_posterior(DATA, idata, logpdf, cdf), draws=2)
    first, second = tree["posterior_predictive"]["y"].to_numpy()[0]
    assert stats.kstest(first / np.exp(DATA.x), "expon").pvalue > 0.01
    assert stats.kstest(second, stats.weibull_min(3, scale=np.e).cdf).pvalue > 0.01
    assert tree["posterior_predictive"].attrs["drawn_from"] == "the posterior"


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="no draws on"):
        cdc.from_posterior(DATA, {"shape": SHAPE}, logpdf)
    with pytest.raises(ValueError, match=r"Return shape \(draws, points\)"):
        cdc.from_posterior(DATA, IDATA, lambda *a: logpdf(*a).sum(axis=1)).pdf(1, 0.5)
    with pytest.raises(ValueError, match=r"integrates to 2\.72"):
        cdc.from_posterior(DATA, IDATA, lambda *a: logpdf(*a) + 1).sf(1, 0.5)


WITHOUT_PYMC = """
import sys

import numpy as np
import pytest

sys.modules["pymc"] = sys.modules["pytensor"] = sys.modules["arviz"] = None
import cdcompare as cdc

data = cdc.Sample(y=np.random.default_rng(0).gamma(3, size=60))
fit = cdc.Stack(["eta1", "eta2_hazard"], folds=2).fit(data)
cdc.to_arviz(fit, draws=2)
for call in (lambda: cdc.to_pymc(fit), lambda: cdc.PyMCModel(print).fit(data)):
    with pytest.raises(ImportError, match=r"pip install 'cdcompare\\[pymc\\]'"):
        call()
"""


def test_without_the_extra_the_rest_works_and_the_bridge_says_what_to_install():
    run = subprocess.run([sys.executable, "-c", WITHOUT_PYMC], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
