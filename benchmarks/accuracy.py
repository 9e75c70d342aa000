"""Errors and band coverage on the simulated designs, beside the peers on the same samples.

Usage: python benchmarks/accuracy.py [--designs field|tuning|NAME …] [--peers mgcv gss …]
"""

import argparse
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import cdcompare as cdc
from designs import DESIGNS, seed_of
from field_designs import ONE_MODE, SEVERAL_MODES
from r_peers import RFit, installed

OURS = ["spline_hazard", "projection"]
R_PEERS = ["mgcv", "gss", "hare", "np"]
CASE = ["design", "n", "censored", "replicate"]
SETS = {"field": SEVERAL_MODES | ONE_MODE, "tuning": DESIGNS}
EVERY_DESIGN = SETS["field"] | SETS["tuning"]


def suits(model, sample):
    if model == "np" and sample.n > 500:
        return False  # its search is quadratic in n
    return not (sample.censored and model in ("np", "statsmodels_kde"))


def coverage(design, fit):
    """The share of the grid's points, within the central 90% of the law, that each band covers."""
    x, y = design.grid()
    survival = design.truth("sf")[2::5]
    shares = {}
    for quantity, (low, high) in fit.intervals(["sf", "pdf"], y, x[2::5]).items():
        truth = design.truth(quantity)[2::5]
        counted = (np.abs(survival - 0.5) < 0.45) & np.isfinite(low)
        shares[f"{quantity} coverage"] = ((low <= truth) & (truth <= high))[counted].mean()
    return shares


def performance(model, design, sample):
    if model in R_PEERS:
        try:
            return {"error": design.error(RFit(model, sample))}
        except RuntimeError:
            return {"error": np.nan}
    fit = cdc.estimator(model).fit(sample)
    return {"error": design.error(fit)} | (coverage(design, fit) if model in OURS else {})


def measure(name, n, censored, replicate, models):
    design = EVERY_DESIGN[name]
    # Seeds from 1000 on were not used to choose the estimators' constants.
    sample = design.draw(seed_of(name, n, 1000 + replicate), n, censored)
    case = dict(zip(CASE, (name, n, censored, replicate), strict=True))
    return [
        case | {"model": model} | performance(model, design, sample)
        for model in models
        if suits(model, sample)
    ]


def report(results):
    logs = np.log(results.pivot(index=CASE, columns="model", values="error"))
    show = partial(print, sep="\n", end="\n\n")
    for model in OURS:
        gains = logs.drop(columns=model).sub(logs[model], axis=0)
        overall = gains.groupby("censored").agg(["mean", "median"])
        overall = np.exp(overall).rename(columns={"mean": "geometric mean"})
        show(f"Each method's error over that of {model}. Above 1, ours is better:", overall)
        settings = np.exp(gains.drop(columns=OURS, errors="ignore").groupby(CASE[:3]).mean())
        if not settings.empty:
            show("The geometric mean in each setting:", settings.unstack(["censored", "n"]))
            show("Where a peer wins:", settings[(settings < 1).any(axis=1)])
    setting = logs.groupby(CASE[:3]).transform("median")
    show("Worst error over its setting's median:", np.exp((logs - setting).max()))
    show("Failed fits:", results["error"].isna().groupby(results["model"]).sum())
    show("95% bands:", results.groupby("model")[["sf coverage", "pdf coverage"]].mean().dropna())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    option = partial(parser.add_argument, nargs="+", metavar="NAME")
    option("--designs", choices=[*SETS, *EVERY_DESIGN], default=["field"], help="%(choices)s")
    peers = [*R_PEERS, *(name for name in cdc.estimator_names() if name not in OURS)]
    option("--peers", nargs="*", choices=peers, default=["mgcv"], help="%(choices)s")
    option("--sizes", type=int, default=[200, 2000], metavar="N")
    parser.add_argument("--replicates", type=int, default=3)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    if absent := [peer for peer in options.peers if peer in R_PEERS and not installed(peer)]:
        parser.error(f"R lacks {', '.join(absent)}. Install it, or choose other --peers.")
    names = dict.fromkeys(name for given in options.designs for name in SETS.get(given, [given]))
    cases = product(names, options.sizes, [False, True], range(options.replicates))
    jobs = (delayed(measure)(*case, OURS + options.peers) for case in cases)
    pd.set_option("display.precision", 3, "display.width", 200)
    pd.set_option("display.max_columns", None, "display.max_rows", None)
    report(pd.DataFrame([row for rows in Parallel(options.workers)(jobs) for row in rows]))


if __name__ == "__main__":
    main()
