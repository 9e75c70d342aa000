import csv

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy import stats

import cdcompare as cdc
from cdcompare.evaluation.metadata import stamp
from cdcompare.plots.study import convergence, differences

SIZES = np.array([100, 400, 1600])


def made_up(models=("a", "b"), scenarios=1, replicates=40):
    """Correlated errors, with mean n^-0.8 for the first model and twice that for the second."""
    rng, dims = np.random.default_rng(0), ("scenario", "n", "replicate", "model")
    shape = scenarios, 3, replicates
    noise = rng.gamma(8, 1 / 8, (*shape, 1)) * rng.gamma(20, 1 / 20, (*shape, 2))
    runs = xr.Dataset(
        {
            "ise": (dims, noise * [1, 2] * SIZES[:, None, None] ** -0.8),
            "message": (dims, np.full(noise.shape, "", dtype=object)),
            "censored_share": (dims[:3], np.full(shape, 0.25)),
        },
        {
            "scenario": [f"s{j}" for j in range(scenarios)],
            "n": SIZES,
            "replicate": np.arange(replicates),
            "model": list(models),
        },
    )
    return stamp(runs, "study")


def test_means_and_differences_equal_scipys():
    runs = made_up()
    runs["ise"][0, 0, :5, 1], runs["message"][0, 0, :5, 1] = np.nan, "ValueError: no"
    a, b = runs["ise"].values[0, 0, 5:].T
    found = cdc.summarize(runs, level=0.9, precision=0.02).sel(n=100, model="b").squeeze()
    expected = {
        "mean": b.mean(),
        "mc_error": stats.sem(b),
        "median": np.median(b),
        "lower": stats.ttest_1samp(b, 0).confidence_interval(0.9).low,
        "difference": (b - a).mean(),
        "difference_upper": stats.ttest_rel(b, a).confidence_interval(0.9).high,
        "ratio": b.mean() / a.mean(),
        "fits": 35,
        "pairs": 35,
        "failures": 5,
        "replicates_needed": np.ceil((stats.norm.ppf(0.95) * b.std(ddof=1) / b.mean() / 0.02) ** 2),
        "censored_share": 0.25,
    }
    assert {name: found[name].item() for name in expected} == pytest.approx(expected)


def test_the_intervals_of_ratios_and_rates_cover():
    summary = cdc.summarize(made_up(scenarios=600)).sel(model="b")
    held = (summary["ratio_lower"] < 2) & (summary["ratio_upper"] > 2)
    assert held.mean() == pytest.approx(0.95, abs=0.02)
    assert summary["rate"].mean() == pytest.approx(0.8, abs=0.005)
    assert summary["rate"].std() == pytest.approx(summary["rate_error"].mean().item(), rel=0.1)


def test_a_selection_and_another_reference():
    summary = cdc.summarize(made_up().sel(n=400, scenario="s0"), reference="b")
    assert summary["ratio"].sel(model="a").item() == pytest.approx(0.5, rel=0.15)
    assert summary["rate"].isnull().all()


def test_a_single_replicate_has_a_mean_and_no_error(tmp_path):
    summary = cdc.summarize(made_up(replicates=1))
    assert summary["mean"].notnull().all()
    assert summary["mc_error"].isnull().all()
    cdc.export_summary(summary, tmp_path / "table.md")
    assert "nan" not in (tmp_path / "table.md").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"metric": "mise"}, "Did you mean 'ise'"), ({"reference": "c"}, "'a', 'b'")],
)
def test_unknown_names_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cdc.summarize(made_up(), **options)


def test_labels_stay_text_in_every_export(tmp_path):
    summary = cdc.summarize(made_up(["=1+1", r"<b>|my_fit \input{x} 5% & $a$"]))
    for suffix in ("csv", "md", "tex"):
        cdc.export_summary(summary, tmp_path / f"table.{suffix}")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert rows[0]["model"] == "'=1+1"
    assert [float(row["mean"]) for row in rows] == summary["mean"].values.ravel().tolist()
    markdown, latex = ((tmp_path / f"table.{suffix}").read_text() for suffix in ("md", "tex"))
    assert r"| &lt;b&gt;\|my_fit \\input{x} 5% \& \$a\$ |" in markdown
    assert r"\textbar{}my\_fit \textbackslash{}input\{x\} 5\% \& \$a\$ &" in latex
    first = summary.isel(scenario=0, n=0, model=0)
    assert f"{first['mean'].item():.4f} ({first['mc_error'].item():.4f})" in markdown


def test_an_export_replaces_nothing_unasked(tmp_path):
    (tmp_path / "table.tex").write_text("mine")
    for name, message in {"table.tex": "overwrite=True", "table.doc": "suffix"}.items():
        with pytest.raises(ValueError, match=message):
            cdc.export_summary(cdc.summarize(made_up()), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_plots_show_the_summary(tmp_path):
    summary, figure = cdc.summarize(made_up(["$_a", "b"])), Figure()
    left, right = figure.subplots(1, 2)
    assert convergence(summary, ax=left) is left
    np.testing.assert_allclose(left.lines[1].get_ydata(), summary["mean"][0, :, 1])
    differences(summary, "s0", right)
    np.testing.assert_allclose(right.lines[1].get_ydata(), summary["difference"][0, :, 1])
    assert right.lines[1].get_color() == left.lines[1].get_color()
    figure.savefig(tmp_path / "plots.png")
