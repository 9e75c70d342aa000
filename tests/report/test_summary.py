from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cdcompare as cdc
from cdcompare.report import summary, typical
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


def test_a_model_that_fails_its_check_is_not_featured_over_its_equal(analysis):
    checks = analysis.checks.assign(model_passed=("model", [True, False]))
    assert replace(ranked(analysis, 1), checks=checks).featured == "eta2"


def test_the_tables_hold_the_featured_model():
    data = exponential_cohort()
    rate = data.event.sum() / data.y.sum()
    (quantiles, _), (survival, _) = typical.tables(analyse(data, [Exponential()], folds=0))
    median = quantiles.rows[0][quantiles.header.index("median")]
    assert float(median) == pytest.approx(np.log(2) / rate, abs=0.005)
    times = np.array([float(name.removeprefix("past ")) for name in survival.header[1:]])
    shares = [float(cell.rstrip("%")) for cell in survival.rows[0][1:]]
    np.testing.assert_allclose(shares, 100 * np.exp(-rate * times), atol=0.5)


def test_close_values_of_x_keep_their_own_rows():
    data = exponential_cohort()
    data = cdc.Sample(x=1990 + data.x / 10, y=data.y)
    assert len(typical.profiles(typical.curves(analyse(data, [Exponential()], folds=0)))) == 3


def test_outlying_values_and_coinciding_models_are_noted():
    x, y = np.random.default_rng(0).random((2, 60))
    x[0], y[1] = 9999, 9999
    notes = summary.notes(analyse(cdc.Sample(x=x, y=y), ["eta1", "eta2"], folds=0))
    assert notes[0].startswith("y is far from the rest in 1 row")
    assert notes[1].startswith("x is far from the rest in 1 row")
    assert notes[2] == "Without censoring, eta1 and eta2 give the same estimate."
