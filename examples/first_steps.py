"""Fit, compare, check and rank models of a censored cohort, and save a picture of them."""

from matplotlib import pyplot

import cdcompare as cdc
from cdcompare.io.datasets import breast_cancer

data = breast_cancer(x="pnodes")
print(data)

fit = cdc.SplineHazard().fit(data)
for nodes in (1, 5, 15):
    lower, upper = fit.interval("sf", 1826, nodes)
    well = fit.sf(1826, nodes)
    print(f"pnodes = {nodes}: {well:.0%} well at 5 years ({lower:.0%} to {upper:.0%})")

models = {"spline_hazard": fit, "projection": "projection", "eta2": "eta2"}
estimates = cdc.compare(data, models, level=0.95, replicates=0)
checks = cdc.validate(data, models)
scores = cdc.cross_validate(data, models, folds=5)
print("The checks pass." if checks["passed"] else "A check fails.")
print(cdc.rank(scores)[["elpd", "elpd_diff", "dse", "weight"]].round(2))

figure, axes = pyplot.subplots(2, 2, figsize=(10, 7.5), layout="constrained")
estimates.cdc.heatmap(data=data, ax=axes[0, 0])
estimates.cdc.slices("hazard", x=5, bands="spline_hazard", ax=axes[0, 1])
checks.cdc.survival(models="spline_hazard", ax=axes[1, 0])
scores.cdc.ranking(ax=axes[1, 1])
figure.savefig("first_steps.png")
print("Wrote first_steps.png")
