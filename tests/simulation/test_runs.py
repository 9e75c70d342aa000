import os
import subprocess
import sys
import threading
import time
import tracemalloc
import warnings

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import cdcompare as cdc
from cdcompare.simulation import progress
from cdcompare.simulation.replicates import replicate_sample

UNIT = (np.arange(50) + 0.5) / 50


def regression():
    """Made in a function, so that it reaches workers whole, as one in __main__ does."""

    def normal_regression(sample):
        slope, intercept = np.polyfit(sample.x, sample.y, 1)
        return lambda x: stats.norm(intercept + slope * x)

    return normal_regression


def assert_same(runs, others):
    xr.testing.assert_equal(runs.drop_vars("seconds"), others.drop_vars("seconds"))


def test_metrics_equal_their_definitions():
    runs = cdc.study("example1", {"fit": regression()}, 60, 4).squeeze()
    x, y = UNIT[:, None], 3 + 6.5 * UNIT
    truth, surfaces = stats.norm(2 * x + 5), []
    for replicate in range(4):
        sample = replicate_sample(cdc.scenario("example1"), 60, replicate)
        law, rows = regression()(sample), sample.x[:, None]
        fit = law(x)
        gap = fit.pdf(y) - truth.pdf(y)
        hazard_gap = fit.pdf(y) / fit.sf(y) - truth.pdf(y) / truth.sf(y)
        squares = {
            "ise": gap**2,
            "ise_raw": gap**2,
            "l1": np.abs(gap),
            "empirical_error": (law(rows).pdf(y) - stats.norm.pdf(y, 2 * rows + 5)) ** 2,
            "hellinger": (fit.pdf(y) ** 0.5 - truth.pdf(y) ** 0.5) ** 2 / 2,
            "survival_ise": (fit.sf(y) - truth.sf(y)) ** 2,
            "hazard_ise": hazard_gap**2 * (truth.sf(y) >= 0.1),
        }
        for name, table in squares.items():
            found = runs[name].item(replicate) ** (2 if name == "hellinger" else 1)
            assert found == pytest.approx(6.5 * table.mean(), rel=1e-9), name
        surfaces.append(gap)
    assert runs["bias"].dims == ("x", "y")
    np.testing.assert_allclose(runs["y"], y)
    np.testing.assert_allclose(runs["bias"], np.mean(surfaces, axis=0), atol=1e-12)
    np.testing.assert_allclose(runs["variance"], np.var(surfaces, axis=0, ddof=1), atol=1e-12)


@pytest.mark.parametrize("name", ["example3", "weibull", "non_proportional_hazards"])
def test_the_truth_has_no_error(name):
    scenario = cdc.scenario(name)
    runs = cdc.study(name, {"oracle": lambda sample: scenario}, 40, 2, grid=10)
    assert not runs["failed"].any()
    assert ("x" in runs.dims) == (name != "weibull")
    for metric in ("ise", "empirical_error", "hellinger", "survival_ise", "hazard_ise"):
        np.testing.assert_allclose(runs[metric], 0, atol=1e-12)


def test_the_censoring_rate_is_a_factor_and_the_result_survives_netcdf(tmp_path):
    published = cdc.AdaptiveProjection.published("histogram")
    runs = cdc.study(["example1", "weibull"], {"a": published}, [300, 400], 5, censoring=[0, 0.4])
    assert runs["ise"].dims == ("scenario", "n", "replicate", "model")
    assert runs["scenario"].item(1) == "example1, 40% censored"
    assert runs["design"].values.tolist() == ["example1"] * 2 + ["weibull"] * 2
    np.testing.assert_allclose(runs["censoring_rate"], [0, 0.4] * 2, atol=1e-6)
    achieved = runs["censored_share"].mean(["n", "replicate"])
    np.testing.assert_allclose(achieved, [0, 0.4] * 2, atol=0.03)
    assert (runs["dimension_y"] >= 2).all()
    assert (runs["seconds"] > 0).all()
    cdc.save(runs, tmp_path / "runs.nc")
    xr.testing.assert_identical(cdc.load(tmp_path / "runs.nc"), runs)


