import functools
import pickle

import arviz_stats
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import cdcompare as cdc
from cdcompare.testing import check_estimator
from known_laws import Exponential, exponential_cohort

LAWS = {"left": stats.norm(-2), "right": stats.norm(2), "far": stats.norm(30)}
MODELS = {label: lambda _, law=law: law for label, law in LAWS.items()}


def two_modes(n=500):
    rng = np.random.default_rng(0)
    return cdc.Sample(y=rng.normal(np.where(rng.random(n) < 0.3, -2, 2)))


@pytest.mark.parametrize("n", [500, 100_000])
def test_the_table_holds_totals_paired_errors_and_the_best_weights(n):
    scores = cdc.cross_validate(two_modes(n), MODELS, folds=2)
    table = cdc.rank(scores)
    assert list(table.index) == ["right", "left", "far"]
    assert list(table["rank"]) == [0, 1, 2]
    pointwise = scores["log_score"].sel(model=list(table.index)).to_numpy()
    gaps = pointwise - pointwise[:, :1]
    assert_allclose(table["elpd"], pointwise.sum(axis=0))
    assert_allclose(table["se"], np.sqrt(n) * pointwise.std(axis=0))
    assert_allclose(table["elpd_diff"], gaps.sum(axis=0))
    assert_allclose(table["dse"], np.sqrt(n) * gaps.std(axis=0))
    best = optimize.minimize_scalar(
        lambda w: -np.log(np.exp(pointwise) @ [w, 1 - w, 0]).sum(), bounds=(0, 1)
    )
    assert_allclose(table["weight"], [best.x, 1 - best.x, 0], atol=1e-3)


def test_arviz_finds_the_same_weights_where_its_optimiser_converges(monkeypatch):
    scores, theirs = cdc.cross_validate(two_modes(), MODELS, folds=2), []
    compare = arviz_stats.compare

    @functools.wraps(compare)
    def spy(results, **options):
        theirs.append(compare(results, **options | {"method": "stacking"}))
        return compare(results, **options)

    monkeypatch.setattr(arviz_stats, "compare", spy)
    assert_allclose(cdc.rank(scores)["weight"], theirs[0]["weight"], atol=1e-3)


def test_p_counts_the_parameters():
    scores = cdc.cross_validate(exponential_cohort(500, slope=0), Exponential(), folds=100)
    assert cdc.rank(scores)["p"].item() == pytest.approx(1, abs=0.3)


def test_a_selection_ranks_and_other_results_are_refused():
    data = two_modes()
    scores = cdc.cross_validate(data, MODELS, folds=2)
    assert list(cdc.rank(scores.sel(model="far")).index) == ["far"]
    assert cdc.rank(scores.isel(obs=data.y < 0)).index[0] == "left"
    with pytest.raises(ValueError, match="Give a result of cross_validate"):
        cdc.rank(cdc.compare(data, MODELS))


def test_the_stack_is_the_weighted_mixture_and_beats_its_parts():
    data, y = two_modes(), np.linspace(-5, 5, 11)
    fit = cdc.Stack(MODELS, folds=3).fit(data)
    assert fit.weights == pytest.approx({"left": 0.3, "right": 0.7}, abs=0.05)
    assert_allclose(fit.pdf(y), sum(w * LAWS[label].pdf(y) for label, w in fit.weights.items()))
    assert fit.cdf(1.0) == pytest.approx(integrate.quad(fit.pdf, -12, 1)[0])
    assert_allclose(fit.quantile(fit.cdf(y)), y, atol=1e-8)
    assert fit.hdr(0.8).shape == (2, 2)
    scores = cdc.cross_validate(data, MODELS | {"stack": fit}, folds=2)
    assert cdc.rank(scores).index[0] == "stack"


def test_a_stack_keeps_the_contract():
    check_estimator(cdc.Stack(["projection", "eta2"], {"projection": 1, "eta2": 1}))


def test_a_stack_with_given_weights_joins_compare_with_bands():
    data = exponential_cohort(200)
    data = cdc.Sample(x=data.x, y=np.minimum(data.y, 2), event=data.event & (data.y < 2))
    models = {"flat": Exponential(), "hazard": "spline_hazard"}
    fit = pickle.loads(pickle.dumps(cdc.Stack(models, {"flat": 3, "hazard": 1}).fit(data)))
    grid = cdc.compare(data, models | {"stack": fit}, x=[0.5], y=[0.5, 1.5, 3])
    assert_allclose(grid["survival"][..., 2], grid["survival"].values[..., :2] @ [0.75, 0.25])
    assert np.isnan(fit.pdf(3, 0.5))
    lower, upper = fit.interval("sf", 1.0, 0.5, replicates=20)
    assert lower < fit.sf(1.0, 0.5) < upper


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"lft": 1}, "Did you mean 'left'"),
        ({"left": -1, "right": 2}, "none negative"),
        ({"left": np.nan}, "finite"),
        ([0.5, 0.5], "map labels to numbers"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        cdc.Stack(MODELS, weights).fit(two_modes())
