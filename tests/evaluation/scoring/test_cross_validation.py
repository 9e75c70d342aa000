import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import cdcompare as cdc
from cdcompare.evaluation.metadata import read_settings
from known_laws import Exponential, KnownLaw, exponential_cohort

POINTWISE = ["log_score", "brier", "contrast", "pit"]


def lognormal(sample):
    logs = np.log(sample.y[sample.y > 0])
    return stats.lognorm(logs.std(), scale=np.exp(logs.mean()))


MODELS = {"exponential": Exponential(), "lognormal": lognormal}


def columns(kind):
    data = exponential_cohort(300)
    y = data.y if kind == "exact" else np.ceil(data.y * 10) / 10
    entry = np.floor(y * np.linspace(0, 9, 300)) / 10 if kind == "entry" else None
    return pd.DataFrame({"x": data.x, "y": y, "event": data.event, "entry": entry}).dropna(axis=1)


def test_folds_are_shared_stratified_and_never_seen_in_training():
    data, seen = exponential_cohort(103), {"a": [], "b": []}

    def spy(label):
        return lambda sample: seen[label].append(set(sample.y)) or stats.expon()

    fold = cdc.cross_validate(data, {label: spy(label) for label in seen}, folds=5)["fold"].values
    assert seen["a"] == seen["b"] == [set(data.y)] + [set(data.y[fold != k]) for k in range(5)]
    for rows in (data.event, ~data.event, slice(None)):
        assert np.ptp(np.bincount(fold[rows])) <= 1
    assert (cdc.cross_validate(data, MODELS, folds=5, seed=1)["fold"] != fold).any()


@pytest.mark.parametrize("kind", ["exact", "rounded", "entry"])
def test_row_order_changes_nothing(kind):
    table = columns(kind)
    shuffled = table.sample(frac=1, random_state=0)
    first, second = (
        cdc.cross_validate(cdc.Sample(**t), MODELS, folds=4) for t in (table, shuffled)
    )
    for name in POINTWISE:
        assert_allclose(second[name], first[name][shuffled.index], atol=1e-12)


@pytest.mark.parametrize("kind", ["exact", "rounded", "entry"])
@pytest.mark.parametrize("unit", [365.25, 1e-9])
def test_a_change_of_unit_changes_no_difference_or_ranking(kind, unit):
    table = columns(kind)
    scaled = table.assign(**{c: unit * table[c] for c in ("x", "y", "entry") if c in table})
    first, second = (cdc.cross_validate(cdc.Sample(**t), MODELS, folds=4) for t in (table, scaled))
    jacobian = np.log(unit) * (first["event"] & ~first["past_horizon"])
    assert_allclose(second["log_score"] + jacobian, first["log_score"], atol=1e-7)
    for name in POINTWISE[1:]:
        assert_allclose(second[name], first[name], atol=1e-7)
    kept = ["rank", "elpd_diff", "dse", "weight", "p"]
    pd.testing.assert_frame_equal(cdc.rank(second)[kept], cdc.rank(first)[kept], atol=1e-5)


def test_adding_a_model_leaves_the_others_alone():
    data = exponential_cohort()
    alone = cdc.cross_validate(data, {"exponential": Exponential()})
    together = cdc.cross_validate(data, MODELS)
    assert alone[POINTWISE].equals(together[POINTWISE].sel(model=["exponential"]))


def test_a_far_x_and_a_lone_category_are_left_out_for_every_model():
    data = exponential_cohort(100)
    x = {"dose": np.append(50, data.x[1:]), "arm": ["a", "lone"] + ["a", "b"] * 49}
    scores = cdc.cross_validate(cdc.Sample(x=x, y=data.y, event=data.event), MODELS)
    assert_array_equal(np.flatnonzero(scores["left_out"]), [0, 1])
    for name in POINTWISE:
        assert (scores[name].isnull() == scores["left_out"]).all()
    assert_allclose(cdc.rank(scores)["elpd"][list(MODELS)], scores["log_score"][2:].sum("obs"))


