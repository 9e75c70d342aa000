import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy import stats

import cdcompare as cdc
from cdcompare.evaluation.metadata import stamp
from cdcompare.plots.benchmark import critical_difference

LAW = stats.expon()
DATASETS = {
    "plain": cdc.Scenario("plain", LAW, censoring_rate=0.3).sample(90, 0),
    "late": cdc.Scenario("late", LAW, entry=stats.uniform(-1, 2), cluster_size=3).sample(60, 0),
}


def exponential(log=None, factor=1):
    def fit(sample):
        if log is not None:
            log.append(sample.n)
        exposure = np.sum(sample.y - (0 if sample.entry is None else sample.entry))
        return stats.expon(scale=factor * exposure / sample.event.sum())

    fit.capabilities = cdc.Capabilities(entry=True, weights=True)
    return fit


def run(models, datasets=DATASETS, **options):
    return cdc.benchmark(datasets, models, 3, **options).drop_vars("seconds")


def made_up(scores):
    """A benchmark of two folds with these (dataset, model) log scores; NaN is a failure."""
    dims, values = (
        ("dataset", "repeat", "fold", "model"),
        np.tile(np.array(scores, float)[:, None, None], (2, 1)),
    )
    failed = np.isnan(values)
    variables = {"log_score": values, "seconds": 1 + 0 * values, "failed": failed}
    variables |= {"refused": failed & False, "message": np.where(failed, "no", "").astype(object)}
    result = xr.Dataset(
        {name: (dims, each) for name, each in variables.items()},
        {"dataset": np.arange(len(values)).astype(str), "model": list("abcde"[: values.shape[-1]])},
    )
    return stamp(result.assign(rows=(dims[:3], np.ones(values.shape[:3]))), "benchmark", folds=2)


def test_each_repeat_is_a_cross_validation(tmp_path):
    weighted = cdc.Scenario("weighted", LAW, selection=lambda y, event, x: 1 / (1 + y)).sample(
        80, 0
    )
    datasets, models = (
        DATASETS | {"weighted": weighted},
        {"a": exponential(), "b": exponential(factor=2)},
    )
    result = cdc.benchmark(datasets, models, 3, 2, seed=5)
    assert result["log_score"].dims == ("dataset", "repeat", "fold", "model")
    for label, data in datasets.items():
        scores = cdc.cross_validate(data, models, folds=3, seed=6)
        for metric in ("log_score", "brier"):
            found = cdc.summarize(result.sel(dataset=label, repeat=1), metric)["mean"][0]
            np.testing.assert_allclose(found, scores[metric].mean("obs"))
    cdc.save(result, tmp_path / "scores.nc")
    pd.testing.assert_frame_equal(cdc.rank(cdc.load(tmp_path / "scores.nc")), cdc.rank(result))


def test_refusals_and_failures_are_recorded_and_rank_last(tmp_path):
    def broken(sample):
        raise RuntimeError("no fit")

    result = cdc.benchmark(DATASETS, {"flat": exponential(), "eta2": "eta2", "broken": broken}, 3)
    assert result["refused"].all(["repeat", "fold"]).values.tolist() == [[0, 0, 0], [0, 1, 0]]
    assert (result["log_score"].isnull() == result["failed"]).all()
    assert cdc.summarize(result)["rank"].sel(dataset="late").values.tolist() == [1, 2.5, 2.5]
    table = cdc.rank(result)
    assert table.index.tolist() == ["flat", "eta2", "broken"]
    assert table[["refused_on", "failed_on"]].values.tolist() == [[0, 0], [1, 0], [0, 2]]
    cdc.export_summary([result, table], tmp_path / "tables.md")
    text = (tmp_path / "tables.md").read_text()
    assert "| refused | failed |" in text
    assert "| late | broken | 3 | RuntimeError: no fit |" in text


def test_workers_and_a_store_change_nothing(tmp_path):
    log = []
    run({"a": exponential(log)}, store=tmp_path)
    both = {"b": exponential(factor=2), "a": exponential(log)}
    extended = run(both, repeats=2, store=tmp_path)
    # One stored fold of each data set is refitted, as a check.
    assert len(log) == 2 * 3 * 2 + 2
    xr.testing.assert_identical(extended, run(both, repeats=2, workers=2))
    with pytest.raises(ValueError, match="for the model 'a'"):
        run({"a": exponential(factor=1.01)}, store=tmp_path)
    other = cdc.Sample(y=DATASETS["plain"].y + 1e-6, event=DATASETS["plain"].event)
    with pytest.raises(ValueError, match="rows for the dataset 'plain'"):
        run(both, {"plain": other}, store=tmp_path)
    with pytest.raises(ValueError, match="is a benchmark's"):
        cdc.study("example1", "eta2", 20, 1, store=tmp_path)


