"""Times every feature beside its peers, in one run and on one thread.

Usage: python benchmarks/speed.py [--sizes 200 2000 …] [--only fits targets …]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import cdcompare as cdc
import jobs

MILLION = 10**6
# Ours, the peer, the number of rows, and how many times faster ours should be.
TARGETS = [
    ("published", "statsmodels KDE", 2000, 100),
    ("projection", "statsmodels KDE", 2000, 20),
    ("nadaraya_watson", "statsmodels KDE", 2000, 5),
    ("spline_hazard", "lifelines AFT", 2000, 2),
    ("eta2_hazard", "lifelines hazard", 10**4, 100),
]
# The command's own peak, which a child of this large process would not report.
MEASURED_COMMAND = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-c", "from cdcompare.cli import main; main()", *sys.argv[1:]],
               check=True, capture_output=True)
per_megabyte = 1e6 if sys.platform == "darwin" else 1e3
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / per_megabyte)
"""


def seconds(job, budget=1.0):
    """The best of as many runs as fit in the budget. A job may return its own time."""
    times, deadline = [], time.perf_counter() + budget
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        own = job()
        times.append(own if isinstance(own, float) else time.perf_counter() - start)
    return min(times)


def user_seconds(job):
    """CPU time less the system's, most of which goes on handing out fresh pages of memory."""
    start = resource.getrusage(resource.RUSAGE_SELF).ru_utime
    job()
    return resource.getrusage(resource.RUSAGE_SELF).ru_utime - start


def megabytes(job):
    """The peak of what Python and NumPy allocate. Tracing is slow, so this run is not timed."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def show(title, table):
    print(f"\n{title}\n{pd.DataFrame(table).to_string(na_rep='', float_format='{:.4g}'.format)}")


def fits(sizes):
    times, memory = {}, {}
    for n in sizes:
        table = jobs.cohort(n)
        calls = {
            name: partial(job, table) for name, job in (jobs.our_jobs() | jobs.peer_jobs(n)).items()
        }
        times[n] = pd.Series({name: 1e3 * seconds(call) for name, call in calls.items()})
        memory[n] = pd.Series(
            {name: megabytes(call) for name, call in calls.items() if name[:2] != "R "}
        )
    show("Milliseconds, by number of rows", times)
    show("Peak megabytes", memory)


def targets(_):
    rows = []
    for ours, peer, n, target in TARGETS:
        table = jobs.cohort(n)
        mine, theirs = (
            seconds(partial(job, table)) for job in (jobs.our_jobs()[ours], jobs.peer_jobs(n)[peer])
        )
        rows.append(
            {"ours": ours, "peer": peer, "n": n, "times faster": theirs / mine, "target": target}
        )
    show("Against the peers", rows)


def scaling(_):
    sort = seconds(partial(np.argsort, np.random.default_rng(0).random(MILLION)))
    tables, rows = [jobs.cohort(MILLION), jobs.cohort(10 * MILLION)], {}
    for name in jobs.DEFAULTS:
        calls = [partial(jobs.library, name, table) for table in tables]
        (fast, slow), (small, large) = (seconds(c, 3) for c in calls), map(megabytes, calls)
        rows[name] = {
            "sorts": fast / sort,
            "MB": small,
            "time × at 10⁷": slow / fast,
            "user CPU ×": user_seconds(calls[1]) / user_seconds(calls[0]),
            "MB ×": large / small,
        }
    show(f"A million rows (one argsort takes {1e3 * sort:.1f} ms)", rows)


def queries(_):
    level, x = np.random.default_rng(0).random((2, MILLION))
    rows = {}
    for name in jobs.DEFAULTS:
        fit = cdc.estimator(name).fit(jobs.sample_of(jobs.cohort(2000)))
        calls = {m: partial(getattr(fit, m), 4 * level, x) for m in ("pdf", "cdf")}
        calls |= {"quantile": partial(fit.quantile, level, x), "sample": partial(fit.sample, x)}
        rows[name] = {method: seconds(call, 0.5) for method, call in calls.items()}
    show("Seconds for a million scattered points", rows)


def harness(_):
    sample, wide = jobs.sample_of(jobs.cohort(2000)), jobs.cohort(100_000, covariates=10)
    calls = {
        "cross_validate, 5 models, n = 2000": partial(cdc.cross_validate, sample, jobs.DEFAULTS),
        "validate, 5 models, n = 2000": partial(cdc.validate, sample, jobs.DEFAULTS),
    }
    for name in ("spline_hazard", "projection", "cox"):
        calls[f"{name}, 100,000 rows × 10 covariates"] = partial(jobs.library, name, wide)
    show(
        "The harness, and several covariates",
        {
            "seconds": {name: seconds(call) for name, call in calls.items()},
            "MB": {name: megabytes(call) for name, call in calls.items()},
        },
    )
    study = partial(cdc.study, "example1", "spline_hazard", 500, 3000, progress=False)
    show(
        "A study of 3,000 fits, by workers",
        {"seconds": {w: seconds(partial(study, workers=w)) for w in (1, 2)}},
    )


def commands(sizes):
    def run(*arguments):
        start = time.perf_counter()
        command = [sys.executable, "-c", MEASURED_COMMAND, *map(str, arguments)]
        peak = float(subprocess.run(command, check=True, capture_output=True).stdout)
        return {"seconds": time.perf_counter() - start, "MB": peak}

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = {"--help": run("--help"), "demo": run("demo", "--out", folder / "demo")}
        rows["reproduce, 2 workers"] = run("reproduce", "--workers", 2, "--out", folder / "paper")
        for n in sizes:
            jobs.cohort(n).to_csv(folder / "cohort.csv", index=False)
            columns = "--x", "x0", "--y", "time", "--event", "event"
            rows[f"compare, {n:,} rows"] = run(
                "compare", folder / "cohort.csv", *columns, "--out", folder / str(n)
            )
    show("The command line, start-up included", pd.DataFrame(rows).T)


def main():
    parts = {part.__name__: part for part in (targets, fits, scaling, queries, harness, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 2000, 10**4, 10**5, MILLION])
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in options.only:
            parts[name](options.sizes)


if __name__ == "__main__":
    main()
