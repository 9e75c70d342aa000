import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import cdcompare as cdc

FORMAT_1 = Path(__file__).with_name("store_format_1")

SCRIPT = """
import os, signal, sys
from scipy import stats
import cdcompare as cdc
from cdcompare.simulation import experiment

experiment._CHECKPOINT_SECONDS = 0
store, fatal = sys.argv[1], int(sys.argv[2])
os.environ["FATAL"] = str(fatal)
fits = []

def normal(sample):
    fits.append(sample.n)
    if len(fits) == int(os.environ["FATAL"]):
        os.kill(os.getpid(), signal.SIGKILL)
    return stats.norm(sample.y.mean(), sample.y.std())

def run(**options):
    scenario = cdc.Scenario("mine", lambda x: stats.norm(x), censoring_rate=0.2)
    models = {"normal": normal, "wide": lambda sample: stats.norm(sample.y.mean(), 2)}
    return cdc.study(scenario, models, [20, 40], 15, grid=6, **options).drop_vars("seconds")

resumed, refitted = run(store=store), len(fits)
assert resumed.identical(run())
print(refitted)
"""


def counted(log, spread=1.0):
    def method(sample):
        log.append(sample.n)
        return stats.norm(sample.y.mean(), spread)

    return method


def run(models, replicates=4, n=20, scenarios="example1", grid=5, **options):
    return cdc.study(scenarios, models, n, replicates, grid=grid, **options).drop_vars("seconds")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_study_resumes_to_the_result_of_an_unbroken_one(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py", tmp_path / "store"]
    assert subprocess.run([*command, "25"]).returncode == -signal.SIGKILL
    kept = cdc.load_study(tmp_path / "store")["ise"].sel(model="normal").count().item()
    assert 0 < kept < 25
    resumed = subprocess.run([*command, "0"], check=True, stdout=subprocess.PIPE)
    # One stored replicate of each size is refitted, as a check.
    assert int(resumed.stdout) == 30 - kept + 2


def test_an_interrupt_keeps_the_finished_batches(tmp_path):
    def impatient(status):
        raise KeyboardInterrupt

    log = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cdcompare.simulation.progress._QUIET_SECONDS", 0)
        with pytest.raises(KeyboardInterrupt):
            run({"a": counted(log)}, store=tmp_path, progress=impatient)
    assert len(log) == 1
    xr.testing.assert_identical(run({"a": counted(log)}, store=tmp_path), run({"a": counted([])}))
    assert len(log) == 4 + 1


def test_a_finished_study_extends_with_one_refit_as_a_check(tmp_path):
    first, second = [], []
    small = run({"a": counted(first)}, 3, store=tmp_path)
    both = {"b": counted(second, 2), "a": counted(first)}
    extended = run(both, 7, [20, 30], store=tmp_path)
    assert (len(first), len(second)) == (14 + 1, 14)
    xr.testing.assert_identical(run({"a": counted(first)}, 3, store=tmp_path), small)
    assert len(first) == 14 + 2
    xr.testing.assert_identical(extended, run(both, 7, [20, 30]))
    stored = cdc.load_study(tmp_path).drop_vars("seconds")
    xr.testing.assert_equal(stored.sel(model=["b", "a"]), extended)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed is 0, not 1"),
        ({"grid": 6}, "grid is 5, not 6"),
        ({"metrics": ["ise"]}, "metrics is"),
        ({"models": {"new": "eta2", "a": counted([], 1.5)}}, "for the model 'a'"),
        ({"scenarios": cdc.scenario("example1", censoring_rate=0.1)}, "scenario 'example1'"),
        ({"scenarios": cdc.scenario("example1", y_range=(3, 9))}, "scenario 'example1'"),
        ({"scenarios": cdc.scenario("example1", step=0.1)}, "scenario 'example1'"),
        ({"scenarios": cdc.scenario("example1", entry=stats.uniform())}, "scenario 'example1'"),
    ],
)
def test_other_settings_are_refused_and_the_store_is_untouched(change, message, tmp_path):
    run({"a": counted([])}, 2, store=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        run(**{"models": {"a": counted([])}, "store": tmp_path} | change)
    assert contents(tmp_path) == before


def test_any_label_is_stored_inside_the_folder(tmp_path):
    labels = ["a/b", "A/B", "..", "η₂ (h = 0.1)", "x" * 300]
    run(dict.fromkeys(labels, counted([])), 1, store=tmp_path / "store")
    assert sorted(cdc.load_study(tmp_path / "store")["model"].values) == sorted(labels)
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


def test_a_damaged_file_is_named_and_can_be_redone(tmp_path):
    whole = run({"a": counted([])}, store=tmp_path)
    (path,) = tmp_path.rglob("*.npz")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match=f"{path.name} is damaged"):
        run({"a": counted([])}, store=tmp_path)
    path.unlink()
    xr.testing.assert_identical(run({"a": counted([])}, store=tmp_path), whole)


