"""However a law is recorded and however it is passed in, the truth is never clearly beaten."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import cdcompare as cdc
from cdcompare.evaluation.adapters.adapter import Adapter
from known_laws import KnownLaw

N = 500
LAWS = {
    "narrow and moving": lambda x: stats.lognorm(0.2, scale=np.exp(4 * x)),
    "highest at zero": lambda x: stats.expon(scale=1 + 2 * x),
    "Weibull": lambda x: stats.weibull_min(2.5, scale=1 + x),
    "heavy tail": lambda x: stats.fisk(3, scale=np.exp(x)),
    "signed": lambda x: stats.norm(3 * x - 1, 0.5 + x),
}
ROUNDINGS = {"up": np.ceil, "down": np.floor, "nearest": np.round}
RECORDINGS = [
    "exact",
    "zeros",
    "floor",
    "cap",
    *ROUNDINGS,
    *(f"declared {way}" for way in ROUNDINGS),
]


def recorded_sample(law, recording, censored, seed):
    rng = np.random.default_rng(seed)
    x = rng.random(N)
    y, options = law(x).rvs(random_state=rng), {}
    low, high = np.quantile(y, [0.2, 0.8])
    end = np.quantile(y, rng.uniform(0.3, 1, N)) if censored else np.inf
    if (way := recording.split()[-1]) in ROUNDINGS:
        step = (high - low) / rng.choice([3, 20])
        y, end = (ROUNDINGS[way](time / step) * step for time in (y, end))
        if "declared" in recording:
            options, end = {"rounding": way, "step": step}, np.inf
    y = {"zeros": y * (rng.random(N) < 0.6), "floor": y.clip(low), "cap": y.clip(None, high)}.get(
        way, y
    )
    lower = 0 if np.isfinite(law(0).support()[0]) else -np.inf
    return cdc.Sample(x=x, y=np.minimum(y, end), event=y <= end, lower=lower, **options)


def adapted(law, **forms):
    return Adapter(law, train=lambda *_: None, **forms)


def routes(law):
    return {
        "function": lambda _: law,
        "subclass": lambda sample: KnownLaw(sample, law),
        "curves": cdc.SurvivalCurves(lambda _: lambda t, x: law(x[:, None]).sf(t)),
        "cdf": adapted(law, cdf=lambda law, X, t: law(X.to_numpy()).cdf(t)),
        "quantiles": adapted(law, quantiles=lambda law, X, q: law(X.to_numpy()).ppf(q)),
        "density": adapted(law, density=lambda law, X, t: law(X.to_numpy()).pdf(t)),
        "distribution": adapted(law, distribution=lambda law, X: law(X["x"].to_numpy())),
    }


def assert_not_clearly_beaten(scores, label):
    for rival in scores["model"].to_numpy():
        gaps = (scores["log_score"].sel(model=rival) - scores["log_score"].sel(model=label)).dropna(
            "obs"
        )
        assert gaps.sum() < 2 + 3 * np.sqrt(gaps.size) * gaps.std(), (rival, label)


@settings(max_examples=10)
@given(st.sampled_from(list(LAWS)), st.sampled_from(RECORDINGS), st.booleans(), st.integers(0, 99))
def test_the_truth_scores_alike_by_every_route_and_is_not_beaten(name, recording, censored, seed):
    data, truths = recorded_sample(LAWS[name], recording, censored, seed), routes(LAWS[name])
    scores = cdc.cross_validate(data, truths | {"rival": "spline_hazard"}, folds=2)
    totals = scores["log_score"].sum("obs").to_pandas()[list(truths)]
    assert np.ptp(totals) < 3, totals
    for label in truths:
        assert_not_clearly_beaten(scores, label)


@pytest.mark.parametrize("kind", ["counts", "zeros"])
def test_a_law_with_jumps_of_its_own_scores_alike_by_every_route(kind):
    def law(x):
        if kind == "counts":
            return stats.poisson(np.exp(1.5 * x))
        zero, rest = 0.2 + 0.6 * x, stats.gamma(2, scale=1 + x)
        return SimpleNamespace(
            pdf=lambda y: (1 - zero) * rest.pdf(y),
            cdf=lambda y: zero * (y >= 0) + (1 - zero) * rest.cdf(y),
            sf=lambda y: zero * (y < 0) + (1 - zero) * rest.sf(y),
            ppf=lambda q: rest.ppf(np.maximum(q - zero, 0) / (1 - zero)),
            mean=lambda: (1 - zero) * rest.mean(),
        )

    x, levels = np.random.default_rng(0).random((2, N))
    data = cdc.Sample(x=x, y=law(x).ppf(levels))
    truths = {label: m for label, m in routes(law).items() if label not in ("subclass", "density")}
    scores = cdc.cross_validate(data, truths | {"rival": "spline_hazard"}, folds=2)
    assert np.ptp(scores["log_score"].sum("obs").to_pandas()[list(truths)]) < 3
    for label, fit in cdc.evaluation.fitting.fit_models(data, truths).items():
        assert_not_clearly_beaten(scores, label)
        assert fit.mean(0.5) == pytest.approx(law(0.5).mean(), rel=0.01), label
        assert fit.quantile(0.05, 0.5) == 0
        if kind == "zeros":
            assert fit.point_masses(0.5) == pytest.approx({0: 0.5}, abs=0.005)


@dataclass
class Scaled:
    factor: float

    def pdf(self, y, x):
        return self.factor * LAWS["Weibull"](x).pdf(y)

    def cdf(self, y, x):
        return LAWS["Weibull"](x).cdf(y)


@pytest.mark.parametrize(
    "model",
    [
        lambda _: lambda y, x: stats.norm.pdf(np.log(y), np.log(1 + x) - 0.2, 0.5),
        lambda _: Scaled(0.7).pdf,
        lambda _: Scaled(1.1).pdf,
        lambda _: Scaled(1.01),
        lambda _: Scaled(0.7),
        adapted(None, density=lambda _, X, t: Scaled(1.3).pdf(t, X.to_numpy())),
    ],
)
def test_a_density_that_does_not_integrate_to_one_is_refused(model):
    data = recorded_sample(LAWS["Weibull"], "exact", censored=False, seed=0)
    with pytest.raises(ValueError, match="Jacobian"):
        cdc.cross_validate(data, {"wrong": model}, folds=2)


@pytest.mark.parametrize("name", cdc.estimator_names())
def test_no_registered_method_is_refused_for_its_density(name):
    data = recorded_sample(LAWS["heavy tail"], "exact", censored=False, seed=0).take(np.arange(80))
    assert np.isfinite(cdc.score(cdc.estimator(name).fit(data), data)["log_score"].sum())


def test_a_little_excess_mass_earns_nothing():
    data = recorded_sample(LAWS["Weibull"], "exact", censored=False, seed=0)
    models = {"right": lambda _: Scaled(1).pdf, "excess": lambda _: Scaled(1.04).pdf}
    assert cdc.rank(cdc.cross_validate(data, models, folds=2))["elpd_diff"].min() > -0.5


@pytest.mark.parametrize("seed", range(3))
def test_p_is_near_the_number_of_parameters(seed):
    data = recorded_sample(LAWS["Weibull"], "exact", censored=True, seed=seed)
    assert 1 < cdc.rank(cdc.cross_validate(data, "weibull_aft"))["p"].item() < 6
