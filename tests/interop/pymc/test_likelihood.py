"""pymc_likelihood. Where the posterior does not matter, made-up draws stand in for it."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import integrate, stats

import cdcompare as cdc

N = 60
RNG = np.random.default_rng(0)
X, U, END = RNG.normal(size=N), RNG.random(N), RNG.uniform(0.5, 3, N)
TIME = RNG.weibull(1.5, N) * np.exp(-X / 3)
Y, EVENT, VISIT = np.minimum(TIME, END), TIME <= END, np.floor(2 * TIME + U) - U
SAMPLES = {
    "censored": {"y": Y, "event": EVENT},
    "entry": {"y": Y, "event": EVENT, "entry": Y * np.maximum(U - 0.3, 0)},
    "intervals": {"left": VISIT.clip(0) / 2, "right": np.where(EVENT, VISIT / 2 + 0.5, np.inf)},
    "whole numbers": {"y": np.ceil(3 * Y), "event": EVENT},
    "negative": {"y": np.log(TIME)},
}


def near_the_pilot(model, draws=3):
    """Parameters around the model's starting point, as if they had been sampled."""
    rng, start = np.random.default_rng(1), model.initial_point()
    free = {
        name: xr.DataArray(
            value + 0.3 * rng.normal(size=(1, draws, *value.shape)),
            dims=["chain", "draw", *[f"{name}_dim_0"] * value.ndim],
        )
        for name, value in start.items()
    }
    posterior = xr.Dataset(free, {"chain": [0], "draw": np.arange(draws)})
    whole = pm.compute_deterministics(posterior, model=model, progressbar=False)
    return xr.merge([posterior, whole])


def regression(data, role="log_hazard"):
    with pm.Model() as model:
        cdc.pymc_likelihood("time", data, **{role: pm.Normal("slope") * X})
    return model, near_the_pilot(model)


def pointwise(model, posterior):
    point = {rv.name: posterior[rv.name].to_numpy()[0, 0] for rv in model.free_RVs}
    return model.compile_logp(model.observed_RVs, sum=False)(point)[0]


@pytest.mark.parametrize(
    ("kind", "role"),
    [(kind, "log_hazard") for kind in SAMPLES]
    + [("entry", "log_scale"), ("intervals", "log_scale"), ("negative", "location")],
)
def test_the_likelihood_is_that_of_the_fit_s_own_curves(kind, role):
    data = cdc.Sample(x=X, **SAMPLES[kind])
    model, posterior = regression(data, role)
    fit = cdc.from_pymc(data, model, posterior)
    one, left, right = fit.extrapolated().draws(3)[0], data.outcome.left, data.outcome.right
    if kind == "whole numbers":
        left = left - data.event
    chance = one.sf(left, X) - np.where(data.event, one.sf(np.minimum(right, 1e9), X), 0)
    chance = np.where(left == right, one.pdf(left, X), chance)
    chance /= 1 if data.entry is None else one.sf(data.entry, X)
    assert_allclose(pointwise(model, posterior), np.log(chance), atol=1e-8)
    assert_allclose(fit.idata["log_likelihood"]["time"][0, 0], np.log(chance), atol=1e-8)
    assert np.isfinite(model.compile_dlogp()(model.initial_point())).all()


@pytest.mark.parametrize("role", ["log_hazard", "log_scale", "location"])
def test_the_density_integrates_to_the_cdf_and_predictive_draws_follow_it(role):
    data = cdc.Sample(x=X, y=TIME)
    model, posterior = regression(data, role)
    one = cdc.from_pymc(data, model, posterior).draws(3)[0]
    y = np.linspace(0.2, 2.5, 2001)
    assert integrate.trapezoid(one.pdf(y, 0.5), y) == pytest.approx(
        np.diff(one.cdf(y[[0, -1]], 0.5)).item(), abs=1e-5
    )
    values = {rv: posterior[rv.name].to_numpy()[0, 0] for rv in model.free_RVs}
    draws = pm.draw(pm.do(model, values)["time"], 30, random_seed=0)
    assert stats.kstest(one.cdf(draws, X).ravel(), "uniform").pvalue > 0.01


def test_each_tensor_acts_as_it_is_said_to():
    data, slope = cdc.Sample(x=X, y=TIME), 0.0

    def law(role):
        nonlocal slope
        model, posterior = regression(data, role)
        slope = posterior["slope"].item(0)
        return cdc.from_pymc(data, model, posterior).draws(3)[0]

    one = law("log_hazard")
    assert one.hazard(0.7, 1) / one.hazard(0.7, 0) == pytest.approx(np.exp(slope))
    one = law("location")
    assert one.sf(0.7 + slope, 1) == pytest.approx(one.sf(0.7, 0))
    one = law("log_scale")
    assert one.sf(0.7 * np.exp(slope), 1) == pytest.approx(one.sf(0.7, 0))


def test_competing_causes_have_a_hazard_each():
    status = np.where(EVENT, np.where(U < 0.6, "relapse", "death"), "alive")
    data = cdc.Sample(x=X, y=Y, event=status, event_value="relapse", competing="death")
    with pm.Model() as model:
        slopes = pm.Normal("slopes", shape=2)
        cdc.pymc_likelihood(
            "time", data, log_hazard={"death": slopes[1] * X, "relapse": slopes[0] * X}
        )
    posterior = near_the_pilot(model, draws=1)
    fit = cdc.from_pymc(data, model, posterior).extrapolated()
    expected = np.log(fit.sf(Y, X))
    for slope, (cause, own) in zip(
        posterior["slopes"][0, 0], fit.cause_specific.items(), strict=True
    ):
        expected += np.where(status == cause, np.log(own.extrapolated().hazard(Y, X)), 0)
        assert own.hazard(0.5, 1) / own.hazard(0.5, 0) == pytest.approx(np.exp(slope.item()))
    assert_allclose(pointwise(model, posterior), expected)


