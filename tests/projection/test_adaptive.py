"""The default estimator on samples whose truth is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import cdcompare as cdc
from cdcompare.censoring.weights import censoring_weights
from cdcompare.io.datasets import geyser

PROJECTION = cdc.AdaptiveProjection()
X = np.linspace(0.05, 0.95, 10)[:, None]


def shifted(x):
    return [stats.norm(5 + 2 * x)]


def weibull(x):
    return [stats.weibull_min(1.6, scale=6 * np.exp(-x))]


def forked(x):
    return [stats.norm(6 - 3 * x, 0.7), stats.norm(6 + 3 * x, 0.7)]


def draw(law, n, seed=0, limit=lambda x: stats.expon(scale=15 + 0 * x)):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    parts = [part.rvs(random_state=rng) for part in law(x)]
    y, end = np.choose(rng.integers(len(parts), size=n), parts), limit(x).rvs(random_state=rng)
    return cdc.Sample(x=x, y=np.maximum(np.minimum(y, end), 0), event=y <= end)


def truth(law, quantity, y):
    return np.mean([getattr(part, quantity)(y) for part in law(X)], axis=0)


def error(fit, law, top=10):
    """The squared error over the squared norm of the truth."""
    y = np.linspace(0.1, top, 60)
    density = truth(law, "pdf", y)
    return np.sum((np.nan_to_num(fit.pdf(y, X)) - density) ** 2) / np.sum(density**2)


@pytest.mark.parametrize(("law", "factor"), [(shifted, 4), (weibull, 4), (forked, 1.5)])
def test_it_beats_the_published_estimator(law, factor):
    samples = [draw(law, 500, seed) for seed in range(6)]
    ours, *papers = (
        np.mean([error(method.fit(sample), law) for sample in samples])
        for method in (PROJECTION, *map(PROJECTION.published, ["histogram", "trigonometric"]))
    )
    assert ours < min(papers) / factor


@pytest.mark.parametrize(
    "limit",
    [lambda x: stats.expon(scale=40 * np.exp(-2 * x)), lambda x: stats.uniform(3 - 2 * x, 12)],
)
def test_it_is_consistent_when_censoring_depends_on_x(limit):
    small, large = (PROJECTION.fit(draw(forked, n, limit=limit)) for n in (1500, 60_000))
    assert error(large, forked) < min(error(small, forked) / 5, 0.003)
    assert large.facts()["censoring_weights"] == "by x"


def test_mass_past_the_end_of_follow_up_is_left_there():
    fit = PROJECTION.fit(draw(weibull, 5000, limit=lambda x: stats.uniform(1 + 0 * x, 1)))
    assert_allclose(fit.mass_beyond(X), truth(weibull, "sf", fit.horizon), atol=0.04)
    assert np.isnan(fit.pdf(2.1, 0.5))


def test_exponential_times_have_a_finite_density_at_zero():
    rng = np.random.default_rng(0)
    x = rng.random(3000)
    fit = PROJECTION.fit(cdc.Sample(x=x, y=rng.exponential(np.exp(-x))))
    assert fit.facts()["start"] == "exponential"
    assert_allclose(fit.pdf(0, X), np.exp(X), rtol=0.25)


def test_old_faithful_has_one_mode_after_short_waits_and_two_after_long_ones():
    fit, waits = PROJECTION.fit(geyser()), np.array([[52], [82]])
    # Durations at night were recorded as 2 or 4, and are point masses, so the cdf is binned.
    assert list(fit.point_masses(82)) == [2, 4]
    masses = np.diff(fit.cdf(np.arange(0.75, 6, 0.5), waits))
    assert [signal.find_peaks(m, prominence=0.25 * m.max())[0].size for m in masses] == [1, 2]


def test_each_covariate_gets_its_own_selection(monkeypatch):
    # A mixture of regressions would follow these modes itself, and leave the series nothing to do.
    monkeypatch.setattr("cdcompare.smoothing.choice.FrameChoice.mixed", lambda _: [])
    rng, n = np.random.default_rng(0), 3000
    x = {"noise": rng.random(n), "dose": rng.random(n), "arm": rng.choice(["a", "b", "c"], n)}
    late = rng.random(n) < 0.1 + 0.5 * x["dose"] + 0.3 * (x["arm"] == "b")
    y, end = rng.normal(4 + 4 * late, 0.7), rng.exponential(20, n)
    fit = PROJECTION.fit(cdc.Sample(x=x, y=np.minimum(y, end), event=y <= end))
    query = {"noise": 0.5, "dose": X, "arm": np.array(["a", "b"])}
    assert_allclose(fit.sf(6, query), 0.1 + 0.5 * X + [0, 0.3], atol=0.07)
    used = {name: fit.selection_for(name)["weight"][:, 1:, 1:].sum() for name in x}
    assert used["noise"] < 0.5 < 0.99 < min(used["dose"], used["arm"])
    with pytest.raises(ValueError, match="Did you mean 'dose'"):
        fit.selection_for("does")


def test_the_selection_and_the_weights_are_open_to_inspection():
    sample = draw(forked, 500)
    fit = PROJECTION.fit(sample)
    table = fit.selection
    assert table["criterion"].dims == ("frame", "dimension_x", "dimension_y")
    assert_allclose(table["criterion"], table["contrast"] + table["penalty"])
    by_frame = table["weight"].sum(["dimension_x", "dimension_y"])
    assert by_frame.to_series().to_dict() == pytest.approx(fit.frame_weights)
    assert_allclose(fit.weights, censoring_weights(sample))
    assert not fit.censoring.depends_on_x


def test_bands_cover_at_about_their_level():
    y, hits = np.linspace(1, 9, 12), []
    for law in (shifted, weibull, forked):
        density, survival = truth(law, "pdf", y), truth(law, "sf", y)
        true = {"pdf": density, "sf": survival, "hazard": density / survival}
        central = (survival > 0.05) & (survival < 0.95)
        for seed in range(15):
            bands = PROJECTION.fit(draw(law, 400, seed)).intervals(list(true), y, X)
            inside = [(low <= true[q]) & (true[q] <= high) for q, (low, high) in bands.items()]
            hits.append(np.array(inside)[:, central].mean(axis=1))
    assert_allclose(np.mean(hits, axis=0), 0.95, atol=0.04)


@pytest.mark.parametrize("seed", range(40))
def test_small_awkward_samples_get_a_finite_fit(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([12, 30])
    columns = [rng.lognormal(0, 2, n), rng.permutation(n) % 3, rng.choice(list("abc"), n)]
    responses = [rng.lognormal(0, 3, n), rng.permutation(n) % 3, 1e9 + rng.random(n)]
    x = {f"x{j}": columns[j] for j in rng.permutation(3)[: seed % 4]}
    event = rng.permutation(n) < rng.choice([2, n // 2, n])
    fit = PROJECTION.fit(cdc.Sample(x=x or None, y=responses[seed % 3], event=event))
    y, x = np.clip(fit.data.y, *fit.data.bulk), fit.data.x
    low, high = fit.interval("sf", y, x)
    assert np.isfinite(fit.pdf(y, x)).all()
    assert ((low <= fit.sf(y, x)) & (fit.sf(y, x) <= high)).all()


def test_delayed_entry_is_refused_by_name():
    with pytest.raises(ValueError, match="projection cannot use delayed entry"):
        PROJECTION.fit(cdc.Sample(y=np.arange(2.0, 22), entry=np.ones(20)))


def test_the_search_stops_early_only_where_a_start_fits():
    def tried(law, n):
        return set(PROJECTION.fit(draw(law, n)).frame_weights)

    assert "plain of log y" not in tried(shifted, 3000)
    assert "2 modes of y" in tried(forked, 300) & tried(forked, 3000)
    assert "plain of log y" in tried(lambda x: [stats.uniform(2 + x, 4)], 3000)


@pytest.mark.parametrize("seed", range(3))
def test_a_slight_change_of_scale_is_not_lost_by_stopping_early(seed):
    def narrowing(x):
        return [stats.norm(8 + 2 * x, 1.1 - 0.2 * x)]

    fit = PROJECTION.fit(draw(narrowing, 8000, seed))
    assert fit.facts()["frame"].startswith("location-scale")
    assert error(fit, narrowing, top=13) < 2e-3
