"""Do the 18 centres of a lung cancer study differ, and how much longer do women live?

A PyMC model has a frailty for each centre, and learns its baseline hazard with pymc_likelihood.
Needs the extra: pip install 'cdcompare[pymc]'
"""

import pymc as pm
from lifelines.datasets import load_lung

import cdcompare as cdc

# The North Central Cancer Treatment Group's cohort (Loprinzi et al., 1994).
lung = load_lung().dropna(subset=["inst", "ph.ecog"])
lung["centre"] = lung["inst"].astype(int).astype("category")
lung["sex"] = lung["sex"].map({1: "man", 2: "woman"})
data = cdc.Sample(x=lung[["sex", "ph.ecog", "centre"]], y=lung["time"], event=lung["status"])
centre, woman = lung["centre"].cat.codes.to_numpy(), (lung["sex"] == "woman").to_numpy()

with pm.Model(coords={"centre": lung["centre"].cat.categories}) as model:
    frailty = pm.HalfNormal("frailty_sd", 0.3) * pm.Normal("z", dims="centre")
    effects = pm.Normal("woman") * woman + pm.Normal("ecog") * lung["ph.ecog"].to_numpy()
    cdc.pymc_likelihood("time", data, log_hazard=effects + frailty[centre])
    idata = pm.sample(500, tune=500, chains=2, cores=1, random_seed=0, progressbar=False)

low, high = idata.posterior["frailty_sd"].quantile([0.05, 0.95]).to_numpy()
print(f"The centres' log-hazards have a spread of {low:.2f} to {high:.2f} (90% interval).")

fits = {"frailty": cdc.from_pymc(data, model, idata), "spline": cdc.SplineHazard().fit(data)}
print(cdc.rank(cdc.loo(data, fits))[["elpd", "elpd_diff", "dse", "pareto_k", "warning"]])
gain = cdc.contrast(data, fits, "sex", between=("man", "woman"), quantity="rmst", at=730)
print(gain[["estimate", "lower", "upper"]].to_dataframe())

estimates = cdc.compare(data, fits, x={"sex": ["woman"]}, level=0.9)
estimates.cdc.slices("hazard").figure.savefig("frailty_hazard.png")