def test_weights_count_as_kish_s_effective_rows_whatever_their_scale():
    data = cdc.Sample(x=X, y=Y, event=EVENT, weights=1000 * (U + 0.2))
    model, posterior = regression(data)
    one = cdc.from_pymc(data, model, posterior).extrapolated().draws(3)[0]
    weights = pointwise(model, posterior) / np.log(np.where(EVENT, one.pdf(Y, X), one.sf(Y, X)))
    assert_allclose(weights, (U + 0.2) * np.sum(U + 0.2) / np.sum((U + 0.2) ** 2))


def test_inside_pymcmodel_it_counts_delayed_entry_once():
    data, models = cdc.Sample(x=X, **SAMPLES["entry"]), []

    def build(data, x):
        cdc.pymc_likelihood("time", data, log_hazard=pm.Normal("slope") * x)
        models.append(pm.modelcontext(None))

    cdc.PyMCModel(build, {"draws": 2, "tune": 0, "chains": 1, "max_treedepth": 1}).fit(data)
    direct, posterior = regression(data)
    assert not models[0].potentials
    assert_allclose(pointwise(models[0], posterior), pointwise(direct, posterior))


def test_a_latent_variable_stands_for_the_covariate_whose_name_it_has():
    data = cdc.Sample(x={"dose": X}, y=Y, event=EVENT)
    with pm.Model() as model:
        dose = pm.Normal("dose", shape=N)
        pm.Normal("measured", dose, 0.3, observed=X)
        cdc.pymc_likelihood("time", data, log_hazard=pm.Normal("slope") * dose)
    posterior = near_the_pilot(model, draws=1)
    fit = cdc.from_pymc(data, model, posterior)
    assert fit.hazard(0.5, 1) / fit.hazard(0.5, 0) == pytest.approx(
        np.exp(posterior["slope"].item())
    )
    with pytest.raises(ValueError, match="latent covariate"):
        cdc.loo(data, {"latent": fit})


@pytest.mark.usefixtures("compiled")
def test_nuts_recovers_a_frailty_variance_and_a_humped_hazard_without_divergences():
    rng, centres = np.random.default_rng(0), 50
    effects = 0.6 * stats.norm.ppf((np.arange(centres) + 0.5) / centres)
    centre, dose = np.arange(1000) % centres, rng.normal(50, 10, 1000)
    baseline, risk = stats.lognorm(0.8), np.exp(effects[centre] + 0.05 * (dose - 50))
    time, end = baseline.isf(rng.random(1000) ** (1 / risk)), rng.uniform(0, 6, 1000)
    data = cdc.Sample(
        x={"centre": np.char.add("c", centre.astype(str)), "dose": dose},
        y=np.minimum(time, end),
        event=time <= end,
    )
    with pm.Model() as model:
        frailty = pm.Normal("frailty", 0, pm.HalfNormal("sd"), shape=centres)
        log_hazard = frailty[centre] + pm.Normal("slope") * dose / 10
        cdc.pymc_likelihood("time", data, log_hazard=log_hazard)
        idata = pm.sample(300, tune=400, chains=1, random_seed=0, progressbar=False)
    assert idata.sample_stats["diverging"].sum() == 0
    low, median, high = (idata.posterior["sd"] ** 2).quantile([0.05, 0.5, 0.95])
    assert low < 0.6**2 < high < 2.5 * low
    # R's coxph with a Gaussian frailty gives 0.423 on these rows.
    assert median == pytest.approx(0.423, abs=0.05)
    assert idata.posterior["slope"].mean() == pytest.approx(0.5, abs=0.1)
    fit, times = cdc.from_pymc(data, model, idata), np.array([0.25, 0.5, 1, 2])
    typical = [fit.hazard(times, {"centre": f"c{j}", "dose": 50}) for j in range(centres)]
    assert_allclose(stats.gmean(typical), baseline.pdf(times) / baseline.sf(times), rtol=0.25)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"log_hazard": X[:5]}, r"shape \(5,\), and the sample has 60 rows"),
        ({"location": X, "log_scale": X}, "not both"),
        ({"log_hazard": {"death": X}}, "no cause 'death'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        cdc.pymc_likelihood("time", cdc.Sample(y=Y), **arguments)


def test_a_fit_is_refused_where_it_would_be_wrong():
    data = cdc.Sample(x=X, y=Y, event=EVENT)
    model, posterior = regression(data)
    with pytest.raises(ValueError, match="Put every covariate in the sample"):
        cdc.from_pymc(cdc.Sample(x=U, y=Y, event=EVENT), model, posterior)
    with pytest.raises(ValueError, match="other rows"):
        cdc.from_pymc(cdc.Sample(x=X, y=TIME), model, posterior)
    with pytest.raises(ValueError, match="lack the model's variable 'slope'"):
        cdc.from_pymc(data, model, posterior.drop_vars("slope"))
    with pytest.raises(NotImplementedError, match="only for its own sample"):
        pm.logp(model["time"], 2 * Y)