def test_a_store_of_format_1_opens_whole():
    runs = cdc.load_study(FORMAT_1)
    assert runs["model"].values.tolist() == ["broken", "histogram"]
    assert runs["message"].sel(model="broken").item(1) == "ZeroDivisionError: division by zero"
    stored = runs.sel(model="histogram").squeeze()
    np.testing.assert_allclose(stored["ise"], [0.048309003, 0.049413665, 0.079308219], rtol=1e-6)
    assert stored["dimension_y"].values.tolist() == [4, 4, 4]
    # The mean ISE is the integral of the squared bias and the variance.
    pointwise = stored["bias"] ** 2 + stored["variance"] * 2 / 3
    assert 6.5 * pointwise.mean() == pytest.approx(stored["ise"].mean())


def test_a_store_of_format_1_is_what_this_release_writes_and_extends(tmp_path):
    def layout(folder):
        return sorted(path.relative_to(folder) for path in contents(folder))

    histogram = cdc.AdaptiveProjection.published("histogram", dimensions=(2, 4))
    models = {"broken": lambda sample: 1 / 0, "histogram": histogram}
    fresh = run(models, 3, 40, grid=4, store=tmp_path / "new")
    assert layout(tmp_path / "new") == layout(FORMAT_1)
    for name in ("ise_raw", "dimension_x"):
        xr.testing.assert_allclose(fresh[name], cdc.load_study(FORMAT_1)[name])
    old = shutil.copytree(FORMAT_1, tmp_path / "old")
    assert run({"histogram": histogram}, 4, 40, grid=4, store=old)["ise"].count() == 4


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "cdcompare-study.json").write_text(json.dumps({"format_version": 2}))
    for opener in (cdc.load_study, lambda store: run("eta2", store=store)):
        with pytest.raises(ValueError, match="Upgrade cdcompare"):
            opener(tmp_path)


def test_an_edit_to_a_helper_that_is_imported_inside_a_method_is_noticed(tmp_path, monkeypatch):
    def method(sample):
        import study_helper

        return stats.norm(6, study_helper.spread(sample.n))

    def run_with(spread):
        monkeypatch.setitem(sys.modules, "study_helper", SimpleNamespace(spread=spread))
        return run({"a": method}, 2, [20, 30], store=tmp_path)

    xr.testing.assert_identical(run_with(lambda n: 1), run_with(lambda n: n / n))
    with pytest.raises(ValueError, match="Refitted on 'example1' at n = 30, its ise is"):
        run_with(lambda n: 1 if n == 20 else 2)


def test_a_changed_method_is_noticed_at_a_new_size_and_the_upgrades_are_named(tmp_path):
    run({"a": counted([])}, store=tmp_path)
    (path,) = tmp_path.rglob("model.json")
    record = json.loads(path.read_text())
    assert record["versions"]["numpy"] == np.__version__
    path.write_text(json.dumps(record | {"versions": record["versions"] | {"numpy": "1.0"}}))
    run({"a": counted([])}, store=tmp_path)
    with pytest.raises(ValueError, match=f"Changed since: numpy from 1.0 to {np.__version__}"):
        run({"a": counted([], 2)}, n=30, store=tmp_path)


def test_a_method_that_no_longer_fails_is_noticed(tmp_path):
    def fragile(sample):
        return stats.norm(6, 1 / int(sample.x[0] < 0.5))

    assert 0 < run({"a": fragile}, 8, store=tmp_path)["failed"].sum() < 8
    with pytest.raises(ValueError, match="'no error' where the store has 'ZeroDivisionError"):
        run({"a": lambda sample: stats.norm(6)}, 8, store=tmp_path)


def test_another_setting_of_a_built_in_model_is_refused_even_if_one_refit_agrees(tmp_path):
    one, other = (cdc.AdaptiveProjection.published(constant=c) for c in (0.5, 0.5001))
    xr.testing.assert_equal(run({"a": one}, 1, store=tmp_path), run({"a": other}, 1))
    with pytest.raises(ValueError, match=r"It was .*constant=0.5,"):
        run({"a": other}, store=tmp_path)


def test_errors_that_release_0_1_measured_past_the_horizon_are_not_mixed_with_new_ones(tmp_path):
    def study():
        scenario = cdc.Scenario("mine", stats.expon(), censoring_rate=0.3, y_range=(0, 2))
        return run({"a": lambda _: stats.expon(scale=2)}, 12, 30, scenario, store=tmp_path, grid=9)

    runs = study().squeeze()
    assert runs["beyond_horizon"][0] == 0 < runs["beyond_horizon"].max()
    (path,) = tmp_path.rglob("*.npz")
    with np.load(path) as file:
        arrays = {name: file[name] for name in file if name != "terms"}
    arrays[f"column{arrays['names'].tolist().index('ise')}"][:] = runs["ise"][0]
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match="its ise is"):
        study()
