"""Fits against known laws. `distance` is the L1 error, which is 2 for a useless estimate."""

import lifelines
import numpy as np
import pytest
from scipy import stats

import cdcompare as cdc
from cdcompare.smoothing.average import FrameAverage
from cdcompare.smoothing.choice import FrameChoice
from cdcompare.smoothing.rows import Rows
from cdcompare.spline_hazard.model import Candidate

LEVELS = (np.arange(50) + 0.5) / 50


def draw(law, x, seed=0, censoring=3.0):
    rng = np.random.default_rng(seed)
    y = law(x).rvs(random_state=rng)
    limit = rng.exponential(censoring * np.median(y), y.size)
    return cdc.Sample(x=x, y=np.minimum(y, limit), event=y <= limit)


def distance(fit, law, x):
    y = law(x).ppf(LEVELS)
    return np.nanmean(np.abs(fit.pdf(y, x) / law(x).pdf(y) - 1))


LAWS = {
    "weibull": lambda x: stats.weibull_min(1.5, scale=np.exp(x)),
    "falling hazard": lambda x: stats.weibull_min(0.7, scale=1 + x),
    "wavy location": lambda x: stats.norm(10 + 2 * np.sin(7 * x)),
    "growing spread": lambda x: stats.norm(30, np.exp(1.5 * x)),
    "crossing hazards": lambda x: stats.weibull_min(1 + 2 * x),
    "strong signal": lambda x: stats.norm(50 + 1000 * x),
    "far from zero": lambda x: stats.norm(1e6 + x, 0.3),
}


@pytest.mark.parametrize("name", LAWS)
def test_it_recovers_the_law(name):
    sample = draw(LAWS[name], np.random.default_rng(1).random(3000))
    fit = cdc.SplineHazard().fit(sample)
    assert distance(fit, LAWS[name], LEVELS[::5, None]) < 0.1
    assert sum(fit.frame_weights.values()) == pytest.approx(1)


@pytest.mark.parametrize("law", [stats.lognorm(3), stats.weibull_min(0.3)], ids=["log", "weibull"])
@pytest.mark.parametrize("seed", range(6))
def test_a_frame_that_cannot_resolve_the_data_gets_no_weight(law, seed):
    rng = np.random.default_rng(seed)
    fit = cdc.SplineHazard().fit(cdc.Sample(x=rng.random(300), y=law.rvs(300, random_state=rng)))
    quantiles = np.quantile(fit.data.y, LEVELS[:45])
    np.testing.assert_allclose(fit.cdf(quantiles, 0.5), LEVELS[:45], atol=0.06)


def test_a_mixture_is_the_mean_of_its_parts_even_if_one_soars_at_zero():
    sample = cdc.Sample(y=stats.gamma(0.5).ppf((np.arange(1000) + 0.5) / 1000))
    rows = Rows.of(sample)
    choice = FrameChoice(rows)
    parts = [Candidate(frame, rows, rows).fitted().part for frame in choice.plain()]
    on_y, on_log, mixed = (
        FrameAverage(sample, None, choice, parts, np.array(weights)).cdf(LEVELS)
        for weights in ([1.0, 0.0], [0.0, 1.0], [0.6, 0.4])
    )
    np.testing.assert_allclose(mixed, 0.6 * on_y + 0.4 * on_log, atol=0.01)


def test_the_error_keeps_falling_past_the_thinned_pilot():
    law, x = LAWS["wavy location"], np.random.default_rng(1).random(160_000)
    small, large = (cdc.SplineHazard().fit(draw(law, x[:n])) for n in (5000, 160_000))
    assert distance(large, law, LEVELS[:, None]) < distance(small, law, LEVELS[:, None]) / 2.5


def test_it_finds_a_hazard_that_no_standard_law_has():
    rng = np.random.default_rng(2)
    grid = np.linspace(0, 12, 5000)
    y = np.interp(rng.exponential(size=20_000), grid + 0.15 * (1 - np.cos(4 * grid)), grid)
    at = np.linspace(0.1, 2.5, 25)
    hazard = cdc.SplineHazard().fit(cdc.Sample(y=y)).hazard(at)
    np.testing.assert_allclose(hazard, 1 + 0.6 * np.sin(4 * at), rtol=0.15)


def several(x):
    return stats.weibull_min(1 + 1.5 * x[..., 0], scale=np.exp(np.sin(3 * x[..., 1])))


