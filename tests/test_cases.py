"""Small inputs with known answers. Each stands for a kind of fault in tools like this one."""

import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc
from cdcompare.censoring.kaplan_meier import pooled_weights
from cdcompare.censoring.weights import censoring_weights
from cdcompare.cli import main
from cdcompare.evaluation.comparison import model_facts
from cdcompare.evaluation.fitting import DEFAULT_MODELS
from cdcompare.evaluation.metadata import read_settings
from known_laws import Exponential, KnownLaw, exponential_cohort

HAZARD_MODELS = ("spline_hazard", "eta1_hazard", "eta2_hazard")
KERNEL_MODELS = ("nadaraya_watson", "eta1", "eta2", "eta1_hazard", "eta2_hazard")
every_model = pytest.mark.parametrize("model", [*DEFAULT_MODELS, "eta1_hazard", "eta2_hazard"])


def fit(model, **columns):
    return cdc.estimator(model).fit(cdc.Sample(**columns))


@pytest.fixture(params=["Sample", "DataFrame", "file"])
def read(request, tmp_path):
    """Makes a Sample from the columns t, e and entry, through each way in."""

    def through_interface(columns, **options):
        roles = {"y": "t", "event": "e", "entry": "entry"}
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
