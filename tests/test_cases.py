"""Small inputs with known answers. Each stands for a kind of fault in tools like this one."""

import datetime
import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import cdcompare as cdc
from cdcompare.censoring.kaplan_meier import pooled_weights
from cdcompare.censoring.weights import censoring_weights
from cdcompare.cli import main
from cdcompare.evaluation.comparison import model_facts
from cdcompare.evaluation.fitting import DEFAULT_MODELS
from cdcompare.evaluation.metadata import read_settings
from cdcompare.io.new_rows import read_covariates
from known_laws import Exponential, KnownLaw, exponential_cohort

HAZARD_MODELS = ("spline_hazard", "eta1_hazard", "eta2_hazard")
KERNEL_MODELS = ("nadaraya_watson", "eta1", "eta2", "eta1_hazard", "eta2_hazard")
every_model = pytest.mark.parametrize("model", [*DEFAULT_MODELS, "eta1_hazard", "eta2_hazard"])


def fit(model, **columns):
    return cdc.estimator(model).fit(cdc.Sample(**columns))


@pytest.fixture(params=["Sample", "DataFrame", "file"])
def read(request, tmp_path):
    """Makes a Sample from the columns t, e, entry and age, through each way in."""

    def through_interface(columns, **options):
        roles = {"y": "t", "event": "e", "entry": "entry", "x": "age"}
        names = {role: name for role, name in roles.items() if name in columns}
        table = pd.DataFrame(columns)
        if request.param == "Sample":
            return cdc.Sample(**{role: table[name] for role, name in names.items()}, **options)
        table.to_csv(tmp_path / "case.csv", index=False)
        source = table if request.param == "DataFrame" else tmp_path / "case.csv"
        return cdc.read_table(source, **names, **options)

    return through_interface


@pytest.fixture
def command(tmp_path, capsys):
    """Runs `cdcompare validate` on the columns t and e, and gives its exit code and its words."""

    def run(columns, *options):
        pd.DataFrame(columns).to_csv(path := tmp_path / "case.csv", index=False)
        with pytest.raises(SystemExit) as stop:
            main(["validate", str(path), "--y", "t", "--event", "e", *options])
        return stop.value.code or 0, " ".join("".join(capsys.readouterr()).split())

    return run


@pytest.mark.parametrize(("event", "censored"), [(2, 1), ("dead", "alive")])
def test_status_coded_otherwise_is_refused_until_named(read, event, censored):
    columns = {"t": [2, 4, 6, 8], "e": [event, censored] * 2}
    with pytest.raises(
        ValueError, match=rf"{censored!r} \(2 rows\), {event!r} \(2 rows\).*event_v"
    ):
        read(columns)
    curve = cdc.kaplan_meier(read(columns, event_value=event))
    assert_allclose(curve([2, 6, 8]), [0.75, 0.375, 0.375])


def test_several_causes_are_refused_until_named_and_the_rest_reported(read):
    columns = {"t": [1, 2, 3, 4], "e": [2, 1, 0, 1]}
    with pytest.raises(ValueError, match=r"0 \(1 row\), 1 \(2 rows\), 2 \(1 row\)"):
        read(columns)
    assert read(columns, event_value=[1, 2]).event.tolist() == [True, True, False, True]
    with pytest.raises(ValueError, match=r"competing=.*censored_value="):
        read(columns, event_value=1)
    sample = read(columns, event_value=1, censored_value=2)
    assert "censored codes=[0, 2]" in repr(sample)
    assert read_settings(cdc.compare(sample, Exponential))["sample"]["censored_codes"] == [0, 2]
    assert read(columns, event_value=1, competing=2).outcome.cause.tolist() == [1, 0, -1, 0]


@pytest.mark.parametrize(
    ("columns", "words", "mend"),
    [
        ({"t": [2, 4, 6, 8], "e": [2, 1, 2, 1]}, "1 (2 rows), 2 (2 rows)", ["--event-value", "2"]),
        ({"t": [2, None, 6, 8], "e": [1, 1, 0, 1]}, "'t' is missing", ["--dropna"]),
        ({"t": [-2, 4, 6, 8], "e": [1, 1, 0, 1]}, "'t' is negative", ["--lower", "-inf"]),
    ],
)
def test_the_command_refuses_and_names_its_own_option(command, columns, words, mend):
    code, said = command(columns)
    assert code != 0
    assert words in said
    assert mend[0] in said
    columns = {"t": [*columns["t"], *range(1, 21)], "e": [*columns["e"], *columns["e"] * 5]}
    assert "Kaplan" in command(columns, *mend)[1]