def test_effects_that_vary_with_time_are_found_and_noise_is_shrunk_away():
    x = np.random.default_rng(3).random((3000, 7))
    fit = cdc.SplineHazard().fit(draw(several, x))
    queries = x[:40, None]
    assert distance(fit, several, queries) < 0.1
    assert (
        distance(fit, several, queries)
        < distance(cdc.estimator("weibull_aft").fit(draw(several, x)), several, queries) / 2
    )
    shuffled = np.concatenate([queries[..., :2], queries[::-1, :, 2:]], axis=-1)
    assert np.abs(fit.sf(2.0, queries) - fit.sf(2.0, shuffled)).mean() < 0.01


def test_binning_batch_by_batch_gives_the_fit_of_one_table(monkeypatch):
    x = np.random.default_rng(3).random((20_000, 2))
    sample, y = draw(several, x), np.linspace(0.2, 4, 20)
    whole = cdc.SplineHazard().fit(sample)
    monkeypatch.setattr("cdcompare.spline_hazard.estimator._LONGEST_TABLE", 2500)
    batched = cdc.SplineHazard().fit(sample)
    low, high = whole.interval("sf", y, x[:40, None])
    gap = np.abs(batched.sf(y, x[:40, None]) - whole.sf(y, x[:40, None]))
    assert gap.mean() < 0.1 * (high - low).mean()
    assert np.diff(batched.interval("sf", y, x[:40, None]), axis=0).mean() == pytest.approx(
        (high - low).mean(), rel=0.2
    )


def test_delayed_entry_gives_the_law_before_truncation():
    rng = np.random.default_rng(4)
    y, entry = rng.weibull(2, 4000), rng.uniform(-0.3, 1.2, 4000).clip(0)
    y, entry = y[y > entry], entry[y > entry]
    fit, at = cdc.SplineHazard().fit(cdc.Sample(y=y, entry=entry)), np.array([0.4, 0.8, 1.2, 1.6])
    curve = lifelines.KaplanMeierFitter().fit(y, entry=entry).survival_function_at_times(at)
    np.testing.assert_allclose(fit.sf(at), curve, atol=0.02)
    np.testing.assert_allclose(fit.sf(at), np.exp(-(at**2)), atol=0.03)


def test_on_a_constant_hazard_the_band_is_about_as_wide_as_the_exponential_models():
    y = stats.expon.ppf((np.arange(2000) + 0.5) / 2000)
    low, high = cdc.SplineHazard().fit(cdc.Sample(y=y)).interval("sf", 1.0)
    exact = np.exp(-np.exp(np.array([1.96, -1.96]) / np.sqrt(2000)))
    greenwood = 2 * 1.96 * np.sqrt(np.exp(-1) * (1 - np.exp(-1)) / 2000)
    assert 0.95 * np.ptp(exact) < high - low < greenwood


@pytest.mark.parametrize("quantity", ["sf", "cdf", "pdf", "hazard"])
def test_bands_cover(quantity):
    law, x = LAWS["crossing hazards"], LEVELS[5::10, None]
    y = law(x).ppf(LEVELS[5:45:5])
    truth = law(x).pdf(y) / law(x).sf(y) if quantity == "hazard" else getattr(law(x), quantity)(y)
    covered = []
    for seed in range(40):
        fit = cdc.SplineHazard().fit(draw(law, np.random.default_rng(100 + seed).random(300), seed))
        low, high = fit.interval(quantity, y, x)
        covered.append((low <= truth) & (truth <= high))
    assert 0.88 < np.mean(covered) < 0.995


def test_the_density_is_continuous_up_to_the_horizon():
    rng = np.random.default_rng(5)
    x, y = rng.random(500), rng.exponential(3, 500)
    fit = cdc.SplineHazard().fit(cdc.Sample(x=x, y=np.minimum(y, 2), event=y < 2))
    np.testing.assert_allclose(fit.pdf(2.0, LEVELS), fit.pdf(1.999, LEVELS), rtol=0.01)


def test_a_heap_at_zero_is_spread_over_its_rounding_cell():
    y = np.append(np.zeros(100), np.random.default_rng(6).exponential(300, 2000).round())
    fit = cdc.SplineHazard().fit(cdc.Sample(y=y, event=np.ones(y.size)))
    assert fit.pdf(0.0) < 3 * np.mean(y == 0) / 0.5
    assert fit.cdf(2.5) == pytest.approx(np.mean(y <= 2), abs=0.015)
