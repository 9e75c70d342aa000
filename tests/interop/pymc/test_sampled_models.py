"""Models as people write them. Made-up draws stand in for a sampler's."""

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from arviz_base import from_dict
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc

N = 80
RNG = np.random.default_rng(0)
AGE, ARM = RNG.integers(40, 80, N), RNG.choice(["drug", "placebo", "diet"], N)
TIME, END = RNG.lognormal((60 - AGE) / 40, 0.5), RNG.uniform(0.5, 4, N)
Y, EVENT, ENTRY = np.minimum(TIME, END), TIME <= END, np.minimum(TIME, END) * RNG.random(N)
DATA = cdc.Sample(x={"age": AGE, "arm": ARM}, y=Y, event=EVENT)
CODES, LEVELS = pd.factorize(ARM)
SLOPE, EFFECTS = RNG.normal(0, 0.3, (1, 6)), RNG.normal(0, 0.3, (1, 6, 3))
IDATA = from_dict({"posterior": {"slope": SLOPE, "effects": EFFECTS}})
TOKEN = {
    "draws": 5,
    "tune": 5,
    "chains": 1,
    "max_treedepth": 3,
    "compute_convergence_checks": False,
}


def standardised(age):
    return (age - AGE.mean()) / AGE.std()


def centre(age=None, arm=CODES):
    age = standardised(AGE) if age is None else age
    return pm.Normal("slope") * age + pm.Normal("effects", shape=3)[arm]


def true_law(age, codes):
    return stats.lognorm(0.5, scale=np.exp(SLOPE.T * standardised(age) + EFFECTS[0][:, codes]))


def censor(law, y=Y):
    pm.Censored("y", law, lower=None, upper=np.where(EVENT, np.inf, y), observed=y)


def with_arrays():
    censor(pm.LogNormal.dist(centre(), 0.5))


def with_data_containers():
    age = (pm.Data("age", AGE) - AGE.mean()) / AGE.std()
    censor(pm.LogNormal.dist(centre(age, pm.Data("arm", CODES)), 0.5))


def with_a_design_matrix():
    design = np.column_stack([standardised(AGE), np.eye(3)[CODES]])
    beta = pm.math.concatenate([pm.Normal("slope")[None], pm.Normal("effects", shape=3)])
    censor(pm.LogNormal.dist(pm.math.zeros(N) + pm.math.dot(design, beta), 0.5))


def of_log_y():
    censor(pm.Normal.dist(centre() / np.log(10), 0.5 / np.log(10)), np.log10(Y))


def with_a_potential(sign=1):
    mu = centre()
    pm.LogNormal("y", mu[EVENT], 0.5, observed=Y[EVENT])
    survival = pm.math.log1mexp(pm.logcdf(pm.LogNormal.dist(mu[~EVENT], 0.5), Y[~EVENT]))
    pm.Potential("censored", sign * survival)
    pm.Potential("soft_constraint", -(mu.sum() ** 2))


def model_of(build, *arguments):
    with pm.Model() as model:
        build(*arguments)
    return model


@pytest.mark.parametrize(
    "build", [with_arrays, with_data_containers, with_a_design_matrix, of_log_y, with_a_potential]
)
def test_a_sampled_model_answers_at_new_rows(build):
    fit = cdc.from_pymc(DATA, model_of(build), IDATA)
    age, y, x = np.array([47.5, 71.2]), np.array([0.8, 1.1]), {"arm": LEVELS[[2, 0]]}
    law = true_law(age, [2, 0])
    assert_allclose(fit.pdf(y, x | {"age": age}), law.pdf(y).mean(axis=0), rtol=1e-6)
    assert_allclose(fit.sf(y, x | {"age": age}), law.sf(y).mean(axis=0), rtol=1e-6)
    law = true_law(AGE, CODES)
    expected = np.where(EVENT, law.logpdf(Y), law.logsf(Y))
    assert_allclose(fit.idata["log_likelihood"]["y"][0], expected, rtol=1e-6)
    assert "log_likelihood" not in IDATA


def test_delayed_entry_must_be_in_a_sampled_model_s_likelihood():
    def with_entry():
        law = pm.LogNormal.dist(centre(), 0.5)
        censor(law)
        pm.Potential("entry", -pm.math.log1mexp(pm.logcdf(law, ENTRY)))

    data = cdc.Sample(x=DATA.x, y=Y, event=EVENT, entry=ENTRY)
    law, fit = true_law(AGE, CODES), cdc.from_pymc(data, model_of(with_entry), IDATA)
    expected = np.where(EVENT, law.logpdf(Y), law.logsf(Y)) - law.logsf(ENTRY)
    assert_allclose(fit.idata["log_likelihood"]["y"][0], expected, atol=1e-6)
    with pytest.raises(ValueError, match="leaves out the sample's delayed entry"):
        cdc.from_pymc(data, model_of(with_arrays), IDATA)


