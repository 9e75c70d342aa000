from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter

import cdcompare as cdc
from cdcompare.io.datasets import breast_cancer
from cdcompare.plots import grid
from cdcompare.report import cohort, contrast_tables, page, summary, typical
from cdcompare.report.analysis import analyse
from known_laws import Exponential, exponential_cohort


@pytest.fixture(scope="module")
def analysis():
    """Only spline_hazard has bands without a bootstrap."""
    return analyse(exponential_cohort(), ["eta2", "spline_hazard"], folds=2)


def ranked(analysis, gap):
    table = pd.DataFrame({"elpd_diff": [0, -gap], "dse": [0, 1]}, ["eta2", "spline_hazard"])
    return replace(analysis, ranking=replace(analysis.ranking, table=table))


def test_a_lead_within_two_standard_errors_is_not_a_win(analysis):
    close, clear = ranked(analysis, 1.9), ranked(analysis, 2.1)
    assert "eta2 predicts best, but spline_hazard is within" in summary.ranking_verdict(close)
    assert "eta2 predicts best, by more than two" in summary.ranking_verdict(clear)
    assert (close.featured, clear.featured) == ("spline_hazard", "eta2")


def test_a_model_that_fails_its_check_is_never_featured(analysis):
    def passing(*flags):
        return analysis.checks.assign(model_passed=("model", list(flags)))

    assert replace(ranked(analysis, 1), checks=passing(True, False)).featured == "eta2"
    assert replace(ranked(analysis, 9), checks=passing(False, True)).featured == "spline_hazard"
    assert replace(ranked(analysis, 9), checks=passing(False, False)).featured is None


def test_with_no_model_that_fits_the_report_gives_only_what_was_observed():
    text = page.render(analyse(exponential_cohort(slope=4), [Exponential()], folds=0), "", "")
    assert "since none fits" in text
    assert "As observed" in text
    assert "Chances by" not in text


def test_the_contrast_and_the_observed_chances_are_at_the_times_asked_for():
    data = breast_cancer(["age", "horTh"])
    asked = {"at": [1826], "contrast": "horTh", "between": ("yes", "no")}
    analysis = analyse(data, ["cox"], folds=0, **asked)
    treated = data.x["horTh"] == "yes"
    seen = KaplanMeierFitter().fit(data.y[treated], data.event[treated], timeline=[1826])
    ends = 100 * seen.confidence_interval_.to_numpy()[0]
    cell = f"{seen.predict(1826):.0%} ({ends[0]:.0f} to {ends[1]:.0f})"
    assert cohort.observed_table(analysis, "").rows[1] == ["horTh = yes", cell]
    assert cohort.who_table(analysis).rows[0] == ["rows", "686", "440", "246"]
    fit = analysis.fits["cox"]
    yes, no = (fit.sf(1826, data.x | {"horTh": arm}).mean() for arm in ("yes", "no"))
    (sentence,) = contrast_tables.sentences(analysis)
    assert f"no against horTh = yes, event-free at 1826: {no:.0%} against {yes:.0%}" in sentence
    assert f"difference of −{100 * (yes - no):.1f} points" in sentence


def test_the_tables_hold_the_featured_model():
    data = exponential_cohort(slope=0)
    rate = data.event.sum() / data.y.sum()
    survival, quantiles = typical.tables(analyse(data, [Exponential()], folds=0), "Exponential")
    median = quantiles.rows[0][quantiles.header.index("median")]
    assert float(median) == pytest.approx(np.log(2) / rate, abs=0.005)
    times = np.array([float(name.split()[-1]) for name in survival.header[1:]])
    shares = [float(cell.rstrip("%")) for cell in survival.rows[0][1:]]
    np.testing.assert_allclose(shares, 100 * np.exp(-rate * times), atol=0.5)


def test_close_values_of_x_keep_their_own_rows():
    data = exponential_cohort()
    data = cdc.Sample(x=1990 + data.x / 10, y=data.y)
    assert len(grid.profiles(typical.curves(analyse(data, [Exponential()], folds=0)))) == 3


def test_outlying_values_and_coinciding_models_are_noted():
    x, y = np.random.default_rng(0).random((2, 60))
    x[0], y[1] = 9999, 9999
    notes = summary.notes(analyse(cdc.Sample(x=x, y=y), ["eta1", "eta2"], folds=0))
    assert notes[0].startswith("y is far from the rest in 1 row")
    assert notes[1].startswith("x is far from the rest in 1 row")
    assert notes[2] == "Without censoring, eta1 and eta2 give the same estimate."
