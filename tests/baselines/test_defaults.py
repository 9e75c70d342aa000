"""With nothing set, the kernel estimators are right on awkward data."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import find_peaks

import cdcompare as cdc
from cdcompare.io.datasets import geyser
from cdcompare_baselines import Eta2, NadarayaWatson, eta2_hazard

DENSITIES, HAZARDS = ["nadaraya_watson", "eta1", "eta2"], ["eta1_hazard", "eta2_hazard"]
every_model = pytest.mark.parametrize("model", DENSITIES + HAZARDS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(model, **columns):
    return cdc.estimator(model).fit(cdc.Sample(**columns))


def test_cross_validation_finds_the_bandwidth_that_is_best_for_a_normal_law(rng):
    chosen = [fit("eta2", y=rng.normal(size=2000)).bandwidths[0] for _ in range(8)]
    assert np.mean(chosen) == pytest.approx(1.06 * 2000**-0.2, rel=0.25)


def test_cross_validation_beats_the_rule_of_thumb_on_a_moving_mode(rng):
    x, y = rng.random(1000), np.linspace(-4, 4, 81)
    sample = cdc.Sample(x=x, y=rng.normal(2 * np.sin(9 * x), 0.4))
    at = np.linspace(0.1, 0.9, 17)[:, None]
    truth = stats.norm.pdf(y, 2 * np.sin(9 * at), 0.4)
    tuned, rule = (
        np.mean((NadarayaWatson(bandwidth=h).fit(sample).pdf(y, at) - truth) ** 2)
        for h in (None, "reference")
    )
    assert tuned < rule / 3


@pytest.mark.parametrize("decimals", [12, 2])
@pytest.mark.parametrize("covariates", [1, 2])
def test_copied_rows_do_not_shrink_the_bandwidths(rng, decimals, covariates):
    x = rng.random((300, covariates))
    y = rng.normal(3 + 2 * x[:, 0], 0.6).round(decimals)
    once = fit("eta2", x=x, y=y).bandwidths
    for rows in (np.tile(np.arange(300), 2), rng.integers(300, size=300)):
        again = fit("eta2", x=x[rows], y=y[rows]).bandwidths
        assert (again[0], again[-1]) == pytest.approx((once[0], once[-1]), rel=0.5)


def test_an_irrelevant_covariate_is_smoothed_away(rng):
    x = {"signal": rng.random(800), "noise": rng.random(800), "arm": rng.choice([*"ab"], 800)}
    facts = fit("eta2", x=x, y=rng.normal(4 * x["signal"])).facts()
    assert facts["bandwidth_x_signal"] < 0.15 < 0.3 < facts["bandwidth_x_noise"]
    assert facts["bandwidth_x_arm"] > 0.3


@every_model
def test_a_constant_hazard_is_followed_to_the_edge(model):
    fitted = fit(model, y=stats.expon.ppf(np.arange(0.5, 1000) / 1000))
    np.testing.assert_allclose(fitted.hazard([0, 0.2, 1]), 1, atol=0.1)


def test_without_the_correction_half_is_lost_at_an_edge():
    sample = cdc.Sample(y=stats.expon.ppf(np.arange(0.5, 1000) / 1000))
    fitted = eta2_hazard(bandwidth=0.2, boundary=None).fit(sample)
    assert fitted.hazard(0) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_the_correction_follows_a_line_at_both_edges(kernel):
    # The hazard is 1 + t, and follow-up ends at 1.
    times = np.sqrt(1 + 2 * stats.expon.ppf(np.arange(0.5, 5000) / 5000)) - 1
    sample, y = cdc.Sample(y=np.minimum(times, 1), event=times < 1), np.linspace(0, 1, 11)
    fitted = eta2_hazard(bandwidth=0.2, kernel=kernel).fit(sample)
    np.testing.assert_allclose(fitted.hazard(y), 1 + y, atol=0.01)


@pytest.mark.parametrize("h", [0.01, 0.3, 5])
def test_the_correction_keeps_the_mass_on_an_edge(h):
    sample = cdc.Sample(y=[0] * 10 + [4] * 30, event=[1] * 10 + [0] * 30)
    assert Eta2(bandwidth=h).fit(sample).mass_beyond() == pytest.approx(0.75, abs=1e-3)


@every_model
@pytest.mark.parametrize("law", [stats.cauchy(), stats.lognorm(2)], ids=["Cauchy", "log-normal"])
def test_long_tails_leave_the_bulk_sharp_and_the_tail_covered(model, law, rng):
    fitted = fit(model, x=rng.random(3000), y=law.rvs(3000, random_state=rng))
    y = law.ppf([0.3, 0.5, 0.8, 0.95, 0.99])
    np.testing.assert_allclose(fitted.cdf(y, 0.5), law.cdf(y), atol=0.04)
    np.testing.assert_allclose(np.log(fitted.pdf(y, 0.5)), law.logpdf(y), atol=1.2)


@every_model
def test_outlying_values_on_both_sides_are_reported_as_mass_outside(model, rng):
    fitted = fit(model, y=np.append(rng.normal(size=97), [-1e6, 1e6, 1e6]))
    assert fitted.mass_below() == pytest.approx(0.01)
    assert fitted.mass_beyond() == pytest.approx(0.02, abs=0.006)
    assert fitted.pdf(0) == pytest.approx(0.4, abs=0.12)


@every_model
def test_rounding_and_heaps_do_not_collapse_the_bandwidth(model, rng):
    y = rng.gamma(4, 10, 2000)
    plain = fit(model, y=y).bandwidths[0]
    assert fit(model, y=np.round(y / 12) * 12).bandwidths[0] >= 12
    heaped = np.where(rng.random(2000) < 0.25, np.round(y, -1), np.round(y, 1))
    assert fit(model, y=heaped).bandwidths[0] > plain / 2


@pytest.mark.parametrize("model", [*DENSITIES, "eta2_hazard"])
def test_the_geyser_has_one_mode_after_short_waits_and_two_after_long_ones(model):
    density = cdc.estimator(model).fit(geyser()).pdf(np.linspace(1, 5.5, 200), [[50], [85]])
    modes = [find_peaks(row, prominence=0.2 * row.max())[0].size for row in density]
    assert modes == [1, 2]


@every_model
def test_follow_up_that_shortens_with_x_does_not_bias_survival(model, rng):
    x, time = rng.random(4000), rng.exponential(1, 4000)
    limit = rng.uniform(0.5, 1, 4000) * np.exp(3 - 3 * x)
    fitted = fit(model, x=x, y=np.minimum(time, limit), event=time <= limit)
    np.testing.assert_allclose(fitted.sf(0.5, [0.1, 0.5, 0.9]), np.exp(-0.5), atol=0.05)


@every_model
def test_survival_keeps_to_kaplan_meier_in_each_third_of_x(model, rng):
    x = rng.lognormal(size=1500)
    time = np.where(rng.random(1500) < 0.1, 0.03, 1 / (0.2 + x)) * rng.exponential(size=1500)
    sample = cdc.Sample(x=x, y=np.minimum(time, 3), event=time < 3)
    fitted = cdc.estimator(model).fit(sample)
    for rows in np.array_split(np.argsort(x), 3):
        third = sample.take(rows)
        curve, y = cdc.kaplan_meier(third), np.quantile(third.y[third.event], [0.25, 0.5, 0.75])
        gaps = fitted.sf(y, third.x[:, None]).mean(axis=0) - curve(y)
        assert (np.abs(gaps) < 3 * curve.standard_error(y)).all()


@pytest.mark.parametrize("model", HAZARDS)
def test_delayed_entry_recovers_the_law_of_the_whole_population(model, rng):
    time, entry = rng.weibull(2, 4000), rng.uniform(-0.3, 1, 4000).clip(0)
    fitted = fit(model, y=time[time > entry], entry=entry[time > entry])
    y = np.array([0.4, 0.8, 1.3])
    np.testing.assert_allclose(fitted.sf(y), np.exp(-(y**2)), atol=0.03)


def test_a_death_among_the_first_to_enter_does_not_take_the_mass(rng):
    entry = np.append(1, rng.uniform(2, 3, 999))
    fitted = fit(
        "eta2_hazard", y=np.append(1.5, entry[1:] + rng.exponential(size=999)), entry=entry
    )
    assert fitted.sf(1.7) > 0.75


@pytest.mark.parametrize("target", ["density", "hazard"])
def test_bands_cover(target, rng):
    law, at, y = stats.weibull_min(2), np.array([[0.3], [0.7]]), np.linspace(0.2, 1.6, 8)
    truth = {"pdf": law.pdf(y / (1 + at)) / (1 + at), "sf": law.sf(y / (1 + at))}
    truth["hazard"] = truth["pdf"] / truth["sf"]
    covered = []
    for _ in range(12):
        x, limit = rng.random(400), rng.exponential(4, 400)
        time = (1 + x) * law.rvs(400, random_state=rng)
        sample = cdc.Sample(x=x, y=np.minimum(time, limit), event=time <= limit)
        bands = Eta2(target=target).fit(sample).intervals(list(truth), y, at, 0.9, replicates=40)
        covered.append([(bands[q][0] < truth[q]) & (truth[q] < bands[q][1]) for q in truth])
    coverage = np.mean(covered, axis=(0, 2, 3))
    assert ((coverage > 0.84) & (coverage < 0.99)).all()


def test_only_the_target_of_eta2_has_an_analytic_band(rng):
    fits = {model: fit(model, y=rng.random(50)) for model in DENSITIES + HAZARDS}
    analytic = {
        (model, quantity)
        for model, fitted in fits.items()
        for quantity in ("pdf", "sf", "hazard")
        if fitted.band_kind(quantity) == "analytic"
    }
    assert analytic == {("eta2", "pdf"), ("eta2_hazard", "hazard")}
    with pytest.raises(ValueError, match="Only Eta2"):
        fits["eta1"].standard_error(0.5)


def test_the_effective_sample_size_is_kishs(rng):
    sample = cdc.Sample(x=rng.random(4000), y=rng.random(4000))
    facts = NadarayaWatson(bandwidth=(0.02, 0.1)).fit(sample).facts()
    expected = 4000 * 0.02 * 2 * np.sqrt(np.pi)
    assert facts == {
        "bandwidth_x": 0.02,
        "bandwidth_y": 0.1,
        "effective_sample_size": pytest.approx(expected, rel=0.06),
    }


def test_a_value_does_not_depend_on_what_else_is_asked(rng):
    x, y = rng.random(500), rng.random(500)
    fitted = fit("eta2", x=x, y=y)
    assert fitted.pdf(y[0], x[0]) == fitted.pdf(y, x)[0]


def test_a_few_rows_and_a_large_table_agree_within_the_binning_error(rng):
    x = rng.random(2000)
    made = fit("nadaraya_watson", x=x, y=rng.normal(3 * np.sin(9 * x), 0.4))
    y, at = np.linspace(-4, 4, 81), np.linspace(0, 1, 400)[:, None]
    whole = made.pdf(y, at)
    for part in (slice(0, None, 10), slice(3, None, 10)):
        np.testing.assert_allclose(made.pdf(y, at[part]), whole[part], atol=1e-3 * whole.max())
