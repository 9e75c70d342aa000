"""What the data can identify depends on x, and no method answers outside it unless asked to."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cdcompare as cdc

ARMS = np.array(["long", "short"])
every_kind = pytest.mark.parametrize("model", ["spline_hazard", "projection", "cox", "eta2"])


def trial(n=800):
    rng = np.random.default_rng(0)
    arm, time = rng.choice(ARMS, n), rng.exponential(4, n)
    end = np.where(arm == "long", 6.0, 2.0)
    return cdc.Sample(x=arm, y=np.minimum(time, end), event=time <= end)


@every_kind
def test_an_arm_has_no_answer_past_its_own_follow_up(model):
    fit = cdc.estimator(model).fit(trial())
    assert_allclose(fit.horizon_at(ARMS), [6, 2])
    assert_allclose(fit.sf(4, ARMS), [np.exp(-1), np.nan], atol=0.05)
    assert_allclose(fit.sf(1.5, ARMS), np.exp(-1.5 / 4), atol=0.05)
    assert np.isnan(fit.quantile(0.6, "short"))


def test_a_user_may_ask_to_extrapolate():
    fit = cdc.SplineHazard().fit(trial())
    assert np.isnan(fit.interval("sf", 4, "short")).all()
    assert fit.extrapolated().sf(4, "short") == pytest.approx(np.exp(-1), abs=0.08)


def test_a_group_that_enters_late_has_no_answer_before_it_enters():
    rng = np.random.default_rng(0)
    group, entry = rng.choice(["early", "late"], 800), np.zeros(800)
    entry[group == "late"] = rng.uniform(4, 5, np.sum(group == "late"))
    fit = cdc.SplineHazard().fit(
        cdc.Sample(x=group, y=entry + rng.exponential(4, 800), entry=entry)
    )
    assert_allclose(fit.start_at(np.array(["early", "late"])), [0, 4], atol=0.05)
    assert np.isnan(fit.sf(3, "late"))
    assert fit.sf(7, "late", given=5) == pytest.approx(np.exp(-0.5), abs=0.06)


@pytest.mark.parametrize("seed", range(5))
def test_a_group_that_merely_dies_sooner_keeps_the_common_horizon(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(600, 4))
    time, end = rng.exponential(np.exp(-x[:, 0])), rng.uniform(0, 4, 600)
    sample = cdc.Sample(x=x, y=np.minimum(time, end), event=time <= end)
    assert_allclose(cdc.estimator("cox").fit(sample).horizon_at(x), sample.horizon)
