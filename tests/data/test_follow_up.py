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


def registry(seed, n=2000):
    """Follow-up ends on one date, so it depends on the year alone. Age only shortens life."""
    rng = np.random.default_rng(seed)
    x = {"year": rng.uniform(0, 10, n), "age": rng.normal(size=n), "sex": rng.choice(ARMS, n)}
    time, end = rng.exponential(6 * np.exp(-x["age"])), 10.5 - x["year"]
    return cdc.Sample(x=x, y=np.minimum(time, end), event=time <= end)


@pytest.mark.parametrize("seed", range(3))
def test_a_covariate_that_sets_follow_up_does_not_cut_it_shorter_through_its_pairs(seed):
    fit, new = cdc.estimator("cox").fit(registry(seed)), registry(seed + 10)
    assert [window.grouping.columns for window in fit.follow_up.windows] == [(0,)]
    # A new row outlasts the 31 others of its group of years once in 32 times.
    assert np.mean(new.y > fit.horizon_at(new.x)) < 1 / 32
    assert (fit.horizon_at(new.x) < 11.5 - new.x["year"])[new.x["year"] > 5].all()


def test_a_middle_dose_that_is_followed_briefly_has_its_own_horizon():
    rng = np.random.default_rng(0)
    dose, time = rng.choice([1.0, 2.0, 3.0], 900), rng.exponential(4, 900)
    end = np.where(dose == 2, 2.0, 6.0)
    fit = cdc.estimator("cox").fit(cdc.Sample(x=dose, y=np.minimum(time, end), event=time <= end))
    assert_allclose(fit.horizon_at([1, 2, 3]), [6, 2, 6])


def test_an_arm_that_closes_at_one_site_is_found_beside_a_site_that_closes():
    rng = np.random.default_rng(0)
    x = {"site": rng.choice([*"abc"], 2400), "arm": rng.choice(ARMS, 2400)}
    end = np.select([x["site"] == "a", (x["site"] == "b") & (x["arm"] == "short")], [4, 2], 6)
    time = rng.exponential(4, 2400)
    fit = cdc.estimator("cox").fit(cdc.Sample(x=x, y=np.minimum(time, end), event=time <= end))
    rows = {"site": [*"abbc"], "arm": ["short", "short", "long", "short"]}
    assert_allclose(fit.horizon_at(rows), [4, 2, 6, 6])
