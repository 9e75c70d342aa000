"""Each kind of outcome is drawn as its truth says, and fits to it are measured fairly."""

import numpy as np
import pytest
from scipy import stats

import cdcompare as cdc

LAW = stats.weibull_min(1.5, scale=2)
KINDS = {
    "follow-up ends": {"follow_up": 1.5},
    "rounded": {"step": 0.5},
    "rounded up": {"step": 1, "rounding": "up", "follow_up": 4},
    "rounded down": {"step": 1, "rounding": "down"},
    "declared": {"step": 0.5, "rounding": "up", "declared": True},
    "point masses": {"point_masses": {0: 0.3, 1: 0.1}},
    "delayed entry": {"entry": stats.uniform(0.5, 1)},
    "rounded entry": {"entry": stats.uniform(0.8, 1), "step": 0.5},
    "visits": {"visits": stats.uniform(0.2, 0.6)},
    "detection limit": {"detection_limit": 0.8},
    "competing": {"competing": {"death": stats.expon(scale=4)}},
    "weights": {"selection": lambda y, event, x: np.where(event & (y < 1), 1, 0.3)},
    "clusters": {"cluster_size": 4},
}


def scenario(kind, **changes):
    settings = {"censoring_rate": 0.3, "y_range": (0, 4)} | KINDS[kind] | changes
    if "follow_up" in settings:
        settings["censoring_rate"] = None
    return cdc.Scenario(kind, LAW, **settings)


def product_limit(columns, time):
    """Kaplan–Meier, written out, with entry times and weights."""
    y, ended = columns["y"], (columns["event"] != "censored") & (columns["event"] != 0)
    weights, entry = columns.get("weights", np.ones(y.size)), columns.get("entry", -np.ones(y.size))
    times = np.unique(y[ended & (y <= time)])[:, None]
    return np.prod(
        1 - (ended & (y == times)) @ weights / (((entry < times) & (y >= times)) @ weights)
    )


