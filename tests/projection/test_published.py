"""The published estimator against the paper's formulas, written out one model at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, signal, stats

import cdcompare as cdc
from cdcompare.io.datasets import geyser
from cdcompare.projection import PiecewisePolynomial, Trigonometric, Wavelet
from cdcompare.projection.contrast import moments

published = cdc.AdaptiveProjection.published
SUPPORT = ((0, 1), (4, 8))
X, Y = np.linspace(0.013, 0.987, 9), np.linspace(3.51, 8.47, 23)


def draw(n=150, *, censored=True, tied=False, gap=False, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-0.05, 1.05, n)
    if gap:
        x = np.where((x > 0.24) & (x < 0.51), x + 0.4, x)
    y, limit = 5 + 2 * x + rng.normal(size=n), rng.exponential(15, n) if censored else np.inf
    if tied:
        y, limit = np.round(y * 2) / 2, np.round(limit * 2) / 2
    return cdc.Sample(x=x, y=np.minimum(y, limit), event=y <= limit)


def literal_basis(name, values, dimension, side):
    u = (values - side[0]) / (side[1] - side[0])
    if name == "trigonometric":
        waves = [f(2 * np.pi * j * u) for j in range(1, dimension) for f in (np.sin, np.cos)]
        functions = [np.ones_like(u), *np.sqrt(2) * np.array(waves)][:dimension]
    elif name == "wavelet":
        functions = Wavelet().values(np.clip(u, 0, 1), dimension)
    else:
        cells = dimension if name == "histogram" else dimension // 2
        cell = np.minimum(np.floor(u * cells), cells - 1)
        shapes = [1, np.sqrt(12) * (u * cells - cell - 0.5)][: dimension // cells]
        functions = [np.sqrt(cells) * (cell == j) * shape for j in range(cells) for shape in shapes]
    return np.array(functions) * ((u >= 0) & (u <= 1)) / np.sqrt(side[1] - side[0])


def literal_weights(sample):
    """Equation 5, with events before censorings and the left limit."""
    weights, uncensored = np.zeros(sample.n), 1.0
    for i, row in enumerate(np.lexsort((~sample.event, sample.y)), start=1):
        weights[row] = sample.event[row] / uncensored
        uncensored *= ((sample.n - i + 1) / (sample.n - i + 2)) ** (1 - sample.event[row])
    return weights


def literal_fit(sample, names, dimensions):
    """The contrast (4) at its minimum, and the minimiser on the grid."""

    def both(x, y):
        return map(literal_basis, names, (x, y), dimensions, SUPPORT)

    (phi, psi), weights = both(sample.x, sample.y), literal_weights(sample)
    coefficients = np.linalg.pinv(phi @ phi.T, 1e-11) @ (phi * weights) @ psi.T
    series = phi.T @ coefficients
    contrast = np.mean((series**2).sum(axis=1) - 2 * weights * (series * psi.T).sum(axis=1))
    phi, psi = both(X, Y)
    return contrast, phi.T @ coefficients @ psi


SIZES = {
    "trigonometric": list(range(1, 13)),
    "histogram": [1, 2, 4, 8],
    "piecewise_polynomial": [2, 4, 8],
    "wavelet": [1, 2, 3, 4, 8],
}


@pytest.mark.parametrize("kind", [{"censored": False}, {}, {"tied": True}])
@pytest.mark.parametrize(
    "names",
    [
        *((name, name) for name in SIZES),
        ("histogram", "trigonometric"),
        ("wavelet", "piecewise_polynomial"),
    ],
)
def test_the_fast_search_equals_the_literal_one(names, kind):
    sample = draw(**kind)
    fit = published(names, support=SUPPORT, density_bound=0.4).fit(sample)
    models = [(d1, d2) for d1 in SIZES[names[0]] for d2 in SIZES[names[1]]]
    contrasts, surfaces = zip(*(literal_fit(sample, names, m) for m in models), strict=True)
    penalties = 0.2 * np.mean(literal_weights(sample) ** 2) * np.prod(models, axis=1) / sample.n
    best = np.argmin(contrasts + penalties)
    assert fit.dimensions == models[best]
    assert_allclose(fit.selection["contrast"].values.ravel(), contrasts, atol=1e-10, rtol=0)
    assert_allclose(fit.selection["penalty"].values.ravel(), penalties, atol=1e-10, rtol=0)
    assert_allclose(fit.raw(Y, X[:, None]), surfaces[best], atol=1e-10, rtol=0)


@pytest.mark.parametrize("name", ["histogram", "piecewise_polynomial"])
def test_an_empty_cell_leaves_the_contrast_defined_and_the_estimate_zero(name):
    sample = draw(gap=True)
    fit = published(name, support=SUPPORT, dimensions=(8, 4)).fit(sample)
    contrast, surface = literal_fit(sample, (name, name), (8, 4))
    assert_allclose(fit.selection["contrast"], contrast, atol=1e-10)
    assert_allclose(fit.raw(Y, X[:, None]), surface, atol=1e-10)
    assert_allclose(fit.raw(6, 0.4), 0, atol=1e-12)


def test_two_values_of_x_need_no_more_than_two_functions():
    rng = np.random.default_rng(0)
    x = rng.choice([0.2, 0.6], 200)
    sample = cdc.Sample(x=x, y=5 + 2 * x + rng.normal(size=200))
    contrast = published(support=SUPPORT).fit(sample).selection["contrast"].values
    assert_allclose(contrast[2:], np.broadcast_to(contrast[1], contrast[2:].shape), atol=1e-10)


def test_chunks_and_scattered_queries_change_nothing(monkeypatch):
    sample, estimator = draw(), published(support=SUPPORT)
    whole = estimator.fit(sample).raw(Y, X[:, None])
    monkeypatch.setattr("cdcompare.projection.contrast._ROWS_AT_ONCE", 17)
    scattered = estimator.fit(sample).raw(*np.broadcast_arrays(Y, X[:, None]))
    assert_allclose(scattered, whole, atol=1e-12)


@pytest.mark.parametrize("x", ["spread", "with a gap", "on edges"])
@pytest.mark.parametrize(
    ("basis", "size"),
    [
        *((Trigonometric(), size) for size in (1, 3, 64, 255)),
        (PiecewisePolynomial(0), 16),
        (PiecewisePolynomial(3), 32),
        (Wavelet(), 16),
    ],
    ids=str,
)
def test_sums_by_cells_equal_sums_by_rows(basis, size, x, monkeypatch):
    monkeypatch.setattr("cdcompare.projection.contrast._ROWS_FOR_EACH_TERM", 0)
    u, v, weights = np.random.default_rng(0).random((3, 500))
    u = {"spread": u, "with a gap": u / 3, "on edges": np.round(8 * u) / 8}[x]
    weights[::3] = 0
    phi, psi = basis.values(u, size), literal_basis("trigonometric", v, 5, (0, 1))
    gram, cross = moments((basis, Trigonometric()), (size, 5), u, v, weights)
    assert_allclose(gram / 500, phi @ phi.T / 500, atol=1e-10, rtol=0)
    assert_allclose(cross / 500, phi * weights @ psi.T / 500, atol=1e-10, rtol=0)


def test_each_penalty_follows_its_equation():
    sample = draw()
    squares = np.mean(literal_weights(sample) ** 2)
    given = {"density_bound": 0.4, "censoring_bound": 0.25, "design_bound": 0.8, "constant": 3}
    factors = {12: 0.4, 15: 0.4 / 0.25, 16: (2 * 2 / 4) / 0.8 * squares, 17: 0.4 * squares}
    for equation, factor in factors.items():
        table = published(support=SUPPORT, penalty=equation, **given).fit(sample).selection
        assert_allclose(table["penalty"].sel(dimension_x=2, dimension_y=5), 3 * factor * 10 / 150)


def test_estimated_constants_approach_the_true_ones():
    sample = draw(20_000)
    true = {"density_bound": 0.399, "censoring_bound": np.exp(-8 / 15), "design_bound": 1 / 1.1}
    for equation in (12, 15, 16, 17):
        settings = {"support": SUPPORT, "penalty": equation, "dimensions": 1}
        estimated, known = (published(**settings, **c).fit(sample).selection for c in ({}, true))
        assert_allclose(estimated["penalty"], known["penalty"], rtol=0.3)


def test_the_collections_keep_to_their_assumptions():
    sample = draw(200)
    first = published(collection="M1").fit(sample).selection
    assert (first["dimension_x"].max(), first["dimension_y"].max()) == (2, 14)
    nested = published(collection="M4").fit(sample)
    assert (np.isfinite(nested.selection["criterion"]) == np.eye(3)).all()
    assert nested.dimensions[0] == nested.dimensions[1]
    assert published(max_dimensions=(3, 20)).fit(sample).selection["penalty"].shape == (3, 20)


def test_truncation_removes_only_an_estimate_of_huge_norm():
    rng = np.random.default_rng(0)
    crowded = cdc.Sample(x=rng.uniform(0.4, 0.6, 50), y=rng.uniform(4, 8, 50))
    settings = {"support": SUPPORT, "dimensions": (7, 3)}
    assert np.abs(published(**settings).fit(crowded).raw(Y, 0.0)).max() > 100
    assert not published(**settings, truncate=True).fit(crowded).raw(Y, X[:, None]).any()
    assert published(**settings, truncate=True).fit(draw()).raw(6, 0.5) > 0.1


def test_the_empirical_norm_is_equation_8():
    sample = draw(60)
    fit = published(support=SUPPORT).fit(sample)
    x, y = sample.x[(sample.x >= 0) & (sample.x <= 1), None], np.linspace(4, 8, 801)

    def truth(y, x):
        return stats.norm.pdf(y, 5 + 2 * x)

    for minus, values in ((None, fit.raw(y, x)), (truth, fit.raw(y, x) - truth(y, x))):
        squares = integrate.simpson(values**2, x=y).sum() / sample.n
        assert_allclose(fit.empirical_norm(minus), np.sqrt(squares), rtol=1e-7)


def test_the_signed_estimate_may_be_negative_but_the_density_never():
    fit = published(support=(0, 1), dimensions=3).fit(cdc.Sample(y=[0.2, 0.25, 0.3]))
    y = np.linspace(0, 1, 2001)
    assert_allclose(fit.raw(0.75), -0.935, atol=5e-4)
    assert fit.pdf(y).min() == 0
    assert_allclose(integrate.trapezoid(fit.pdf(y), y), 1, atol=1e-5)


def test_mass_outside_the_support_stays_outside():
    fit = published("piecewise_polynomial", support=SUPPORT).fit(draw(20_000))
    law = stats.norm(5 + 2 * X)
    assert_allclose(fit.mass_below(X), law.cdf(4), atol=0.03)
    assert_allclose(fit.mass_beyond(X), law.sf(8), atol=0.06)
    assert_allclose(fit.pdf(6, X), fit.raw(6, X), atol=0.005)
    assert np.isnan([fit.pdf(3, 0.0), fit.pdf(9, 1.0), fit.pdf(6, 2.0)]).all()
    assert fit.raw(9, 1.0) == 0


def test_old_faithful_has_one_mode_after_short_waits_and_two_after_long_ones():
    data = geyser()
    fit = published(density_bound=1).fit(cdc.Sample(x=stats.zscore(data.x), y=stats.zscore(data.y)))
    y = np.linspace(*fit.support.y, 300)
    densities = fit.pdf(y, np.array([[-1.5], [0.8]]))
    assert [signal.find_peaks(d, prominence=0.25 * d.max())[0].size for d in densities] == [1, 2]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"basis": "histogramme"}, "Did you mean 'histogram'"),
        ({"basis": ("histogram",) * 3}, "a pair"),
        ({"support": ((1, 0), (4, 8))}, "increasing"),
        ({"support": (4, 8)}, "has a covariate"),
        ({"support": ((0, 1), (90, 99))}, "No event lies in the support"),
        ({"density_bound": 0}, "positive"),
        ({"penalty": 13}, "penalty must be"),
        ({"collection": "M2"}, "collection must be"),
        ({"collection": "M4", "basis": ("histogram", "wavelet")}, "one basis"),
        ({"basis": "histogram", "dimensions": 3}, "no space of dimension 3"),
        ({"dimensions": 2.5}, "whole numbers"),
        ({"max_dimensions": 10**6}, "past the limit"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        published(**settings).fit(draw())


def test_samples_that_the_paper_does_not_cover_are_refused():
    y = np.arange(1.0, 21)
    with pytest.raises(ValueError, match="categorical"):
        published().fit(cdc.Sample(x=["a", "b"] * 10, y=y))
    with pytest.raises(ValueError, match="at most 1 covariate"):
        published().fit(cdc.Sample(x={"a": y % 3, "b": y % 7}, y=y))


def test_the_order_of_the_rows_does_not_choose_the_dimensions_when_x_is_skewed():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=100_000)
    y, estimator = rng.normal(np.log(x)), cdc.AdaptiveProjection.published("trigonometric")
    orders = [rng.permutation(x.size) for _ in range(3)]
    first, *others = (estimator.fit(cdc.Sample(x=x[o], y=y[o])).facts() for o in orders)
    assert others == [first, first]
