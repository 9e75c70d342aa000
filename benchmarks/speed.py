"""Times every feature beside its peers, in one run, in CPU seconds on one thread.

Usage: python benchmarks/speed.py [JOB …] [--sizes 200 2000 …]
"""

import argparse
import os
import tempfile
import time
from contextlib import chdir
from functools import partial

import numpy as np
import pandas as pd
from pyarrow import csv as arrow_csv
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import cdcompare as cdc
import jobs
from timing import command_cost, cost, megabytes, seconds

MILLION = 10**6
OURS = ["spline_hazard", "projection"]
COLUMNS = "--x", "x0", "--y", "time", "--event", "event"
# Ours, the peer, the data, and how many times faster ours should be.
RATIOS = {
    "mgcv": ("spline_hazard", "R mgcv", partial(jobs.cohort, 2000), 10),
    "mgcv_bell": ("spline_hazard", "R mgcv", partial(jobs.bell, 2000), 10),
    "mixture": ("projection", "statsmodels KDE", partial(jobs.mixture, 2000), 20),
    "cox_hazard": ("spline_hazard", "lifelines Cox", partial(jobs.cohort, 10**5, 10), 2),
    "cox_projection": ("projection", "lifelines Cox", partial(jobs.cohort, 10**5, 10), 2),
    "cox_cox": ("cox", "lifelines Cox", partial(jobs.cohort, 10**5, 10), 2),
    "kde_published": ("published", "statsmodels KDE", partial(jobs.cohort, 2000), 100),
    "kde_projection": ("projection", "statsmodels KDE", partial(jobs.cohort, 2000), 20),
    "kde_kernel": ("nadaraya_watson", "statsmodels KDE", partial(jobs.cohort, 2000), 5),
    "aft": ("spline_hazard", "lifelines AFT", partial(jobs.cohort, 2000), 2),
    "hazard": ("eta2_hazard", "lifelines hazard", partial(jobs.cohort, 10**4), 100),
}
# The usual size, and the data at a size.
GROWTH = {
    "rows": (10**4, partial(jobs.cohort, covariates=10)),
    "covariates": (20, partial(jobs.cohort, 2000)),
    "levels": (50, partial(jobs.centres, 10**4)),
}


def show(title, rows):
    table = pd.DataFrame(rows).T.to_string(na_rep="", float_format="{:.4g}".format)
    print(f"\n{title}\n{table}", flush=True)


def ratio(ours, peer, data, target):
    table = data()
    title = (
        f"{ours} against {peer}, {len(table):,} rows × {table.shape[1] - 2} ({data.func.__name__})"
    )
    if (rival := jobs.peer_jobs(len(table)).get(peer)) is None:
        print(f"\n{title}: the peer is not installed.")
        return
    mine, theirs = (seconds(partial(job, table), 3) for job in (jobs.our_jobs()[ours], rival))
    print(f"\n{title}: {mine:.3g} s and {theirs:.3g} s, so {theirs / mine:.3g}× (target {target}×)")


def real_tables(censored, target):
    # These need packages that no other job does.
    import boosting
    import tables

    peer, rows = boosting.peer_for(censored).model, {}
    for name in tables.TABLES:
        if (sample := tables.load(name)).censored == censored:
            job = partial(jobs.on_real_table, table=pd.DataFrame(sample.x), sample=sample)
            models = {model: model for model in OURS} | {"peer": peer}
            rows[name] = {label: seconds(partial(job, m), 0.5) for label, m in models.items()}
    show(f"Seconds on real tables, beside {type(peer).__name__}", rows)
    times = pd.DataFrame(rows).T
    gains = {
        model: {
            "in total": times["peer"].sum() / times[model].sum(),
            "geometric mean": gmean(times["peer"] / times[model]),
        }
        for model in OURS
    }
    show(f"Times faster (target {target}× for spline_hazard)", gains)


def published():
    table, estimator = jobs.cohort(MILLION), cdc.AdaptiveProjection.published
    bases = "trigonometric", "histogram", "piecewise_polynomial", "wavelet"
    rows = {basis: cost(partial(jobs.library, estimator(basis), table)) for basis in bases}
    show("The published estimator on a million rows", rows)


def fits(sizes):
    times, memory = {}, {}
    for n in sizes:
        table = jobs.cohort(n)
        for name, job in (jobs.our_jobs() | jobs.peer_jobs(n)).items():
            if not name.startswith("R "):
                memory.setdefault(name, {})[n] = megabytes(partial(job, table))
            times.setdefault(name, {})[n] = 1e3 * seconds(partial(job, table), 0.2)
    show("Milliseconds, by number of rows", times)
    show("Peak megabytes", memory)