def test_past_the_horizon_no_method_is_measured():
    short = cdc.Scenario("short", stats.expon(), follow_up=1, y_range=(0, 2))
    models = {"kernel": "eta2_hazard", "fast": lambda _: stats.expon(scale=0.5)}
    runs = cdc.study(short, models, 300, 2).squeeze()
    assert not runs["failed"].any()
    assert (runs["beyond_horizon"] == 0.5).all()
    assert (runs["bias"].isnull() == (runs["y"] > 1)).all()
    y = 2 * UNIT[:25]
    expected = np.mean((2 * np.exp(-2 * y) - np.exp(-y)) ** 2)
    np.testing.assert_allclose(runs["ise"].sel(model="fast"), expected)


def test_the_bias_at_a_cell_is_over_the_samples_that_reach_it():
    scenario = cdc.Scenario("long", stats.expon(), censoring_rate=0.6, y_range=(0, 3))
    runs = cdc.study(scenario, lambda _: stats.expon(scale=2), 30, 8).squeeze()
    assert np.unique(runs["beyond_horizon"]).size > 2
    reached = runs["bias"].dropna("y")
    assert reached.size == round(50 * (1 - runs["beyond_horizon"].min().item()))
    np.testing.assert_allclose(reached, np.exp(-reached["y"] / 2) / 2 - np.exp(-reached["y"]))


def test_a_users_own_metrics(tmp_path):
    def median_error(fit, scenario):
        return abs(scenario.sf(fit.quantile(0.5, 0.5), 0.5) - 0.5)

    runs = cdc.study("example1", regression(), 40, 3, metrics=[median_error, "ise"]).squeeze()
    fit = regression()(replicate_sample(cdc.scenario("example1"), 40, 2))(0.5)
    assert runs["median_error"][2] == pytest.approx(abs(stats.norm.sf(fit.median(), 6) - 0.5))
    assert cdc.summarize(runs, "median_error")["mean"] == runs["median_error"].mean()

    def run(metric):
        return cdc.study("example1", regression(), 40, 2, metrics={"mine": metric}, store=tmp_path)

    assert run(median_error)["mine"].count() == 2
    with pytest.raises(ValueError, match="its mine is 1 where the store has"):
        run(lambda fit, scenario: 1)
    two = cdc.study("example1", regression(), 40, 1, metrics={"two": lambda fit, _: [1, 2]})
    assert "must give one number" in two["message"].item()


def test_an_x_far_from_a_small_sample_is_not_a_failure():
    scenario = cdc.Scenario("far", lambda x: stats.norm(0 * x), x_range=(0, 5))
    runs = cdc.study(scenario, {"oracle": lambda _: stats.norm()}, 10, 3)
    np.testing.assert_allclose(runs["ise"], 0)


def test_only_the_seed_scenario_size_and_index_fix_a_replicate():
    def noisy(sample):
        return stats.norm(sample.y.mean() + np.random.normal())  # noqa: NPY002

    models = {"noisy": noisy, "fit": regression()}
    whole = cdc.study(["example2", "example1"], models, [30, 50], 4, metrics="ise")
    part = cdc.study("example1", {"other": noisy, "noisy": noisy}, 50, 3, metrics="ise")
    at = {"scenario": "example1", "n": 50, "model": "noisy", "replicate": [0, 1, 2]}
    assert (whole["ise"].sel(at) == part["ise"].sel(at)).all()
    assert np.unique(whole["ise"]).size == whole["ise"].size
    reseeded = cdc.study("example1", {"noisy": noisy}, 50, 3, metrics="ise", seed=2**70)
    assert (reseeded["ise"].sel(at) != part["ise"].sel(at)).all()


def test_workers_change_nothing():
    scenario = cdc.Scenario("mine", lambda x: stats.norm(3 * x))
    arguments = scenario, {"fit": regression(), "eta2": "eta2"}, [30, 60], 5
    assert_same(cdc.study(*arguments, grid=8, workers=2), cdc.study(*arguments, grid=8))