@pytest.mark.parametrize("labelled", [lambda series: series, xr.DataArray.from_series])
def test_labelled_columns_pair_by_label(labelled):
    t = labelled(pd.Series({"a": 1, "b": 2, "c": 3}))
    sample = cdc.Sample(y=t, event=labelled(pd.Series({"c": 0, "b": 1, "a": 1})))
    assert_allclose(cdc.kaplan_meier(sample)([1, 2, 3]), [2 / 3, 1 / 3, 1 / 3])
    with pytest.raises(ValueError, match="labels"):
        cdc.Sample(y=t, event=labelled(pd.Series({"d": 0, "b": 1, "a": 1})))


def test_a_gap_is_named_and_can_be_dropped(read):
    columns = {"t": [1, 2, None, 4], "e": [1, 0, 1, 1], "unused": [None, 1, 1, 1]}
    with pytest.raises(ValueError, match=r"'t' is missing \(NaN\) in 1 row \(row \d\).*dropna"):
        read(columns)
    sample = read(columns, dropna=True)
    assert (sample.y.tolist(), sample.dropped) == ([1, 2, 4], 1)


def test_zero_times_are_kept(read):
    sample = read({"t": [0, 0, 3, 5], "e": [1, 0, 1, 1]})
    assert_allclose(cdc.kaplan_meier(sample)([0, 3, 5]), [0.75, 0.375, 0])
    assert cdc.validate(sample).passed


def test_negative_times_need_a_lower_bound_only_with_a_status(read):
    with pytest.raises(ValueError, match=r"'t' is negative.*lower="):
        read({"t": [-1, 0, 3], "e": [1, 0, 1]})
    assert read({"t": [-1, 0, 3], "e": [1, 0, 1]}, lower=-np.inf).y.min() == -1
    assert read({"t": [-1, 0, 3]}).lower == -np.inf


@every_model
def test_zero_times_keep_their_mass(model):
    t = np.append(np.zeros(100), np.linspace(3, 5, 300))
    fitted = fit(model, y=t, event=np.ones(400))
    assert fitted.cdf(2) == pytest.approx(0.25, abs=0.06)
    assert fitted.cdf(-1) == 0


@every_model
def test_negative_responses_are_fitted(model):
    fitted = fit(model, y=stats.norm(-5).ppf((np.arange(400) + 0.5) / 400))
    assert_allclose(fitted.cdf([-6, -5, -4]), stats.norm.cdf([-1, 0, 1]), atol=0.04)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]])
def test_an_event_comes_before_a_censoring_tied_with_it(order):
    sample = cdc.Sample(y=np.array([1, 2, 2, 3])[order], event=np.array([1, 1, 0, 1])[order])
    assert_allclose(pooled_weights(sample, modified=False), np.array([1, 1, 0, 2])[order])


def test_weights_stay_finite_where_the_censoring_curve_reaches_zero():
    sample = cdc.Sample(y=[1, 2, 5, 5], event=[1, 0, 1, 0])
    assert cdc.censoring_survival(sample, modified=False)(5) == 0
    assert_allclose(pooled_weights(sample, modified=False), [1, 0, 1.5, 0])


DELAYED = {"entry": [0, 0, 3, 5], "t": [3, 4, 6, 7], "e": [1, 1, 1, 0]}


def test_delayed_entry_shapes_the_risk_sets(read):
    sample = read(DELAYED)
    assert_allclose(cdc.kaplan_meier(sample)([3, 4, 6]), [0.5, 0.25, 0.125])
    assert cdc.validate(sample).passed


@every_model
def test_delayed_entry_is_used_or_refused(model):
    t, entry = np.random.default_rng(0).exponential([[1], [0.7]], (2, 3000))
    columns = {"y": t[t > entry - 0.2], "entry": np.maximum(entry - 0.2, 0)[t > entry - 0.2]}
    if model in HAZARD_MODELS:
        assert_allclose(fit(model, **columns).sf([0.5, 1]), np.exp([-0.5, -1]), atol=0.04)
    else:
        with pytest.raises(ValueError, match="cannot use delayed entry"):
            fit(model, **columns)


@every_model
def test_the_hazard_is_right_at_the_edge(model):
    t = -np.log(1 - (np.arange(1, 1001) - 0.5) / 1000)
    hazard = cdc.compare(cdc.Sample(y=t, event=np.ones(1000)), model, y=[0, 0.1, 1])["hazard"]
    assert_allclose(hazard, 1, atol=0.15)


