import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from cdcompare import Sample

Y = [1.0, 2.0, 4.0, 3.0]
X = [0.3, 0.1, 0.2, 0.9]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": [1.0]}, "Too few rows: 1"),
        ({"y": []}, "Too few rows: 0"),
        ({"y": [1, None, None], "dropna": True}, "Too few rows: 1, after dropping 2"),
        ({"y": Y, "event": [0, 0, 0, 0]}, "No events"),
        ({"y": Y, "event": [1, 2, 1, 2], "event_value": 3}, "never equals the event_value 3"),
        ({"y": Y, "event_value": 1}, "without event"),
        ({"y": Y, "event": [0, 1, 2, 0.5]}, r"not 0/1.*0\.5 \(1 row\)"),
        ({"y": range(30), "event": range(30)}, "and 18 more"),
        ({"y": Y, "x": [1, 2, 3]}, "differ in length: 'y' has 4, 'x' has 3"),
        ({"y": Y, "event": [1, 0]}, "differ in length"),
        ({"y": [1, np.nan, np.nan, 2]}, r"'y' is missing \(NaN\) in 2 rows \(the first is row 1\)"),
        ({"y": Y, "x": [None] * 4}, "'x' is missing in every row"),
        ({"y": Y, "event": pd.array([True, None, True, False])}, "'event' is missing"),
        ({"y": np.ma.array(Y, mask=[0, 1, 0, 0])}, "'y' is missing"),
        ({"y": [1, np.inf, 2]}, "'y' is infinite"),
        ({"y": Y, "x": [1, -np.inf, 2, 3]}, "'x' is infinite"),
        ({"y": ["1", "two"]}, "'y' must hold numbers"),
        ({"y": [1j, 2]}, "real numbers"),
        ({"y": pd.to_datetime(Y)}, "holds dates"),
        ({"y": pd.to_timedelta(Y, "D"), "entry": X}, "'y' holds durations and 'entry' holds plain"),
        ({"y": [np.timedelta64(1, "D"), 2]}, "mixes durations"),
        ({"y": np.array([1, 2], "timedelta64[Y]")}, "no fixed length"),
        ({"y": [Y, Y]}, "one column"),
        ({"y": 3.0}, "one column"),
        ({"y": None}, "either as y=…, or as both left"),
        ({"y": Y, "event": ["dead", "", "alive", "dead"], "event_value": "dead"}, "is missing"),
        ({"y": range(21), "x": [*map(str, range(20)), "n/a"]}, "numbers as text, beside 'n/a'"),
        ({"y": range(20), "x": list(map(str, range(20)))}, "numbers as text. .*Categorical"),
        ({"y": Y, "x": [pd.Series(X, name="a"), pd.Series(Y, name="a")]}, "'a' is duplicated"),
        ({"y": Y, "lower": 2}, "below the bound 2"),
        ({"y": Y, "entry": pd.Series([0, 3, 1, 1], name="joined")}, "entry 'joined' is after"),
        ({"y": Y, "x": {"a": X, "b": [7] * 4}}, "'b' is constant"),
        ({"y": Y, "x": {"a": X, "b": ["u"] * 4}}, "'b' is constant"),
        ({"y": Y, "x": {"a": X, "b": 32 - 1.8 * np.array(X)}}, "'b' duplicates 'a'"),
        ({"y": Y, "x": {"a": list("uvwu"), "b": list("cabc")}}, "'b' duplicates 'a'"),
        ({"y": Y, "x": {"a": list("uvvu"), "b": [1, 0, 0, 1]}}, "'b' duplicates 'a'"),
        ({"y": Y, "x": pd.DataFrame(np.c_[X, Y], columns=["a", "a"])}, "'a' is duplicated"),
        (
            {"y": range(60), "x": [f"id{i}" for i in range(60)]},
            "60 categories in 60 rows, so it is an identifier",
        ),
        ({"y": Y, "x": np.ones((4, 5001))}, "5,001 covariates is past the limit"),
        (
            {"y": pd.Series(Y, [0, 0, 1, 2]), "x": pd.Series(X, [0, 1, 0, 2])},
            "labels .* differ or repeat",
        ),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(columns, message):
    with pytest.raises(ValueError, match=message):
        Sample(**columns)


@pytest.mark.parametrize(
    "container",
    [list, tuple, np.array, np.float32, pd.Series, pd.Index, pd.array, xr.DataArray, np.ma.array],
)
def test_every_container_gives_the_same_sample(container):
    sample = Sample(y=container(Y), x=container([4, 1, 2, 2]), event=container([1, 0, 1, 1]))
    assert (sample.y.tolist(), sample.x.tolist()) == (Y, [4, 1, 2, 2])
    assert sample.event.tolist() == [True, False, True, True]


