"""Results as netCDF and CSV files."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import cdcompare as cdc
from cdcompare.evaluation.metadata import check_format, read_settings, stamp
from cdcompare.io.tidy import as_text, write_csv
from cdcompare.testing import example_sample
from known_laws import Exponential

BASE = example_sample(["dose", "age", "arm"])
NAMES = [
    "=1+1",
    "<script>",
    "mg/dl",
    "age at entry",
    "Größe",
    "年齢",
    "",
    "x",
    "model",
    "rate",
    "_FillValue",
]


def named(y_name, **covariates):
    return cdc.Sample(x=covariates or None, y=pd.Series(BASE.y, name=y_name), event=BASE.event)


def banded(sample, **options):
    return cdc.compare(sample, {"@flat": Exponential}, level=0.9, replicates=20, **options)


RESULTS = {
    "no covariate": lambda: banded(named("t")),
    "categorical": lambda: banded(named("=t", arm=BASE.x["arm"])),
    "intervals": lambda: banded(named("t", age=pd.cut(BASE.x["age"], 3))),
    "flags": lambda: banded(named("t", old=pd.Categorical(BASE.x["age"] > 60))),
    "awkward names": lambda: banded(
        named("a/b", **dict(zip(NAMES, np.random.default_rng(0).random((11, BASE.n)), strict=True)))
    ),
    "validate": lambda: cdc.validate(BASE, Exponential),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_survives_netcdf(tmp_path, kind):
    result = RESULTS[kind]()
    cdc.save(result, tmp_path / "new" / "a.nc")
    xr.testing.assert_identical(cdc.load(tmp_path / "new" / "a.nc"), result)
    result.to_netcdf(tmp_path / "plain.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "plain.nc"), result)


def test_covariates_keep_their_names_beside_storable_ones():
    coordinates = RESULTS["awkward names"]()["x"].coords
    assert [c.long_name for c in coordinates.values()] == ["profile", *NAMES]


def test_format_1_is_pinned():
    """Stored results depend on these. A change needs a new format version that reads this one."""
    result = banded(BASE)
    grid, band = ("x", "y", "model"), ("quantity", "x", "y", "model")
    assert {name: variable.dims for name, variable in result.variables.items()} == {
        **dict.fromkeys(["density", "survival", "hazard"], grid),
        **dict.fromkeys(["mass_below", "mass_beyond", "start_at", "horizon_at"], ("x", "model")),
        **dict.fromkeys(["start", "horizon", "rate", "family", "model"], ("model",)),
        **dict.fromkeys(["x", "dose", "age", "arm"], ("x",)),
        **{"lower": band, "upper": band, "band_kind": ("quantity", "model")},
        **{"y": ("y",), "quantity": ("quantity",)},
    }
    assert result.attrs.keys() == {"format_version", "kind", "cdcompare_version", "settings"}
    assert (result.attrs["format_version"], result.attrs["kind"]) == (1, "compare")
    assert json.loads(result.attrs["settings"]) == {
        "sample": {
            "n": 300,
            "events": BASE.event.sum(),
            "dropped": 0,
            "y": "y",
            "covariates": [
                {"name": "dose", "levels": None},
                {"name": "age", "levels": None},
                {"name": "arm", "levels": ["a", "b"]},
            ],
            "censored_codes": [],
            "delayed_entry": False,
            "horizon": BASE.horizon if np.isfinite(BASE.horizon) else None,
        },
        "models": {"@flat": "Exponential()"},
        "skipped": [],
        "bands": {"level": 0.9, "replicates": 20, "seed": 0},
    }


def test_settings_that_netcdf_would_refuse_are_kept(tmp_path):
    settings = {"seed": 2**100, "store": None, "quick": True, "n": np.array([1, 2]), "end": np.inf}
    cdc.save(stamp(xr.Dataset(), "study", **settings), tmp_path / "a.nc")
    assert read_settings(cdc.load(tmp_path / "a.nc")) == settings | {"n": [1, 2], "end": None}


def test_what_this_release_cannot_read_is_refused(tmp_path):
    result = stamp(xr.Dataset(), "study")
    result.assign_attrs(format_version=2).to_netcdf(tmp_path / "later.nc")
    xr.Dataset({"a": 1}).to_netcdf(tmp_path / "foreign.nc")
    (tmp_path / "text.nc").write_text("a,b")
    for name, message in [
        ("later", "Upgrade"),
        ("foreign", "not a cdcompare"),
        ("text", "damaged"),
    ]:
        with pytest.raises(ValueError, match=message):
            cdc.load(tmp_path / f"{name}.nc")
    with pytest.raises(ValueError, match="Give a result of compare"):
        check_format(result, "compare")


@pytest.mark.parametrize("use", [cdc.rank, cdc.calibration])
def test_a_part_of_a_result_is_refused_by_name(use):
    scores = cdc.cross_validate(BASE, Exponential, 2)
    with pytest.raises(ValueError, match="whole Dataset of a result, not a DataArray"):
        use(scores["log_score"])
    with pytest.raises(ValueError, match="has lost its"):
        use(scores[["fold"]])


def test_an_existing_file_is_replaced_only_on_request_and_only_whole(tmp_path):
    result, path = banded(named("t")), tmp_path / "a.nc"
    cdc.save(result, path)
    with pytest.raises(ValueError, match="overwrite=True"):
        cdc.save(result, path)
    with pytest.raises(TypeError):
        cdc.save(result.assign_attrs(note=None), path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    renamed = cdc.load(path).assign_coords(model=["a much longer label"])
    cdc.save(renamed, path, overwrite=True)
    xr.testing.assert_identical(cdc.load(path), renamed)


def test_the_tidy_table_has_a_row_for_each_cell(tmp_path):
    result = banded(BASE, x={"dose": [0.2, 0.4]}, y=[1, 2, 3])
    write_csv(result, tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table)[:8] == ["model", "dose", "age", "arm", "y", "density", "survival", "hazard"]
    assert table[["dose", "y"]].values.tolist() == [[d, y] for d in (0.2, 0.4) for y in (1, 2, 3)]
    assert_allclose(
        table["survival_upper"], result["upper"].sel(quantity="survival").values.ravel()
    )


@pytest.mark.parametrize("kind", [kind for kind in RESULTS if kind != "validate"])
def test_no_cell_is_a_formula_and_no_header_repeats(tmp_path, kind):
    write_csv(RESULTS[kind](), tmp_path / "a.csv")
    header, *rows = csv.reader((tmp_path / "a.csv").read_text("utf-8").splitlines())
    assert len(set(header)) == len(header)
    assert not any(cell.startswith(("=", "@")) for cell in header + rows[0])


def test_text_is_quoted_and_numbers_are_not():
    table = as_text(pd.DataFrame({"=a": ["+1", " =2", "b"], "n": [-1.5, 2, 3]}, ["-r", "s", "t"]))
    assert table.to_csv(lineterminator="|") == ",'=a,n|'-r,'+1,-1.5|s,' =2,2.0|t,b,3.0|"
