import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc
from cdcompare.evaluation.comparison import model_facts
from cdcompare.evaluation.grids import response_grid, round_values
from cdcompare.evaluation.metadata import read_settings
from cdcompare.io.datasets import breast_cancer, geyser
from cdcompare.testing import example_sample
from known_laws import Exponential, KnownLaw, exponential_cohort

COHORT = exponential_cohort()
SEVERAL = example_sample(["dose", "age", "arm"])


def law(x):
    return stats.expon(scale=np.exp(x))


def never_fitted(sample):
    pytest.fail("The input should have been refused before any fit.")


def test_each_value_sits_at_its_own_labels():
    x, y = np.array([0.9, 0.1, 0.5]), np.array([0.5, 2.0])
    truth = KnownLaw(COHORT, law, start=0.0, horizon=3.0)
    result = cdc.compare(COHORT, {"truth": truth, "flat": Exponential()}, x=x, y=y)
    assert result["density"].dims == ("x", "y", "model")
    mine, exact = result.sel(model="truth"), law(x[:, None])
    assert_allclose(mine["density"], exact.pdf(y))
    assert_allclose(mine["survival"], exact.sf(y))
    assert_allclose(mine["hazard"], exact.pdf(y) / exact.sf(y))
    assert_allclose(mine["mass_beyond"], law(x).sf(3))
    assert_allclose(result["hazard"].sel(model="flat"), COHORT.event.sum() / COHORT.y.sum())


