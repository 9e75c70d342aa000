import csv
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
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
    noise = rng.gamma(8, 1 / 8, (*shape, 1)) * rng.gamma(20, 1 / 20, (*shape, len(models)))
    runs = xr.Dataset(
        {
            "ise": (dims, noise * np.arange(1, len(models) + 1) * SIZES[:, None, None] ** -0.8),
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
    assert r"\textbar{}my\_\allowbreak{}fit \textbackslash{}input\{x\} 5\% \& \$a\$" in latex


def test_a_table_has_the_models_as_columns_scaled_with_the_best_in_bold(tmp_path):
    summary = cdc.summarize(made_up())
    means, errors = (1000 * summary[name].values[0, 0] for name in ("mean", "mc_error"))
    a, b = (f"{mean:.1f}" for mean in means)
    cdc.export_summary(summary, tmp_path / "table.md", scale=1000)
    text = (tmp_path / "table.md").read_text()
    assert text.startswith("Mean ise × 1000 (Monte-Carlo error) over 40 samples.")
    assert "| scenario | n | a | b |" in text
    assert f"| s0 | 100 | **{a}** ({errors[0]:.1f}) | {b} ({errors[1]:.1f}) |" in text
    assert f"| s0 | 100 | {means[1] / means[0]:.2f} (" in text
    cdc.export_summary(summary, tmp_path / "other.md", best="highest")
    assert f"| **{means[1] / 10:.2f}" in (tmp_path / "other.md").read_text()


def test_a_mean_that_was_spared_some_samples_is_marked_and_cannot_be_best(tmp_path):
    runs = made_up()
    runs["ise"][0, 0, :5, 0], runs["message"][0, 0, :5, 0] = np.nan, "ValueError: no"
    cdc.export_summary(cdc.summarize(runs), tmp_path / "table.md")
    row = (tmp_path / "table.md").read_text().splitlines()[4].split(" | ")
    assert row[2].endswith("†")
    assert [cell.startswith("**") for cell in row[2:]] == [False, True]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("points", [10, 12])
def test_the_latex_compiles_and_fits_the_page(points, tmp_path):
    labels = [
        "η₂",
        "Müller–Łęski λ²",
        "森林 🌲",
        "W" * 60,
        r"[a]*\input{x}~^#%&$",
        "nadaraya_watson",
    ]
    labels += ["AdaptiveProjection(basis='histogram', constant=1.25)", 'ΑΩς--<a>|"`', "a", "b"]
    runs = made_up(labels, scenarios=25)
    runs["scenario"] = [f"{j} {label}, 40% censored" for j, label in enumerate((labels * 3)[:25])]
    runs["ise"][0, 0, 0, 3], runs["message"][0, 0, 0, 3] = np.nan, "Error: " + "very_long " * 30
    ranking = pd.DataFrame(-12345.6, labels, ["elpd", "se", "elpd_diff", "dse", "weight"])
    cdc.export_summary([cdc.summarize(runs), ranking], tmp_path / "tables.tex")
    page = (
        rf"\documentclass[{points}pt]{{article}}\begin{{document}}\input{{tables}}\end{{document}}"
    )
    (tmp_path / "paper.tex").write_text(page)
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert not re.findall("Overfull.*|Float too large.*|Missing character.*", log)
    tables = (tmp_path / "tables.tex").read_text()
    assert r"$\eta$\textsubscript{2}" in tables
    # The best of each scenario and size, and the ranking's ten that are tied.
    assert tables.count(r"\textbf") == 25 * 3 + 10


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