@every_model
def test_memory_is_linear_in_the_rows(model):
    sample = exponential_cohort(100_000)
    tracemalloc.start()
    try:
        density = cdc.compare(sample, model)["density"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.isfinite(density).all()
    assert peak < 1500 * sample.n


@every_model
def test_mass_past_an_early_end_of_follow_up_stays_there(model):
    fitted = fit(model, y=np.repeat([1, 2, 3, 4], 100), event=np.repeat([1, 0, 0, 0], 100))
    assert fitted.mass_beyond() == pytest.approx(0.75, abs=0.03)
    assert np.isnan([fitted.quantile(0.5), fitted.mean(), fitted.sf(100), fitted.pdf(100)]).all()


@pytest.mark.parametrize(
    ("y", "least", "most"),
    [([7] * 8 + [9, 15], 0.1, 20), ([6, 12, 18, 24] * 10, 1.5, 24)],
    ids=["no spread", "heaped"],
)
class TestTiedTimes:
    @pytest.mark.parametrize("model", KERNEL_MODELS)
    def test_the_bandwidth_does_not_collapse(self, model, y, least, most):
        facts = model_facts(cdc.compare(cdc.Sample(y=y), model), model)
        assert least <= facts["bandwidth_y"] <= most

    @every_model
    def test_the_density_has_no_spike(self, model, y, least, most):
        sample = cdc.Sample(y=y)
        density = cdc.estimator(model).fit(sample).pdf(np.linspace(min(y), max(y), 500))
        largest_heap = np.unique(y, return_counts=True)[1].max() / len(y)
        assert 0 < density.max() < 2 * largest_heap / sample.step


def test_a_constant_covariate_is_refused():
    with pytest.raises(ValueError, match="'x' is constant"):
        cdc.Sample(x=np.ones(20), y=np.arange(20))


@cache
def cohort_fit(model, unit=1):
    sample = exponential_cohort()
    return fit(model, x=sample.x, y=sample.y * unit, event=sample.event)


@every_model
@pytest.mark.parametrize("unit", [1000, 0.01])
def test_a_change_of_unit_only_scales_the_density(model, unit):
    y, x = np.linspace(0.1, 3, 7), np.array([[0.2], [0.7]])
    assert_allclose(
        unit * cohort_fit(model, unit).pdf(y * unit, x), cohort_fit(model).pdf(y, x), 1e-6
    )


@every_model
def test_a_far_query_is_nan_and_spoils_no_other(model):
    result = cdc.compare(exponential_cohort(), cohort_fit(model), x=[0.5, 1.02, 50], y=[0.5, 1])
    for name in ("density", "survival", "hazard", "mass_beyond"):
        assert np.isfinite(result[name].sel(x=[0.5, 1.02])).all()
        assert np.isnan(result[name].sel(x=50)).all()


WITH_OUTLIER = np.append(np.arange(1.0, 20), 99999)


@every_model
def test_an_outlying_response_leaves_the_fit_and_the_grid_on_the_bulk(model):
    result = cdc.compare(cdc.Sample(y=WITH_OUTLIER), model).squeeze()
    assert result["y"].max() < 25
    assert 0.025 < result["density"].sel(y=10, method="nearest") < 0.1
    assert 0.01 < result["mass_beyond"] < 0.2


@every_model
def test_an_outlying_covariate_leaves_the_fit_and_the_grid_on_the_bulk(model):
    y = 5 + np.arange(20) + np.tile([-1, 1.5, 0.2, -0.6], 5)
    result = cdc.compare(cdc.Sample(x=WITH_OUTLIER, y=y), model, y=[14]).squeeze()
    assert result["x"].max() == 19
    assert result["survival"][-1] > result["survival"][0] + 0.3


def test_a_highest_density_region_may_start_at_the_edge():
    law = KnownLaw(cdc.Sample(y=[0.5, 1, 2]), lambda x: stats.expon(), start=0.0)
    assert_allclose(law.hdr(0.9), [[0, np.log(10)]], atol=1e-3)


@every_model
def test_an_estimated_region_starts_at_the_edge_too(model):
    fitted = fit(model, y=stats.expon.ppf((np.arange(2000) + 0.5) / 2000))
    region = fitted.hdr(0.9)
    assert_allclose([region.min(), region.max()], [0, np.log(10)], atol=0.12)
    assert len(region) == 1


def test_the_raw_estimate_is_signed_and_the_density_is_not():
    paper = cdc.AdaptiveProjection.published("trigonometric", support=(0, 1), dimensions=3)
    fitted = paper.fit(cdc.Sample(y=[0.2, 0.25, 0.3] * 4))
    assert fitted.raw(0.75) == pytest.approx(-0.935, abs=1e-3)
    assert (fitted.pdf(np.linspace(0, 1, 101)) >= 0).all()


DEPENDENT = {
    "x": np.repeat([0, 1], 800),
    "y": np.repeat([1, 1.5, 3, 3, 2, 2, 3, 3], 200),
    "event": np.repeat([0, 0, 1, 1, 1, 1, 1, 1], 200),
}


def test_weights_follow_censoring_that_depends_on_x():
    sample = cdc.Sample(**DEPENDENT)
    pooled = pooled_weights(sample, modified=False).reshape(2, -1).mean(axis=1)
    assert_allclose(pooled, [2 / 3, 4 / 3])
    assert_allclose(censoring_weights(sample).reshape(2, -1).mean(axis=1), 1, atol=0.03)


@every_model
def test_each_group_keeps_its_own_mass_when_censoring_depends_on_x(model):
    rng = np.random.default_rng(0)
    x, t = np.repeat([0, 1], 1500), rng.uniform(1, 3, 3000)
    censoring = np.where((x == 0) & (rng.random(3000) < 0.5), rng.random(3000), 2.5)
    fitted = fit(model, x=x, y=np.minimum(t, censoring), event=t <= censoring)
    assert_allclose(fitted.cdf(2.25, [0, 1]), 0.625, atol=0.06)


@every_model
def test_no_mass_goes_missing_when_censoring_depends_on_x(model):
    assert_allclose(fit(model, **DEPENDENT).cdf(6, [0, 1]), 1, atol=0.05)


def test_a_gap_in_a_covariate_is_counted_and_other_gaps_are_ignored(tmp_path):
    (path := tmp_path / "a.csv").write_text("t,age,note\n1,50,\n,,\n2,,moved\n\n3,60,\n")
    sample = cdc.read_table(path, y="t", x="age")
    assert (sample.y.tolist(), sample.covariates[0].gaps, sample.dropped) == ([1, 2, 3], 1, 0)


def test_a_held_out_event_past_the_horizon_is_scored_as_surviving():
    fitted = Exponential().fit(cdc.Sample(y=[1, 2, 5, 5], event=[1, 0, 1, 0]))
    scores = cdc.score({"fit": fitted}, cdc.Sample(y=[6, 5], event=[1, 0]))["log_score"]
    assert_allclose(scores, -5 * 2 / 13, atol=0.01)


@pytest.mark.parametrize(("unit", "score"), [(1, -6), (365, -17.801)])
def test_only_events_carry_the_unit_into_the_log_score(unit, score):
    sample = cdc.Sample(y=unit * np.array([1, 2, 3]), event=[1, 0, 1])
    law = KnownLaw(sample, lambda x: stats.expon(scale=unit), start=0.0)
    # The scores mix a thousandth of a reference law into every model.
    total = float(cdc.score({"law": law}, sample)["log_score"].sum())
    assert total == pytest.approx(score, abs=0.01)


# Input that is easily misread.


@cache
def ward():
    rng, n = np.random.default_rng(3), 200
    age, arm = rng.integers(40, 80, n), rng.choice(["drug", "placebo"], n)
    days = rng.exponential(30, n) * np.exp((60 - age) / 30) * np.where(arm == "drug", 2, 1)
    stay = pd.to_timedelta(np.ceil(days * 1440), "min")
    return pd.DataFrame({"stay": stay, "Patient age": age, "arm": arm})


@cache
def ward_fit():
    return fit("spline_hazard", y=ward()["stay"], x=ward()[["Patient age", "arm"]])


PATIENTS = pd.DataFrame({"Patient age": [45, 60, 75], "arm": ["placebo", "drug", "placebo"]})


@pytest.mark.parametrize("of_t", [pd.Series, lambda v: xr.DataArray.from_series(pd.Series(v))])
@pytest.mark.parametrize("of_x", [pd.Series, lambda v: xr.DataArray.from_series(pd.Series(v))])
def test_a_query_pairs_by_label(of_t, of_x):
    fitted, t = cohort_fit("spline_hazard"), of_t({"a": 0.5, "b": 2})
    assert_allclose(fitted.sf(t, of_x({"b": 0.9, "a": 0.1})), fitted.sf([0.5, 2], [0.1, 0.9]))
    with pytest.raises(ValueError, match="labels"):
        fitted.sf(t, of_x({"c": 0.9, "a": 0.1}))


def test_every_part_of_a_query_pairs_by_label():
    fitted, t, passed = ward_fit(), pd.Series([10.0, 20, 30]), pd.Series([1.0, 5, 9])
    expected = fitted.sf(t.to_numpy(), PATIENTS, given=passed.to_numpy())
    mixed = {"Patient age": PATIENTS["Patient age"][::-1], "arm": PATIENTS["arm"][[1, 2, 0]]}
    for x in (PATIENTS[::-1], mixed):
        assert_allclose(fitted.sf(t, x, given=passed[[2, 0, 1]]), expected)
    assert_allclose(fitted.interval("sf", t, mixed), fitted.interval("sf", [10, 20, 30], PATIENTS))


def test_a_grid_pairs_by_label():
    mixed = {"Patient age": PATIENTS["Patient age"], "arm": PATIENTS["arm"][[1, 2, 0]]}
    result = cdc.compare(ward_fit().data, ward_fit(), x=mixed, y=[10])
    assert result["arm"].to_numpy().tolist() == PATIENTS["arm"].tolist()


def test_folds_pair_by_label():
    sample, folds = ward_fit().data, pd.Series(np.arange(200) // 100)
    scores = (cdc.cross_validate(sample, Exponential, folds=f) for f in (folds, folds[::-1]))
    assert_array_equal(*(result["fold"] for result in scores))


TEN_DAYS = {
    "pandas": pd.to_timedelta([10], "D"),
    "seconds": pd.Series(pd.to_timedelta([10], "D")).astype("timedelta64[s]"),
    "hours": np.array([240], "timedelta64[h]"),
    "scalar": pd.Timedelta(days=10),
    "list": [datetime.timedelta(days=10)],
    "objects": np.array([np.timedelta64(240, "h")], dtype=object),
    "polars": pl.Series([datetime.timedelta(days=10)]),
    "arrow": pa.array([datetime.timedelta(days=10)]),
    "held by arrow": pd.Series([datetime.timedelta(days=10)], dtype="duration[ms][pyarrow]"),
}


@pytest.mark.parametrize("kind", TEN_DAYS)
def test_a_duration_in_a_query_is_read_as_days(kind):
    fitted, ten = ward_fit(), TEN_DAYS[kind]
    assert_allclose(fitted.sf(ten, PATIENTS), fitted.sf(10, PATIENTS))
    assert_allclose(fitted.sf(20, PATIENTS, given=ten), fitted.sf(20, PATIENTS, given=10))
    with pytest.raises(ValueError, match="fitted as plain numbers"):
        cohort_fit("spline_hazard").sf(ten, 0.5)


@pytest.mark.parametrize("kind", TEN_DAYS)
def test_a_duration_in_a_grid_is_read_as_days(kind):
    assert cdc.compare(ward_fit().data, ward_fit(), y=TEN_DAYS[kind])["y"].item() == 10


def test_durations_are_days_at_every_door(read):
    sample = read({"t": pd.to_timedelta([6, 36], "h"), "age": pd.to_timedelta([1, 48], "h")})
    assert (sample.y.tolist(), sample.y_unit) == ([0.25, 1.5], "days")
    assert sample.covariates[0].encode(pd.Timedelta(hours=12)) == 0.5


def test_a_date_in_a_query_is_refused():
    with pytest.raises(ValueError, match="holds dates"):
        ward_fit().sf(pd.Timestamp("2020-01-01"), PATIENTS)


SOURCES = {
    "pandas": lambda table, folder: table,
    "held by arrow": lambda table, _: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda table, folder: pl.from_pandas(table),
    "lazy polars": lambda table, folder: pl.from_pandas(table).lazy(),
    "arrow": lambda table, folder: pa.table(table),
    "parquet": lambda table, folder: table.to_parquet(path := folder / "a.parquet") or path,
    "csv": lambda table, folder: table.to_csv(path := folder / "a.csv") or path,
}
FRAMES = [name for name in SOURCES if name not in ("parquet", "csv")]
SPAN = {"start": "from", "end": "to"}


@pytest.mark.parametrize("kind", SOURCES)
def test_time_zones_are_kept(kind, tmp_path):
    start = pd.to_datetime(["2021-01-01 12:00", "2021-03-27 23:00"], utc=True)
    for zones in [("UTC", "Asia/Tokyo"), ("Europe/Paris", "Europe/Paris")]:
        end = (start + pd.Timedelta(hours=6)).tz_convert(zones[1])
        table = pd.DataFrame({"from": start.tz_convert(zones[0]), "to": end})
        assert cdc.read_table(SOURCES[kind](table, tmp_path), **SPAN).y.tolist() == [0.25, 0.25]
    table["from"] = start.tz_localize(None)
    with pytest.raises(ValueError, match="'from' has no time zone"):
        cdc.read_table(SOURCES[kind](table, tmp_path), **SPAN)


@pytest.mark.parametrize("kind", SOURCES)
def test_any_kind_of_table_gives_the_same_sample(kind, tmp_path):
    start = pd.to_datetime(["2020-01-01", "2020-02-01", "2020-03-01"])
    table = PATIENTS.astype({"arm": "category"}).assign(
        **{"from": start.date, "to": start + pd.to_timedelta([5, 60, 366], "D")}
    )
    sample = cdc.read_table(SOURCES[kind](table, tmp_path), x=list(PATIENTS), **SPAN)
    assert (sample.y.tolist(), sample.covariates[1].levels) == ([5, 60, 366], ("drug", "placebo"))
    assert_array_equal(sample.design, [[45, 1], [60, 0], [75, 1]])


@pytest.mark.parametrize("kind", FRAMES)
def test_any_kind_of_frame_is_fitted_and_answered_alike(kind):
    frame, fitted = SOURCES[kind], ward_fit()
    table = ward().astype({"arm": "category"})
    y = frame(table[["stay"]], None)
    sample = cdc.Sample(y=y, x=frame(table[list(PATIENTS)], None))
    assert sample.schema == fitted.schema
    assert_array_equal(np.c_[sample.y, sample.design], np.c_[fitted.data.y, fitted.data.design])
    new = frame(PATIENTS.astype({"arm": "category"}), None)
    assert_allclose(fitted.sf(10, new), fitted.sf(10, PATIENTS))
    grid = cdc.compare(sample, fitted, x=new, y=[10])["survival"]
    assert_allclose(grid.squeeze(), fitted.sf(10, PATIENTS))


@pytest.mark.parametrize("kind", ["pandas", "csv"])
@pytest.mark.parametrize(
    ("start", "ends"),
    [
        (20200101, [20200301, 20210101]),
        (20200101.0, [20200301.0, 20210101.0]),
        (202001011230, [202003011230, 202101011230]),
        (13012020, [13032020, 13012021]),
    ],
)
def test_numbers_that_look_like_dates_are_never_subtracted(kind, tmp_path, start, ends):
    table = pd.DataFrame({"from": [start, start, 0], "to": [*ends, 0]})
    assert cdc.read_table(SOURCES[kind](table[:2], tmp_path), **SPAN).y.tolist() == [60, 366]
    with pytest.raises(ValueError, match=r"not a date: '0(.0)?' in row [24]"):
        cdc.read_table(SOURCES[kind](table, tmp_path), **SPAN)


@pytest.mark.parametrize("ends", [[202003, 202101], [200301, 210101]])
def test_dates_of_six_digits_are_refused(ends):
    with pytest.raises(ValueError, match="look like dates"):
        cdc.read_table({"from": [ends[0] - 2] * 2, "to": ends}, **SPAN)


def test_dates_as_numbers_are_no_response(read):
    with pytest.raises(ValueError, match=r"'t' holds dates.*start="):
        read({"t": [20200301, 20210101, 0], "e": [1, 1, 0]})


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("never", [datetime.date(9999, 12, 31), None])
def test_an_open_or_blank_end_is_censored_when_follow_up_ended(kind, tmp_path, never):
    dates = [datetime.date(2020, month, 1) for month in (1, 2, 3)]
    table = pd.DataFrame({"from": dates[0], "to": [dates[1], never, dates[2]], "e": [1, 0, 1]})
    source = SOURCES[kind](table.assign(seen=datetime.date(2020, 1, 11)), tmp_path)
    for status in ({}, {"event": "e"}):
        for dropna in (False, True):
            with pytest.raises(ValueError, match="follow_up_end=") as refusal:
                cdc.read_table(source, **SPAN, **status, dropna=dropna)
            assert "dropna" not in str(refusal.value)
        for closing, days in [("2020-12-31", 365), (datetime.date(2020, 4, 1), 91), ("seen", 10)]:
            sample = cdc.read_table(source, **SPAN, **status, follow_up_end=closing)
            assert (sample.y.tolist(), sample.event.tolist()) == ([31, days, 60], [1, 0, 1])
    with pytest.raises(ValueError, match="after the end of follow-up"):
        cdc.read_table(source, **SPAN, follow_up_end="2020-02-15")


def test_a_blank_time_is_censored_when_follow_up_ended(read):
    columns = {"t": [2, None, 6, None], "e": [1, 0, 1, 0], "age": [50, 60, 70, 40]}
    with pytest.raises(ValueError, match=r"every censored row.*follow_up_end="):
        read(columns, dropna=True)
    assert read(columns, follow_up_end=9).y.tolist() == [2, 9, 6, 9]
    del columns["e"]
    assert read(columns, follow_up_end=9).event.tolist() == [1, 0, 1, 0]
    with pytest.raises(ValueError, match="after the end of follow-up"):
        read(columns, follow_up_end=5)


@pytest.mark.parametrize("mark", ["x", 1])
def test_a_blank_status_may_mean_censored(read, mark):
    columns = {"t": [2, 4, 6, 8], "e": [mark, None, mark, None]}
    for dropna in (False, True):
        with pytest.raises(ValueError, match="censored_value=''") as refusal:
            read(columns, event_value=mark, dropna=dropna)
        assert "dropna" not in str(refusal.value)
    assert read(columns, censored_value="").event.tolist() == [1, 0, 1, 0]
    assert read(columns, event_value="").event.tolist() == [0, 1, 0, 1]


def test_dropna_keeps_every_kind_of_outcome(read):
    columns = {"t": [2, 4, 6, 8], "e": [1, 2, 0, 1], "age": [50, None, 70, 40]}
    with pytest.raises(ValueError, match="every event of the cause 2"):
        read(columns, event_value=1, competing=2, dropna=True)


def test_a_covariate_that_is_blank_for_just_the_survivors_is_refused(read):
    with pytest.raises(ValueError, match="recorded after the outcome"):
        read({"t": range(1, 41), "e": [1, 0] * 20, "age": [70, None, 80, None] * 10})


def test_a_misspelt_status_is_refused_until_assigned(read):
    columns = {"t": [1, 2, 3, 4], "e": ["dead", "daed", "died", "alive"]}
    for codes in ("dead", ["dead", "died"]):
        with pytest.raises(ValueError, match=r"'alive' \(1 row\), 'daed' \(1 row\)"):
            read(columns, event_value=codes)
    assert read(columns, event_value=["dead", "daed", "died"]).event.tolist() == [1, 1, 1, 0]


def test_codes_with_labels_are_read_as_given(read):
    columns = {"t": [1, 2, 3], "e": ["1:DECEASED", "0:LIVING", "1:DECEASED"]}
    sample = read(columns | {"age": ["1:young", "2:old", "2:old"]}, event_value="1:DECEASED")
    assert (sample.event.tolist(), sample.covariates[0].levels) == ([1, 0, 1], ("1:young", "2:old"))


def test_a_code_is_missing_only_in_its_own_column(read):
    columns = {"t": [99, 5, 7], "age": [50, 99, 60]}
    sample = read(columns, missing={"Age": 99})
    assert_array_equal([sample.y, sample.x], [[99, 5, 7], [50, np.nan, 60]])
    assert_array_equal(sample.covariates[0].encode([99, 55]), [np.nan, 55])
    with pytest.raises(ValueError, match=r"99 also occurs in 't'.*missing=\{"):
        read(columns, missing=99, dropna=True)
    with pytest.raises(ValueError, match="Did you mean 'age'"):
        read(columns, missing={"agee": 99})


def with_code(code, others=range(40, 86)):
    return {"t": np.arange(1, 51), "age": [*others, *[code] * 4]}


@pytest.mark.parametrize("code", [-99, 999, -1, 999.9, 9998])
def test_an_undeclared_code_is_refused_until_declared(read, code):
    with pytest.raises(ValueError, match=rf"'age' is {code} in 4 rows.*missing=.*real="):
        read(with_code(code))
    assert read(with_code(code), real={"age": code}).x.tolist().count(code) == 4
    assert read(with_code(code), missing={"age": code}).covariates[0].gaps == 4


def test_a_code_is_found_beside_another_and_in_the_response(read):
    with pytest.raises(ValueError, match="'age' is 999 in 4 rows"):
        read(with_code(999, [*range(40, 85), 998]))
    with pytest.raises(ValueError, match="'age' is -99"):
        read(with_code(-99, range(0, 46_000, 1000)))
    with pytest.raises(ValueError, match="'t' is 9999"):
        read({"t": with_code(9999)["age"]})


@pytest.mark.parametrize(
    "columns",
    [with_code(99, range(46, 92)), with_code(-1, range(46)), with_code(-1, [0, 1] * 23)],
    ids=["old age", "just below zero", "contrast"],
)
def test_a_likely_value_is_not_taken_for_a_code(read, columns):
    assert read(columns).x.tolist() == columns["age"]


@pytest.mark.parametrize("model", DEFAULT_MODELS)
def test_a_far_group_that_is_real_is_fitted(model):
    dose = np.repeat([0, 1, 2, 50], [154, 153, 153, 40])
    y = np.random.default_rng(0).normal(np.where(dose == 50, 15, 10))
    assert_allclose(fit(model, x=dose, y=y).quantile(0.5, [1, 50]), [10, 15], atol=0.5)


@pytest.mark.parametrize(
    "levels", [["250.1", "250.10", "401"], ["APAC", "EU", "NA"], ["01", "1", "2"]]
)
def test_declared_categories_keep_their_text(tmp_path, levels):
    rows = "".join(f"{t},{level}\n" for t, level in enumerate([*levels, ""]))
    (path := tmp_path / "a.csv").write_text(f"t,code\n{rows}")
    sample = cdc.read_table(path, y="t", x="code", categorical="code")
    assert sample.x.tolist() == [*levels, None]
    assert_array_equal(sample.covariates[0].encode(levels), [0, 1, 2])
    assert read_covariates(path, sample.schema)["code"].dropna().tolist() == levels


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, "", "NA"])
def test_a_new_row_with_a_gap_is_answered(gap):
    survival = ward_fit().sf(10, PATIENTS.assign(arm=["placebo", gap, "placebo"]))
    assert_allclose(survival[::2], ward_fit().sf(10, PATIENTS)[::2])
    low, high = ward_fit().sf(10, {"Patient age": 60, "arm": ["placebo", "drug"]})
    assert low - 1e-9 <= survival[1] <= high + 1e-9