def test_models_that_would_mislead_are_refused():
    with pytest.raises(ValueError, match=r"only the events.*do not make up the difference"):
        cdc.from_pymc(DATA, model_of(with_a_potential, 2), IDATA)
    product = model_of(lambda: censor(pm.LogNormal.dist(centre(AGE * (ARM == "drug")), 0.5)))
    with pytest.raises(ValueError, match="Compute products and splines from tensors"):
        cdc.from_pymc(DATA, product, IDATA)
    with pytest.raises(ValueError, match="in their order"):
        cdc.from_pymc(DATA.take(np.arange(N)[::-1]), model_of(with_arrays), IDATA)
    with pytest.raises(ValueError, match=r"takes a pm\.Model or a bambi\.Model"):
        cdc.from_pymc(DATA, IDATA, model_of(with_arrays))


def test_pymcmodel_gives_intervals_and_entry_their_true_likelihood():
    left = np.where(np.arange(N) % 3, np.floor(Y), Y)
    right = np.where(EVENT, np.where(left < Y, left + 1, Y), np.inf)
    left = np.where(EVENT, left, Y)
    data, models = cdc.Sample(left=left, right=right, entry=left / 2), []

    def build(data, x):
        censor(pm.Normal.dist(pm.Flat("mu"), 0.5), np.log(data.y))
        models.append(pm.modelcontext(None))

    def truth(mu):
        law = stats.lognorm(0.5, scale=np.exp(mu))
        chance = np.where(left == right, law.pdf(left), law.sf(left) - law.sf(right))
        return np.log(chance / law.sf(left / 2))

    fit = cdc.PyMCModel(build, TOKEN).fit(data)
    logp, slope = models[0].compile_logp(), models[0].compile_dlogp()
    assert logp({"mu": 0.3}) - logp({"mu": 0.0}) == pytest.approx(sum(truth(0.3) - truth(0.0)))
    assert slope({"mu": 0.0}) == pytest.approx(sum(truth(1e-5) - truth(-1e-5)) / 2e-5)
    mu = fit.idata.posterior["mu"].to_numpy()[0, 0]
    assert_allclose(fit.idata.log_likelihood["y"][0, 0], truth(mu), atol=1e-6)


@pytest.fixture(scope="module")
def table():
    status = np.where(EVENT, "none", "right")
    return pd.DataFrame({"time": Y, "status": status, "age": AGE, "arm": ARM})


def test_a_bambi_model_is_refitted_to_any_rows_with_its_own_priors(table):
    def decades(age):
        return age / 10

    priors = {"sigma": 0.5, "decades(age)": bambi.Prior("Normal", mu=0.2, sigma=0.001)}
    model = bambi.Model("censored(np.log(time), status) ~ decades(age) + arm", table, priors=priors)
    fit = cdc.PyMCModel(model, TOKEN | {"init": "adapt_diag"}).fit(DATA.take(np.arange(50)))
    posterior = fit.idata.posterior
    assert_allclose(posterior["decades(age)"], 0.2, atol=0.01)
    mu = posterior["Intercept"] + 5.55 * posterior["decades(age)"]
    law = stats.lognorm(0.5, scale=np.exp(mu + posterior["arm"].sel(arm_dim="placebo")))
    x = {"age": 55.5, "arm": "placebo"}
    assert fit.pdf(1.2, x) == pytest.approx(law.pdf(1.2).mean())
    assert fit.sf(1.2, x) == pytest.approx(law.sf(1.2).mean())
    assert fit.idata.log_likelihood.sizes["obs"] == 50
    with pytest.raises(ValueError, match="uses 'arm', and the sample's covariates are"):
        cdc.compare(cdc.Sample(x={"age": AGE}, y=Y, event=EVENT), {"bambi": model})


def test_a_fitted_bambi_model_with_group_effects_joins_as_it_is(table):
    model = bambi.Model("censored(time, status) ~ (1|arm)", table, family="exponential")
    idata = model.fit(**TOKEN, random_seed=0, progressbar=False)
    mu = idata.posterior["Intercept"] + idata.posterior["1|arm"].sel(arm__factor_dim="drug")
    fit = cdc.from_pymc(DATA, model, idata)
    expected = stats.expon(scale=np.exp(mu)).sf(0.9).mean()
    assert fit.sf(0.9, {"age": 50, "arm": "drug"}) == pytest.approx(expected)