def test_the_tests_equal_scipys_and_the_published_critical_difference():
    scores = np.round(np.random.default_rng(0).normal([0, 0.3, 0.6, 0.6], 1, (30, 4)), 1)
    summary, expected = cdc.summarize(made_up(scores)), stats.friedmanchisquare(*scores.T)
    np.testing.assert_allclose(summary["mean_rank"], stats.rankdata(-scores, axis=1).mean(axis=0))
    assert summary["friedman_statistic"] == pytest.approx(expected.statistic)
    assert summary["friedman_p"] == pytest.approx(expected.pvalue, abs=0.01)
    # Demšar's (2006) table gives 2.569 for four models.
    assert summary["critical_difference"] == pytest.approx(2.569 * (20 / 180) ** 0.5, abs=1e-3)
    assert summary["beats"].sel(model="b", rival="a") == np.sum(scores[:, 1] > scores[:, 0])
    assert summary["losses"].sel(model="a") == np.sum(scores[:, 1:] > scores[:, :1])


def test_four_wins_in_four_are_no_proof():
    result = made_up([[1, 0]] * 4)
    assert cdc.rank(result).attrs["friedman_p"] == pytest.approx(2 / 2**4, abs=0.01)
    assert bars(result) == [[1, 2]]


def test_the_bars_join_models_within_the_critical_difference():
    assert bars(made_up([[3, 2, 1, 0]] * 10)) == [[1, 2], [2, 3], [3, 4]]
    assert bars(made_up([[3, 2, 1, 0]] * 30)) == []


def bars(result):
    ax = critical_difference(result, Figure().add_subplot())
    return [line.get_xdata().tolist() for line in ax.lines if line.get_linewidth() == 3]


@pytest.mark.parametrize("label", DATASETS)
def test_a_difference_and_its_error_are_those_of_rank(label):
    models, data = {"a": exponential(), "b": exponential(factor=2)}, DATASETS[label]
    found = cdc.summarize(cdc.benchmark(DATASETS, models, 3)).sel(dataset=label, model="b")
    expected = cdc.rank(cdc.cross_validate(data, models, 3)).loc["b"]
    assert data.n * found["difference"] == pytest.approx(expected["elpd_diff"])
    assert data.n * found["difference_error"] == pytest.approx(expected["dse"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"datasets": list(DATASETS.values())}, "by label"),
        ({"datasets": {"table": pd.DataFrame()}}, "'table' is a DataFrame"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 25}, "'late' cannot be split. It has only"),
        ({"repeats": 0}, "at least 1"),
        ({"models": ["coxx"]}, "Did you mean 'cox'"),
    ],
)
def test_a_bad_benchmark_is_refused_before_any_work(change, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        cdc.benchmark(**{"datasets": DATASETS, "store": tmp_path / "store"} | change)
    assert not (tmp_path / "store").exists()


PLAN = """
models = ["eta2_hazard", "eta2"]
folds = 2

[datasets]
geyser = "cdcompare.io.datasets:geyser"

[datasets.cohort]
file = "cohort.csv"
x = "age"
y = "days"
event = "status"
event_value = 2
"""


def test_a_plan(cohort, tmp_path, capsys):
    from cdcompare.cli.benchmark import benchmark

    plan = tmp_path / "plan.toml"
    mistakes = {"event_valu =": "Did you mean 'event_value'", "lower =": "'cohort' cannot be"}
    for wrong, message in mistakes.items():
        plan.write_text(PLAN.replace("event_value =", wrong))
        with pytest.raises(ValueError, match=message):
            benchmark(plan)
    plan.write_text(PLAN)
    benchmark(plan, tmp_path / "out")
    assert "Friedman's test on 2 data sets" in capsys.readouterr().out
    data = cdc.read_table("cohort.csv", x="age", y="days", event="status", event_value=2)
    expected = cdc.cross_validate(data, "eta2", folds=2)["log_score"].mean()
    rows = pd.read_csv("out/summary.csv").set_index(["dataset", "model"])
    assert rows.loc[("cohort", "eta2"), "mean"] == pytest.approx(expected.item())
    assert (tmp_path / "out/critical-difference.png").stat().st_size > 10_000