def test_names_and_categories_match_in_a_query_as_in_a_file():
    typed = pd.DataFrame({"patient_AGE ": [45, 60, 75], "Arm": ["Placebo", " drug", "placebo"]})
    expected = ward_fit().sf(10, PATIENTS)
    assert_allclose(ward_fit().sf(10, typed), expected)
    grid = cdc.compare(ward_fit().data, ward_fit(), x=typed.assign(id=1), y=[10])
    assert_allclose(grid["survival"].squeeze(), expected)


def test_a_detection_limit_is_left_censored(read):
    outcome = read({"t": ["<0.5", "1.2", "< 0.25", ">90"]}).outcome
    assert_array_equal([outcome.left, outcome.right], [[0, 1.2, 0, 90], [0.5, 1.2, 0.25, np.inf]])
    with pytest.raises(ValueError, match="disagree"):
        read({"t": ["<0.5", "1.2"], "e": [0, 1]})


def test_the_advice_for_a_grid_of_rows_and_times_works():
    y, x = [5, 10, 20], ward()[:5]
    with pytest.raises(ValueError, match=r"np\.asarray\(y\)\[:, None\]"):
        ward_fit().sf(y, x)
    assert_allclose(ward_fit().sf(np.asarray(y)[:, None], x), [ward_fit().sf(t, x) for t in y])


