"""The error of the hazard without a covariate, beside a fit of the true parametric family.

Usage: python benchmarks/hazard.py
"""

import numpy as np
import pandas as pd
from scipy import stats

import cdcompare as cdc

REPLICATES = 200
# The law, the rate of exponential censoring (about 30% of rows), and the end of the scored range.
DESIGNS = {
    "Weibull 1.5": (stats.weibull_min(1.5), 0.4303, 1.4197),
    "Weibull 3": (stats.weibull_min(3), 0.4092, 1.2174),
    "exponential": (stats.expon(), 0.4286, 1.6118),
    "lognormal": (stats.lognorm(0.6), 0.3206, 1.7508),
    "bathtub": (cdc.scenario("bathtub").law, 0.3920, 1.5944),
}


def true_family(law, sample):
    rows = stats.CensoredData.right_censored(sample.y, ~sample.event)
    return law.dist(*law.dist.fit(rows, *law.args, floc=0))


def errors(law, rate, end, n, replicate):
    rng = np.random.default_rng([1000 + replicate, n])
    time, limit = law.ppf(rng.random(n)), rng.exponential(1 / rate, n)
    sample = cdc.Sample(y=np.minimum(time, limit), event=time <= limit)
    at = end * (np.arange(200) + 0.5) / 200
    hazards = {
        name: cdc.estimator(name).fit(sample).hazard(at)
        for name in ("spline_hazard", "eta2_hazard")
    }
    if hasattr(law, "dist"):
        fit = true_family(law, sample)
        hazards["true family"] = fit.pdf(at) / fit.sf(at)
    truth = law.pdf(at) / law.sf(at)
    return {
        name: 100 * end * np.mean((np.nan_to_num(h) - truth) ** 2) for name, h in hazards.items()
    }


if __name__ == "__main__":
    means = {
        (name, n): pd.DataFrame([errors(*design, n, r) for r in range(REPLICATES)]).mean()
        for name, design in DESIGNS.items()
        for n in (200, 2000)
    }
    print("Mean integrated squared error × 100", pd.DataFrame(means).T.round(3), sep="\n")
