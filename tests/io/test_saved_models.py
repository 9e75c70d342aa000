"""A saved fit answers as it did, holds none of its rows, and opens in every later release."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import cdcompare as cdc

STORED = sorted(Path(__file__).parent.glob("model_format_*/*.nc"))


def cohort(kind, n=400):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"age": rng.normal(60, 9, n), "dose": rng.random(n)})
    x["arm"] = rng.choice(["a", "b", "c"], n)
    time = rng.weibull(2, n) * np.exp((x["arm"] == "b") * 2 * (x["dose"] - 0.5))
    limit = rng.uniform(0.5, 3, n)
    status = (time <= limit) * rng.integers(1, 3, n)
    y = np.minimum(time, limit)
    if kind == "gaps":
        return cdc.Sample(x=x.mask(rng.random(x.shape) < 0.1), y=y, event=status > 0)
    if kind == "causes":
        return cdc.Sample(x=x, y=np.ceil(12 * y), event=status, competing=2)
    if kind == "zeros":
        favoured = np.where(np.abs(time - 1) < 0.06, 1, time)
        return cdc.Sample(x=x["dose"], y=favoured * (rng.random(n) < 0.7))
    if kind == "modes":
        return cdc.Sample(x=x["dose"], y=time + 9 * (rng.random(n) < x["dose"]))
    if kind == "steps":
        steps = (x["age"] > 60) * (x["dose"] > 0.5) * (x["arm"] != "a")
        return cdc.Sample(x=x, y=10 + 3 * steps + rng.normal(0, 0.3, n))
    wide = pd.DataFrame(rng.normal(size=(n, 210))).add_prefix("gene")
    return cdc.Sample(x=wide, y=time * np.exp(wide.sum(axis=1) / 20))


def answers(fit, x, y):
    draws = fit.draws(5, rng=0)
    curves = [fit.pdf(y, x), fit.sf(y, x), fit.incidence(y, x), fit.rmst(y, x)]
    return np.array([*curves, *fit.interval("sf", y, x), *draws.sf(y, x)])


def query(sample):
    return sample.decode(sample.design[:4]), np.quantile(sample.y, [0.3, 0.8])[:, None]


KINDS = ["gaps", "causes", "zeros", "modes", "steps", "wide"]
CASES = [(model, kind) for model in ("spline_hazard", "projection") for kind in KINDS]
CASES += [("cox", "causes"), ("weibull_aft", "gaps"), ("lognormal_aft", "zeros")]


@pytest.mark.parametrize(("model", "kind"), CASES)
def test_a_loaded_fit_gives_the_same_values_bands_and_draws(model, kind, tmp_path):
    sample = cohort(kind)
    fit = cdc.estimator(model).fit(sample)
    cdc.save(fit, tmp_path / "model.nc")
    loaded = cdc.load(tmp_path / "model.nc")
    assert_allclose(answers(loaded, *query(sample)), answers(fit, *query(sample)), rtol=1e-6)
    assert loaded.facts() == fit.facts()
    assert loaded.estimator == fit.estimator
    assert "400 rows" in repr(loaded)
    with pytest.raises(ValueError, match="none of its rows"):
        _ = loaded.data
    # A few order statistics, such as a median or the end of follow-up, are part of any model.
    numbers = xr.load_dataset(tmp_path / "model.nc")["numbers"].to_numpy()
    if kind != "causes":
        assert np.isin(np.unique(sample.y), numbers).mean() < 0.02
    assert np.isin(sample.design[:, 0], numbers).mean() < 0.02


@pytest.mark.parametrize("model", ["eta2", "statsmodels_kde"])
def test_a_method_that_needs_its_rows_is_refused_and_writes_nothing(model, tmp_path):
    with pytest.raises(ValueError, match="needs its rows"):
        cdc.save(cdc.estimator(model).fit(cohort("zeros")), tmp_path / "model.nc")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_model_of_each_format_gives_the_answers_that_it_gave(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    fit, kind = cdc.load(path), path.stem.rpartition("-")[2]
    x, y = query(cohort(kind))
    found = answers(fit, x, y)
    if kind in ("causes", "zeros"):
        # These files record the percentiles of the fit's draws, and not its analytic band.
        drawn = fit.draws(1000, rng=0).sf(y, x)
        found[4:6] = np.quantile(drawn, [0.025, 0.975], axis=0, method="weibull")
    assert_allclose(found[:6], np.array(expected, dtype=float), atol=2e-3, rtol=1e-3)


def test_a_later_format_and_a_foreign_class_are_refused(tmp_path):
    cdc.save(cdc.estimator("cox").fit(cohort("gaps")), tmp_path / "model.nc")
    stored = xr.load_dataset(tmp_path / "model.nc")
    cdc.save(stored.assign_attrs(settings='{"model_format": 99}'), tmp_path / "later.nc")
    with pytest.raises(ValueError, match="Upgrade cdcompare"):
        cdc.load(tmp_path / "later.nc")
    foreign = np.frombuffer(b'[["pathlib.Path", {}]]', np.uint8)
    cdc.save(stored.drop_vars("structure").assign(structure=("byte", foreign)), tmp_path / "odd.nc")
    with pytest.raises(ValueError, match="damaged"):
        cdc.load(tmp_path / "odd.nc")


def test_predict_writes_the_fits_answers_beside_each_identifier(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = cdc.SplineHazard().fit(cohort("causes"))
    cdc.save(fit, "model.nc")
    Path("new.csv").write_text("Patient;Age;dose;ARM\n007;61,5;0,2;b\n=1+1;;0,9;a\nx;900;0,5;c\n")
    done = run("predict model.nc new.csv --id patient --at 6 --quantile 0.25")
    assert (done.status, "1 lack a survival" in done.out) == (0, True)
    table = pd.read_csv("predictions.csv", dtype={0: str})
    assert table.iloc[:, 0].tolist() == ["007", "'=1+1", "x"]
    x = {"age": [61.5, np.nan, 900], "dose": [0.2, 0.9, 0.5], "arm": ["b", "a", "c"]}
    assert_allclose(table["survival_6"], fit.sf(6, x))
    assert_allclose(table["survival_6_upper"], fit.interval("sf", 6, x)[1], rtol=1e-6)
    assert_allclose(table["quantile_0.25"], fit.quantile(0.25, x))
    assert_allclose(table[["survival_6", "incidence_1_6", "incidence_2_6"]].sum(axis=1)[:2], 1)
    assert "--overwrite" in run("predict model.nc new.csv").err
    assert "is the input" in run("predict model.nc new.csv --out new.csv --overwrite").err