def test_almost_no_noise_gives_a_report(run, tmp_path):
    x, noise = np.random.default_rng(0).random((2, 200))
    pd.DataFrame({"x": x, "y": 2 * x + 1 + 1e-5 * noise}).to_csv(path := tmp_path / "a.csv")
    said = run("compare --x x --y y --folds 2", path, "--out", tmp_path / "out")
    assert (tmp_path / "out" / "report.html").exists(), said.err


def test_no_time_at_risk_is_refused(read):
    with pytest.raises(ValueError, match="no time at risk"):
        read({"t": [1, 2, 3], "entry": [1, 2, 3], "e": [1, 0, 1]})


@pytest.mark.parametrize(
    ("changes", "advice", "mend"),
    [
        ({"e": ["x", None] * 25}, "--censored-value ''", ["--censored-value", ""]),
        (
            {"t": [*range(1, 50), None], "e": [1] * 49 + [0]},
            "--follow-up-end",
            ["--follow-up-end", "60"],
        ),
        (with_code(-99), "--missing age=-99", ["--missing", "age=-99"]),
        (with_code(-99), "--real age=-99", ["--real", "age=-99"]),
    ],
)
def test_the_command_advises_an_option_that_works(command, changes, advice, mend):
    columns = {"t": range(1, 51), "e": [1, 0] * 25, "age": np.arange(50) * 7 % 40 + 40} | changes
    code, said = command(columns, "--x", "age")
    assert code == 2
    assert advice in said
    assert "Kaplan" in command(columns, "--x", "age", *mend)[1]