def test_several_covariates_score_a_method_that_uses_them_above_one_that_does_not():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"age": rng.normal(size=400), "arm": rng.choice(["drug", "placebo"], 400)})
    time = rng.exponential(np.exp(x["age"] / 2 + (x["arm"] == "drug")))
    data = cdc.Sample(x=x, y=np.minimum(time, 5), event=time < 5)
    scores = cdc.cross_validate(data, ["spline_hazard", Exponential()], folds=3)
    best = cdc.rank(scores)
    assert best.index[0] == scores["brier"].mean("obs").idxmin() == "spline_hazard"
    assert best["elpd_diff"].iloc[1] < -2 * best["dse"].iloc[1]


def test_a_method_may_use_only_some_of_the_covariates():
    data = exponential_cohort(200)

    def on_dose(sample):
        dose = {"dose": sample.x["dose"]}
        return cdc.SplineHazard().fit(cdc.Sample(x=dose, y=sample.y, event=sample.event))

    both = cdc.Sample(x={"arm": ["a", "b"] * 100, "dose": data.x}, y=data.y, event=data.event)
    scores, expected = (
        cdc.cross_validate(sample, model, folds=2)["log_score"]
        for sample, model in [(both, on_dose), (data, "spline_hazard")]
    )
    assert_allclose(scores, expected, atol=1e-6)


def test_given_folds_are_used_and_progress_is_reported():
    data, calls = exponential_cohort(60), []
    sites = np.repeat(["west", "east", "north"], 20)
    scores = cdc.cross_validate(data, MODELS, folds=sites, progress=lambda *a: calls.append(a))
    assert_array_equal(scores["fold"], np.repeat([2, 0, 1], 20))
    assert calls == [(done, 6) for done in range(1, 7)]


def test_a_fit_stands_for_its_estimator():
    data = exponential_cohort()
    by_fit = cdc.cross_validate(data, {"m": Exponential().fit(data)})
    assert by_fit["log_score"].equals(cdc.cross_validate(data, {"m": Exponential()})["log_score"])
    with pytest.raises(ValueError, match="'m' has no estimator"):
        cdc.cross_validate(data, {"m": KnownLaw(data, stats.expon)})


def test_scores_keep_their_format_through_netcdf(tmp_path):
    scores = cdc.cross_validate(exponential_cohort(), MODELS, folds=3, seed=2**100)
    cdc.save(scores, tmp_path / "scores.nc")
    loaded = cdc.load(tmp_path / "scores.nc")
    assert loaded.identical(scores)
    assert {name: variable.dims for name, variable in loaded.items()} == {
        **dict.fromkeys([*POINTWISE, "pit_lower", "pit_upper", "defended"], ("obs", "model")),
        **dict.fromkeys(["fold", "left_out", "past_horizon", "y", "event"], ("obs",)),
        "effective_parameters": ("model",),
        "brier_times": ("edge",),
        "x": ("obs", "covariate"),
    }
    assert (loaded.attrs["format_version"], loaded.attrs["kind"]) == (1, "cross_validate")
    assert read_settings(loaded).keys() == {"sample", "models", "folds", "seed"}
    assert cdc.rank(loaded).equals(cdc.rank(scores))
    assert cdc.calibration(loaded).equals(cdc.calibration(scores))


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        *[(count, "from 2 to the number of rows") for count in (1, 13, 2.5, "ten", None)],
        ([0, 1], "2 labels and the sample has 12 rows"),
        ([0] * 12, "Every event is in one fold"),
        ([0, 1] * 5 + [0, np.nan], "missing in 1 row"),
        (2, "'spline_hazard' cannot be fitted to the 6 rows outside fold 0. Too few rows"),
    ],
)
def test_bad_folds_are_refused(folds, message):
    with pytest.raises(ValueError, match=message):
        cdc.cross_validate(cdc.Sample(y=np.arange(1, 13.0) ** 2), "spline_hazard", folds=folds)


def test_a_method_that_cannot_use_entry_times_is_refused_or_left_out_of_the_defaults():
    data = cdc.Sample(**columns("entry"))
    with pytest.raises(ValueError, match="cannot use delayed entry"):
        cdc.cross_validate(data, ["spline_hazard", "projection"])
    labels = cdc.cross_validate(data, folds=2)["model"].to_numpy()
    assert "spline_hazard" in labels
    assert "projection" not in labels
