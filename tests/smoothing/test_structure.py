"""Interactions, gaps, wide tables and many levels, in both defaults."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc

pytestmark = pytest.mark.parametrize("model", ["spline_hazard", "projection"])


def cohort(n, seed=0):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(n, 4)), columns=["marker", "age", "weight", "height"])
    return x.assign(arm=rng.choice(["new", "old"], n)), rng


def test_a_pair_is_found_and_named(model):
    x, rng = cohort(1000)
    y = rng.normal(x["marker"] * (x["arm"] == "new") + x["age"] / 2)
    fit = cdc.estimator(model).fit(cdc.Sample(x=x, y=y))
    assert [set(pair) for pair in fit.interactions] == [{"arm", "marker"}]
    new = {"marker": 1.5, "age": 0, "weight": 0, "height": 0, "arm": np.array(["new", "old"])}
    assert_allclose(fit.mean(new), [1.5, 0], atol=0.2)


def test_additive_data_seldom_get_a_pair_or_trees(model):
    extras = 0
    for x, rng in (cohort(400, seed) for seed in range(8)):
        y = rng.gumbel(np.sin(x["marker"]) + x["age"] / 2)
        fit = cdc.estimator(model).fit(cdc.Sample(x=x, y=y))
        extras += bool(fit.interactions) or "higher_orders" in fit.facts()
    assert extras <= 2


def test_a_user_may_name_a_pair(model):
    x, rng = cohort(200)
    sample = cdc.Sample(x=x, y=rng.normal(size=200))
    fit = cdc.estimator(model, interactions=[("arm", "age")]).fit(sample)
    assert ("arm", "age") in fit.interactions
    with pytest.raises(ValueError, match="Did you mean 'age'"):
        cdc.estimator(model, interactions=[("arm", "aeg")]).fit(sample)
    with pytest.raises(ValueError, match="pairs of names"):
        cdc.estimator(model, interactions=[("arm",)])


def test_trees_follow_a_jump_in_three_covariates(model):
    def mean(x):
        return 3.0 * ((x["marker"] > 0) & (x["age"] > 0) & (x["arm"] == "new"))

    (x, rng), (new, _) = cohort(1500), cohort(200, seed=1)
    fit = cdc.estimator(model).fit(cdc.Sample(x=x, y=rng.normal(mean(x), 0.5)))
    assert "higher_orders" in fit.facts()
    assert np.nanmedian(np.abs(fit.quantile(0.5, new) - mean(new))) < 0.1


def test_a_gap_gets_the_law_of_those_with_a_gap(model):
    x, rng = cohort(1500)
    gap = rng.random(1500) < 0.3
    y = rng.normal(np.where(gap, 2, x["marker"]))
    sample = cdc.Sample(x=x.assign(marker=x["marker"].mask(gap)), y=y)
    new = {"marker": np.array([np.nan, -1]), "age": 0, "weight": 0, "height": 0, "arm": "new"}
    assert sample.n == 1500
    assert_allclose(cdc.estimator(model).fit(sample).mean(new), [2, -1], atol=0.15)


def test_more_covariates_than_rows_give_the_few_that_matter(model):
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(150, 600)), rng.normal(size=(50, 600)).clip(-2, 2)
    fit = cdc.estimator(model).fit(cdc.Sample(x=x, y=rng.normal(x[:, 7] - x[:, 400])))
    assert np.mean(np.abs(fit.sf(0, new) - stats.norm.cdf(new[:, 7] - new[:, 400]))) < 0.06


def test_many_levels_are_pooled_about_as_the_true_random_effects_model_would(model):
    rng = np.random.default_rng(0)
    effects, centre = rng.normal(0, 0.5, 400), np.arange(2400) % 400
    names, y = np.array([f"c{k}" for k in range(400)]), rng.normal(effects[centre])
    fit = cdc.estimator(model).fit(cdc.Sample(x=names[centre], y=y))
    best = np.bincount(centre, y) / (6 + 1 / 0.5**2)
    assert np.std(fit.mean(names) - effects) < 1.1 * np.std(best - effects)


def test_ordinary_new_rows_of_a_wide_table_get_an_answer_and_a_wrong_unit_does_not(model):
    rng = np.random.default_rng(0)
    x, new = rng.laplace(size=(80, 500)), rng.laplace(size=(200, 500))
    fit = cdc.estimator(model).fit(cdc.Sample(x=x, y=rng.normal(x[:, 0])))
    assert np.isnan(fit.sf(0, new)).mean() < 0.05
    new[:, 300] = 100
    assert np.isnan(fit.sf(0, new)).all()


def test_trees_find_a_daily_pattern_that_no_smooth_curve_has(model):
    rng = np.random.default_rng(0)
    pattern, day, year = rng.normal(size=100), rng.integers(100, size=1500), rng.random(1500)
    y = rng.normal(pattern[day] + 2 * year, 0.3)
    fit = cdc.estimator(model).fit(cdc.Sample(x={"day": day, "year": year}, y=y))
    assert np.std(fit.mean({"day": np.arange(100), "year": 0.5}) - pattern) < 0.25


def test_one_curved_effect_is_found_among_many_covariates(model):
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(1200, 38)), np.zeros((3, 38))
    new[:, 5] = -2, 0, 2
    fit = cdc.estimator(model).fit(cdc.Sample(x=x, y=rng.normal(0.2 * x[:, 5] ** 2)))
    assert_allclose(fit.mean(new), [0.8, 0, 0.8], atol=0.25)
