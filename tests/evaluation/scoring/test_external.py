"""Fixed fits on new data, and the measures at chosen times."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import AalenJohansenFitter
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sksurv.metrics import brier_score, concordance_index_ipcw, cumulative_dynamic_auc
from sksurv.util import Surv

import cdcompare as cdc
from known_laws import Exponential, KnownLaw, exponential_cohort

TIMES = [0.5, 2.0]


def true_fit(data, slope=1.0, factor=1.0):
    return KnownLaw(data, lambda x: stats.expon(scale=factor * np.exp(slope * x)))


def test_a_fit_is_not_refitted_and_cross_validation_says_that_it_would_be():
    old, new = exponential_cohort(seed=1), exponential_cohort(seed=2)
    slow = cdc.Sample(x=old.x, y=10 * old.y, event=old.event)
    fits = {"good": Exponential().fit(old), "slow": Exponential().fit(slow)}
    scores = cdc.score(fits, new)
    rate, rows = fits["good"].rate, new.y < 3
    assert_allclose(
        scores["log_score"][rows, 0], (new.event * np.log(rate) - rate * new.y)[rows], atol=0.01
    )
    table = cdc.rank(scores)
    assert table.loc["slow", "elpd_diff"] < -10 * table.loc["slow", "dse"]
    assert cdc.calibration(scores)["pit_p"].sel(band="all", model="slow") < 1e-9
    with pytest.warns(UserWarning, match="'good' was made from other data.*score"):
        cdc.cross_validate(new, {"good": fits["good"]}, folds=2)
    with warnings.catch_warnings(action="error"):
        cdc.cross_validate(old, {"good": fits["good"]}, folds=2)


def test_covariates_and_categories_are_matched_by_name_without_the_old_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.random(400), "arm": rng.choice(["b", "c", "d"], 400)})
    y = rng.exponential(np.exp(table["age"] + (table["arm"] == "d")))
    fit = cdc.SplineHazard().fit(cdc.Sample(x=table, y=y))
    new = table.assign(other=rng.random(400))[["other", "arm", "age"]].replace({"b": "a"})
    new.loc[0, ["arm", "age"]] = "c", 9.0
    known = ((new["arm"] != "a") & (new["age"] < 2)).to_numpy()
    expected = np.log(fit.pdf(y[known], new[known]))
    del fit.data
    scores = cdc.score(fit, cdc.Sample(x=new, y=y))
    assert_array_equal(scores["left_out"], ~known)
    assert np.median(np.abs(scores["log_score"][known, 0] - expected)) < 0.002
    with pytest.raises(ValueError, match="lack the covariate 'arm'"):
        cdc.score(fit, cdc.Sample(x=new[["age"]], y=y))
    with pytest.raises(ValueError, match="units and categories"):
        cdc.score(fit, cdc.Sample(x=new.assign(age=new["age"] + 50), y=y))


def test_a_fit_to_whole_numbers_is_scored_on_its_own_grid():
    old, new = exponential_cohort(1000, seed=1), exponential_cohort(1000, seed=2)
    fit = cdc.SplineHazard().fit(cdc.Sample(x=old.x, y=np.round(2 * old.y), event=old.event))
    scores = cdc.score(fit, cdc.Sample(x=new.x, y=2 * new.y, event=new.event))
    assert scores["defended"].sum() == 0


def test_a_heap_that_the_fit_did_not_foresee_counts_against_it():
    data = exponential_cohort()
    zeros = np.arange(data.n) < 100
    new = cdc.Sample(x=data.x, y=data.y * ~zeros, event=data.event | zeros)
    assert_array_equal(cdc.score(true_fit(data), new)["defended"][:, 0], zeros)


def test_the_measures_equal_those_of_scikit_survival():
    data = exponential_cohort(400)
    data = cdc.Sample(x=np.round(data.x, 1), y=data.y, event=data.event)
    scores = cdc.score(true_fit(data), data, at=TIMES).squeeze("model")
    # One more row that outlasts the others turns the plain censoring curve into Lo's.
    known = Surv.from_arrays(np.append(data.event, True), np.append(data.y, 1e3))
    tested = Surv.from_arrays(data.event, data.y)
    risk = stats.expon(scale=np.exp(data.x[:, None])).cdf(TIMES)
    assert_allclose(scores["risk"], risk)
    uno = [
        concordance_index_ipcw(known, tested, r, t)[0] for r, t in zip(risk.T, TIMES, strict=True)
    ]
    assert_allclose(scores["concordance"], uno)
    assert_allclose(scores["auc"], cumulative_dynamic_auc(known, tested, risk, TIMES)[0])
    assert_allclose(scores["brier_at"], brier_score(known, tested, 1 - risk, TIMES)[1])


def test_calibration_at_a_time_equals_a_weighted_regression_and_kaplan_meier():
    data = exponential_cohort(1000)
    scores = cdc.score(true_fit(data, slope=2), data, at=1.0).squeeze()
    risk, case = scores["risk"].to_numpy(), data.event & (data.y <= 1)
    weights = (case | (data.y > 1)) / cdc.censoring_survival(data).before(np.minimum(data.y, 1))
    regression = sm.GLM(
        1.0 * case[weights > 0],
        sm.add_constant(np.log(-np.log1p(-risk)))[weights > 0],
        sm.families.Binomial(sm.families.links.CLogLog()),
        var_weights=weights[weights > 0],
    ).fit(cov_type="HC0")
    assert scores["calibration_slope"] == pytest.approx(regression.params[1], rel=1e-5)
    assert scores["calibration_slope_se"] == pytest.approx(regression.bse[1], rel=0.03)
    assert scores["calibration_slope"] == pytest.approx(0.5, abs=2 * regression.bse[1])
    observed = 1 - cdc.kaplan_meier(data)(1.0)
    assert scores["observed_over_expected"] == pytest.approx(observed / risk.mean(), rel=1e-3)
    tenths = np.argsort(risk).reshape(10, -1)
    assert_allclose(scores["predicted_risk"], risk[tenths].mean(axis=1))
    assert_allclose(
        scores["observed_risk"], [1 - cdc.kaplan_meier(data.take(t))(1) for t in tenths]
    )


def test_the_standard_errors_match_the_spread_over_samples():
    samples = (exponential_cohort(300, seed, slope=2) for seed in range(100))
    runs = [cdc.score(true_fit(data, slope=2), data, at=1.0) for data in samples]
    for name in ("concordance", "auc", "brier_at", "calibration_slope", "observed_over_expected"):
        error = np.mean([run[f"{name}_se"] for run in runs])
        assert error == pytest.approx(np.std([run[name] for run in runs]), rel=0.25)


def test_competing_causes_equal_a_literal_count_of_pairs():
    rng = np.random.default_rng(0)
    x = rng.random(300)
    times = rng.exponential(np.stack([np.full(300, 3.0), np.exp(-2 * x), np.full(300, 1.0)]))
    y, status = times.min(axis=0), times.argmin(axis=0)
    data = cdc.Sample(x=x, y=y, event=status, event_value=1, competing=2)
    fit = cdc.SplineHazard().fit(data)
    scores = cdc.score(fit, data, at=0.5).squeeze()
    risk, weight = fit.incidence(0.5, x), 1 / cdc.censoring_survival(data).before(y)
    assert_allclose(scores["risk"], risk, atol=1e-9)
    cases = ((status == 1) & (y <= 0.5)) * weight
    later = np.where(y > y[:, None], weight[:, None], (status == 2) * weight)
    controls = np.where(y > 0.5, 1 / cdc.censoring_survival(data)(0.5), (status == 2) * weight)
    ordered = (np.sign(risk[:, None] - risk) + 1) / 2
    for name, pairs in [
        ("concordance", cases[:, None] * later),
        ("auc", np.outer(cases, controls)),
    ]:
        assert scores[name] == pytest.approx(np.average(ordered, weights=pairs))
    top = np.argsort(risk)[-50:]
    theirs = AalenJohansenFitter(calculate_variance=False).fit(y[top], status[top], 1)
    assert scores["observed_risk"][-1] == pytest.approx(
        theirs.cumulative_density_[:0.5].iloc[-1, 0]
    )
    with pytest.raises(ValueError, match="same event_value"):
        cdc.score(fit, cdc.Sample(x=x, y=y, event=status == 1))


def test_rows_censored_at_the_chosen_time_have_survived_it():
    rng = np.random.default_rng(0)
    x = rng.random(500)
    time = np.ceil(rng.exponential(3 * np.exp(x)))
    data = cdc.Sample(x=x, y=np.minimum(time, 5), event=time <= 5)
    scores = cdc.cross_validate(data, "spline_hazard", folds=2, at=5).squeeze()
    assert scores["brier_at"] == pytest.approx(np.mean((data.event - scores["risk"]) ** 2))
    assert scores["observed_over_expected"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("at", "message"),
    [
        (1e3, "last time observed"),
        (-1, "first event"),
        ("soon", "soon"),
        ([], "one or"),
    ],
)
def test_bad_times_are_refused(at, message):
    data = exponential_cohort()
    with pytest.raises(ValueError, match=message):
        cdc.score(true_fit(data), data, at=at)


def test_an_estimator_and_a_time_past_the_fit_are_refused():
    data = exponential_cohort()
    with pytest.raises(ValueError, match="'spline_hazard' is not fitted"):
        cdc.score("spline_hazard", data)
    with pytest.raises(ValueError, match="says nothing past 1"):
        cdc.score(KnownLaw(data, lambda _: stats.expon(), horizon=1.0), data, at=2)


def test_the_result_survives_netcdf(tmp_path):
    data = exponential_cohort()
    scores = cdc.score(true_fit(data), data, at=TIMES)
    cdc.save(scores, tmp_path / "scores.nc")
    assert cdc.load(tmp_path / "scores.nc").identical(scores)


def test_an_event_past_a_rounded_horizon_has_outlived_that_value():
    fit = cdc.SplineHazard().fit(cdc.Sample(y=[1, 2, 5, 5] * 50, event=[1, 0, 1, 0] * 50))
    scores = cdc.score(fit, cdc.Sample(y=[6, 5, 5, 1], event=[1, 0, 1, 1]))["log_score"]
    assert_allclose(scores[:2], np.log(fit.sf(5)), atol=0.01)
