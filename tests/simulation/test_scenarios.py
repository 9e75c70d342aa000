import numpy as np
import pytest
from scipy import integrate, stats

import cdcompare as cdc
from cdcompare.simulation.catalogue import scenario_names
from cdcompare.simulation.truth import truth_on_grid


@pytest.mark.parametrize("name", scenario_names())
def test_draws_follow_the_stated_truth(name):
    scenario = cdc.scenario(name, step=0)
    x, y, event = scenario.draw(20_000, 1)
    assert np.mean(~event) == pytest.approx(scenario.expected_censoring, abs=0.012)
    # The events less their compensator, the true cumulative hazard, have mean zero at any x.
    residual = event + np.log(scenario.sf(y, x))
    for half in (scenario.sf(np.median(y), x) > 0.5, np.arange(y.size) % 2 == 0):
        assert abs(np.sum(residual * half)) <= 4 * np.sqrt(np.sum(event * half))
    for time in np.quantile(y, [0.2, 0.7]):
        assert np.mean(y > time) == pytest.approx(np.mean(scenario.at_risk(time, x)), abs=0.012)


@pytest.mark.parametrize("name", scenario_names())
def test_the_density_integrates_to_the_survival(name):
    truth = truth_on_grid(cdc.scenario(name, step=0), 400)
    pdf, sf = truth.curves["pdf"], truth.curves["sf"]
    np.testing.assert_allclose(integrate.trapezoid(pdf, truth.y), sf[:, 0] - sf[:, -1], atol=1e-3)


def test_the_density_of_rounded_values_is_their_chance_per_unit():
    truth = truth_on_grid(cdc.scenario("rounded_times"), 40)
    law, value = (
        stats.weibull_min(1.5, scale=np.exp(1 - truth.x[:, None])),
        np.round(4 * truth.y) / 4,
    )
    chance = law.cdf(value + 0.125) - law.cdf(value - 0.125)
    np.testing.assert_allclose(truth.curves["pdf"], chance / 0.25, rtol=1e-6)


def test_the_bathtub_has_its_hazard():
    y = np.linspace(0, 2, 9)
    np.testing.assert_allclose(cdc.scenario("bathtub").hazard(y), 0.3 + 3 * (y - 0.6) ** 2)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e6])
@pytest.mark.parametrize("rate", [0.05, 0.4, 0.95])
def test_the_censoring_scale_solves_for_the_rate(rate, unit):
    scenario = cdc.Scenario("memoryless", stats.expon(scale=unit), censoring_rate=rate)
    assert scenario.censoring_scale == pytest.approx(unit * (1 - rate) / rate, rel=1e-3)


def test_the_printed_constants_censor_more_than_the_paper_states():
    # P(C < Y) = 1 − E[exp(−Y/c)], from the moment generating functions of X and the noise.
    t = 1 / 6.97
    exact = 1 - np.exp(-5 * t + t**2 / 2) * (1 - np.exp(-2 * t)) / (2 * t)
    assert cdc.scenario("example1_printed").expected_censoring == pytest.approx(exact, abs=1e-3)
    assert exact > 0.55


def test_censoring_rates_share_their_event_times():
    plain = cdc.scenario("example2")
    (x, y, _), (same_x, observed, event) = plain.draw(500, 3), plain.censored_at(0.4).draw(500, 3)
    assert (x == same_x).all()
    assert (observed[event] == y[event]).all()
    assert (observed[~event] < y[~event]).all()


def test_rounding_and_the_end_of_follow_up():
    assert cdc.scenario("rounded_times").sample(500, 0).step == 0.25
    assert cdc.scenario("administrative").sample(500, 0).horizon == 2.5


def test_noise_covariates_leave_the_truth_alone():
    plain, noisy = (cdc.scenario(n) for n in ("non_proportional_hazards", "noise_covariates"))
    assert len(noisy.sample(50, 0).covariates) == len(plain.covariates) + 5
    assert (truth_on_grid(plain, 9).curves["pdf"] == truth_on_grid(noisy, 9).curves["pdf"]).all()


def test_only_one_trial_has_proportional_hazards():
    def ratio(name):
        patient, y = {"age": 60, "marker": 0.0}, np.array([0.5, 4.0])
        arms = [cdc.scenario(name).hazard(y, patient | {"arm": a}) for a in ("treated", "control")]
        return arms[0] / arms[1]

    np.testing.assert_allclose(ratio("proportional_hazards"), np.exp(-0.6))
    early, late = ratio("non_proportional_hazards")
    assert early > 1 > late


@pytest.mark.parametrize(
    ("covariate", "x_range"),
    [
        (None, (0, 1)),
        (stats.norm(), pytest.approx((-1.96, 1.96), abs=1e-3)),
        (stats.Uniform(a=2, b=3), (2, 3)),
        (stats.bernoulli(0.3), None),
    ],
)
def test_the_default_box(covariate, x_range):
    scenario = cdc.Scenario("mine", lambda x: stats.Normal(mu=0 * x), covariate=covariate)
    truth = truth_on_grid(scenario, 10)
    assert truth.x_range == x_range
    assert truth.y_range == pytest.approx((-2.576, 2.576), abs=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"censoring_rate": 40}, "such as 0.4"),
        ({"law": stats.norm(), "censoring_rate": 0.6}, "between 0.0% and 50.0%"),
        ({"follow_up": 1, "censoring_rate": 0.2}, "between 36.8% and 100.0%"),
        ({"cured": 0.2}, "followed for ever"),
        ({"cured": 20, "follow_up": 3}, "cured must be a share"),
        ({"law": [(0.5, stats.expon())]}, "add up to 1"),
        ({"law": lambda x: stats.norm(0, x - 0.5)}, "gives NaN"),
        ({"law": lambda x: 2 * x}, "scipy.stats distribution"),
        ({"y_range": (3, 1)}, "y_range must be"),
    ],
)
def test_a_bad_scenario_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        cdc.Scenario("mine", **{"law": stats.expon()} | settings)
