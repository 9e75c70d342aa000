"""The product-limit curves against their definitions, on small samples full of ties."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc
from cdcompare.censoring.kaplan_meier import pooled_weights
from known_laws import exponential_cohort, tied_samples

TIMES = np.arange(-1, 10, 0.5)


def at_risk(sample, t):
    entry = np.zeros(sample.n) if sample.entry is None else sample.entry
    instant = sample.event & (entry == sample.y) & (sample.y == t)
    return ((entry < t) | (entry == 0) | instant) & (sample.y >= t)


def literal_survival(sample, y):
    factors = [
        1 - np.sum(sample.event & (sample.y == t)) / at_risk(sample, t).sum()
        for t in set(sample.y[sample.event])
        if t <= y
    ]
    return np.prod(factors)


def literal_lo(sample, y):
    """Equation 5 of Brunel, Comte and Lacour, with events ranked before tied censorings."""
    ranked = sorted(zip(sample.y, ~sample.event, strict=True))
    n = sample.n
    return np.prod([(n - i) / (n - i + 1) for i, (z, lost) in enumerate(ranked) if lost and z <= y])


@given(st.booleans().flatmap(tied_samples))
def test_kaplan_meier_is_the_literal_product(sample):
    curve = cdc.kaplan_meier(sample)
    assert_allclose(curve(TIMES), [literal_survival(sample, y) for y in TIMES], atol=1e-14)
    assert_allclose(curve.before(TIMES), curve(TIMES - 0.25))


@given(tied_samples())
def test_the_lo_curve_is_the_papers_product(sample):
    curve = cdc.censoring_survival(sample)(TIMES)
    assert_allclose(curve, [literal_lo(sample, y) for y in TIMES])
    assert curve.min() >= 1 / (sample.n + 1) - 1e-15


@given(tied_samples())
def test_the_two_plain_curves_multiply_to_the_share_still_observed(sample):
    product = cdc.kaplan_meier(sample)(TIMES) * cdc.censoring_survival(sample, modified=False)(
        TIMES
    )
    assert_allclose(product, (sample.y > TIMES[:, None]).mean(axis=1), atol=1e-14)


@given(tied_samples())
def test_the_plain_weights_are_the_jumps_of_kaplan_meier(sample):
    weights = pooled_weights(sample, modified=False)
    cdf = (sample.y <= TIMES[:, None]) @ weights / sample.n
    assert_allclose(cdf, 1 - cdc.kaplan_meier(sample)(TIMES), atol=1e-14)


def test_greenwoods_error_agrees_with_scipy():
    sample, y = exponential_cohort(), np.array([0.3, 1, 2])
    theirs = stats.ecdf(stats.CensoredData.right_censored(sample.y, ~sample.event)).sf
    with np.errstate(all="ignore"):
        half_width = theirs.confidence_interval().high.evaluate(y) - theirs.evaluate(y)
    assert_allclose(cdc.kaplan_meier(sample).standard_error(y) * stats.norm.ppf(0.975), half_width)


def test_a_curve_takes_scalars_and_passes_nan_on():
    curve = cdc.kaplan_meier(cdc.Sample(y=[1, 2]))
    assert curve(1) == pytest.approx(0.5)
    assert np.isnan(curve(np.nan))
