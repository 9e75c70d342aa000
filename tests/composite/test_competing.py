"""Competing causes, against the maths and against lifelines' Aalen–Johansen estimate."""

import numpy as np
import pytest
from lifelines import AalenJohansenFitter
from numpy.testing import assert_allclose

import cdcompare as cdc
from cdcompare.protocol import UnsupportedSampleError

METHODS = [name for name in cdc.estimator_names() if name != "statsmodels_kde"]


def cohort(n=2500, seed=0, record=lambda y: y):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    times = rng.exponential(1 / np.stack([0.2 * np.exp(x), 0.3 * np.exp(-x), 0.1 + 0 * x]))
    status = np.array(["relapse", "death", "alive"])[times.argmin(axis=0)]
    y = record(times.min(axis=0))
    return cdc.Sample(x=x, y=y, event=status, event_value="relapse", competing="death")


def true_incidence(y, x):
    relapse, death = 0.2 * np.exp(x), 0.3 * np.exp(-x)
    return relapse / (relapse + death) * -np.expm1(-(relapse + death) * y)


@pytest.mark.parametrize("model", METHODS)
def test_the_incidence_is_found_and_the_causes_and_survival_sum_to_one(model):
    fit, y, x = (
        cdc.estimator(model).fit(cohort()),
        np.array([0.5, 2, 4.3]),
        np.array([[0.3], [0.7]]),
    )
    relapse, death = (fit.incidence(y, x, cause=cause) for cause in ("relapse", "death"))
    assert_allclose(relapse, true_incidence(y, x), atol=0.06)
    assert_allclose(relapse + death + fit.sf(y, x), 1)
    assert_allclose(fit.incidence(y, x), relapse)


def test_the_incidence_is_that_of_lifelines():
    sample, y = cohort(), np.array([1.0, 3, 6])
    codes = sample.outcome.cause + 1
    fit = cdc.SplineHazard().fit(cdc.Sample(y=sample.y, event=codes, competing=2))
    theirs = AalenJohansenFitter(calculate_variance=False).fit(sample.y, codes, 1)
    assert_allclose(fit.incidence(y), theirs.predict(y), atol=0.015)


@pytest.mark.parametrize("model", ["spline_hazard", "cox"])
def test_tied_causes_keep_their_shares(model):
    fit, y = cdc.estimator(model).fit(cohort(6000, record=np.ceil)), np.array([1.0, 2, 5])
    ended = fit.data.outcome
    # Censorings share the last cell here, so the literal Aalen–Johansen estimate is the target.
    at_risk, hits = (np.array([np.sum(f(t)) for t in range(1, 6)]) for f in (
        lambda t: ended.y >= t, lambda t: (ended.y == t) & (ended.cause == 1)))  # fmt: skip
    literal = np.cumsum(cdc.kaplan_meier(fit.data).before(np.arange(1, 6)) * hits / at_risk)
    mean = fit.incidence(y, fit.data.x[:300, None], "death").mean(axis=0)
    assert_allclose(mean, literal[[0, 1, 4]], atol=0.015)


def test_bands_for_the_incidence_cover():
    y, covered = np.array([1.0, 3]), []
    for seed in range(25):
        lower, upper = (
            cdc.estimator("cox").fit(cohort(400, seed)).interval("incidence", y, [[0.2], [0.8]])
        )
        truth = true_incidence(y, np.array([[0.2], [0.8]]))
        covered.append((lower <= truth) & (truth <= upper))
    assert 0.88 <= np.mean(covered) < 1


def test_an_unknown_cause_and_a_method_without_censoring_are_refused():
    with pytest.raises(ValueError, match=r"no cause 'cure'.*'relapse', 'death'"):
        cdc.estimator("cox").fit(cohort(200)).incidence(1, 0.5, cause="cure")
    with pytest.raises(UnsupportedSampleError, match="statsmodels_kde cannot use competing causes"):
        cdc.estimator("statsmodels_kde").fit(
            cdc.Sample(y=range(20), event=[1, 2] * 10, competing=2)
        )
