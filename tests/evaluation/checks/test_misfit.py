"""The size and power of the check of a model, on data of every kind."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr

import cdcompare as cdc
from cdcompare.composite.competing import CompetingFit
from cdcompare.evaluation.checks import misfit
from cdcompare.evaluation.checks.misfit import ERROR_RATE, MisfitTest
from cdcompare.evaluation.checks.residuals import Residuals

KINDS = [
    "plain",
    "dependent",
    "rounded",
    "entry",
    "interval",
    "weights",
    "clusters",
    "gaps",
    "levels",
    "competing",
]


class Weibull(cdc.FittedDistribution):
    _takes_gaps = True

    def __init__(self, data, log_hazard, shape=1.3):
        super().__init__(data, start=0.0)
        self.log_hazard, self.shape = log_hazard, shape

    def _cdf(self, y, x):
        return -np.expm1(-(y**self.shape) * np.exp(self.log_hazard(np.nan_to_num(x)))[:, None])

    def _pdf(self, y, x):
        raise NotImplementedError


def additive(x):
    return 0.5 * x[:, 0] + 0.4 * x[:, 1] - 0.3 * x[:, 2]


def interacting(x):
    return additive(x) + 1.5 * (x[:, 0] - 0.5) * x[:, 3]


def cohort(kind, n, seed, log_hazard=additive, width=5):
    rng, options = np.random.default_rng(seed), {}
    x, latent = rng.normal(size=(n, width)), rng.normal(size=n)
    x[:, 0] = x[:, 0] > 0
    if kind == "gaps":
        x[::5, 2] = np.nan
    if kind == "clusters":
        options["cluster"] = family = np.arange(n) // 4
        latent, x[:, 1] = 0.8 * rng.normal(size=n)[family] + 0.6 * latent, x[family, 1]
    time = (-np.log(ndtr(latent)) / np.exp(log_hazard(np.nan_to_num(x)))) ** (1 / 1.3)
    end = rng.exponential(np.exp(x[:, 1])) if kind == "dependent" else rng.uniform(0, 3, n)
    if kind == "rounded":
        time, end = np.ceil(2 * time) / 2, np.ceil(2 * end) / 2
    y, event = np.minimum(time, end), time <= end
    table = {f"x{j}": column for j, column in enumerate(x.T)}
    if kind == "levels":
        table["centre"] = [f"c{code}" for code in rng.integers(n // 12, size=n)]
    if kind == "interval":
        visits = np.column_stack([np.zeros(n), rng.uniform(0.2, 0.7, (n, 4)), np.full(n, np.inf)])
        visits, rows = visits.cumsum(axis=1), np.arange(n)
        after = (visits < time[:, None]).sum(axis=1)
        return cdc.Sample(x=table, left=visits[rows, after - 1], right=visits[rows, after])
    if kind == "competing":
        other = np.sqrt(rng.exponential(size=n) * np.exp(x[:, 1]))
        return cdc.Sample(
            x=table, y=np.minimum(y, other), event=np.where(other < y, 2, event), competing=2
        )
    if kind == "entry":
        entry = rng.exponential(0.2, n)
        options = {"entry": np.minimum(entry, y), "counts": 1 * (y > entry)}
    if kind == "weights":
        options["weights"] = np.where(event, 1, 2 * (rng.random(n) < 0.5))
    return cdc.Sample(x=table, y=y, event=event, **options)


def model(data, log_hazard=additive):
    if data.causes:
        return CompetingFit(
            data, None, [Weibull(data, log_hazard), Weibull(data, lambda x: -x[:, 1], 2)]
        )
    return Weibull(data, log_hazard)


def check(data, log_hazard=additive):
    return MisfitTest.of(data)(model(data, log_hazard))


@pytest.mark.parametrize("kind", KINDS)
def test_a_right_model_fails_at_most_one_time_in_ten(kind):
    p = [check(cohort(kind, n, seed)).p_value for seed, n in enumerate([100, 300, 1000] * 10)]
    assert np.mean(np.array(p) < ERROR_RATE) <= 0.1


@pytest.mark.parametrize("kind", KINDS)
def test_a_missed_interaction_fails_nine_times_in_ten_and_is_named(kind):
    found = [check(cohort(kind, 600, seed, interacting)) for seed in range(10)]
    assert sum(p < ERROR_RATE and "x0 =" in where and "x3 " in where for p, where, *_ in found) >= 9


def test_an_interaction_is_found_among_many_covariates():
    assert " and x3 " in check(cohort("plain", 600, 0, interacting, width=100)).where


def test_predictions_that_are_too_timid_fail_along_the_risk():
    def many_small(x):
        return 0.2 * x.sum(axis=1)

    p, where, *_ = check(cohort("plain", 400, 0, many_small, 40), lambda x: many_small(x) / 2)
    assert p < ERROR_RATE
    assert "predicted risk" in where


def test_swapped_causes_fail_although_survival_is_right():
    data = cohort("competing", 300, 0)
    swapped = CompetingFit(data, None, list(model(data).cause_specific.values())[::-1])
    p, where, *_ = MisfitTest.of(data)(swapped)
    assert p < ERROR_RATE
    assert "of the cause" in where


def test_a_fitted_cox_model_fails_under_an_interaction_only():
    results = [cdc.validate(cohort("plain", 400, 0, law), "cox") for law in (additive, interacting)]
    assert [result["passed"] for result in results] == [True, False]


class Memoriser:
    """The true law, but for the rows that it was fitted to, each of which it makes its median."""

    def fit(self, sample):
        seen = dict(zip(sample.design[:, 1], np.log(np.log(2) / sample.y**1.3), strict=True))

        def log_hazard(x):
            return np.array([seen.get(*pair) for pair in zip(x[:, 1], additive(x), strict=True)])

        return Weibull(sample, log_hazard)


def test_a_fit_that_is_only_too_close_to_its_own_rows_passes():
    data = cohort("plain", 300, 0)
    fit = Memoriser().fit(data)
    assert MisfitTest.of(data)(fit).p_value < ERROR_RATE
    fit.estimator = Memoriser()
    assert MisfitTest.of(data)(fit).p_value > ERROR_RATE


def test_a_fit_to_other_data_is_judged_as_it_is_and_not_by_its_method():
    data = cohort("plain", 300, 0)
    fit = cdc.estimator("cox").fit(cdc.Sample(x=data.x, y=2 * data.y, event=data.event))
    assert not cdc.validate(data, fit)["passed"]


def test_the_residuals_are_the_literal_ones():
    data = cohort("entry", 100, 0)
    whole, *others = Residuals.of(data, [(model(data), np.arange(data.n))]).slicings
    assert_allclose(whole.seen[:, 0], data.event)
    exact = (data.y**1.3 - data.entry**1.3) * np.exp(additive(data.design))
    for slicing in (whole, *others):
        assert_allclose(slicing.expected.sum(axis=1), exact, atol=1e-6)


def test_a_subsample_keeps_rare_events_and_stays_fair(monkeypatch):
    monkeypatch.setattr(misfit, "TESTED_ROWS", 2000)

    def rare(x):
        return additive(x) - 5

    data = cohort("plain", 20_000, 0, rare)
    assert MisfitTest.of(data).rows.event.sum() == data.event.sum()
    assert check(data, rare).p_value > ERROR_RATE > check(data, lambda x: rare(x) + 0.5).p_value
