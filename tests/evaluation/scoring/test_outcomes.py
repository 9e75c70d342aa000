"""The scores of each kind of outcome, against the likelihood written out."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

import cdcompare as cdc
from known_laws import Exponential, exponential_cohort

N = 2000
# The defence moves each row's score by about a thousandth.
CLOSE = {"atol": 0.02}


def law(x):
    return stats.weibull_min(1.5, scale=2 * np.exp(x))


def truth(_):
    return law


truth.capabilities = cdc.Capabilities(entry=True, intervals=True, weights=True, min_rows=2)


def draw(seed=0, n=N):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return rng, x, law(x).rvs(random_state=rng)


def scored(data, model=truth, **options):
    scores = cdc.cross_validate(data, {"m": model}, folds=2, **options).squeeze("model")
    return scores, (~scores["past_horizon"] & (scores["pit_lower"] < 0.99)).to_numpy()


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    ("rounding", "record", "start"),
    [("up", np.ceil, -1), ("down", np.floor, 0), ("nearest", np.round, -0.5)],
)
def test_a_rounded_value_scores_the_mass_of_its_own_cell(rounding, record, start, declared):
    _, x, time = draw()
    y = record(time)
    data = cdc.Sample(x=x, y=y, **({"rounding": rounding, "step": 1} if declared else {}))
    scores, rows = scored(data)
    left, right = np.maximum(y + start, 0), y + start + 1
    width = right - left if declared else y + 0.5 - np.maximum(y - 0.5, 0)
    expected = np.log((law(x).cdf(right) - law(x).cdf(left)) / width)
    assert_allclose(scores["log_score"][rows], expected[rows], **CLOSE)
    assert cdc.calibration(scores)["pit_p"].min() > 0.01


@pytest.mark.parametrize("knows_the_heap", [True, False])
def test_exact_zeros_score_their_chance_and_the_rest_their_density(knows_the_heap):
    rng, x, time = draw()
    y = np.where(rng.random(N) < 0.7, 0, time)
    whole = SimpleNamespace(
        pdf=lambda y, x: 0.3 * law(x).pdf(y), cdf=lambda y, x: 0.7 + 0.3 * law(x).cdf(y)
    )
    scores, rows = scored(cdc.Sample(x=x, y=y), (lambda _: whole) if knows_the_heap else truth)
    expected = np.log(np.where(y == 0, 0.7, 0.3 * law(x).pdf(time)))
    assert_allclose(scores["log_score"][rows], expected[rows], atol=0.02 if knows_the_heap else 0.1)
    assert cdc.calibration(scores)["pit_p"].min() > 0.01


def test_a_floor_and_a_cap_own_the_mass_past_them():
    _, x, time = draw()
    y = np.clip(time, 1, 5)
    scores, _ = scored(cdc.Sample(x=x, y=y))
    expected = np.select([y == 1, y == 5], [law(x).cdf(1), law(x).sf(5)], law(x).pdf(y))
    assert_allclose(scores["log_score"], np.log(expected), **CLOSE)


def test_an_interval_scores_its_mass_and_overlapping_ones_have_no_brier_score():
    rng, x, time = draw()
    visits = np.cumsum(rng.uniform(0.3, 1.5, (N, 6)), axis=1)
    left = np.where(visits < time[:, None], visits, 0).max(axis=1)
    right = np.where(visits >= time[:, None], visits, np.inf).min(axis=1)
    data = cdc.Sample(x=x, left=left, right=right)
    scores, rows = scored(data)
    expected = np.log(law(x).sf(left) - law(x).sf(right))
    assert_allclose(scores["log_score"][rows], expected[rows], **CLOSE)
    assert cdc.calibration(scores)["pit_p"].min() > 0.01
    assert scores["brier"].isnull().all()
    with pytest.raises(ValueError, match="state then is unknown"):
        scored(data, at=2)


@pytest.mark.parametrize("kind", ["detection limit", "shared visits"])
def test_the_brier_score_uses_the_times_at_which_every_state_is_known(kind):
    _, x, time = draw()
    left, right = np.where(time < 1, -np.inf, time), np.maximum(time, 1)
    if kind == "shared visits":
        left, right = np.minimum(np.floor(time), 5), np.where(time > 5, np.inf, np.ceil(time))
    scores, _ = scored(cdc.Sample(x=x, left=left, right=right))
    times = scores["brier_times"].to_numpy()
    assert times[:2].tolist() == pytest.approx([0, 1])
    errors = ((time[:, None] > times) - law(x[:, None]).sf(times)) ** 2
    assert_allclose(scores["brier"], np.trapezoid(errors, times) / np.ptp(times), atol=1e-6)


def competing(rounded=False):
    rng = np.random.default_rng(0)
    x = rng.random(N)
    times = rng.exponential(np.stack([np.full(N, 6.0), np.exp(-x), np.full(N, 2.0)]))
    y = np.ceil(4 * times.min(axis=0)) / 4 if rounded else times.min(axis=0)
    return cdc.Sample(x=x, y=y, event=times.argmin(axis=0), event_value=1, competing=2)


@pytest.mark.parametrize("rounded", [False, True])
def test_the_score_counts_the_cause(rounded):
    data = competing(rounded)
    fit, cause = cdc.SplineHazard().fit(data), data.outcome.cause
    scores = cdc.score(fit, data).squeeze("model")
    y, x = data.y, data.x
    if rounded:
        own = [4 * (fit.incidence(y, x, c) - fit.incidence(y - 0.25, x, c)) for c in (1, 2)]
    else:
        own = [fit.cause_specific[c].hazard(y, x) * fit.sf(y, x) for c in (1, 2)]
    expected = np.log(np.select([cause == 0, cause == 1], own, fit.sf(y, x)))
    assert_allclose(scores["log_score"][y < 1.5], expected[y < 1.5], **CLOSE)
    times = scores["brier_times"].to_numpy()
    chances = [fit.sf(times, x[:, None])] + [fit.incidence(times, x[:, None], c) for c in (1, 2)]
    expected = np.trapezoid(np.nanmean(1 - np.sum(np.square(chances), 0), 0) / 2, times)
    assert scores["brier"].mean() == pytest.approx(expected / np.ptp(times), rel=0.06)


def test_folds_are_stratified_by_cause():
    data = competing()
    fold = cdc.cross_validate(data, truth, folds=7)["fold"].to_numpy()
    for cause in (-1, 0, 1):
        assert np.ptp(np.bincount(fold[data.outcome.cause == cause])) <= 1


def test_weights_undo_biased_sampling_in_every_score():
    rng, x, time = draw(n=20_000)
    end = rng.exponential(6, x.size)
    rows = {"x": x, "y": np.minimum(time, end), "event": time <= end}
    chance = np.where(rows["event"] & (time < 2), 1, 0.25)
    kept = rng.random(x.size) < chance
    biased = {name: column[kept] for name, column in rows.items()}
    whole, weighted, scaled = (
        scored(data, at=2)[0]
        for data in (
            cdc.Sample(**rows),
            cdc.Sample(**biased, weights=1 / chance[kept]),
            cdc.Sample(**biased, weights=1e3 / chance[kept]),
        )
    )
    for scores in (whole, weighted, scaled):
        # The windows end at different times, where the score is already close to 0.
        scores["brier"] *= np.ptp(scores["brier_times"].to_numpy())
    for name in ("log_score", "brier", "auc", "concordance", "brier_at", "observed_over_expected"):
        assert weighted[name].mean() == pytest.approx(whole[name].mean().item(), rel=0.04)
        assert_allclose(scaled[name], weighted[name], atol=1e-9)
    assert cdc.calibration(weighted)["pit_p"].min() > 0.01
    assert cdc.calibration(scored(cdc.Sample(**biased))[0])["pit_p"].max() < 1e-6


def test_clusters_stay_together_and_copies_add_no_precision():
    _, x, time = draw(n=300)
    models = {"truth": truth, "flat": lambda _: stats.expon(scale=3)}
    once = cdc.cross_validate(cdc.Sample(x=x, y=time), models, folds=3)
    # Copies that are not quite ties, which would be a grid.
    rows = np.repeat(np.arange(300), 4)
    y = time[rows] * np.random.default_rng(0).uniform(0.99, 1.01, rows.size)
    copied = cdc.cross_validate(cdc.Sample(x=x[rows], y=y, cluster=rows), models, folds=3)
    assert (np.ptp(copied["fold"].to_numpy().reshape(-1, 4), axis=1) == 0).all()
    kept = ["elpd", "se", "elpd_diff", "dse"]
    assert_allclose(cdc.rank(copied)[kept], 4 * cdc.rank(once)[kept], rtol=0.02)
    margins = [cdc.calibration(scores)["pit_margin"] for scores in (copied, once)]
    assert_allclose(*margins, rtol=0.03)


@pytest.mark.parametrize("declared", [False, True])
def test_two_equal_models_seldom_differ_by_two_errors_across_centres(declared):
    models = {"low": lambda _: stats.norm(-0.5, 1.5), "high": lambda _: stats.norm(0.5, 1.5)}
    centre, apart = np.repeat(np.arange(6), 30), []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = rng.normal(rng.normal(size=6)[centre])
        data = cdc.Sample(y=y, cluster=centre if declared else None)
        worse = cdc.rank(cdc.cross_validate(data, models, 2 if declared else centre)).iloc[1]
        apart.append(-worse["elpd_diff"] > 2 * worse["dse"])
    assert sum(apart) <= 4


def test_rows_with_gaps_are_scored_and_have_a_band_of_their_own():
    rng, x, time = draw(n=300)
    gaps = rng.random((2, 300)) < 0.2
    arm = np.where(gaps[1], None, rng.choice(["a", "b"], 300))
    table = pd.DataFrame({"dose": np.where(gaps[0], np.nan, x), "arm": arm})
    data = cdc.Sample(x=table, y=np.minimum(time, 5), event=time < 5)
    scores = cdc.cross_validate(data, "spline_hazard", folds=2)
    assert np.isfinite(scores[["log_score", "brier"]].to_dataarray()).all()
    rows = cdc.calibration(scores)["rows"]
    assert rows.sel(band="dose missing") == gaps[0].sum()
    assert rows[1:].sum() == 300


def test_a_splitter_makes_the_folds():
    data, sizes = exponential_cohort(90), []
    by_splitter = cdc.cross_validate(data, Exponential(), folds=KFold(3))
    by_label = cdc.cross_validate(data, Exponential(), folds=np.arange(90) // 30)
    assert by_splitter.equals(by_label)
    forward = cdc.cross_validate(
        data, lambda sample: sizes.append(sample.n) or stats.expon(), folds=TimeSeriesSplit(2)
    )
    assert sizes == [90, 30, 60]
    assert_array_equal(forward["left_out"], np.arange(90) < 30)
    with pytest.raises(ValueError, match="hold a row out twice"):
        cdc.cross_validate(data, Exponential(), folds=ShuffleSplit(5, test_size=0.5))


def test_given_folds_may_not_split_a_cluster():
    data = exponential_cohort(90)
    data = cdc.Sample(x=data.x, y=data.y, event=data.event, cluster=np.arange(90) % 9)
    fold = cdc.cross_validate(data, Exponential(), folds=GroupKFold(3))["fold"].to_numpy()
    assert (np.ptp(fold.reshape(10, 9), axis=0) == 0).all()
    with pytest.raises(ValueError, match="split a cluster"):
        cdc.cross_validate(data, Exponential(), folds=KFold(3))


def test_fold_labels_pair_by_index():
    data = exponential_cohort(60)
    sites = pd.Series(np.arange(60) // 20)
    data = cdc.Sample(y=pd.Series(data.y), event=data.event)
    assert_array_equal(cdc.cross_validate(data, Exponential(), sites[::-1])["fold"], sites)


def small(kind):
    rng, x, time = draw(n=400)
    y = np.floor(time) if kind == "whole numbers" else time * (rng.random(400) < 0.6)
    return competing().take(np.arange(400)) if kind == "causes" else cdc.Sample(x=x, y=y)


@pytest.mark.parametrize("kind", ["whole numbers", "zeros", "causes"])
def test_a_loaded_fit_scores_as_the_original_does(kind, tmp_path):
    data = small(kind)
    fit = cdc.SplineHazard().fit(data.take(np.arange(300)))
    cdc.save(fit, tmp_path / "model.nc")
    fits = {"original": fit, "loaded": cdc.load(tmp_path / "model.nc")}
    scores = cdc.score(fits, data.take(np.arange(300, 400)), at=1)
    assert not scores["defended"].any()
    for name in ("log_score", "brier", "risk"):
        assert_allclose(scores[name].sel(model="loaded"), scores[name].sel(model="original"))


@pytest.mark.parametrize("kind", ["whole numbers", "zeros", "causes"])
def test_a_stack_is_the_mixture_of_its_parts_for_the_recorded_value(kind):
    data = small(kind)
    stack = cdc.Stack(["spline_hazard", "projection"], {"spline_hazard": 3, "projection": 1})
    fit, at = stack.fit(data), np.array([0.0, 0.3, 1.0])

    def mixed(name, *arguments):
        return sum(w * getattr(fit.fits[m], name)(*arguments) for m, w in fit.weights.items())

    for name in ("sf", "pdf", "incidence"):
        assert_allclose(getattr(fit, name)(at, 0.5), mixed(name, at, 0.5), atol=1e-9)
    assert fit.rmst(1.0, 0.5) == pytest.approx(mixed("rmst", 1.0, 0.5), rel=0.01)
    if kind != "causes":
        assert fit.mean(0.5) == pytest.approx(mixed("mean", 0.5), rel=0.01)
        assert fit.quantile(fit.cdf(0, 0.5) / 2, 0.5) == 0
    if kind == "zeros":
        assert fit.point_masses(0.5) == pytest.approx({0: mixed("cdf", 0, 0.5)})
    scores = cdc.score({"stack": fit, **fit.fits}, data)["log_score"]
    assert_allclose(np.exp(scores[:, 0]), np.exp(scores[:, 1:].values) @ [0.75, 0.25], rtol=0.01)
