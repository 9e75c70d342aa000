import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import cdcompare as cdc
from cdcompare.io.datasets import geyser
from known_laws import KnownLaw, exponential_cohort

QUICK = {
    "draws": 300,
    "tune": 200,
    "chains": 1,
    "cores": 1,
    "random_seed": 0,
    "progressbar": False,
    "compute_convergence_checks": False,
}


def gamma(x):
    return stats.gamma(3, scale=np.exp(x) / 3)


@pytest.fixture(scope="module")
def law():
    return cdc.to_pymc(KnownLaw(exponential_cohort(), gamma, start=0.0, horizon=3.0))


def test_logp_logcdf_and_their_gradients_are_those_of_the_fit(law):
    x, y = pt.dscalar(), pt.dvector()
    at = {x: 0.4, y: np.array([0.2, 1.0, 2.5])}
    logp, logcdf = pm.logp(law.dist(x), y), pm.logcdf(law.dist(x), y)
    assert_allclose(logp.eval(at), gamma(0.4).logpdf(at[y]), atol=1e-7)
    assert_allclose(logcdf.eval(at), gamma(0.4).logcdf(at[y]), atol=1e-7)
    rate = 3 * np.exp(-0.4)
    assert_allclose(pt.grad(logp.sum(), y).eval(at), 2 / at[y] - rate, atol=1e-3)
    assert_allclose(pt.grad(logp.sum(), x).eval(at), sum(rate * at[y] - 3), atol=1e-3)
    slope = gamma(0.4).pdf(at[y]) / gamma(0.4).cdf(at[y])
    assert_allclose(pt.grad(logcdf.sum(), y).eval(at), slope, rtol=1e-3)


def test_a_far_x_and_an_impossible_y_have_no_density(law):
    values = pm.logp(law.dist([0.5, 50, 0.5]), [1, 1, -1]).eval()
    assert list(np.isneginf(values)) == [False, True, True]


def test_censored_rows_and_draws_count_the_mass_past_the_horizon(law):
    censored = pm.Censored.dist(law.dist(0.9), lower=None, upper=3.0)
    assert pm.logp(censored, 3.0).eval() == pytest.approx(gamma(0.9).logsf(3))
    draws = pm.draw(law.dist([0.0, 0.9], shape=(5000, 2)), random_seed=0)
    for y in (1, 3):
        assert_allclose((draws > y).mean(axis=0), gamma(np.array([0, 0.9])).sf(y), atol=0.02)


def test_nuts_recovers_a_known_x_from_censored_rows():
    rng = np.random.default_rng(0)
    x = rng.random(4000)
    fit = cdc.SplineHazard().fit(cdc.Sample(x=x, y=gamma(2 * x).rvs(random_state=rng)))
    time = gamma(2 * 0.6).ppf(np.linspace(0, 1, 201)[1::2])
    with pm.Model():
        unknown = pm.Uniform("x", 0, 1)
        upper = np.where(time < 4, np.inf, 4)
        law = cdc.to_pymc(fit).dist(unknown)
        pm.Censored("y", law, lower=None, upper=upper, observed=np.minimum(time, 4))
        idata = pm.sample(**QUICK)
    assert idata.sample_stats["diverging"].sum() == 0
    assert idata.posterior["x"].mean() == pytest.approx(0.6, abs=0.03)
    assert idata.posterior["x"].std() < 0.05


def test_a_latent_response_visits_both_modes_in_the_right_shares():
    fit = cdc.SplineHazard().fit(geyser())
    with pm.Model():
        duration = cdc.to_pymc(fit).latent("duration", [80.0] * 4)
        pm.Normal("guess", duration, 1, observed=[3.0] * 4)
        idata = pm.sample(**QUICK)
    y = np.linspace(0, 7, 1401)
    posterior = integrate.cumulative_trapezoid(fit.pdf(y, 80) * stats.norm.pdf(3 - y), y)
    short = posterior[y[1:] < 3][-1] / posterior[-1]
    assert (idata.posterior["duration"] < 3).mean() == pytest.approx(short, abs=0.06)
    assert idata.sample_stats["diverging"].sum() == 0


def test_several_covariates_and_none():
    data = exponential_cohort(200)
    x = {"dose": data.x, "arm": np.where(data.y > np.linspace(0, 3, 200), "b", "a")}
    fit = cdc.SplineHazard().fit(cdc.Sample(x=x, y=data.y, event=data.event))
    dose, law = pt.dscalar(), cdc.to_pymc(fit)
    for arm in ("b", pt.as_tensor(1)):
        logp = pm.logp(law.dist({"dose": dose, "arm": arm}), 1.0)
        before, here, after = np.log(fit.pdf(1.0, {"dose": [0.499, 0.5, 0.501], "arm": "b"}))
        assert logp.eval({dose: 0.5}) == pytest.approx(here)
        slope = pt.grad(logp, dose).eval({dose: 0.5})
        assert slope == pytest.approx((after - before) / 0.002, abs=0.01)
    alone = cdc.SplineHazard().fit(cdc.Sample(y=data.y))
    with pm.Model() as model:
        cdc.to_pymc(alone)("y", observed=[1.0, 2.0])
    assert model.logp().eval() == pytest.approx(np.log(alone.pdf([1, 2])).sum())
