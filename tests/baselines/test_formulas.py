"""The binned estimates equal the literal formulas, and other libraries, to 1e-3 of the peak."""

import numpy as np
import pandas as pd
import pytest
from lifelines import NelsonAalenFitter
from lifelines.datasets import load_lung
from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

from cdcompare import Sample
from cdcompare.censoring.weights import censoring_weights
from cdcompare_baselines import Eta1, Eta2, NadarayaWatson

KERNELS = {
    "gaussian": lambda u: np.exp(-(u**2) / 2) / np.sqrt(2 * np.pi),
    "epanechnikov": lambda u: np.maximum(1 - u**2 / 5, 0) * 3 / (4 * np.sqrt(5)),
}
RATIOS = [(form, target) for form in (Eta1, Eta2) for target in ("density", "hazard")]
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def cohort(n, censored=True, decimals=None, late=False):
    rng = np.random.default_rng(n)
    x = rng.random(n)
    time = (1 + x) * rng.weibull(1.5, n)
    limit = np.minimum(rng.exponential(4, n), 3.5) if censored else np.inf
    y = np.minimum(time, limit)
    y = y if decimals is None else np.round(y, decimals)
    return x, y, time <= limit, y * np.maximum(rng.uniform(-1, 1, n), 0) if late else None


def literal(form, target, y, z, event, h, kernel="gaussian", k=None, entry=None):
    """Equations (2.2) and (2.4) of Patil, Wells and Marron, with row weights k."""
    k = np.ones(z.size) if k is None else k
    start = np.full(z.size, -1.0) if entry is None else np.where(entry > 0, entry, -1)

    def at_risk(t):
        return np.array([k @ ((z >= s) & (start < s)) for s in t])

    def q(t):
        if target == "hazard":
            return at_risk(t)
        times = np.unique(z[~event])
        censored = np.array([k @ ((z == s) & ~event) for s in times])
        later = np.array([k @ (z > s) for s in times])
        steps = np.cumprod(np.append(1, later / np.maximum(later + censored, 1e-300)))
        return k.sum() * steps[np.searchsorted(times, t)]

    bumps = k[event] * KERNELS[kernel]((y[:, None] - z[event]) / h) / h
    return bumps.sum(axis=1) / q(y) if form is Eta1 else bumps @ (1 / q(z[event]))


def estimate(fit, target, *query):
    return fit.hazard(*query) if target == "hazard" else fit.pdf(*query)


def assert_near(ours, theirs):
    assert np.abs(ours - theirs).max() < 1e-3 * theirs.max()


@pytest.mark.parametrize(("form", "target"), RATIOS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("n", "censored", "decimals", "h"),
    [
        (40, True, None, 0.3),
        (300, False, None, 0.2),
        (300, True, 1, 0.2),
        (300, True, None, 0.005),
        (6000, True, None, 0.1),
    ],
)
def test_the_papers_formulas(form, target, kernel, n, censored, decimals, h):
    _, z, event, _ = cohort(n, censored, decimals)
    fit = form(target=target, bandwidth=h, kernel=kernel, boundary=None).fit(
        Sample(y=z, event=event)
    )
    # The jumps of η₁ are met at the times themselves, and just after them.
    y = np.concatenate([np.linspace(0, z.max(), 500), z[:200], z[:200] + 1e-6])
    y = y[(y <= z.max()) & ((fit.sf(y) > 1e-3) | (target == "hazard"))]
    assert_near(estimate(fit, target, y), literal(form, target, y, z, event, h, kernel))


@pytest.mark.parametrize("form", [Eta1, Eta2])
@pytest.mark.parametrize("n", [200, 3000])
def test_late_entries_are_left_out_of_the_risk_sets(form, n):
    _, z, event, entry = cohort(n, late=True)
    estimator = form(target="hazard", bandwidth=0.2, boundary=None)
    fit = estimator.fit(Sample(y=z, event=event, entry=entry))
    y = np.linspace(0.01, 3, 400)
    assert_near(fit.hazard(y), literal(form, "hazard", y, z, event, 0.2, entry=entry))


@pytest.mark.parametrize(("form", "target"), RATIOS)
@pytest.mark.parametrize("n", [400, 3000])
def test_conditional_forms_weight_rows_as_beran_does(form, target, n):
    x, z, event, _ = cohort(n)
    estimator = form(target=target, bandwidth=(0.2, 0.2), boundary=None)
    fit = estimator.fit(Sample(x=x, y=z, event=event))
    y = np.linspace(0, 2, 150)
    for at in (0.37, 1.02):
        k = KERNELS["gaussian"]((x - at) / 0.2)
        assert_near(estimate(fit, target, y, at), literal(form, target, y, z, event, 0.2, k=k))


@pytest.mark.parametrize(("form", "target"), RATIOS)
@pytest.mark.parametrize("boundary", [None, "linear"])
@pytest.mark.parametrize("wide", [1e4, np.inf])
def test_conditional_forms_reduce_to_the_papers(form, target, boundary, wide):
    x, z, event, _ = cohort(300)
    settings = {"target": target, "boundary": boundary}
    conditional = form(bandwidth=(wide, 0.25), **settings).fit(Sample(x=x, y=z, event=event))
    pooled = form(bandwidth=0.25, **settings).fit(Sample(y=z, event=event))
    y = np.linspace(0, 3, 300)
    assert_near(estimate(conditional, target, y, 0.1), estimate(pooled, target, y))


