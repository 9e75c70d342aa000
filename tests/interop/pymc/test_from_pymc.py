import pickle

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import signal, special, stats

import cdcompare as cdc

QUICK = {"draws": 60, "tune": 100, "chains": 1, "cores": 1, "compute_convergence_checks": False}
TOKEN = QUICK | {"draws": 5, "tune": 5}


def observe(data, law):
    upper = np.where(data.event, data.y + 1, data.y)
    pm.Censored("y", law, lower=None, upper=upper, observed=data.y)


def weibull(data, x):
    shape = pm.LogNormal("shape", 0, 1)
    beta = pm.Normal("beta", 0, 2, shape=2)
    observe(data, pm.Weibull.dist(shape, pm.math.exp(beta[0] + beta[1] * (x - data.x.mean()))))


def draws_of(fit, name):
    return fit.idata.posterior[name].to_numpy()[0]


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    x = rng.random(300)
    time, end = np.exp(x) * rng.weibull(1.5, 300), rng.uniform(0, 3, 300)
    data = cdc.Sample(x=x, y=np.minimum(time, end), event=time <= end)
    return cdc.PyMCModel(weibull, QUICK).fit(data)


def test_the_grid_equals_scipy_averaged_over_the_draws(fit):
    grid = cdc.compare(fit.data, {"weibull": fit}, level=0.9).squeeze("model")
    x, y = grid["x"].to_numpy()[:, None, None] - fit.data.x.mean(), grid["y"].to_numpy()[:, None]
    level, slope = draws_of(fit, "beta").T
    law = stats.weibull_min(draws_of(fit, "shape"), scale=np.exp(level + slope * x))
    assert_allclose(grid["density"], law.pdf(y).mean(axis=-1), rtol=1e-8)
    assert_allclose(grid["survival"], law.sf(y).mean(axis=-1), rtol=1e-8)
    assert (grid["band_kind"] == "credible").all()
    assert pickle.loads(pickle.dumps(fit)).pdf(1, 0.5) == fit.pdf(1, 0.5)


def test_predictive_draws_are_not_capped_at_the_censoring_times(fit):
    draws = cdc.to_arviz(fit, draws=20)["posterior_predictive"]["y"].to_numpy()[0]
    levels = stats.weibull_min(1.5, scale=np.exp(fit.data.x)).cdf(draws)
    assert levels.mean() == pytest.approx(0.5, abs=0.05)


def test_draws_are_the_sampler_s_own(fit):
    draws = fit.draws(60)
    level, slope = draws_of(fit, "beta").T
    scale = np.exp(level + slope * (0.3 - fit.data.x.mean()))
    law = stats.weibull_min(draws_of(fit, "shape"), scale=scale)
    assert draws.kind == "posterior"
    assert_allclose(draws.sf(1.0, 0.3), law.sf(1.0))
    assert_allclose(draws.quantile(0.5, 0.3), law.median(), rtol=1e-3)
    assert fit.mean(0.3) == pytest.approx(law.mean().mean(), rel=1e-3)


def test_a_sampler_that_diverges_in_the_folds_is_ranked_with_a_warning(fit):
    wild = TOKEN | {"tune": 0, "step_scale": 100.0}
    data = fit.data.take(np.arange(40))
    table = cdc.rank(cdc.cross_validate(data, {"wild": cdc.PyMCModel(weibull, wild)}, folds=2))
    assert table["divergences"].item() == 3 * wild["draws"]
    assert table["warning"].item()


def test_it_ranks_at_the_top_on_weibull_data(fit):
    models = {"weibull": fit, "eta1": "eta1", "eta2": "eta2", "projection": "projection"}
    assert cdc.rank(cdc.cross_validate(fit.data, models, folds=2)).index[0] == "weibull"


def test_it_ranks_last_on_two_modes_and_the_plot_shows_why():
    data = cdc.scenario("example4").sample(300, rng=0)
    fits = {name: cdc.estimator(name).fit(data) for name in ("spline_hazard", "projection", "eta2")}
    fits["weibull"] = cdc.PyMCModel(weibull, QUICK).fit(data)
    table = cdc.rank(cdc.cross_validate(data, fits, folds=2))
    assert table.index[-1] == "weibull"
    assert table["elpd_diff"].iloc[-1] < -2 * table["dse"].iloc[-1]
    grid = cdc.compare(data, fits, x=[0.9])
    (axis,) = np.ravel(grid.cdc.slices())
    for line in axis.lines:
        height = np.nan_to_num(line.get_ydata())
        peaks, _ = signal.find_peaks(height, prominence=height.max() / 3)
        assert len(peaks) == (1 if np.allclose(height, grid["density"][0, :, -1]) else 2)
    assert len(axis.lines) == len(fits)
    plt.close("all")


