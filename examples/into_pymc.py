"""Use a nonparametric fit to the Old Faithful data as a distribution inside a PyMC model.

Needs the extra: pip install 'cdcompare[pymc]'
"""

import pymc as pm

import cdcompare as cdc
from cdcompare.io.datasets import geyser

data = geyser()
duration_given = cdc.to_pymc(cdc.SplineHazard().fit(data))

with pm.Model():
    # An eruption lasted 1.9 minutes. How long was the wait before it?
    wait = pm.Uniform("wait", data.x.min(), data.x.max())
    duration_given("timed", wait, observed=1.9)

    # After a wait of 80 minutes, a visitor guesses 3 minutes, give or take 1. How long did it last?
    duration = duration_given.latent("duration", 80)
    pm.Normal("guess", duration, 1, observed=3)

    posterior = pm.sample(400, tune=400, chains=1, random_seed=0, progressbar=False).posterior

low, high = posterior["wait"].quantile([0.05, 0.95]).to_numpy()
print(f"The wait was {low:.0f} to {high:.0f} minutes (90% interval).")
print(
    f"The eruption was of the short kind with probability {(posterior['duration'] < 3).mean():.2f}."
)
