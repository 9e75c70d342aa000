"""Every route through a fitted distribution, against scipy.stats."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from cdcompare import Sample
from cdcompare.distribution import Curves, TabulatedDistribution
from known_laws import KnownLaw

DATA = Sample(x=np.linspace(0, 1, 20), y=np.linspace(0.5, 8, 20))
SEVERAL = Sample(x={"dose": DATA.x, "arm": ["a", "b"] * 10}, y=DATA.y)
X, Y = np.array([[0.0], [0.37], [1.0]]), np.linspace(0.2, 9, 12)


def gamma(x):
    return stats.gamma(3, scale=1 + x)


def two_modes(x):
    return stats.dweibull(4, loc=5 + x)


class TabulatedLaw(TabulatedDistribution):
    def __init__(self, data, law, start, horizon=np.inf):
        super().__init__(data, start=start, horizon=horizon)
        self.law = law

    def _curves(self, x):
        law, knots = self.law(x[:, :1]), np.linspace(self.start, min(self.horizon, 50), 4001)
        return Curves(knots, law.pdf(knots), law.cdf(knots[0]), law.sf(knots[-1]))


@pytest.fixture(params=[KnownLaw, TabulatedLaw])
def kind(request):
    return request.param


def test_every_quantity_agrees_with_scipy(kind):
    fit, law, q = kind(DATA, gamma, start=0.0), gamma(X), np.array([0.001, 0.3, 0.5, 0.999])
    tolerance = 1e-9 if kind is KnownLaw else 2e-3
    for name in ("pdf", "cdf", "sf"):
        assert_allclose(getattr(fit, name)(Y, X), getattr(law, name)(Y), tolerance, tolerance / 100)
    assert_allclose(fit.hazard(Y, X), law.pdf(Y) / law.sf(Y), tolerance)
    assert_allclose(fit.quantile(q, X), law.ppf(q), tolerance)
    assert_allclose(fit.mean(X), law.mean(), 1e-3)


def test_draws_follow_the_law_and_their_seed(kind):
    fit = kind(DATA, gamma, start=0.0)
    draws = fit.sample([0.0, 1.0], size=2000, rng=0)
    assert draws.shape == (2000, 2)
    assert min(stats.kstest(draws[:, j], gamma(j).cdf).pvalue for j in (0, 1)) > 0.01
    assert_array_equal(fit.sample(X, rng=1), fit.sample(X, rng=np.random.default_rng(1)))


def test_a_region_has_one_interval_for_each_mode(kind):
    region = kind(DATA, two_modes, start=0.0).hdr(0.8, 0.5)
    assert region.shape == (2, 2)
    assert np.diff(two_modes(0.5).cdf(region)).sum() == pytest.approx(0.8, abs=2e-3)
    heights = two_modes(0.5).pdf(region)
    assert_allclose(heights, heights.mean(), rtol=0.01)


def test_a_normal_region_is_the_central_interval(kind):
    region = kind(DATA, lambda x: stats.norm(10 + x), start=0.0).hdr(0.95, [0, 1])
    assert_allclose(region[:, 0], np.transpose(stats.norm([10, 11]).interval(0.95)), atol=2e-3)


def test_mass_outside_is_reported_and_what_it_hides_is_nan(kind):
    fit, law = kind(DATA, gamma, start=1.0, horizon=4.0), gamma(0.5)
    assert_allclose([fit.mass_below(0.5), fit.mass_beyond(0.5)], [law.cdf(1), law.sf(4)], 1e-4)
    assert fit.cdf(3, 0.5) == pytest.approx(law.cdf(3), rel=1e-4)
    for name in ("pdf", "cdf", "sf", "hazard"):
        assert np.isnan(getattr(fit, name)([0.9, 1, 4, 4.1], 0.5)).tolist() == [1, 0, 0, 1]
    assert np.isnan(fit.quantile([0.01, 0.3, 0.9], 0.5)).tolist() == [1, 0, 1]
    assert np.isnan([fit.mean(0.5), *fit.hdr(0.9, 0.5).ravel()]).all()
    lost = np.isnan(fit.sample(0.5, size=4000, rng=0)).mean()
    assert lost == pytest.approx(law.cdf(1) + law.sf(4), abs=0.03)


def test_limits_hold_where_no_mass_is_outside(kind):
    fit, y = kind(DATA, gamma, start=0.0), [-np.inf, -1, 1e9, np.inf, np.nan]
    assert_allclose(fit.cdf(y, 0.5), [0, 0, 1, 1, np.nan], atol=1e-9)
    assert_allclose(fit.pdf(y, 0.5), [0, 0, 0, 0, np.nan], atol=1e-9)
    assert np.isnan(fit.pdf(2, [0.5, 1.1, 50, np.nan])).tolist() == [0, 0, 1, 0]


@given(
    mutually_broadcastable_shapes(num_shapes=2, max_dims=4, min_side=0, max_side=3), st.integers(0)
)
def test_arguments_broadcast_as_in_numpy(shapes, seed):
    rng = np.random.default_rng(seed)
    y, x = (rng.random(shape) for shape in shapes.input_shapes)
    density = KnownLaw(DATA, gamma).pdf(y, x)
    assert np.shape(density) == shapes.result_shape
    assert_allclose(density, gamma(x).pdf(y))


def test_long_queries_are_cut_into_blocks_without_a_seam():
    y, x = np.random.default_rng(0).random((2, 70_000))
    fit = KnownLaw(DATA, gamma)
    assert_allclose(fit.pdf(y, x), gamma(x).pdf(y))
    assert_allclose(fit.pdf(y, X), gamma(X).pdf(y))


def test_labels_are_kept():
    fit = KnownLaw(DATA, gamma)
    x, y = xr.DataArray(X[:, 0], {"age": X[:, 0]}), xr.DataArray(Y, {"days": Y})
    xr.testing.assert_allclose(fit.pdf(y, x), xr.DataArray(gamma(X).pdf(Y), [x.age, y.days]))
    assert fit.sf(y, 0.5).dims == fit.sf(y, np.full(Y.size, 0.5)).dims == ("days",)
    assert fit.sample(x, size=5, rng=0).dims == ("draw", "age")
    assert fit.hdr(0.9, x).dims == ("age", "interval", "bound")
    assert fit.mean(x).dims == ("age",)


@pytest.mark.parametrize(
    "x",
    [
        {"arm": "b", "dose": [0.2, 0.6]},
        pd.DataFrame({"arm": ["a", "b"], "other": 0, "dose": [0.2, 0.6]}),
        xr.Dataset({"arm": ("row", ["a", "b"]), "dose": ("row", [0.2, 0.6])}),
        [[0.2, "a"], [0.6, "b"]],
    ],
)
def test_several_covariates_are_taken_by_name_or_position(kind, x):
    assert_allclose(kind(SEVERAL, gamma, start=0.0).sf(3, x), gamma(np.r_[0.2, 0.6]).sf(3), 1e-4)


@pytest.mark.parametrize(
    ("data", "call", "message"),
    [
        (DATA, lambda fit: fit.pdf(1), "Give x"),
        (Sample(y=Y), lambda fit: fit.pdf(1, 0.5), "no covariate"),
        (DATA, lambda fit: fit.pdf([1, 2, 3], [0, 1]), "do not broadcast"),
        (DATA, lambda fit: fit.pdf(1, "old"), "'x' must hold numbers"),
        (DATA, lambda fit: fit.quantile(50, 0.5), "between 0 and 1"),
        (DATA, lambda fit: fit.hdr(95, 0.5), "between 0 and 1"),
        (SEVERAL, lambda fit: fit.pdf(1, {"dose": 1}), "lacks the covariate 'arm'"),
        (SEVERAL, lambda fit: fit.pdf(1, {"dose": 1, "arm": "c"}), "'arm' has no category 'c'"),
        (SEVERAL, lambda fit: fit.pdf(1, 0.5), "must be a table"),
    ],
)
def test_a_bad_query_is_refused(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(KnownLaw(data, gamma))


@given(st.lists(st.integers(0, 5), min_size=2, max_size=12).filter(any), st.floats(0, 0.9))
def test_any_piecewise_linear_density_inverts_exactly(heights, beyond):
    class Polygon(TabulatedDistribution):
        def _curves(self, x):
            return Curves(
                np.arange(len(heights), dtype=float), np.array([heights], float), 0, beyond
            )

    fit = Polygon(Sample(y=Y), start=0.0, horizon=len(heights) - 1.0)
    q = np.linspace(0, 1 - beyond, 9)
    assert_allclose(fit.cdf(fit.quantile(q)), q, atol=1e-9)
    expected = np.array(heights) * (1 - beyond) / np.trapezoid(heights)
    assert_allclose(fit.pdf(np.arange(len(heights))), expected, atol=1e-12)