def test_delayed_entry_is_in_the_likelihood():
    def exponential(data, x):
        assert x is data.entry is None
        pm.Exponential("y", pm.Gamma("rate", 1, 1), observed=data.y)

    rng = np.random.default_rng(0)
    entry = np.maximum(rng.uniform(-1, 5, 400), 0)
    data = cdc.Sample(y=entry + rng.exponential(1, 400), entry=entry)
    fit = cdc.PyMCModel(exponential, QUICK).fit(data)
    assert draws_of(fit, "rate").mean() == pytest.approx(401 / (1 + sum(data.y - entry)), rel=0.03)


def test_a_hierarchical_mixture_on_several_covariates_without_censoring():
    def mixture(data, x):
        centres = pm.Normal("centres", 0, pm.HalfNormal("spread"), shape=2)
        share = pm.math.sigmoid(pm.Normal("slope") * x["dose"])
        parts = [pm.Normal.dist(centres[x["arm"]]), pm.Normal.dist(3)]
        pm.Mixture("y", pm.math.stack([share, 1 - share], axis=-1), parts, observed=data.y)

    rng = np.random.default_rng(0)
    data = cdc.Sample(x={"dose": rng.random(40), "arm": ["a", "b"] * 20}, y=rng.normal(size=40))
    fit = cdc.PyMCModel(mixture, TOKEN).fit(data)
    share, centre = special.expit(0.3 * draws_of(fit, "slope")), draws_of(fit, "centres")[:, 1]
    for name in ("pdf", "cdf"):
        first, second = (getattr(stats.norm(mean), name)(0.7) for mean in (centre, 3))
        expected = (share * first + (1 - share) * second).mean()
        assert getattr(fit, name)(0.7, {"dose": 0.3, "arm": "b"}) == pytest.approx(expected)


def test_a_mixture_with_one_weight_vector_for_all_rows():
    def mixture(data, x):
        share, centres = pm.Dirichlet("share", np.ones(2)), pm.Normal("centres", shape=2)
        pm.NormalMixture("y", share, centres, sigma=1, observed=data.y)

    fit = cdc.PyMCModel(mixture, TOKEN).fit(cdc.Sample(y=np.linspace(-2, 2, 20)))
    parts = draws_of(fit, "share") * stats.norm(draws_of(fit, "centres")).pdf(0.7)
    assert fit.pdf(0.7) == pytest.approx(parts.sum(axis=1).mean())


def test_a_law_without_a_logcdf_is_integrated():
    def skewed(data, x):
        pm.SkewNormal("y", mu=pm.Normal("slope") * x, sigma=1, alpha=2, observed=data.y)

    rng = np.random.default_rng(0)
    fit = cdc.PyMCModel(skewed, TOKEN).fit(cdc.Sample(x=rng.random(40), y=rng.normal(size=40)))
    expected = stats.skewnorm(2, 0.5 * draws_of(fit, "slope")).cdf(0.4).mean()
    assert fit.cdf(0.4, 0.5) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda data, x: pm.Normal("m"), "0 observed variables"),
        (lambda data, x: pm.Normal("y", pm.Normal("m"), observed=data.y), "rows are censored"),
        (lambda data, x: pm.Normal("y", pm.Normal("m"), observed=data.y**2), "or as logs"),
        (lambda data, x: pm.Poisson("y", pm.HalfNormal("m"), observed=data.y), "discrete"),
        (lambda data, x: observe(data, pm.Normal.dist(pm.Normal("m") * data.x**2)), "in NumPy"),
        (lambda data, x: observe(data, pm.Normal.dist(pm.Normal("m") * (x - x.mean()))), "a mean"),
        (lambda data, x: observe(data, pm.Normal.dist(pm.Normal("m", shape=data.n))), "each row"),
    ],
)
def test_a_model_that_would_give_a_wrong_density_is_refused(fit, build, message):
    with pytest.raises(ValueError, match=message):
        cdc.PyMCModel(build, TOKEN).fit(fit.data.take(np.arange(20)))


def test_a_model_that_is_already_built_is_refused_with_the_mend():
    with pytest.raises(ValueError, match=r"build\(data, x\).*from_posterior"):
        cdc.PyMCModel(pm.Model())
