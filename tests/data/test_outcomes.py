"""Intervals, rounding, weights, counts, clusters and causes, through every way in."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cdcompare as cdc
from cdcompare.cli.table_options import Source

TABLE = pd.DataFrame(
    {
        "t": [1.0, 2, 4, 3, 6],
        "e": [1, 0, 1, 1, 0],
        "age": [30, 50, 40, 70, 60],
        "n": [2, 1, 3, 0, 1],
        "w": [1, 2, 4, 2, 1],
        "family": list("aabcb"),
        "cause": ["relapse", "alive", "death", "relapse", "lost"],
        "lo": [0, 2, 4, -np.inf, 1],
        "hi": [1, np.inf, 4, 3, 6],
    }
)
COLUMN_ROLES = {"y", "x", "event", "entry", "left", "right", "weights", "counts", "cluster"}


@pytest.fixture(params=["Sample", "DataFrame", "file", "command"])
def read(request, tmp_path):
    def through(table=TABLE, **words):
        if request.param == "Sample":
            return cdc.Sample(**{k: table[v] if k in COLUMN_ROLES else v for k, v in words.items()})
        if request.param == "DataFrame":
            return cdc.read_table(table, **words)
        table.replace([-np.inf, np.inf], np.nan).to_csv(path := tmp_path / "a.csv", index=False)
        if request.param == "file":
            return cdc.read_table(path, **words)
        return Source(path, **words).read()

    return through


def test_counts_equal_repeated_rows(read):
    counted = read(y="t", event="e", x="age", counts="n")
    repeated = read(TABLE.loc[TABLE.index.repeat(TABLE["n"])], y="t", event="e", x="age")
    assert counted.n == 7
    assert counted.schema == repeated.schema
    for name in ("y", "event", "design"):
        assert_array_equal(getattr(counted, name), getattr(repeated, name))


@pytest.mark.parametrize("scale", [1, 1e-6, 3e7])
def test_the_scale_of_the_weights_changes_nothing(read, scale):
    sample = read(TABLE.assign(w=TABLE["w"] * scale), y="t", event="e", weights="w")
    assert_allclose(sample.outcome.weights, [0.5, 1, 2, 1, 0.5])
    assert_allclose(cdc.kaplan_meier(sample)([1, 3, 4]), [9 / 10, 9 / 14, 9 / 70])


def test_equal_weights_are_no_weights_and_a_zero_drops_its_row(read):
    assert read(TABLE.assign(w=7), y="t", weights="w").outcome.weights is None
    assert read(y="t", weights="n").y.tolist() == [1, 2, 4, 6]


def test_rows_of_a_cluster_share_a_code(read):
    assert read(y="t", cluster="family").outcome.cluster.tolist() == [0, 0, 1, 2, 1]


def test_every_status_code_gets_its_role(read):
    codes = {"event_value": "relapse", "competing": "death", "censored_value": ["alive", "lost"]}
    sample = read(y="t", event="cause", **codes)
    assert sample.outcome.cause.tolist() == [0, -1, 1, 0, -1]
    assert (sample.causes, sample.censored_codes) == (("relapse", "death"), ("alive", "lost"))


def test_an_open_end_of_an_interval_is_censored(read):
    outcome = read(left="lo", right="hi").outcome
    assert_array_equal([outcome.left, outcome.right], [[0, 2, 4, 0, 1], [1, np.inf, 4, 3, 6]])


@pytest.mark.parametrize(("rounding", "shift"), [("down", 0), ("nearest", -0.5), ("up", -1)])
def test_rounding_makes_each_row_its_cell(read, rounding, shift):
    outcome = read(y="t", rounding=rounding, step=1).outcome
    assert_array_equal([outcome.left, outcome.right], [TABLE["t"] + shift, TABLE["t"] + shift + 1])


def test_the_dates_of_two_visits_count_from_the_start():
    visits = {
        "joined": ["2020-01-01", "2020-01-01", "2020-02-01"],
        "well": ["2020-01-11", "2020-03-01", ""],
        "ill": ["2020-01-31", "", "2020-02-08"],
    }
    outcome = cdc.read_table(visits, start="joined", left="well", right="ill").outcome
    assert_array_equal([outcome.left, outcome.right], [[10, 60, 0], [30, np.inf, 7]])
    with pytest.raises(ValueError, match=r"'well' holds dates.*start="):
        cdc.read_table(visits, left="well", right="ill")


@pytest.mark.parametrize(
    ("changes", "words", "message"),
    [
        ({"w": [1, -2, 1, 1, 1]}, {"y": "t", "weights": "w"}, "'w' is -2 in 1 row"),
        ({"w": [1, None, 1, 1, 1]}, {"y": "t", "weights": "w"}, "'w' is missing"),
        ({"w": 0}, {"y": "t", "weights": "w"}, "Too few rows"),
        ({"n": [1, 1.5, 1, 1, 1]}, {"y": "t", "counts": "n"}, "whole numbers.*weights="),
        ({"n": 10**9}, {"y": "t", "counts": "n"}, "past the limit"),
        ({"family": "a"}, {"y": "t", "cluster": "family"}, "one cluster"),
        ({}, {"left": "t", "right": "n"}, "'t' is after 'n'"),
        ({}, {"left": "lo"}, "left=… and right=…"),
        ({}, {"y": "t", "left": "lo", "right": "hi"}, "left=… and right=…"),
        ({"hi": np.inf}, {"left": "t", "right": "hi"}, "No events"),
        ({}, {"left": "lo", "right": "hi", "event": "e"}, "disagree"),
        ({}, {"y": "t", "step": 1}, "rounding='up'"),
        ({}, {"y": "t", "rounding": "floor"}, "not 'floor'"),
        ({}, {"y": "t", "rounding": "up", "step": 0}, "positive"),
        ({}, {"left": "lo", "right": "hi", "rounding": "up"}, "applies to y"),
        ({}, {"y": "t", "competing": 2}, "without event"),
        ({}, {"y": "t", "event": "e", "event_value": 1, "competing": 1}, "two roles"),
        ({}, {"y": "t", "event": "cause", "event_value": "relapse"}, "competing=.*censored_value="),
    ],
)
def test_a_faulty_outcome_is_refused(read, changes, words, message):
    with pytest.raises(ValueError, match=message):
        read(TABLE.assign(**changes), **words)


def test_gaps_in_covariates_pass_through(read):
    sample = read(TABLE.assign(age=[30, None, 40, 70, None]), y="t", x="age")
    assert_array_equal(sample.x, [30, np.nan, 40, 70, np.nan])
    assert sample.covariates[0].gaps == 2
