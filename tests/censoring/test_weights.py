"""The test of dependence, and the weights that follow from it."""

import numpy as np
import pytest
from lifelines.statistics import multivariate_logrank_test
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc
from cdcompare.censoring.dependence import censoring_dependence
from cdcompare.censoring.kaplan_meier import pooled_weights
from cdcompare.censoring.weights import censoring_model, censoring_weights, effective_sample_size

LIMITS = {
    "proportional": lambda x: stats.expon(scale=4 * np.exp(-2 * x)),
    "U-shaped": lambda x: stats.expon(scale=4 * np.exp(-8 * (x - 0.5) ** 2)),
    "crossing": lambda x: stats.weibull_min(0.5 + 2.5 * x, scale=1.2),
    "administrative": lambda x: stats.uniform(2.5 - 2 * x, 0.2),
}


def independent(x):
    return stats.expon(scale=2 + 0 * x)


def draw(n, limit=independent, seed=0, *, kind="numeric"):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    y, end = rng.weibull(1.5, n) * np.exp(-x), limit(x).rvs(random_state=rng)
    if kind == "tied":
        y, end = np.ceil(4 * y), np.ceil(4 * end)
    if kind == "entry":
        entry = rng.uniform(0, 0.3, n)
        x, y, end, entry = (values[y > entry] for values in (x, y, end + entry, entry))
        return cdc.Sample(x=x, y=np.minimum(y, end), event=y <= end, entry=entry)
    others = {"related": x + rng.random(n), "site": rng.choice(list("abc"), n)}
    covariates = {
        "several": {"x": x, **others},
        "levels": np.array(list("abcd"))[(4 * x).astype(int)],
    }
    return cdc.Sample(x=covariates.get(kind, x), y=np.minimum(y, end), event=y <= end)


@pytest.mark.parametrize("kind", ["numeric", "tied", "entry", "levels", "several"])
def test_p_values_are_uniform_when_only_the_events_depend_on_x(kind):
    p = np.array([censoring_dependence(draw(800, seed=s, kind=kind)).p_value for s in range(200)])
    assert stats.kstest(p, "uniform").pvalue > 0.01
    assert (p < 0.05).mean() < 0.1


@pytest.mark.parametrize("name", LIMITS)
def test_dependence_of_any_shape_is_found(name):
    assert censoring_dependence(draw(3000, LIMITS[name])).p_value < 1e-4


def test_with_few_censorings_a_categorical_covariate_gets_the_log_rank_test():
    sample = draw(400, LIMITS["proportional"], kind="levels")
    reference = multivariate_logrank_test(sample.y, sample.x, ~sample.event)
    result = censoring_dependence(sample)
    assert result.df == 3
    assert_allclose(result.statistic, reference.test_statistic, rtol=0.03)


@pytest.mark.parametrize(
    "sample",
    [
        cdc.Sample(x=[1, 2, 3], y=[1, 2, 3]),
        cdc.Sample(y=[1, 2, 3], event=[1, 0, 1]),
        cdc.Sample(x=[1, 2, 3], y=[1, 2, 3], event=[1, 1, 0]),
        cdc.Sample(x=[1, 2, 3], y=[1, 2, 3], event=[1, 0, 1], entry=[0, 2, 0]),
    ],
)
def test_where_nothing_can_be_tested_the_weights_are_pooled(sample):
    assert censoring_dependence(sample) == (0, 0, 1)
    assert_allclose(censoring_weights(sample), pooled_weights(sample))


@pytest.mark.parametrize("kind", ["numeric", "tied", "entry", "several"])
def test_without_dependence_the_weights_are_exactly_the_lo_modified_ones(kind):
    sample = draw(1000, kind=kind)
    assert_allclose(censoring_weights(sample), pooled_weights(sample), rtol=1e-14)
    t = np.linspace(0, 5, 21)[None]
    survival = censoring_model(sample).survival(t, sample.design[:1])
    assert_allclose(survival, cdc.censoring_survival(sample)(t), rtol=1e-14)


@pytest.mark.parametrize("kind", ["numeric", "several"])
@pytest.mark.parametrize("name", ["proportional", "U-shaped", "crossing"])
def test_the_model_approaches_the_true_curve(name, kind):
    sample = draw(30_000, LIMITS[name], kind=kind)
    t, design = np.tile([0.1, 0.3, 0.6], (500, 1)), sample.design[:500]
    true = LIMITS[name](design[:, :1]).sf(t)
    local = np.abs(censoring_model(sample).survival(t, design) - true).mean()
    assert local < np.abs(cdc.censoring_survival(sample)(t) - true).mean() / 4


def test_administrative_censoring_leaves_each_band_its_own_mortality():
    sample = draw(20_000, LIMITS["administrative"])
    weights = censoring_weights(sample)
    for low, t in ((0.0, 1.8), (0.4, 1.2), (0.8, 0.5)):
        band = (sample.x >= low) & (sample.x < low + 0.2)
        mortality = stats.weibull_min.cdf(t, 1.5, scale=np.exp(-sample.x[band])).mean()
        assert_allclose((weights * (sample.y <= t))[band].mean(), mortality, atol=0.02)


@pytest.mark.parametrize("labels", [[0, 1], ["a", "b"]])
def test_each_group_keeps_its_mass_under_ties(labels):
    y, event = np.repeat([1, 1.5, 3, 3, 2, 2, 3, 3], 200), np.repeat([0, 0, 1, 1, 1, 1, 1, 1], 200)
    sample = cdc.Sample(x=np.repeat(labels, 800), y=y, event=event)
    assert_allclose(censoring_weights(sample).reshape(2, -1).mean(axis=1), 1, atol=1e-3)
    assert_allclose(pooled_weights(sample).reshape(2, -1).mean(axis=1), [2 / 3, 4 / 3], atol=1e-3)


def test_the_weights_are_the_models_left_limits_in_any_unit_and_row_order():
    sample = draw(2000, LIMITS["proportional"], kind="tied")
    weights, model = censoring_weights(sample), censoring_model(sample)
    assert model.depends_on_x
    before = model.survival(sample.y[:, None] - 0.5, sample.design)[:, 0]
    assert_allclose(weights, sample.event / before)
    moved = cdc.Sample(x=7 + 30 * sample.x[::-1], y=365 * sample.y[::-1], event=sample.event[::-1])
    assert_allclose(censoring_weights(moved)[::-1], weights)


def test_effective_sample_size_is_kishs():
    assert effective_sample_size(np.array([1.0, 1, 0, 2])) == pytest.approx(16 / 6)
