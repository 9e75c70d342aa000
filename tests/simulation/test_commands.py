import pandas as pd
import pytest

import cdcompare as cdc
from cdcompare.cli import main
from cdcompare.io.plans import read_plan

METHODS = """
from scipy import stats
import cdcompare as cdc

steep = cdc.Scenario("steep", lambda x: stats.norm(4 * x + 6))

def median(fit, scenario):
    return fit.quantile(0.5, 0.5)

def normal(sample, spread=1.0):
    return stats.norm(sample.y.mean(), spread)
"""
PLAN = """
scenarios = ["methods.py:steep"]
n = [40, 80]
replicates = 3
censoring = [0, 0.3]
grid = 8
metrics = ["ise", "l1", "methods.py:median"]
reference = "wide"

[models]
kernel = { name = "eta2", bandwidth = [0.2, 0.5] }
wide = { name = "methods.py:normal", spread = 2 }
paper = { name = "cdcompare:AdaptiveProjection.published", basis = "histogram" }
"""


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "methods.py").write_text(METHODS)


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code


def test_a_plan_runs_and_extends(tmp_path, capsys):
    plan, out = tmp_path / "plan.toml", tmp_path / "plan-results"
    plan.write_text(PLAN)
    assert command("study", "plan.toml") == 0
    assert "steep, 30% censored  80" in capsys.readouterr().out
    first = cdc.load(out / "runs.nc")
    assert first["ise"].count() == 2 * 2 * 3 * 3
    assert (first["bandwidth_y"].sel(model="kernel") == 0.5).all()
    rows = pd.read_csv(out / "summary.csv")
    assert set(rows["metric"]) == {"ise", "l1", "median", "seconds"}
    assert (rows.query("model == 'wide'")["ratio"] == 1).all()
    assert (out / "differences.png").stat().st_size > 10_000

    plan.write_text(PLAN.replace("replicates = 3", "replicates = 4"))
    assert command("study", "plan.toml") == 2
    assert command("study", "plan.toml", "--overwrite") == 0
    # Times are never the same twice, so these were not run again.
    assert (cdc.load(out / "runs.nc")["seconds"][:, :, :3] == first["seconds"]).all()


def test_a_plan_as_windows_saves_it(tmp_path):
    (tmp_path / "plan.toml").write_bytes(PLAN.replace("\n", "\r\n").encode("utf-8-sig"))
    plan = read_plan(tmp_path / "plan.toml")
    assert plan.arguments["models"]["kernel"] == cdc.estimator("eta2", bandwidth=(0.2, 0.5))


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("replicates", "replicats", "Did you mean 'replicates'"),
        ('"eta2"', '"nadaraya-watson"', "Did you mean 'nadaraya_watson'"),
        ("bandwidth", "bandwith", "Did you mean 'bandwidth'"),
        ("spread", "sprad", "Did you mean 'spread'"),
        ("py:normal", "py:normall", "Did you mean 'normal'"),
        ("methods.py:normal", "nowhere.py:normal", "nowhere.py"),
        ('"methods.py:steep"', '"example_1"', "Did you mean 'example1'"),
        ('reference = "wide"', 'reference = "wider"', "Did you mean 'wide'"),
        ("0.3]", "30]", "unreachable"),
        ("n = [40, 80]", "", "lacks the key 'n'"),
        ("[models]", "[models]\nseed = 4", "Move it up"),
        ("n = [40, 80]", "n = 40, 80", "line 3"),
    ],
)
def test_a_bad_plan_is_refused_before_any_work(right, wrong, message, tmp_path, capsys):
    (tmp_path / "plan.toml").write_text(PLAN.replace(right, wrong))
    assert command("study", "plan.toml") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "plan-results").exists()


def test_reproduce(tmp_path, capsys):
    assert command("reproduce", "--replicates", "12", "--workers", "1", "--out", "paper") == 0
    assert "Table 2 of Brunel" in capsys.readouterr().out
    assert len(list((tmp_path / "paper").glob("*.png"))) == 5
    risks = pd.read_csv(tmp_path / "paper" / "bcl-theorems.csv")
    # Only the paper's own constant, on the flat anisotropic truth, is too small for the theorem.
    worst = risks.query("n == 12_800").set_index("case")["ratio"]
    assert worst[worst > 10].index.tolist() == ["K₀ = 0.5"]
    moments = pd.read_csv(tmp_path / "paper" / "pwm-theorem.csv")
    assert ((moments["bias"] - moments["theoretical_bias"]).abs() < 4 * moments["bias_error"]).all()
    assert "Corollary 1" in (tmp_path / "paper" / "theorems.tex").read_text()
    cells = pd.read_csv(tmp_path / "paper" / "tables.csv")
    assert (cells["fits"] == 12).all()
    assert (cells["censored_share"] - cells["censored"]).abs().max() < 0.03
    cells = cells.set_index(["example", "basis", "n", "censored"])
    assert len(cells) == 48
    assert cells.loc[(3, "trigonometric", 500, 0.4), "printed_mise_x100"] == 2.36
    # From a separate, literal implementation with 300 replicates: the MISE and its error.
    literal = {
        (1, "histogram", 2000, 0.0): (1.316, 0.026),
        (2, "trigonometric", 2000, 0.4): (0.495, 0.009),
        (3, "histogram", 500, 0.4): (1.529, 0.024),
        (4, "trigonometric", 2000, 0.2): (0.823, 0.005),
    }
    for cell, (mise, error) in literal.items():
        assert abs(cells.loc[cell, "mise_x100"] - mise) < 3 * error * (1 + 300 / 12) ** 0.5
