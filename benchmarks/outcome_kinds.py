"""How often 95% bands hold the truth, for each way that an outcome can be recorded.

Usage: python benchmarks/outcome_kinds.py [REPLICATES]
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import cdcompare as cdc
from cdcompare.protocol import UnsupportedSampleError

ROWS, X = 600, np.array([[0.15], [0.5], [0.85]])
TIMES = np.array([0.5, 1, 1.5, 2])
CENSORED = {"censoring": stats.uniform(0, 8)}
KINDS = {
    "right-censored": CENSORED,
    "delayed entry": CENSORED | {"entry": stats.uniform(-1, 2)},
    "rounded, as recorded": CENSORED | {"step": 0.5, "rounding": "up"},
    "rounded, declared": CENSORED | {"step": 0.5, "rounding": "up", "declared": True},
    "exact zeros": {"point_masses": {0.0: lambda x: 0.2 + 0.3 * x}},
    "visits": CENSORED | {"visits": stats.uniform(0.3, 0.8)},
    "detection limit": {"detection_limit": 0.4},
    "competing causes": CENSORED | {"competing": {"other": lambda x: stats.expon(scale=2 + x)}},
    "weights": CENSORED | {"selection": lambda y, event, x: np.where(event & (y < 1), 1, 0.3)},
    "clusters": CENSORED | {"cluster_size": 8},
}


def law(x):
    return stats.gamma(2, scale=0.5 * np.exp(np.sin(2 * x)))


def coverage(model, scenario, replicates):
    """Of survival or, with competing causes, of the first cause's incidence."""
    quantity = "incidence" if scenario.competing else "sf"
    truth, covered = getattr(scenario, quantity)(TIMES, X), []
    for seed in range(replicates):
        fit = cdc.estimator(model).fit(scenario.sample(ROWS, rng=seed))
        lower, upper = fit.interval(quantity, TIMES, X)
        covered.append((lower <= truth) & (truth <= upper))
    return 100 * np.mean(covered)


if __name__ == "__main__":
    replicates, rows = int(sys.argv[1]) if sys.argv[1:] else 100, {}
    for kind, settings in KINDS.items():
        for model in ("spline_hazard", "projection"):
            try:
                found = coverage(model, cdc.Scenario(kind, law, **settings), replicates)
            except UnsupportedSampleError:
                found = np.nan
            rows.setdefault(kind, {})[model] = found
    print(pd.DataFrame(rows).T.to_string(na_rep="refused", float_format="{:.1f}".format))