def test_competing_causes_get_a_dimension_and_rows_of_the_csv(tmp_path):
    status = np.where(COHORT.event, np.where(np.arange(300) % 3, "relapse", "death"), "alive")
    data = cdc.Sample(
        x=COHORT.x, y=COHORT.y, event=status, event_value="relapse", competing="death"
    )
    result = cdc.compare(data, {"flat": Exponential}, x=0.5, y=[1, 2], level=0.9, replicates=20)
    assert result["incidence"].dims == ("cause", "x", "y", "model")
    rates = np.array([[np.sum(status == code)] for code in ("relapse", "death")]) / data.y.sum()
    exact = rates / rates.sum() * -np.expm1(-rates.sum() * np.array([1, 2]))
    assert_allclose(result["incidence"].sel(cause=["relapse", "death"]).squeeze(), exact)
    assert (result["incidence_lower"] < result["incidence"]).all()
    assert (result["incidence"] < result["incidence_upper"]).all()
    cdc.write_csv(result, tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv").set_index(["cause", "y"])
    assert table.loc[("death", 2), "incidence"] == pytest.approx(exact[1, 1])


def test_point_masses_are_listed_for_the_models_that_have_them():
    data = cdc.Sample(y=np.where(np.arange(300) % 3, COHORT.y, 0))
    result = cdc.compare(data, {"spline": "spline_hazard", "smooth": KnownLaw(data, law)})
    assert_allclose(result["point_mass"].sel(point=0), [1 / 3, 0], atol=0.01)


def test_a_group_with_short_follow_up_has_its_own_horizon():
    short = COHORT.x < 0.5
    end = np.where(short, 0.5, np.inf)
    data = cdc.Sample(
        x=short * 1, y=np.minimum(COHORT.y, end), event=COHORT.event & (COHORT.y < end)
    )
    result = cdc.compare(data, Exponential, y=1).squeeze()
    assert result["horizon_at"].values.tolist() == [result["horizon"], 0.5]
    assert result["survival"].isnull().values.tolist() == [False, True]


def test_gaps_are_counted_left_out_of_the_grid_and_can_be_asked_about():
    x = pd.DataFrame(SEVERAL.x).mask(np.arange(900).reshape(300, 3) % 10 == 0)
    data = cdc.Sample(x=x, y=SEVERAL.y, event=SEVERAL.event)
    result = cdc.compare(data, Exponential)
    assert read_settings(result)["sample"]["gaps"] == {"dose": 30, "age": 30, "arm": 30}
    assert result["dose"].notnull().all()
    asked = cdc.compare(data, Exponential, x={"age": [np.nan, 60], "arm": ["a", None]})
    assert asked["arm"].values.tolist() == ["a", "missing"]
    assert asked["survival"].notnull().all()


def test_without_a_covariate_there_is_no_x():
    result = cdc.compare(cdc.Sample(y=COHORT.y), Exponential, level=0.9, replicates=20)
    assert result["density"].dims == ("y", "model")
    assert "x" not in result.variables


def test_facts_come_back_for_each_model_whatever_their_names():
    odd = {"density": 2.0, "a/b c": "wide", "rate": "unknown"}
    result = cdc.compare(COHORT, [KnownLaw(COHORT, law, facts=odd), Exponential().fit(COHORT)])
    assert result["model"].values.tolist() == ["KnownLaw", "Exponential"]
    assert model_facts(result, "KnownLaw") == odd
    assert model_facts(result, "Exponential").keys() == {"rate", "family"}
    assert result["density"].ndim == 3


def test_bands_are_those_of_the_fit_and_say_their_kind():
    fit = Exponential().fit(COHORT)
    models = {"flat": fit, "truth": KnownLaw(COHORT, law)}
    result = cdc.compare(COHORT, models, x=0.5, y=[1, 2], level=0.8, replicates=30, seed=4)
    band = result.sel(model="flat", quantity="survival", x=0.5)
    assert_allclose(
        [band.lower, band.upper], fit.interval("sf", [1, 2], 0.5, 0.8, replicates=30, seed=4)
    )
    assert result["band_kind"].sel(quantity="density").values.tolist() == ["bootstrap", "none"]
    assert result["lower"].sel(model="truth").isnull().all()


def test_without_replicates_only_formula_bands_are_made():
    class WithFormula(KnownLaw):
        def band_kind(self, quantity):
            return "analytic" if quantity == "sf" else "bootstrap"

        def _band(self, quantity, y, x, level):
            return self._sf(y, x)[..., None] + [-0.1, 0.1]

    fit = WithFormula(COHORT, law, Exponential())
    result = cdc.compare(COHORT, fit, level=0.9, replicates=0).squeeze()
    assert result["band_kind"].values.tolist() == ["none", "analytic", "none"]
    assert_allclose(result["upper"].sel(quantity="survival"), result["survival"] + 0.1)


def test_profiles_vary_one_covariate_and_hold_the_others_typical():
    result = cdc.compare(SEVERAL, Exponential, x="age")
    assert result["x"].values.tolist() == list(range(50))
    assert_allclose(result["age"][[0, -1]], np.quantile(SEVERAL.x["age"], [0, 1]))
    assert_allclose(result["dose"], np.median(SEVERAL.x["dose"]), atol=0.01)
    assert set(result["arm"].values) == {pd.Series(SEVERAL.x["arm"]).mode()[0]}


@pytest.mark.parametrize(
    "x",
    [
        {"arm": "b", "dose": [0.2, 0.7]},
        pd.DataFrame({"arm": "b", "age": 60, "dose": [0.2, 0.7]}),
        [[0.2, 60, "b"], [0.7, 55, "b"]],
        pd.DataFrame({"id": [7, 8], "arm": "b", "age": 60, "dose": [0.2, 0.7]}),
        [{"arm": "b", "dose": 0.2}, {"arm": "b", "dose": 0.7}],
    ],
)
def test_profiles_can_be_given(x):
    result = cdc.compare(SEVERAL, KnownLaw(SEVERAL, law), x=x, y=1)
    assert result["arm"].values.tolist() == ["b", "b"]
    assert_allclose(result["survival"].squeeze(), law(np.array([0.2, 0.7])).sf(1))


@pytest.mark.parametrize(
    "x",
    [
        pd.Series({"age": 60, "dose": 0.2}),
        pd.Series({"id": "A7", "age": 60, "dose": 0.2}),
        xr.DataArray(pd.DataFrame({"age": [60], "dose": [0.2]})),
        pd.DataFrame({"age": [60], "dose": [0.2]}).to_records(),
    ],
)
def test_a_labelled_row_is_read_by_name_and_not_by_position(x):
    fit = KnownLaw(sample := example_sample(["dose", "age"]), law)
    assert_allclose(fit.sf(1, x), law(0.2).sf(1))
    assert_allclose(cdc.compare(sample, fit, x=x, y=1)["survival"], law(0.2).sf(1))


def test_plain_values_vary_the_first_of_several_covariates():
    xr.testing.assert_identical(
        cdc.compare(SEVERAL, Exponential, x=[0.2, 0.7]),
        cdc.compare(SEVERAL, Exponential, x={"dose": [0.2, 0.7]}),
    )


def test_grids_shaped_for_broadcasting_are_grids():
    result = cdc.compare(COHORT, Exponential, x=np.array([[0.2], [0.7]]), y=np.array([[1, 2, 3]]))
    assert (result["x"].values.tolist(), result["y"].values.tolist()) == ([0.2, 0.7], [1, 2, 3])


def test_the_default_grid_starts_with_the_bulk_if_outlying_values_lie_below():
    assert response_grid(cdc.Sample(y=[-99999, *range(1, 20)]))[0] == 1


def test_a_categorical_or_few_valued_covariate_is_its_own_grid():
    arms = example_sample(["arm"])
    assert cdc.compare(arms, Exponential)["x"].values.tolist() == ["a", "b"]
    assert cdc.compare(arms, Exponential, x="b")["x"].values.tolist() == ["b"]
    grades = cdc.Sample(x=[1, 2, 5] * 100, y=COHORT.y)
    assert cdc.compare(grades, Exponential)["x"].values.tolist() == [1, 2, 5]


def test_the_default_grid_follows_the_bulk_of_a_heavy_tail():
    y = np.random.default_rng(0).lognormal(0, 2, 20_000)
    grid = response_grid(cdc.Sample(y=y))
    assert grid[0] == 0
    assert np.quantile(y, 0.95) < grid[-1] < np.quantile(y, 0.995)


def test_the_default_grid_covers_rare_events_and_ends_with_follow_up():
    y = np.append([20, 150, 160], np.linspace(365, 370, 97))
    assert response_grid(cdc.Sample(y=y, event=y < 365))[[0, -1]].tolist() == [0, 370]


def test_round_values_are_round():
    assert round_values(0, 1022).tolist() == [0, 200, 400, 600, 800, 1000]
    assert round_values(-0.12, 0.35).tolist() == [-0.1, 0, 0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (COHORT, {"x": np.zeros(10**4), "y": np.zeros(10**4)}, "grid cells .* past the limit"),
        (COHORT, {"y": range(10**12)}, "past the limit"),
        (COHORT, {"level": 0.9, "replicates": 10**6}, "past the limit"),
        (COHORT, {"level": 95}, "between 0 and 1"),
        (COHORT, {"y": []}, "empty"),
        (COHORT, {"y": [1, np.nan]}, "NaN"),
        (COHORT, {"x": [np.inf]}, "infinite"),
        (COHORT, {"y": np.ones((2, 2))}, "one column"),
        (cdc.Sample(y=[1, 2]), {"x": [1]}, "no covariate"),
        (SEVERAL, {"x": "agee"}, "Did you mean 'age'"),
        (SEVERAL, {"x": {"arm": "c"}}, "'arm' has no category 'c'"),
        (SEVERAL, {"x": {"age": [1, 2], "dose": [1, 2, 3]}}, "differ in length"),
        (SEVERAL, {"x": {"agee": 50, "dose": 0.5}}, "Did you mean 'age'"),
        (SEVERAL, {"x": [0.2, 0.5, 0.7]}, "one profile .* or 3 values of 'dose'"),
        (pd.DataFrame(), {}, "must be a Sample"),
    ],
)
def test_a_bad_request_is_refused_before_any_fit(data, options, message):
    with pytest.raises(ValueError, match=message):
        cdc.compare(data, never_fitted, **options)