@pytest.mark.parametrize(
    "table", [dict, pd.DataFrame, lambda columns: pd.DataFrame(columns).to_xarray()]
)
def test_a_table_gives_named_numeric_and_categorical_covariates(table):
    sample = Sample(y=Y, x=table({"dose": X, "arm": list("baab")}))
    assert [(c.name, c.levels) for c in sample.covariates] == [("dose", None), ("arm", ("a", "b"))]
    assert_array_equal(sample.design, np.c_[X, [1, 0, 0, 1]])
    assert sample.x["arm"].tolist() == list("baab")


def test_numbers_beside_text_in_a_list_of_rows_stay_numbers():
    sample = Sample(y=Y, x=list(zip(X, "baab", strict=True)))
    assert [(c.name, c.levels) for c in sample.covariates] == [("x1", None), ("x2", ("a", "b"))]


@pytest.mark.parametrize(
    "x",
    [
        pd.Categorical(["low", "high", "low", "high"], ["low", "unseen", "high"]),
        pd.cut([0.1, 0.7, 0.2, 0.9], [0, 0.5, 1]),
        [1, "other", 1, "other"],
    ],
)
def test_categories_keep_their_order_and_their_type(x):
    sample = Sample(y=Y, x=x)
    assert sample.covariates[0].levels == tuple(x[:2])
    assert sample.covariates[0].encode(sample.x).tolist() == [0, 1, 0, 1]


def test_an_unseen_category_is_named_with_its_column():
    (arm,) = Sample(y=Y, x={"arm": list("baab")}).covariates
    with pytest.raises(ValueError, match=r"'arm' has no category 'c'.*\['a', 'b'\]"):
        arm.encode(["a", "c"])


def test_columns_that_agree_only_in_their_first_rows_are_not_duplicates():
    a = np.arange(500.0)
    assert len(Sample(y=a, x={"a": a, "b": np.where(a == 300, 0, a)}).covariates) == 2


def test_a_sample_neither_shares_nor_gives_out_writable_memory():
    y, event = np.array(Y), np.array([True, False, True, True])
    sample = Sample(y=y, event=event)
    y[0], event[0] = 99, False
    assert (sample.y[0], sample.event[0]) == (1, True)
    for part in (sample, sample.take(np.arange(3))):
        with pytest.raises(ValueError, match="read-only"):
            part.y[0] = 5


def test_take_keeps_categories_and_step_but_renews_ranges():
    sample = Sample(y=[1, 2, 4, 3.5], x={"dose": X, "arm": list("baab")}, event=[1, 1, 0, 1])
    assert (sample.horizon, sample.step) == (4, 0)
    part = sample.take(np.array([0, 0, 3]))
    assert (part.horizon, part.step, part.bulk) == (np.inf, 0, (1, 3.5))
    assert (part.covariates[0].low, part.covariates[1].levels) == (0.3, ("a", "b"))
    with pytest.raises(ValueError, match="No events"):
        sample.take(np.array([2, 2]))


@pytest.mark.parametrize(
    ("event", "horizon"),
    [
        ([1] * 100, np.inf),
        ([1] * 99 + [0], 100),
        ([0] + [1] * 99, np.inf),
        ([0] * 98 + [1, 1], 100),
    ],
)
def test_the_horizon_is_finite_while_mass_remains(event, horizon):
    assert Sample(y=np.arange(1, 101), event=event).horizon == horizon


def test_the_horizon_is_finite_where_follow_up_runs_out_whatever_the_last_row_is():
    event = [1] * 980 + [0] * 7 + [1] * 13
    assert Sample(y=np.arange(1, 1001), event=event).horizon == 1000


def test_rare_early_events_are_not_outlying():
    y = np.append([20, 150, 160], np.linspace(365, 370, 97))
    assert Sample(y=y, event=y < 365).bulk == (20, 370)


def test_entry_at_the_start_of_time_is_no_delay():
    assert Sample(y=Y, entry=[0, 0, 0, 0]).entry is None


def test_the_canonical_order_ignores_the_order_of_rows():
    rng = np.random.default_rng(0)
    sample = Sample(y=rng.integers(3, size=40), x=rng.random(40), event=rng.random(40) < 0.5)
    other = sample.take(rng.permutation(40))
    assert_array_equal(sample.x[sample.canonical_order()], other.x[other.canonical_order()])


def test_repr_and_pickle_keep_what_a_user_needs():
    table = pd.DataFrame({"days": [*Y, 5], "age": [*X, 1], "status": [2, 1, 2, 1, None]})
    sample = Sample(y=table.days, x=table.age, event=table.status, event_value=2, dropna=True)
    assert repr(pickle.loads(pickle.dumps(sample))) == (
        "Sample(4 rows, 2 events, y='days', x=['age'], censored codes=[1], "
        "1 incomplete rows dropped)"
    )


@pytest.mark.parametrize(
    ("event", "horizon"),
    [([1, 0, 1, 1] * 5000, np.inf), ([0] * 19_980 + [1] * 13 + [0] * 6 + [1], 20_000)],
)
def test_the_horizon_of_a_long_sample_follows_the_same_rule(event, horizon):
    assert Sample(y=np.arange(1, 20_001), event=event).horizon == horizon
