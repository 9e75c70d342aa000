import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import stats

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
    assert_allclose(logp.eval(at), gamma(0.4).logpdf(at[y]), atol=1e-4)
    assert_allclose(logcdf.eval(at), gamma(0.4).logcdf(at[y]), atol=1e-4)
    # The gradients are exactly those of the graph, and close to those of the law behind its table.
    rate = 3 * np.exp(-0.4)
    for variable, true in ((y, 2 / at[y] - rate), (x, rate * at[y] - 3)):
        ahead, behind = (logp.eval(at | {variable: at[variable] + h}) for h in (1e-7, -1e-7))
        assert_allclose((ahead - behind) / 2e-7, true, rtol=0.01, atol=0.02)
        exact = pt.grad(logp.sum(), variable).eval(at)
        assert np.sum(exact) == pytest.approx(sum(ahead - behind) / 2e-7, rel=1e-5)
    levels = np.array([0.01, 0.5, 0.9])
    assert_allclose(pm.icdf(law.dist(0.4), levels).eval(), gamma(0.4).ppf(levels), rtol=1e-4)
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
        law = cdc.to_pymc(fit, uncertainty=False).dist(unknown)
        pm.Censored("y", law, lower=None, upper=upper, observed=np.minimum(time, 4))
        idata = pm.sample(**QUICK)
    assert idata.sample_stats["diverging"].sum() == 0
    assert idata.posterior["x"].mean() == pytest.approx(0.6, abs=0.03)
    assert idata.posterior["x"].std() < 0.05


def test_a_latent_response_visits_both_modes_in_the_right_shares():
    fit = cdc.SplineHazard().fit(geyser())
    with pm.Model():
        duration = cdc.to_pymc(fit, uncertainty=False).latent("duration", [80.0] * 4)
        pm.Normal("guess", duration, 1, observed=[3.0] * 4)
        idata = pm.sample(**QUICK)
    y = np.linspace(0, 7, 1401)
    posterior = np.cumsum(np.diff(fit.cdf(y, 80)) * stats.norm.pdf(3 - y[1:]))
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
        assert logp.eval({dose: 0.5}) == pytest.approx(here, abs=1e-3)
        slope = pt.grad(logp, dose).eval({dose: 0.5})
        assert slope == pytest.approx((after - before) / 0.002, abs=0.01)
    alone = cdc.SplineHazard().fit(cdc.Sample(y=data.y))
    with pm.Model() as model:
        cdc.to_pymc(alone, uncertainty=False)("y", observed=[1.0, 2.0])
    assert model.logp().eval() == pytest.approx(np.log(alone.pdf([1, 2])).sum(), abs=1e-3)


def test_the_fit_s_own_error_enters_the_model_once():
    fit = cdc.SplineHazard().fit(exponential_cohort(150))
    law, y = cdc.to_pymc(fit), np.array([0.3, 1.0, 2.0])
    with pm.Model() as model:
        early, late = (pt.exp(pm.logcdf(law.dist(x), y)) for x in (0.1, pt.constant(0.9)))
        median = pm.icdf(law.dist(0.1), 0.5)
        level = pt.exp(pm.logcdf(law.dist(0.1), median))
        slope = pt.grad(pt.exp(pm.logcdf(law.dist(0.1), median)), median)
        density = pt.exp(pm.logp(law.dist(0.1), median))
    assert [variable.name for variable in model.free_RVs] == ["y_fit_error"]
    assert_allclose(pm.draw(level, 3), 0.5)
    assert_allclose(*pm.draw([slope, density], 3))
    ours = pm.draw(pt.stack([early, late, early - late]), 3000, random_seed=0)
    first, second = (fit.draws(2000, rng=1).cdf(y, x) for x in (0.1, 0.9))
    theirs = np.stack([first, second, first - second], axis=1)
    assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=0.015)
    assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.2)


def test_point_masses_and_rounding_are_those_of_the_fit():
    rng = np.random.default_rng(0)
    x = rng.random(400)
    cost = np.where(rng.random(400) < x, 0, rng.gamma(3, size=400))
    fit = cdc.SplineHazard().fit(cdc.Sample(x=x, y=cost))
    law, y = cdc.to_pymc(fit).dist(pt.constant(0.6)), np.array([0.0, 2.0])
    assert_allclose(np.exp(pm.logp(law, y).eval()), [fit.cdf(0, 0.6), fit.pdf(2, 0.6)], rtol=2e-3)
    assert_allclose(np.exp(pm.logcdf(law, y).eval()), fit.cdf(y, 0.6), rtol=2e-3)
    assert_allclose(pm.icdf(law, [0.3, 0.9]).eval(), fit.quantile([0.3, 0.9], 0.6), rtol=2e-3)
    years = cdc.SplineHazard().fit(cdc.Sample(y=np.ceil(rng.gamma(2, size=400))))
    logcdf = pm.logcdf(cdc.to_pymc(years).dist(), [1.0, 2.0]).eval()
    assert_allclose(np.exp(logcdf), years.cdf([1, 2]), rtol=1e-3)


def test_the_graph_is_native_so_jax_can_run_it(law):
    pytest.importorskip("jax")
    x = pt.dscalar()
    logp = pm.logp(law.dist(x), [0.5, 2.0]).sum() + pm.icdf(law.dist(x), 0.3)
    outputs = [logp, pt.grad(logp, x)]
    assert_allclose(*(pm.compile([x], outputs, mode=mode)(0.4) for mode in ("JAX", None)))


def test_too_many_unknown_covariates_are_refused_with_the_mend():
    rng = np.random.default_rng(0)
    data = cdc.Sample(x=rng.random((30, 4)), y=rng.random(30))
    law = cdc.to_pymc(KnownLaw(data, lambda _: stats.expon()))
    with pytest.raises(ValueError, match="as an array, and not as a tensor"):
        law.dist({name: pt.dscalar() for name in data.schema.names})
