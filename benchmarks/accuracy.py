"""Errors and band coverage on the simulated designs, beside the peers on the same samples.

Usage: python benchmarks/accuracy.py [--replicates 3] [--sizes 200 2000] [--no-peers]
"""

import argparse
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import cdcompare as cdc
from designs import DESIGNS, seed_of
from r_peers import RFit, installed

OURS = ["spline_hazard", "projection", "nadaraya_watson", "eta2"]
CASE = ["design", "n", "censored", "replicate"]


def peers_for(sample):
    names = ["gss", "hare"] if sample.censored else ["gss", "hare", "np"]
    fitters = {name: partial(RFit, name) for name in names if installed(name)}
    if sample.n > 500:
        fitters.pop("np", None)  # its search is quadratic in n
    if not sample.censored:
        fitters["statsmodels"] = cdc.estimator("statsmodels_kde").fit
    return fitters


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


def measure(name, n, censored, replicate, with_peers):
    design = DESIGNS[name]
    # Seeds from 1000 on were not used to choose the estimators' constants.
    sample = design.draw(seed_of(name, n, 1000 + replicate), n, censored)
    case = dict(zip(CASE, (name, n, censored, replicate), strict=True))
    records = []
    for model in OURS:
        fit = cdc.estimator(model).fit(sample)
        bands = coverage(design, fit) if fit.band_kind("sf") == "analytic" else {}
        records.append(case | {"model": model, "error": design.error(fit)} | bands)
    for peer, fitter in peers_for(sample).items() if with_peers else ():
        try:
            error = design.error(fitter(sample))
        except RuntimeError:
            error = np.nan
        records.append(case | {"model": peer, "error": error})
    return records


def report(results):
    logs = np.log(results.pivot(index=CASE, columns="model", values="error"))
    show = partial(print, sep="\n", end="\n\n")
    show("Error × 100, geometric mean:", 100 * np.exp(logs.groupby(CASE[:2]).mean()))
    for model in OURS[:2]:
        gains = logs.drop(columns=model).sub(logs[model], axis=0).groupby("censored")
        show(f"Each method's error over that of {model}, median:", np.exp(gains.median()))
        show("The geometric mean, which a peer's blow-ups can inflate:", np.exp(gains.mean()))
    setting = logs.groupby(CASE[:3]).transform("median")
    show("Worst error over its setting's median:", np.exp((logs - setting).max()))
    show("Failed fits:", results["error"].isna().groupby(results["model"]).sum())
    show("95% bands:", results.groupby("model")[["sf coverage", "pdf coverage"]].mean().dropna())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()
    cases = product(DESIGNS, options.sizes, [False, True], range(options.replicates))
    jobs = (delayed(measure)(*case, not options.no_peers) for case in cases)
    pd.set_option("display.precision", 3, "display.width", 200, "display.max_columns", None)
    report(pd.DataFrame([row for rows in Parallel(options.workers)(jobs) for row in rows]))


if __name__ == "__main__":
    main()
