import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import AalenJohansenFitter
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc
from cdcompare.censoring.aalen_johansen import aalen_johansen
from cdcompare.censoring.kaplan_meier import StepCurve
from cdcompare.evaluation.bands import covariate_bands
from cdcompare.evaluation.checks import self_tests
from cdcompare.io.datasets import breast_cancer
from known_laws import Exponential, KnownLaw, exponential_cohort, tied_samples


def truth(sample, slope=1.0):
    return KnownLaw(sample, lambda x: stats.expon(scale=np.exp(slope * x)), start=0.0)


@given(st.booleans().flatmap(tied_samples).filter(lambda sample: np.ptp(sample.y) > 0))
def test_the_identities_hold_under_any_ties_and_entry(sample):
    result = cdc.validate(sample)
    assert result["passed"].dtype == bool
    assert result["passed"]
    assert_allclose(result.censoring_survival, result.censoring_survival_lifelines, 0, 1e-12)


def test_the_gap_from_the_plain_curve_is_reported():
    result = cdc.validate(cdc.Sample(y=[1, 2, 5, 5], event=[1, 0, 1, 0]))
    assert result["value"].sel(check="Lo gap") == pytest.approx(3 / 4 * 1 / 2)
    assert result["passed"]


def plain_curve(sample, modified=True):
    return cdc.censoring_survival(sample, modified=False)


def ties_the_wrong_way(sample, modified=True):
    curve = cdc.kaplan_meier(cdc.Sample(y=sample.y, event=~sample.event))
    return StepCurve(curve.times, curve.exits, curve.at_risk + modified)


def one_too_many_at_risk(sample):
    curve = cdc.kaplan_meier(sample)
    return StepCurve(curve.times, curve.exits, curve.at_risk + 1)


def weights_without_left_limits(sample):
    return sample.event / cdc.censoring_survival(sample)(sample.y)


@pytest.mark.parametrize(
    ("name", "wrong", "check"),
    [
        ("censoring_survival", plain_curve, "Lo identity"),
        ("censoring_survival", ties_the_wrong_way, "Lo identity"),
        ("kaplan_meier", one_too_many_at_risk, "Kaplan–Meier"),
        ("pooled_weights", weights_without_left_limits, "Lo weights"),
    ],
)
def test_a_wrong_curve_fails(monkeypatch, name, wrong, check):
    cohort = breast_cancer()
    assert cdc.validate(cohort)["passed"]
    monkeypatch.setattr(self_tests, name, wrong)
    result = cdc.validate(cohort)
    assert not result["passed"]
    assert result["check"][result["status"] == "fail"].values.tolist() == [check]


def test_a_model_that_ignores_x_fails_within_bands_only():
    sample = exponential_cohort(3000)
    result = cdc.validate(sample, {"right": truth(sample), "flat": Exponential()})
    assert result["model_passed"].values.tolist() == [True, False]
    assert not result["passed"]
    assert cdc.validate(cdc.Sample(y=sample.y, event=sample.event), Exponential)["passed"]


def test_the_bands_hold_their_own_curves_and_counts():
    sample = exponential_cohort()
    result = cdc.validate(sample, truth(sample)).isel(band=0, model=0)
    third, y = sample.take(np.argsort(sample.x)[:100]), result["y"].values
    followed = y <= third.y.max()
    assert_allclose(
        result["band_kaplan_meier"][followed], cdc.kaplan_meier(third)(y[followed]), 0, 1e-12
    )
    assert_allclose(result["survival"], np.exp(-y / np.exp(third.x[:, None])).mean(axis=0))
    for counts, times in ((result.at_risk, y), (result.risk_table, result.risk_time.values)):
        assert_allclose(counts, (third.y >= times[:, None]).sum(axis=1))


def competing(n=300, seed=0, **options):
    rng = np.random.default_rng(seed)
    times = np.ceil(10 * rng.exponential([3, 1, 2], (n, 3)))
    codes = np.array(["alive", "relapse", "death"])[times.argmin(axis=1)]
    roles = {"event_value": "relapse", "competing": "death"}
    return cdc.Sample(y=times.min(axis=1), event=codes, **roles, **options)


@pytest.mark.parametrize(
    "more", [{}, {"weights": 1 + np.arange(300) % 7}, {"entry": np.arange(300) % 2}]
)
def test_the_incidences_are_lifelines(more):
    result = cdc.validate(competing(**more))
    assert (
        result["status"].sel(check=["Kaplan–Meier", "Aalen–Johansen"]).values.tolist()
        == ["pass"] * 2
    )
    total = result["band_incidence"].sum("cause", skipna=False) + result["band_kaplan_meier"]
    assert_allclose(total.dropna("y"), 1)


def test_weighted_curves_that_reach_zero_are_lifelines():
    for rng in map(np.random.default_rng, range(10)):
        assert cdc.validate(cdc.Sample(y=rng.random(50), weights=rng.lognormal(size=50)))["passed"]