@pytest.mark.parametrize(
    "kind", [k for k in KINDS if k not in ("declared", "visits", "detection limit")]
)
def test_kaplan_meier_finds_the_truth(kind):
    truth = scenario(kind)
    columns = truth.columns(40_000 if truth.step else 4000, 1)
    columns["event"] = columns["event"].astype(object)
    start = truth.sf(columns["entry"].min()) if "entry" in columns else 1
    tolerance = 0.008 if truth.step else 0.03
    for time in (1.0, 1.5):
        assert product_limit(columns, time) == pytest.approx(truth.sf(time) / start, abs=tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_the_censoring_rate_is_reached(kind):
    truth = scenario(kind)
    sample = truth.sample(20_000, 2)
    share = np.average(~sample.event, weights=sample.outcome.weights)
    assert share == pytest.approx(truth.expected_censoring, abs=0.012)
    assert truth.censoring_rate is None or share == pytest.approx(0.3, abs=0.012)


def test_the_truth_of_rounded_values():
    assert scenario("rounded up").sf(2.5) == pytest.approx(LAW.sf(2))
    assert scenario("rounded down").sf(2.5) == pytest.approx(LAW.sf(3))
    assert scenario("rounded").sf(2.1) == pytest.approx(LAW.sf(2.25))
    assert scenario("declared").sf(2.1) == LAW.sf(2.1)


@pytest.mark.parametrize(
    "settings",
    [
        {"visits": stats.expon(scale=0.5)},
        {"visits": [1, 2, 4], "censoring_rate": 0.3},
        {"visits": [], "censoring_rate": 0.5},
        {"detection_limit": 0.8, "censoring_rate": 0.3},
        {"step": 0.5, "rounding": "down", "declared": True},
    ],
)
def test_each_interval_holds_its_time_and_the_likelihood_peaks_at_the_truth(settings):
    times = cdc.Scenario("exact", LAW).draw(8000, 3)[1]
    outcome = cdc.Scenario("coarse", LAW, **settings).sample(8000, 3).outcome
    assert ((outcome.left <= times) & (times <= outcome.right)).all()
    assert outcome.bracketed.mean() > 0.15

    def likelihood(scale):
        law = stats.weibull_min(1.5, scale=scale)
        chance = law.sf(outcome.left) - law.sf(outcome.right)
        return np.log(np.where(outcome.left == outcome.right, law.pdf(times), chance)).sum()

    assert likelihood(2) > max(likelihood(1.8), likelihood(2.2))


def test_the_incidence_of_exponential_causes():
    rivals = {"death": lambda x: stats.expon(scale=1 / x)}
    truth = cdc.Scenario("two", lambda x: stats.expon(0 * x), competing=rivals)
    y, x = np.array([[0.1], [1], [9]]), np.array([0.2, 0.9])
    ended = 1 - np.exp(-(1 + x) * y)
    np.testing.assert_allclose(truth.incidence(y, x), ended / (1 + x), rtol=1e-5)
    np.testing.assert_allclose(truth.incidence(y, x, "death"), ended * x / (1 + x), rtol=1e-4)
    np.testing.assert_allclose(truth.hazard(y, x), 1 + x + 0 * y)
    sample = truth.sample(20_000, 0)
    assert sample.causes == ("event", "death")
    assert np.mean(sample.outcome.cause == 0) == pytest.approx(np.log(2), abs=0.01)


def test_the_chance_of_being_at_risk_counts_entry():
    truth = scenario("delayed entry")
    sample = truth.sample(20_000, 0)
    for time in (0.7, 1.2, 2.5):
        at_risk = np.mean((sample.entry < time) & (time <= sample.y))
        assert truth.at_risk(time) == pytest.approx(at_risk, abs=0.015)


def test_clusters_and_covariates_have_their_correlation():
    laws = {"a": stats.norm(), "b": stats.expon(), "c": ["no", "yes"]}
    truth = cdc.Scenario(
        "related",
        lambda x: stats.norm(x["a"]),
        covariate=laws,
        correlation=0.6,
        cluster_size=2,
        cluster_correlation=0.3,
    )
    sample = truth.sample(20_000, 0)
    a, b = sample.x["a"], stats.norm.ppf(stats.expon.cdf(sample.x["b"]))
    assert np.corrcoef(a, b)[0, 1] == pytest.approx(0.6, abs=0.02)
    assert np.mean(sample.x["c"] == "yes") == pytest.approx(0.5, abs=0.02)
    assert (sample.outcome.cluster == np.arange(20_000) // 2).all()
    pairs = (sample.y - a).reshape(-1, 2).T
    np.testing.assert_allclose(np.cov(pairs), [[1, 0.3], [0.3, 1]], atol=0.04)


@pytest.mark.parametrize("kind", KINDS)
def test_the_truth_has_no_error_and_its_log_score_is_not_beaten(kind):
    truth = scenario(kind)

    class Oracle:
        capabilities = cdc.Capabilities(entry=True, intervals=True, weights=True)

        def fit(self, sample):
            if not truth.causes:
                return truth
            # Causes are fitted one at a time, and death is the rarer.
            return LAW if sample.event.mean() > 0.35 else truth.competing["death"]

    class Stretched(Oracle):
        def fit(self, sample):
            return stats.weibull_min(1.5, scale=2.5)

    metrics = ["ise", "empirical_error", "survival_ise", "hazard_ise", "incidence_ise", "log_score"]
    both = cdc.study(truth, [Oracle, Stretched], 300, 2, grid=20, metrics=metrics).squeeze()
    assert (both["log_score"].diff("model") < 0).all()
    runs = both.sel(model="Oracle")
    assert runs["message"].values.tolist() == ["", ""]
    for metric in metrics[:-1]:
        assert runs[metric].max() < 1e-7, metric


def test_the_incidence_is_measured_by_default_only_if_causes_compete():
    for kind in ("competing", "rounded"):
        runs = cdc.study(scenario(kind), lambda _: LAW, 100, 1, grid=5)
        assert ("incidence_ise" in runs) == (kind == "competing")


@pytest.mark.parametrize("kind", ["follow-up ends", "rounded", "rounded up", "delayed entry"])
def test_one_model_has_the_same_errors_by_every_route(kind):
    """The built-in fit has a start and a horizon, and may step. The same Weibull law has none."""
    truth, built_in = scenario(kind), cdc.estimator("weibull_aft")

    def weibull(sample):
        fit, shift = built_in.fit(sample), 0.5 * (kind == "rounded up")
        times = np.array([1.0, 1.4])
        hazards = fit.hazard(times + shift)
        shape = 1 + np.log(hazards[1] / hazards[0]) / np.log(times[1])
        return stats.weibull_min(shape, shift, (shape / hazards[0]) ** (1 / shape))

    metrics = ["ise", "ise_raw", "l1", "hellinger", "survival_ise", "hazard_ise", "log_score"]
    models = {"built in": built_in, "own": weibull}
    runs = cdc.study(truth, models, 200, 2, grid=20, metrics=metrics).squeeze()
    assert not runs["failed"].any()
    for metric in metrics:
        np.testing.assert_allclose(*runs[metric].values.T, rtol=0.01, err_msg=metric)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rounding": "up"}, "need a step"),
        ({"step": 1, "rounding": "floor"}, "'up', 'down' or 'nearest'"),
        ({"step": 1, "visits": [1, 2]}, "Leave out step"),
        ({"visits": stats.norm()}, "positive gap"),
        ({"visits": []}, "Give censoring too"),
        ({"point_masses": {0: 0.7, 1: 0.3}}, "to below 1"),
        ({"point_masses": [0]}, "map each value"),
        ({"competing": stats.expon()}, "must map names"),
        ({"entry": stats.uniform(2, 1), "follow_up": 1}, "Make entry earlier"),
        ({"entry": stats.uniform(20, 1)}, "Make entry earlier"),
        ({"selection": lambda y: 0.5}, "function of .y, event, x."),
        ({"selection": lambda y, event, x: y}, "at most 1"),
        ({"cluster_size": 2.5}, "whole number"),
        ({"correlation": 0.5}, "several covariates"),
        ({"covariate": dict.fromkeys("abc", LAW), "correlation": -0.6}, "above -0.5"),
    ],
)
def test_a_bad_way_of_observing_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        cdc.Scenario("mine", LAW, **settings).sample(50, 0)
