"""Does a Bayesian Weibull regression miss something in the German breast cancer cohort?

The PyMC model is refitted in each fold and ranked beside a nonparametric estimate.
Needs the extra: pip install 'cdcompare[pymc]'
"""

import numpy as np
import pymc as pm

import cdcompare as cdc
from cdcompare.io.datasets import breast_cancer


def weibull(data, nodes):
    shape = pm.LogNormal("shape", 0, 0.5)
    level = pm.Normal("level", np.log(2000), 1)
    slope = pm.Normal("slope", 0, 1)
    law = pm.Weibull.dist(shape, pm.math.exp(level + slope * pm.math.log(nodes / 3)))
    upper = np.where(data.event, data.y + 1, data.y)
    pm.Censored("days", law, lower=None, upper=upper, observed=data.y)


# A short run, to keep the example quick. Leave these out for PyMC's own defaults.
quick = {"draws": 200, "tune": 200, "chains": 1, "compute_convergence_checks": False}

data = breast_cancer("pnodes")
fits = {
    "weibull": cdc.PyMCModel(weibull, quick).fit(data),
    "spline_hazard": cdc.SplineHazard().fit(data),
}
print(cdc.rank(cdc.cross_validate(data, fits, folds=3))[["elpd", "elpd_diff", "dse", "weight"]])

# A Weibull hazard can only rise or fall. The other is near zero at first, and peaks after a year.
estimates = cdc.compare(data, fits, x=[3], level=0.9, replicates=0)
estimates.cdc.slices("hazard").figure.savefig("weibull_hazard.png")
