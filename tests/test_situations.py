"""Ordinary data with a known truth: the defaults are close to it, or say that they cannot know."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc

BENCHMARK = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "situations.py")
DEFAULTS = ["spline_hazard", "projection"]
pytestmark = pytest.mark.parametrize("model", DEFAULTS)


def fit(model, x, time, end=np.inf):
    sample = cdc.Sample(x=x, y=np.minimum(time, end), event=time <= end)
    return cdc.estimator(model).fit(sample)


@pytest.mark.parametrize("name", BENCHMARK["SITUATIONS"])
def test_each_situation_of_the_benchmark_on_two_samples(model, name):
    draw, limit = BENCHMARK["SITUATIONS"][name]
    if model == "projection" and "entry" in draw(np.random.default_rng(0))[0]:
        pytest.skip("projection refuses delayed entry")
    rows = pd.concat(BENCHMARK["trial"](model, draw, seed) for seed in range(2))
    assert (rows["covered"] | ~rows["answered"]).mean() >= 0.75
    if limit is not None:
        # The benchmark's limit is for the mean of twenty samples.
        assert rows["answered"].mean() >= 0.95
        assert rows["error"].mean() <= 1.5 * limit


def test_a_group_without_events_is_not_said_to_die(model):
    rng = np.random.default_rng(0)
    stage = rng.choice(["early", "late"], 400)
    time = np.where(stage == "early", np.inf, rng.weibull(1.5, 400))
    assert fit(model, stage, time, rng.uniform(1, 3, 400)).sf(2, "early") > 0.96


def test_events_found_at_visits_keep_to_kaplan_meier_between_them(model):
    rng = np.random.default_rng(0)
    time = 91 * np.ceil(rng.exponential(6, 1000)) + rng.normal(0, 2, 1000)
    between = 91 * np.array([1.5, 2.5, 5.5])
    found = fit(model, rng.random(1000), time, 900).sf(between, 0.5)
    assert_allclose(found, np.exp(-np.array([1, 2, 5]) / 6), atol=0.04)


def test_bands_cover_when_many_effects_are_modest(model):
    covered = []
    for rng in map(np.random.default_rng, range(3)):
        x, new = rng.normal(size=(500, 20)), rng.normal(size=(50, 20)).clip(-2, 2)
        lower, upper = fit(model, x, rng.exponential(np.exp(0.15 * x.sum(1))), 3).interval(
            "sf", 1, new
        )
        truth = np.exp(-np.exp(-0.15 * new.sum(1)))
        covered.append((lower < truth) & (truth < upper))
    assert np.mean(covered) > 0.88


def test_a_table_of_pure_noise_gives_nearly_one_curve(model):
    errors = []
    for rng in map(np.random.default_rng, range(3)):
        fitted = fit(model, rng.normal(size=(250, 150)), rng.exponential(size=250), 3)
        errors.append(np.std(fitted.sf(1, rng.normal(size=(100, 150)).clip(-2, 2))))
    assert np.median(errors) < 0.04


def test_a_trend_is_continued_past_the_data_with_a_wider_band(model):
    rng = np.random.default_rng(0)
    age, asked = rng.uniform(40, 80, 2000), np.array([79.0, 88])
    fitted = fit(model, age, rng.exponential(np.exp((80 - age) / 12)), 4)
    lower, upper = fitted.interval("sf", 0.6, asked)
    truth = np.exp(-0.6 * np.exp((asked - 80) / 12))
    assert ((lower < truth) & (truth < upper)).all()
    assert fitted.sf(0.6, 88) < fitted.sf(0.6, 80) - 0.1
    assert np.diff(upper - lower) > 0


def test_two_rows_at_an_edge_do_not_make_a_curve_of_their_own(model):
    rng = np.random.default_rng(0)
    nodes, time = np.append([0, 0], rng.geometric(0.3, 600)), rng.exponential(3, 602)
    time[:2] = 0.1, 0.2
    assert fit(model, nodes, time, 5).sf(1, 0) == pytest.approx(np.exp(-1 / 3), abs=0.08)


def test_a_small_group_far_from_the_rest_is_fitted(model):
    rng = np.random.default_rng(0)
    dose = np.append(rng.uniform(0, 2, 900), np.full(60, 1000))
    fitted = fit(model, dose, 10 + np.minimum(dose, 2) + 3 * (dose > 2) + rng.normal(0, 0.5, 960))
    assert_allclose(fitted.quantile(0.5, np.array([0.5, 1.5, 1000])), [10.5, 11.5, 15], atol=0.2)


def test_modes_that_trade_weight_are_followed_and_the_valleys_stay_empty(model):
    rng = np.random.default_rng(0)
    x = rng.random(4000)
    mode = (rng.random(4000) < 0.7) * (1 + (rng.random(4000) < 0.2 + 0.6 * x))
    fitted = fit(model, x, rng.normal(10 + 10 * mode, 0.5))
    found = fitted.sf(np.array([15, 25]), np.array([[0.1], [0.9]]))
    assert_allclose(found, [[0.7, 0.7 * 0.26], [0.7, 0.7 * 0.74]], atol=0.06)
    assert fitted.pdf(np.array([15, 25]), 0.5).max() < 1e-3 * stats.norm.pdf(0, scale=0.5)


def test_survival_bands_never_rise(model):
    rng = np.random.default_rng(0)
    x = rng.random(150)
    fitted = fit(model, x, 20 + 5 * np.sin(9 * x) + rng.normal(0, 0.05 + 3 * x**2))
    for end in fitted.interval("sf", np.linspace(8, 32, 300), np.linspace(0.05, 0.95, 7)[:, None]):
        assert np.diff(end).max() < 1e-9
