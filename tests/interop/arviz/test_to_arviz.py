import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from arviz_stats.survival import generate_survival_curves, kaplan_meier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import cdcompare as cdc
from cdcompare.evaluation.leave_one_out import log_scores_by_draw
from known_laws import Exponential, KnownLaw, exponential_cohort


@pytest.fixture(scope="module")
def fit():
    """Follow-up ends while about half of the mass remains."""
    data = exponential_cohort(300, slope=0)
    y = pd.Series(np.minimum(data.y, 0.7), name="days")
    return Exponential().fit(cdc.Sample(x=data.x, y=y, event=data.event & (data.y < 0.7)))


def test_the_groups_hold_the_data_and_claim_no_posterior(fit):
    tree = cdc.to_arviz(fit, draws=5)
    assert set(tree.children) == {"posterior_predictive", "observed_data", "constant_data"}
    assert tree["posterior_predictive"]["days"].sizes == {"chain": 1, "draw": 5, "obs": 300}
    assert tree["posterior_predictive"].attrs["drawn_from"] == "one estimate"
    assert_array_equal(tree["observed_data"]["days"], fit.data.y)
    assert_array_equal(tree["constant_data"]["days"], fit.data.event)
    assert_array_equal(tree["constant_data"]["x"], fit.data.x)
    assert tree.identical(cdc.to_arviz(fit, draws=5))


@pytest.mark.parametrize("extrapolation", [None, 1.2])
def test_arviz_survival_curves_keep_the_mass_beyond_follow_up(fit, extrapolation):
    tree = cdc.to_arviz(fit, draws=100)
    times, observed = kaplan_meier(tree, "days")["days"].to_numpy()
    assert_allclose(observed, cdc.kaplan_meier(fit.data)(times))
    curves = generate_survival_curves(tree, "days", "posterior_predictive", 100, extrapolation)[
        "days"
    ]
    at_end = [np.interp(0.69, *curve) for curve in curves.transpose("sample", ...).to_numpy()]
    assert np.mean(at_end) == pytest.approx(fit.sf(0.69, 0.5), abs=0.01)


def test_draws_are_conditional_on_entry():
    entry = np.linspace(0, 3, 200)
    data = cdc.Sample(y=entry + 1, entry=entry)
    tree = cdc.to_arviz(KnownLaw(data, lambda _: stats.expon()), draws=10)
    waits = tree["posterior_predictive"]["y"] - tree["constant_data"]["entry"]
    assert stats.kstest(waits.to_numpy().ravel(), "expon").pvalue > 0.01


def test_the_installed_arviz_draws_its_checks(fit):
    import arviz as az

    tree = cdc.to_arviz(fit, draws=20)
    if az.__version__.startswith("0."):
        axis = az.plot_ppc(az.from_datatree(tree), var_names="pit", kind="cumulative")
    else:
        az.plot_ppc_dist(tree, var_names="pit", kind="ecdf", num_samples=20, backend="matplotlib")
        az.plot_ppc_censored(tree, var_names="days", num_samples=20, backend="matplotlib")
        axis = plt.gca()
    assert len(axis.lines) > 20
    plt.close("all")


@pytest.mark.parametrize(("draws", "message"), [(0, "at least 1"), (10**7, "past the limit")])
def test_bad_draws_are_refused(fit, draws, message):
    with pytest.raises(ValueError, match=message):
        cdc.to_arviz(fit, draws=draws)


def test_the_pit_is_uniform_under_censoring_and_entry_only_for_the_right_law():
    rng = np.random.default_rng(0)
    entry, wait, end = rng.uniform(0, 2, 500), rng.exponential(size=500), rng.uniform(0, 2, 500)
    data = cdc.Sample(y=entry + np.minimum(wait, end), event=wait <= end, entry=entry)
    for scale, right in ((1.0, True), (1.6, False)):
        tree = cdc.to_arviz(KnownLaw(data, lambda _, s=scale: stats.expon(scale=s)), draws=1)
        assert (stats.kstest(tree["observed_data"]["pit"], "uniform").pvalue > 0.01) == right


def test_spline_hazard_has_a_posterior_that_arviz_can_summarise_and_score():
    from arviz_stats import loo, summary

    data = exponential_cohort(150)
    fit = cdc.SplineHazard().fit(data)
    tree = cdc.to_arviz(fit, x=[0.2, 0.8], y=[0.5, 1.0], draws=400)
    survival = tree["posterior"]["survival"].sel(x=0.8, y=1.0)
    assert_allclose(survival.quantile([0.025, 0.975]), fit.interval("sf", 1.0, 0.8), atol=0.03)
    assert len(summary(tree, kind="stats")) == 3 * 2 * 2
    held_out = cdc.cross_validate(data, {"spline": fit})["log_score"].sum()
    assert loo(tree).elpd == pytest.approx(held_out, abs=5)


def test_the_log_likelihood_of_competing_causes_is_the_score_of_each_draw():
    rng = np.random.default_rng(0)
    status = rng.choice(["alive", "relapse", "death"], 80)
    data = cdc.Sample(
        y=rng.gamma(2, size=80), event=status, event_value="relapse", competing="death"
    )
    fit = cdc.SplineHazard().fit(data)
    draws = fit.draws(3, rng=0)
    expected = [np.log(one.sf(data.y)) for one in draws]
    for cause in data.causes:
        low, high = (draws.incidence(data.y + h, cause=cause) for h in (-1e-5, 0))
        expected = np.where(status == cause, np.log((high - low) / 1e-5), expected)
    assert_allclose(log_scores_by_draw(fit, draws._ensemble, data), expected, atol=0.1)


@pytest.mark.parametrize("name", ["projection", "cox", "eta2"])
def test_draws_that_are_no_posterior_are_never_called_one(name):
    tree = cdc.to_arviz(cdc.estimator(name).fit(exponential_cohort(100)), draws=2)
    assert not {"posterior", "log_likelihood"} & set(tree.children)
