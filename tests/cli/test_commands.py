import base64
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from lifelines import KaplanMeierFitter
from matplotlib.image import imread
from scipy.signal import find_peaks

import cdcompare as cdc
from cdcompare.cli import terminal
from cdcompare.io.datasets import geyser
from cdcompare.report import analysis, page

OUTCOME = "cohort.csv --y days --event status --event-value 2"
QUICK = f"compare {OUTCOME} --model eta2 --folds 0"


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(page, "render", lambda *_: "")


def drawn_text(report):
    pictures = re.findall(r"svg\+xml;base64,([^\"]+)", Path(report).read_text(encoding="utf-8"))
    return "".join(base64.b64decode(picture).decode() for picture in pictures)


@pytest.mark.parametrize("command", ["", "demo", "compare", "validate", "study", "reproduce"])
def test_help_has_examples(run, command):
    status, out, _ = run(f"{command} --help")
    assert status == 0
    assert f"cdcompare {command}" in out.partition("Example")[2]


def test_help_loads_no_numerical_library():
    script = (
        "import atexit, sys; from cdcompare.cli import main;"
        "atexit.register(lambda: print('numpy' in sys.modules)); main(['compare', '--help'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout.split()[-1] == b"False"


def test_version(run):
    assert run("--version") == (0, f"cdcompare {cdc.__version__}\n", "")


def test_compare_gives_what_the_library_gives(run, cohort):
    models = ["spline_hazard", "eta2"]
    status, out, _ = run(f"compare {OUTCOME} --x age --model {' --model '.join(models)} --folds 3")
    assert status == 0
    data = cdc.Sample(x=cohort.age, y=cohort.days, event=cohort.status == 2)
    expected = cdc.compare(data, models)
    xr.testing.assert_allclose(cdc.load("results/estimates.nc").density, expected.density)
    assert len(pd.read_csv("results/estimates.csv")) == expected.density.size
    featured = expected["survival"].sel(model="spline_hazard")
    np.testing.assert_allclose(cdc.load("results/model.nc").sf(featured.y, featured.x), featured)

    assert re.search(rf"rows used +150 .*\nevents +{(cohort.status == 2).sum()} .*coded 1", out)
    beyond = KaplanMeierFitter().fit(cohort.days, cohort.status == 2).predict(cohort.days.max())
    assert float(re.search(r"mass beyond +([\d.]+)%", out)[1]) == pytest.approx(
        100 * beyond, abs=0.5
    )
    totals = cdc.cross_validate(data, models, folds=3)["log_score"].sum("obs")
    for model in models:
        assert re.search(rf"^{model} +{totals.sel(model=model).item():.1f} ", out, re.MULTILINE)


def test_several_covariates_with_a_category_first(run, cohort):
    assert run(f"compare {OUTCOME} --x arm --x age --model spline_hazard --folds 2").status == 0
    saved = cdc.load("results/estimates.nc")
    assert saved["arm"].values.tolist() == ["drug", "placebo"]
    assert saved["age"].values.tolist() == [np.quantile(cohort.age, 0.5, method="lower")] * 2
    assert ">arm = placebo<" in drawn_text("results/report.html")


def test_competing_causes_with_gaps_and_a_contrast(run, cohort):
    table = cohort.assign(status=cohort.status + (cohort.index % 4 == 0) * (cohort.status == 2))
    table.assign(age=cohort.age.mask(cohort.index < 7)).to_csv("cohort.csv", index=False)
    asked = "--competing 3 --x age --x arm --contrast arm --between placebo drug --at 300"
    status, out, _ = run(f"compare {OUTCOME} {asked} --model weibull_aft --folds 2")
    assert status == 0
    assert re.search(r"gaps +7 +\(age 7\)", out)
    assert re.search(r"arm = placebo +arm = drug +difference\n.*\ncause 2 by 300 ", out)
    assert re.search("Aalen–Johansen +pass", out)
    assert cdc.load("results/estimates.nc")["cause"].values.tolist() == [2, 3]
    assert ">incidence of cause 3<" in drawn_text("results/report.html")


def test_defaults_that_cannot_use_entry_are_left_out_and_named(run, cohort):
    status, out, _ = run(f"compare {OUTCOME} --entry joined --folds 0")
    assert status == 0
    note = re.search(r"Left out (.*): cannot use delayed entry\.", out)
    assert {"projection", "nadaraya_watson"} <= set(note[1].split(", "))
    assert note[0] in Path("results/report.html").read_text(encoding="utf-8")
    assert "spline_hazard" in cdc.load("results/estimates.nc")["model"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compare cohort.csv --y days --event status", "--event-value"),
        ("compare cohort.csv --y dayz", "Did you mean 'days'"),
        ("compare cohort.csv --x age", "--y "),
        ("compare absent.csv --y days", "absent.csv"),
        (f"compare {OUTCOME} --model splinehazard", "Did you mean 'spline_hazard'"),
        (f"compare {OUTCOME} --entry joined --model projection", "cannot use delayed entry"),
        (f"compare {OUTCOME} --folds 1", "--folds 0"),
        (f"{QUICK} --replicates 1000000", "past the limit"),
        (f"{QUICK} --at 5000", "say nothing at 5000. Give --at "),
        (f"{QUICK} --x arm --between drug placebo", "Name it with --contrast "),
        (f"{QUICK} --x arm --contrast arm --between drug pill", "no category 'pill'"),
        (f"{QUICK} --out cohort.csv", "is a file"),
        (f"validate {OUTCOME} --x age --model eta2 --by agee", "Did you mean 'age'"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, cohort, words, message):
    status, out, err = run(words)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]
    assert "Traceback" not in err
    assert [path.name for path in Path().iterdir()] == ["cohort.csv"]


def test_gaps_in_the_response_are_refused_until_dropped(run, cohort, no_pictures):
    cohort.assign(days=cohort.days.mask(cohort.index < 3)).to_csv("cohort.csv", index=False)
    assert "--dropna." in run(f"{QUICK} --x age").err
    assert re.search(r"147 +\(3 incomplete dropped", run(f"{QUICK} --x age --dropna").out)


def test_results_are_replaced_only_on_request_and_survive_a_crash(
    run, cohort, no_pictures, monkeypatch
):
    def files():
        return {path.name: path.read_bytes() for path in Path("results").iterdir()}

    assert run(QUICK).status == 0
    first = files()
    assert "--overwrite" in run(f"{QUICK} --x age").err
    with monkeypatch.context() as patch:
        patch.setattr(page, "render", lambda *_: 1 / 0)
        assert "Unexpected ZeroDivisionError" in run(f"{QUICK} --x age --overwrite").err
    assert files() == first
    assert run(f"{QUICK} --x age --overwrite").status == 0
    assert "x" in cdc.load("results/estimates.nc").dims


def test_a_model_that_cannot_be_saved_leaves_no_older_one_in_its_place(run, cohort, no_pictures):
    run(f"compare {OUTCOME} --model cox --folds 0")
    assert Path("results/model.nc").exists()
    assert "model.nc is not written" in run(f"{QUICK} --overwrite").out
    assert not Path("results/model.nc").exists()


def test_bootstrap_bands_on_request(run, cohort, no_pictures):
    assert "left out for eta2" in run(QUICK).out
    assert "left out" not in run(f"{QUICK} --replicates 20 --overwrite").out
    band = cdc.load("results/estimates.nc").sel(quantity="survival", model="eta2").isel(y=60)
    assert band["lower"] < band["survival"] < band["upper"]


def test_work_past_the_budget_is_cut_and_said(run, cohort, no_pictures, monkeypatch):
    monkeypatch.setattr(analysis, "RANKED_ROWS", 100)
    monkeypatch.setattr(analysis, "KERNEL_ROWS", 100)
    out = run(f"compare {OUTCOME} --x age --x arm --folds 2").out
    assert "a random 100 of the rows" in out
    assert "Left out nadaraya_watson, eta1, eta2: too slow" in out
    assert '"n": 150' in cdc.load("results/estimates.nc").attrs["settings"]


def test_a_sample_too_small_to_split_is_still_estimated(run, cohort):
    cohort.head(10).to_csv("cohort.csv", index=False)
    status, out, _ = run("compare cohort.csv --y days --model eta2")
    assert status == 0
    assert "The models are not ranked." in out


def test_long_work_shows_progress_on_stderr_only(run, cohort, monkeypatch):
    monkeypatch.setattr(terminal, "_PATIENCE_SECONDS", -1)
    status, out, err = run(f"validate {OUTCOME} --model eta2")
    assert status == 0
    assert "Fitting eta2" in err
    assert "Fitting" not in out


def test_validate_exits_with_one_when_a_model_misses_the_data(run, cohort):
    rng = np.random.default_rng(0)
    two_humps = np.concatenate([rng.normal(10, 1, 300), rng.normal(40, 1, 300)])
    pd.DataFrame({"t": two_humps}).to_csv("humps.csv", index=False)
    assert run("validate humps.csv --y t --model spline_hazard").status == 0
    status, out, _ = run("validate humps.csv --y t --model weibull_aft")
    assert status == 1
    assert re.search("model weibull_aft +fail .* events .* where it expects", out)


def test_validate_lists_the_gaps_in_the_bands_of_a_covariate(run, cohort):
    out = run(f"validate {OUTCOME} --x age --x arm --model weibull_aft --by arm").out
    assert re.search(r"arm = drug +0\.\d{3}\narm = placebo +0\.\d{3}", out)


def test_demo_runs_with_no_arguments(run, cohort):
    status, out, _ = run("demo")
    assert status == 0
    assert len(re.findall(r"Kaplan–Meier +pass", out)) == 2
    folder = Path("cdcompare-demo")
    assert imread(folder / "demo.png").std() > 0.05
    assert cdc.load(folder / "breast_cancer" / "estimates.nc")["mass_beyond"].max() > 0.2

    saved = cdc.load(folder / "geyser" / "estimates.nc")
    for model in ("published", "projection", "spline_hazard"):
        # The chance in each half minute, since a density leaves out the heaps at 2 and 4.
        survival = saved["survival"].sel(model=model).sel(x=[52, 82], method="nearest")
        curves = -survival.interp(y=np.arange(0.75, 5.8, 0.5)).diff("y").values
        assert [len(find_peaks(c, prominence=c.max() / 4)[0]) for c in curves] == [1, 2]

    # The paper works on standardised data, with the density bounded by 1.
    data = geyser()
    x, y = ((v - v.mean()) / v.std(ddof=1) for v in (data.x, data.y))
    paper = cdc.AdaptiveProjection.published(density_bound=1).fit(cdc.Sample(x=x, y=y))
    chosen = saved.sel(model="published")
    assert (chosen["dimension_x"], chosen["dimension_y"]) == paper.dimensions


def test_a_terminal_gets_long_cells_wrapped_and_a_pipe_does_not(capsys, monkeypatch):
    rows = [["name", "word " * 9 + "word"]]
    terminal.print_table(None, rows)
    assert len(capsys.readouterr().out.splitlines()) == 1
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    terminal.print_table(None, rows)
    assert capsys.readouterr().out == "name  " + "word " * 6 + "word\n      word word word\n"
