"""Files in format 1, which every later release must open whole. Never write them anew."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import cdcompare as cdc
from cdcompare.evaluation.comparison import model_facts
from cdcompare.evaluation.metadata import read_settings
from known_laws import Exponential

STORED = Path(__file__).with_name("format_1")
ROWS = np.arange(1, 41)
DATA = cdc.Sample(
    x={"mg/dl": ROWS % 7, "arm": np.where(ROWS % 2, "drug", "placébo")},
    y=pd.Series(ROWS / 4, name="years"),
    event=ROWS % 4 != 0,
)
RATE = 30 / 205


def broken(sample):
    raise RuntimeError("no fit")


def scores():
    return cdc.cross_validate(DATA, {"flat": Exponential, "twin": Exponential}, folds=2)


def runs():
    return cdc.study("administrative", [Exponential, broken], [20, 40], 3, grid=4, progress=False)


MADE_BY = {
    "compare": lambda: cdc.compare(
        DATA, {"flat": Exponential}, x="arm", y=[1, 2], level=0.9, replicates=20
    ),
    "validate": lambda: cdc.validate(DATA, {"flat": Exponential}, by="arm"),
    "cross_validate": scores,
    "calibration": lambda: cdc.calibration(scores(), by="arm"),
    "study": runs,
    "summary": lambda: cdc.summarize(runs()),
}


def stored(kind):
    return cdc.load(STORED / f"{kind}.nc")


def layout(result):
    return {
        name: (variable.dims, variable.dtype.kind.replace("O", "U"), set(variable.attrs))
        for name, variable in result.variables.items()
    }


@pytest.mark.parametrize("kind", MADE_BY)
def test_nothing_is_lost_in_opening_and_saving_again(tmp_path, kind):
    cdc.save(stored(kind), tmp_path / "again.nc")
    xr.testing.assert_identical(
        cdc.load(tmp_path / "again.nc"), xr.load_dataset(STORED / f"{kind}.nc")
    )


@pytest.mark.parametrize("kind", MADE_BY)
def test_this_release_writes_the_stored_layout(kind):
    """Results may gain variables and settings. Any other change needs a new format version."""
    old, new = stored(kind), MADE_BY[kind]()
    assert {name: layout(new).get(name) for name in old.variables} == layout(old)
    assert new.attrs.keys() == old.attrs.keys()
    assert (new.attrs["format_version"], new.attrs["kind"]) == (1, old.attrs["kind"])
    assert {key: read_settings(new).get(key) for key in read_settings(old)} == read_settings(old)


def test_stored_estimates_keep_their_values_names_and_facts(tmp_path):
    result = stored("compare")
    assert model_facts(result, "flat")["rate"] == pytest.approx(RATE)
    cdc.write_csv(result, tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    assert table["arm"].tolist() == ["drug", "drug", "placébo", "placébo"]
    assert set(table["mg/dl"]) == {3}
    assert_allclose(table["survival"], np.exp(-RATE * table["years"]))


def test_stored_scores_are_ranked_and_calibrated():
    old = stored("cross_validate")
    assert_allclose(old["y"], DATA.y)
    assert_allclose(cdc.rank(old)["elpd"], old["log_score"].sum("obs"))
    xr.testing.assert_allclose(cdc.calibration(old, by="arm"), stored("calibration"))


def test_a_stored_study_is_summarised_and_exported(tmp_path):
    xr.testing.assert_allclose(cdc.summarize(stored("study")), stored("summary"))
    cdc.export_summary(stored("summary"), tmp_path / "a.md")
    assert "| broken | 3 | RuntimeError: no fit |" in (tmp_path / "a.md").read_text()