def tenfold(title, models, size, data):
    small, large = (
        pd.DataFrame({model: cost(partial(jobs.library, model, table)) for model in models})
        for table in map(data, (size, 10 * size))
    )
    growth = (large / small).add_suffix(" ×", axis=0)
    show(f"{size:,} {title}, and the growth at ten times as many", pd.concat([small, growth]))


def million():
    tenfold("rows with one covariate", jobs.DEFAULTS, MILLION, jobs.cohort)
    sort = seconds(partial(np.argsort, np.random.default_rng(0).random(MILLION)))
    print(f"One argsort of a million floats takes {sort:.3g} s.")


def queries():
    level, x = np.random.default_rng(0).random((2, MILLION))
    rows = {}
    for name in jobs.DEFAULTS:
        fit = cdc.estimator(name).fit(jobs.sample_of(jobs.cohort(2000)))
        calls = {m: partial(getattr(fit, m), 4 * level, x) for m in ("pdf", "cdf")}
        calls |= {"quantile": partial(fit.quantile, level, x), "sample": partial(fit.sample, x)}
        rows[name] = {method: seconds(call, 0.3) for method, call in calls.items()}
    show("Seconds for a million scattered points", rows)


def harness():
    sample = jobs.sample_of(jobs.cohort(2000))
    calls = cdc.cross_validate, cdc.validate
    rows = {call.__name__: cost(partial(call, sample, jobs.DEFAULTS)) for call in calls}
    show("Five models on 2,000 rows", rows)


def study():
    run = partial(cdc.study, "example1", "spline_hazard", 500, 1000, progress=False)
    elapsed = partial(seconds, clock=time.perf_counter)
    rows = {workers: {"seconds": elapsed(partial(run, workers=workers))} for workers in (1, 2)}
    show("The wall-clock time of a study of 1,000 fits, by workers", rows)


def compare(n):
    jobs.cohort(n).to_csv("cohort.csv", index=False)
    row = command_cost("compare", "cohort.csv", *COLUMNS, "--out", "results")
    show("cdcompare compare", {f"{n:,} rows": row})


def predict(n, covariates, competing=False):
    table = jobs.cohort(2000, covariates)
    sample = jobs.sample_of(table)
    if competing:
        status = table["event"] * (1 + table.index % 2)
        sample = cdc.Sample(x=sample.x, y=table["time"], event=status, competing=2)
    fit = cdc.estimator("spline_hazard").fit(sample)
    cdc.save(fit, "model.nc")
    jobs.cohort(n, covariates).filter(like="x").round(4).to_csv("new.csv", index=False)
    row = command_cost("predict", "model.nc", "new.csv", "--out", "answers.csv")
    answers = arrow_csv.read_csv("answers.csv")
    for name, read, write in (
        ("pandas", pd.read_csv, partial(answers.to_pandas().to_csv, index=False)),
        ("Arrow", arrow_csv.read_csv, partial(arrow_csv.write_csv, answers)),
    ):
        row[name] = seconds(partial(read, "new.csv")) + seconds(partial(write, "copy.csv"))
        row[f"over {name}"] = row["seconds"] / row[name]
    title = "cdcompare predict, beside reading and writing its files (target under 3×)"
    show(title, {f"{n:,} rows × {covariates}": row})


def command(*arguments):
    show(f"cdcompare {arguments[0]}", {"with start-up": command_cost(*arguments)})


def every_job(sizes):
    return {
        **{name: partial(ratio, *row) for name, row in RATIOS.items()},
        "xgboost": partial(real_tables, censored=True, target=1.5),
        "lightgbm": partial(real_tables, censored=False, target=1),
        "compare": partial(compare, 200),
        "predict": partial(predict, MILLION, 1),
        "predict_wide": partial(predict, MILLION, 10),
        "predict_causes": partial(predict, 10**4, 10, competing=True),
        "compare_million": partial(compare, MILLION),
        **{name: partial(tenfold, name, OURS, *row) for name, row in GROWTH.items()},
        "fits": partial(fits, sizes),
        **{j.__name__: j for j in (published, million, queries, harness, study)},
        "help": partial(command, "--help"),
        **{name: partial(command, name, "--out", "results") for name in ("demo", "reproduce")},
    }


def main():
    names = list(every_job([]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(names))
    sizes = [200, 2000, 10**4, 10**5, MILLION]
    parser.add_argument("--sizes", type=int, nargs="+", default=sizes, help="the rows of `fits`")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(names):
        parser.error(f"Unknown jobs {sorted(unknown)}. Choose from {', '.join(names)}.")
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # for R and the command
    for job in jobs.our_jobs().values():
        job(jobs.cohort(200))  # so that no figure counts an import
    for name in options.jobs or names:
        with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            every_job(options.sizes)[name]()


if __name__ == "__main__":
    main()