def test_a_model_that_cannot_be_sent_says_so():
    lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot be sent to workers"):
        cdc.study("example1", lambda sample: lock, 20, 2, workers=2)


def test_a_dask_cluster_gives_the_same_result():
    distributed = pytest.importorskip("distributed")
    arguments = "example1", {"fit": regression()}, 30, 6
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        with distributed.get_task_stream(client) as stream:
            runs = cdc.study(*arguments, workers=client)
        assert stream.data
    assert_same(runs, cdc.study(*arguments))


def test_fits_in_dask_threads_leave_the_warning_filters_alone():
    distributed = pytest.importorskip("distributed")

    def quiet(sample):
        with warnings.catch_warnings(action="ignore"):
            time.sleep(0.01)
            return stats.norm(np.random.normal(6))  # noqa: NPY002

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.Client(
        n_workers=1, threads_per_worker=4, processes=False, **options
    ) as client:
        before = list(warnings.filters)
        runs = cdc.study("example1", quiet, 20, 12, grid=4, workers=client)
        assert warnings.filters == before
    assert_same(runs, cdc.study("example1", quiet, 20, 12, grid=4))


@pytest.mark.skipif(os.name != "posix", reason="workers watch their parent only on POSIX")
def test_a_killed_study_leaves_no_worker():
    script = (
        "import os, time, cdcompare as cdc\n"
        "def stuck(sample):\n"
        "    os.write(1, b'%d\\n' % os.getpid())\n"
        "    time.sleep(60)\n"
        "cdc.study('example1', stuck, 20, 4, workers=2)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as study:
        assert int(study.stdout.readline()) != study.pid
        study.kill()
        # The pipe closes only when every process that inherited it has ended.
        study.communicate(timeout=40)


def test_methods_run_on_one_blas_thread():
    def count_threads(sample):
        raise RuntimeError(max(pool["num_threads"] for pool in threadpool_info()))

    with threadpool_limits(2):
        assert cdc.study("example1", count_threads, 20, 1)["message"].item() == "RuntimeError: 1"


def test_failures_are_recorded_and_counted(caplog):
    def fragile(sample):
        if sample.x[0] < 0.5:
            raise np.linalg.LinAlgError("singular\nmatrix")
        return regression()(sample)

    def blank(sample):
        return lambda y, x: np.where(y > 9, np.nan, 0.1)

    runs = cdc.study("example1", [regression(), fragile, blank], 30, 12, grid=10).squeeze()
    first = np.array([replicate_sample(cdc.scenario("example1"), 30, r).x[0] for r in range(12)])
    assert (runs["failed"].sel(model="fragile") == (first < 0.5)).all()
    assert (runs["ise"].isnull() == runs["failed"]).all()
    summary = cdc.summarize(runs).squeeze()
    assert summary["failures"].values.tolist() == [0, np.sum(first < 0.5), 12]
    assert summary["message"].values.tolist() == [
        "",
        "LinAlgError: singular matrix",
        "ValueError: The density is NaN or infinite at 10 of 100 points.",
    ]
    assert summary["difference"].sel(model="fragile") == 0
    assert runs["bias"].isnull().all(["x", "y"]).values.tolist() == [False, False, True]
    assert "blank failed in 12 of 12 fits" in caplog.text


def test_a_sample_without_events_is_a_failure_of_that_replicate_only():
    runs = cdc.study("exponential", lambda _: stats.expon(), 10, 20, censoring=0.9).squeeze()
    assert (runs["failed"] == (runs["censored_share"] == 1)).all()
    assert 0 < runs["failed"].sum() < 20


def test_coverage_of_a_band_that_is_exact():
    class Shifted(cdc.FittedDistribution):
        """N(mean, 1), whose survival band is the exact interval for the mean."""

        def _pdf(self, y, x):
            return stats.norm.pdf(y, self.data.y.mean())

        def _cdf(self, y, x):
            return stats.norm.cdf(y, self.data.y.mean())

        def band_kind(self, quantity):
            return "analytic"

        def _band(self, quantity, y, x, level):
            ends = stats.norm.interval(level, self.data.y.mean(), self.data.n**-0.5)
            return stats.norm.sf(y[..., None], ends) * (1 if quantity == "sf" else np.nan)

    scenario = cdc.Scenario("normal", stats.norm())
    runs = cdc.study(scenario, Shifted, 25, 30, coverage=0.6, metrics="ise").squeeze()
    means = np.array([replicate_sample(scenario, 25, r).y.mean() for r in range(30)])
    assert (runs["survival_coverage"] == (5 * np.abs(means) < stats.norm.ppf(0.8))).all()
    assert (runs["survival_band_width"] > 0).all()
    assert (runs["density_coverage"] == 0).all()


def test_progress_gives_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    cdc.study("example1", regression(), 20, 3, metrics="ise")
    first, *_, last = capsys.readouterr().err.splitlines()
    assert first.startswith("1 of 3 fits, about ")
    assert first.endswith(" left")
    assert last == "3 of 3 fits"
    cdc.study("example1", regression(), 20, 3, metrics="ise", progress=False)
    assert not capsys.readouterr().err


def test_surfaces_are_not_kept():
    def peak(replicates):
        tracemalloc.start()
        cdc.study(scenario, lambda _: lambda y, x: 0 * y, 10, replicates, metrics="ise", grid=300)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    scenario = cdc.scenario("example1")
    # Sixty more surfaces would be 43 MB.
    assert peak(66) - peak(6) < 5e6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scenarios": ["exmple1"]}, "Did you mean 'example1'"),
        ({"scenarios": ["weibull"] * 2}, "'weibull' is given twice"),
        ({"models": ["spline_hazzard"]}, "Did you mean 'spline_hazard'"),
        ({"metrics": ["helinger"]}, "Did you mean 'hellinger'"),
        ({"metrics": [lambda fit, scenario: 0]}, "cannot be called '<lambda>'"),
        ({"metrics": {"seconds": lambda fit, scenario: 0}}, "cannot be called 'seconds'"),
        ({"metrics": {"mine": lambda fit: 0}}, "a function of .fit, scenario."),
        ({"censoring": [0.2, 1.0]}, "unreachable"),
        ({"scenarios": "administrative", "censoring": 0.1}, "unreachable in .administrative"),
        ({"censoring": ["40%"]}, "must list rates"),
        ({"n": [50, 3]}, "at least 10, not 3"),
        ({"n": []}, "No sample size"),
        ({"replicates": 2.5}, "whole number"),
        ({"replicates": 10**9}, "past the limit"),
        ({"grid": 10**6}, "past the limit"),
        ({"coverage": True}, "such as 0.95"),
        ({"workers": 0}, "workers must be"),
    ],
)
def test_a_bad_study_is_refused_before_any_work(change, message, tmp_path):
    arguments = {"scenarios": "example1", "models": "eta2", "n": 50, "store": tmp_path / "store"}
    with pytest.raises(ValueError, match=message):
        cdc.study(**arguments | change)
    assert not (tmp_path / "store").exists()


def test_the_log_score_is_its_expectation_and_a_forgotten_jacobian_fails():
    models = {
        "truth": lambda _: stats.expon(),
        "slow": lambda _: stats.expon(scale=2),
        "improper": lambda _: lambda y: 2 * np.exp(-y),
    }
    scenario = cdc.Scenario("short", stats.expon(), follow_up=1)
    summary = cdc.summarize(cdc.study(scenario, models, 50, 8, metrics="log_score")).squeeze()
    # The events' share and the mean time at risk are both 1 − 1/e.
    expected = [(1 - np.exp(-1)) * (np.log(rate) - rate) for rate in (1, 0.5)]
    np.testing.assert_allclose(summary["mean"][:2], expected, atol=0.01)
    assert "integrates to 2" in summary["message"].item(2)