def test_defaults_that_cannot_use_the_sample_are_listed_and_named_ones_refuse():
    sample = example_sample(entry=True)
    result = cdc.compare(sample)
    assert result["model"].values.tolist() == ["spline_hazard", "eta1_hazard", "eta2_hazard", "cox"]
    assert "projection" in read_settings(result)["skipped"]
    with pytest.raises(ValueError, match="delayed entry"):
        cdc.compare(sample, ["projection"])


@pytest.mark.parametrize("use", [cdc.compare, cdc.validate])
def test_a_fit_to_another_covariate_is_refused(use):
    with pytest.raises(ValueError, match="conditional on 'age', and the sample on 'dose'"):
        use(example_sample(["dose"]), Exponential().fit(example_sample(["age"])))


def test_the_shipped_data_keep_their_names():
    eruptions, cohort = geyser(), breast_cancer(["age", "horTh"])
    assert (eruptions.n, eruptions.x.sum(), cohort.n, cohort.event.sum()) == (299, 21622, 686, 299)
    result = cdc.compare(eruptions, Exponential)
    assert (result["x"].long_name, result["y"].long_name) == ("waiting", "duration")


def test_a_result_can_serve_as_the_grid_of_another():
    first = cdc.compare(COHORT, Exponential)
    xr.testing.assert_identical(cdc.compare(COHORT, Exponential, x=first.x, y=first.y), first)
