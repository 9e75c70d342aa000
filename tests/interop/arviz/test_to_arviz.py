import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from arviz_stats.survival import generate_survival_curves, kaplan_meier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import cdcompare as cdc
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
        axis = az.plot_ppc(az.from_datatree(tree), kind="cumulative")
    else:
        az.plot_ppc_dist(tree, num_samples=20, backend="matplotlib")
        az.plot_ppc_censored(tree, num_samples=20, backend="matplotlib")
        axis = plt.gca()
    assert len(axis.lines) > 20
    plt.close("all")


@pytest.mark.parametrize(("draws", "message"), [(0, "at least 1"), (10**7, "past the limit")])
def test_bad_draws_are_refused(fit, draws, message):
    with pytest.raises(ValueError, match=message):
        cdc.to_arviz(fit, draws=draws)