@pytest.mark.parametrize("h", [3.0, 40.0, 150.0])
def test_eta2_is_the_smoothed_hazard_of_lifelines(h):
    lung = load_lung()
    fitter = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(lung["time"], lung["status"])
    theirs = fitter.smoothed_hazard_(h * np.sqrt(5)).iloc[:, 0]
    estimator = Eta2(target="hazard", bandwidth=h, kernel="epanechnikov", boundary=None)
    fit = estimator.fit(Sample(y=lung["time"], event=lung["status"]))
    assert_near(fit.hazard(theirs.index.to_numpy()), theirs.to_numpy())


@pytest.mark.parametrize(
    ("n", "hx", "hy"),
    [(60, 0.03, 0.3), (500, 0.1, 0.2), (500, 0.004, 0.01), (5000, 0.02, 0.1), (5000, 0.2, 0.3)],
)
def test_nadaraya_watson_is_the_conditional_kde_of_statsmodels(n, hx, hy):
    x, z, _, _ = cohort(n, censored=False)
    fit = NadarayaWatson(bandwidth=(hx, hy), boundary=None).fit(Sample(x=x, y=z))
    theirs = KDEMultivariateConditional(z, x, "c", "c", [hy, hx])
    at, y = np.meshgrid(np.linspace(-0.1, 1.1, 31), np.linspace(-0.3, z.max() + 0.3, 61))
    assert_near(fit.pdf(y, at).ravel(), theirs.pdf(y.ravel(), at.ravel()))


def test_product_kernels_are_those_of_statsmodels():
    x, z, _, _ = cohort(400, censored=False)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": x, "age": rng.normal(50, 9, 400), "arm": rng.choice([*"abc"], 400)})
    codes = table.assign(arm=table["arm"].map("abc".index)).to_numpy(dtype=float)
    # statsmodels gives a row's own category 1 − λ, and each of the two others λ/2.
    theirs = KDEMultivariateConditional(z, codes, "c", "ccu", [0.2, 0.15, 6, 0.2])
    estimator = NadarayaWatson(bandwidth=(0.15, 6, 0.1 / 0.8, 0.2), boundary=None)
    assert_near(estimator.fit(Sample(x=table, y=z)).pdf(z[::-1], table), theirs.pdf(z[::-1], codes))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n", [200, 3000])
def test_nadaraya_watson_weights_the_events(kernel, n):
    x, z, event, _ = cohort(n)
    sample = Sample(x=x, y=z, event=event)
    fit = NadarayaWatson(bandwidth=(0.1, 0.2), kernel=kernel, boundary=None).fit(sample)
    at, y = np.linspace(-0.05, 1.05, 23)[:, None], np.linspace(0, 1.5, 100)
    k = KERNELS[kernel]((at - x) / 0.1)
    joint = k * censoring_weights(sample) @ KERNELS[kernel]((y - z[:, None]) / 0.2) / 0.2
    assert_near(fit.pdf(y, at), joint / k.sum(axis=1, keepdims=True))


def test_the_corners_of_the_epanechnikov_kernel_survive_binning_in_x():
    x, z, _, _ = cohort(8000, censored=False)
    estimator = NadarayaWatson(bandwidth=(0.05, 0.05), kernel="epanechnikov", boundary=None)
    at, y = np.linspace(-0.1, 1.1, 25)[:, None], np.linspace(0, 4, 100)
    kernel = KERNELS["epanechnikov"]
    k = kernel((at - x) / 0.05)
    expected = k @ kernel((y - z[:, None]) / 0.05) / (0.05 * k.sum(axis=1, keepdims=True))
    assert_near(estimator.fit(Sample(x=x, y=z)).pdf(y, at), expected)


@pytest.mark.parametrize("bandwidth", [None, (0.1, 0.2)])
def test_the_three_densities_agree_without_censoring(bandwidth):
    x, z, _, _ = cohort(300, censored=False)
    sample, y = Sample(x=x, y=z), np.linspace(0, 4, 50)
    one, two, ratio = (
        form(bandwidth=bandwidth).fit(sample).pdf(y, 0.3) for form in (Eta1, Eta2, NadarayaWatson)
    )
    np.testing.assert_allclose([one, two], [ratio, ratio], atol=1e-9)


@pytest.mark.parametrize("target", ["density", "hazard"])
def test_the_martingale_standard_error(target):
    _, z, event, _ = cohort(300)
    sample, y = Sample(y=z, event=event), np.linspace(0, 3, 100)
    estimator = Eta2(target=target, bandwidth=0.2, boundary=None)
    terms = estimator.effective_kernels(sample, y) / sample.n
    assert_near(estimator.fit(sample).standard_error(y), np.sqrt((terms**2).sum(axis=0)))
