"""The simulation section of a paper about a new method, in the current folder.

Run it again with more replicates, and only the new ones are computed.
"""

import numpy as np
from scipy import stats

import cdcompare as cdc
from cdcompare.censoring.weights import censoring_weights
from cdcompare.plots.study import convergence, every_scenario


def lognormal_regression(sample):
    """The new method: least squares on log y, with censoring weights."""
    weights = censoring_weights(sample)
    line = np.polynomial.Polynomial.fit(sample.x, np.log(sample.y), 1, w=np.sqrt(weights))
    spread = np.sqrt(np.average((np.log(sample.y) - line(sample.x)) ** 2, weights=weights))
    return lambda x: stats.lognorm(spread, scale=np.exp(line(x)))


skewed = cdc.Scenario("skewed", lambda x: stats.lognorm(0.5, scale=np.exp(x)))
runs = cdc.study(
    scenarios=[skewed, "example4"],
    models=[lognormal_regression, "spline_hazard", "projection"],
    n=[100, 400],
    censoring=[0, 0.3],
    replicates=5,
    store="study-store",
)
summary = cdc.summarize(runs)
print(summary["mean"].to_series().unstack("model").to_string())
cdc.export_summary(summary, "study.tex", overwrite=True)
every_scenario(convergence, summary).savefig("study.png")
