"""Effective draws a second, and the hazard's error: pymc_likelihood against a Poisson model.

The rival is the piecewise-exponential model as PyMC users write it: a Poisson count for each row
in each of 20 intervals, with a vague gamma prior on each interval's rate. It is run both on the
full table of rows by intervals and on only the cells that are at risk. All have the same frailty
and slope, and default NUTS. Seconds are CPU time with tuning and without compiling. Run it with
`python benchmarks/effective_draws.py [rows] [replicates]`.
"""

import logging
import sys

import numpy as np
import pandas as pd
import pymc as pm
from arviz_stats.base import array_stats
from scipy import stats

import cdcompare as cdc

CENTRES, INTERVALS, SLOPE = 20, 20, 0.5
BASELINES = {
    "rising": stats.weibull_min(1.5),
    "falling": stats.weibull_min(0.7),
    "humped": stats.lognorm(0.8),
}


def cohort(baseline, rows, rng):
    centre, x = rng.integers(CENTRES, size=rows), rng.normal(size=rows)
    effects = rng.normal(0, 0.5, CENTRES)
    risk = np.exp(effects[centre] - effects.mean() + SLOPE * x)
    time, end = baseline.isf(rng.random(rows) ** (1 / risk)), rng.uniform(0, 4, rows)
    covariates = {"x": x, "centre": pd.Categorical(centre)}
    return cdc.Sample(x=covariates, y=np.minimum(time, end), event=time <= end)


def log_risk(data):
    x, centre = data.design.T
    frailty = pm.ZeroSumNormal("z", shape=CENTRES) * pm.HalfNormal("sd")
    return pm.Normal("slope") * x + frailty[centre.astype(int)]


def sampled(seed):
    quiet = {"progressbar": False, "compute_convergence_checks": False}
    return pm.sample(
        chains=1, random_seed=seed, nuts_sampler="pymc", discard_tuned_samples=False, **quiet
    )


def ours(data, times, seed):
    with pm.Model() as model:
        cdc.pymc_likelihood("time", data, log_hazard=log_risk(data))
        idata = sampled(seed)
    draws = cdc.from_pymc(data, model, idata).extrapolated().draws(1000)
    # The frailties sum to zero, so the mean over centres is the baseline.
    hazards = draws.hazard(times, {"x": 0.0, "centre": np.arange(CENTRES)[:, None]})
    return idata, np.log(hazards).mean(axis=1)


def poisson(data, times, seed, at_risk_only=False):
    edges = np.append(0, np.quantile(data.y[data.event], np.arange(1, INTERVALS + 1) / INTERVALS))
    edges[-1] = data.y.max()
    exposure = np.clip(data.y[:, None] - edges[:-1], 0, np.diff(edges))
    deaths = data.event[:, None] & (data.y[:, None] > edges[:-1]) & (data.y[:, None] <= edges[1:])
    with pm.Model():
        rate, risk = pm.Gamma("rate", 0.01, 0.01, shape=INTERVALS), pm.math.exp(log_risk(data))
        if at_risk_only:
            row, interval = cells = np.nonzero(exposure)
            pm.Poisson(
                "deaths", exposure[cells] * risk[row] * rate[interval], observed=deaths[cells]
            )
        else:
            pm.Poisson("deaths", exposure * risk[:, None] * rate + 1e-300, observed=deaths)
        idata = sampled(seed)
    return idata, np.log(
        idata.posterior["rate"].to_numpy()[0][:, np.searchsorted(edges, times) - 1]
    )


METHODS = {
    "pymc_likelihood": ours,
    "Poisson, full table": poisson,
    "Poisson, cells at risk": lambda *arguments: poisson(*arguments, at_risk_only=True),
}


def measured(idata, log_hazard, truth):
    """The fewest effective draws among the slope, the frailty's spread and the log-hazard."""
    columns = [*log_hazard.T, *(idata.posterior[name].to_numpy()[0] for name in ("slope", "sd"))]
    ess = min(float(array_stats.ess(column[None], 0, 1)) for column in columns)
    low, high = np.quantile(log_hazard, [0.025, 0.975], axis=0)
    runs = idata.warmup_sample_stats, idata.sample_stats
    return {
        "effective draws a second": ess / sum(float(r["process_time_diff"].sum()) for r in runs),
        "error of log-hazard": np.sqrt(np.mean((log_hazard.mean(axis=0) - truth) ** 2)),
        "coverage": np.mean((low < truth) & (truth < high)),
        "divergences": int(idata.sample_stats["diverging"].sum()),
    }


def main(rows=600, replicates=5):
    logging.getLogger("pymc").setLevel(logging.ERROR)
    results = []
    for shape, baseline in BASELINES.items():
        times = baseline.ppf(np.linspace(0.05, 0.9, 30))
        truth = baseline.logpdf(times) - baseline.logsf(times)
        for seed in range(replicates):
            data = cohort(baseline, rows, np.random.default_rng(seed))
            for name, method in METHODS.items():
                found = measured(*method(data, times, seed), truth)
                results.append({"hazard": shape, "model": name} | found)
    table = pd.DataFrame(results).groupby(["hazard", "model"], sort=False)
    print(f"PyMC {pm.__version__}")
    print(table.mean().assign(divergences=table["divergences"].sum()).round(3).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