def test_the_band_of_an_incidence_has_lifelines_variance():
    rng = np.random.default_rng(0)
    y, code = np.sort(rng.random(60)), rng.integers(3, size=60)
    sample = cdc.Sample(y=y, event=code, competing=2)
    error = aalen_johansen(sample.outcome, np.ones(60), 0, y[:-1])[1]
    assert_allclose(error**2, AalenJohansenFitter().fit(y, code, 1).variance_[y[:-1]], atol=1e-12)


def test_repeated_rows_in_a_cluster_do_not_narrow_the_observed_band():
    one = exponential_cohort()
    rows = np.tile(np.arange(one.n), 4)
    many = cdc.Sample(y=one.y[rows], event=one.event[rows], cluster=rows)
    bands = [cdc.validate(s)["band_lower"] for s in (cdc.Sample(y=one.y, event=one.event), many)]
    assert_allclose(bands[0].values[0, :100], bands[1].values[0, :100], atol=0.02)


def test_turnbulls_curve_is_lifelines_and_a_midpoint_curve_is_not(monkeypatch):
    rng = np.random.default_rng(0)
    time, visit = rng.exponential(3, 80), rng.integers(1, 6, 80)
    left, right = np.where(time > visit, visit, 0), np.where(time > visit, np.inf, visit)
    sample = cdc.Sample(left=left, right=right, weights=1 + np.arange(80) % 3)
    assert cdc.validate(sample)["status"].sel(check="Turnbull") == "pass"
    midpoints = cdc.kaplan_meier(cdc.Sample(y=sample.y, event=sample.event))
    monkeypatch.setattr(self_tests, "kaplan_meier", lambda _: midpoints)
    assert not cdc.validate(sample)["passed"]


def test_self_tests_are_marked_apart_from_the_checks_of_a_model():
    result = cdc.validate(exponential_cohort(), {"flat": Exponential})
    assert result["check"][~result["self_test"]].values.tolist() == [
        "censoring and x",
        "model flat",
    ]


def test_a_model_with_no_answer_for_some_rows_does_not_pass_in_silence():
    sample = exponential_cohort()

    def blind_past(limit):
        return KnownLaw(sample, lambda x: stats.expon(scale=np.where(x > limit, np.nan, np.exp(x))))

    highest = np.sort(sample.x)[::-1]
    result = cdc.validate(sample, {"some": blind_past(highest[36]), "one": blind_past(highest[1])})
    assert_allclose(result["unanswered"], [0.12, 1 / 300])
    assert result["model_passed"].values.tolist() == [False, True]
    assert "no answer for 0.333% of the rows" in result["detail"].sel(check="model one").item()
    assert "mostly those with x 0.9" in result["detail"].sel(check="model some").item()


def test_censoring_that_depends_on_x_is_a_note():
    rng = np.random.default_rng(0)
    x = rng.random(1000)
    time, censoring = rng.exponential(1, 1000), rng.exponential(0.2 + 4 * np.abs(x - 0.5))
    result = cdc.validate(cdc.Sample(x=x, y=np.minimum(time, censoring), event=time <= censoring))
    assert result["value"].sel(check="censoring and x") < 1e-3
    assert result["passed"]


def test_a_long_sample_is_thinned_for_the_identities_only():
    result = cdc.validate(exponential_cohort(60_000))
    assert result["passed"]
    assert "evenly spaced rows" in result["detail"].sel(check="Lo identity").item()
    assert result["rows"].sum() == 60_000


def test_a_model_without_answers_fails_and_a_tiny_sample_is_not_judged():
    sample = exponential_cohort()
    assert not cdc.validate(sample, truth(sample, np.nan))["passed"]
    tiny = cdc.validate(sample.take(np.arange(12)), {"flat": Exponential})
    assert tiny["status"].sel(check="model flat") == "note"


def test_any_covariate_can_make_the_bands():
    cohort = breast_cancer(["age", "horTh"])
    assert cdc.validate(cohort, by="horTh")["band"].values.tolist() == ["horTh = no", "horTh = yes"]
    with pytest.raises(ValueError, match="Did you mean 'horTh'"):
        cdc.validate(cohort, by="horth2")


def test_bands_keep_equal_values_together_and_their_labels_apart():
    bands = covariate_bands("day", np.repeat([10905.0, 10906, 10907, 10908], [5, 1, 1, 5]), None)
    assert {label: rows.sum() for label, rows in bands.items()} == {
        "day = 10905": 5,
        "day 10906 to 10907": 2,
        "day = 10908": 5,
    }


def test_censoring_that_depends_on_the_last_of_many_covariates_is_noted():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 45))
    time, end = rng.exponential(size=400), rng.exponential(np.exp(x[:, -1]))
    x[::9, 3] = np.nan
    sample = cdc.Sample(x=x, y=np.minimum(time, end), event=time <= end)
    assert cdc.validate(sample, ["cox"])["value"].sel(check="censoring and x") < 1e-4
