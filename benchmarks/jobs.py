"""What is timed. Each job is a fit with all its tuning, then its values on a 50 × 50 grid."""

import warnings
from functools import partial

import lifelines
import numpy as np
import pandas as pd
from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

import cdcompare as cdc
from r_peers import PACKAGES, RFit, installed

DEFAULTS = ["projection", "spline_hazard", "nadaraya_watson", "eta1", "eta2"]
X, Y = np.linspace(0.01, 0.99, 50), np.linspace(0.05, 4, 50)


def cohort(n, covariates=1):
    """Weibull times whose scale moves with the first covariate; about 30% are censored."""
    rng = np.random.default_rng(n)
    x = rng.random((n, covariates))
    time, limit = rng.weibull(1.6, n) * np.exp(np.sin(2 * x[:, 0])), rng.exponential(5, n)
    table = pd.DataFrame(x).add_prefix("x")
    return table.assign(time=np.minimum(time, limit), event=time <= limit)


def bell(n):
    """Normal times whose mean moves with x, as in the paper's first example; 30% are censored."""
    rng = np.random.default_rng(n)
    x = rng.random(n)
    time, limit = np.abs(rng.normal(2 + 0.8 * x, 0.4)), rng.exponential(6.5, n)
    return pd.DataFrame({"x0": x, "time": np.minimum(time, limit), "event": time <= limit})


def mixture(n):
    """Two normal modes that move apart, with no censoring."""
    rng = np.random.default_rng(n)
    x = rng.random(n)
    time = rng.normal(2 + rng.choice([-1, 1], n) * x, 0.25)
    return pd.DataFrame({"x0": x, "time": time, "event": True})


def centres(n, levels):
    """The cohort, spread over centres that each have a time scale of their own."""
    table, rng = cohort(n), np.random.default_rng(levels)
    centre = rng.integers(levels, size=n)
    time = table["time"] * rng.lognormal(0, 0.3, levels)[centre]
    return table.assign(time=time, x1=np.char.add("centre ", centre.astype(str)))


def sample_of(table, covariates=True, censored=True):
    x = table["x0"] if table.shape[1] == 3 else table.filter(like="x")
    return cdc.Sample(
        x=x if covariates else None, y=table["time"], event=table["event"] if censored else None
    )


def library(model, table):
    """The sample is built afresh, so that validating it is timed too."""
    estimator = cdc.estimator(model) if isinstance(model, str) else model
    fit = estimator.fit(sample_of(table))
    if table.shape[1] == 3:
        fit.pdf(Y, X[:, None])
    else:
        fit.pdf(Y[:, None], table.filter(like="x").head(X.size))


def labelled(model, table):
    cdc.compare(sample_of(table), [model], x=X, y=Y)


def eta2_hazard(table):
    cdc.estimator("eta2_hazard").fit(sample_of(table, covariates=False)).hazard(Y)


def statsmodels_kde(table):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        fit = KDEMultivariateConditional(
            [table["time"]], [table["x0"]], "c", "c", "normal_reference"
        )
    fit.pdf(np.tile(Y, 50), np.repeat(X, 50))


def lifelines_regression(fitter, table):
    rows = table.filter(like="x").head(X.size)
    fitter().fit(table, "time", "event").predict_survival_function(rows, times=Y)


def lifelines_hazard(table):
    fit = lifelines.NelsonAalenFitter(nelson_aalen_smoothing=False)
    fit.fit(table["time"], table["event"]).smoothed_hazard_(0.3)


def in_r(peer, table):
    """Returns R's own time, which leaves out starting R and exchanging files."""
    fit = RFit(peer, sample_of(table, covariates=peer != "muhaz", censored=peer != "np"))
    if peer != "muhaz":
        fit.pdf(Y, X[:, None])
    return fit.seconds


def on_real_table(model, table, sample):
    """A fit, and each row's survival at ten times. A boosted peer is asked without its adapter."""
    levels = np.arange(1, 11) / 11
    times = np.quantile(sample.y[sample.event], levels)
    if isinstance(model, str):
        fresh = cdc.Sample(x=table, y=sample.y, event=sample.event)
        cdc.estimator(model).fit(fresh).sf(times[:, None], table)
    else:
        x = pd.get_dummies(table)
        fit = model.fit(x, sample)
        fit.survival(x, times) if sample.censored else fit.quantiles(x, levels)


def our_jobs():
    published = cdc.AdaptiveProjection.published("trigonometric")
    jobs = {"published": partial(library, published), "eta2_hazard": eta2_hazard}
    jobs["cox"] = partial(library, "cox")
    for name in DEFAULTS:
        jobs[name] = partial(library, name)
        jobs[f"{name}, by compare"] = partial(labelled, name)
    return jobs


def peer_jobs(n):
    """The peers that can do a sample of this size in seconds and in a few gigabytes."""
    jobs = {
        "statsmodels KDE": (10**4, statsmodels_kde),
        "lifelines AFT": (10**6, partial(lifelines_regression, lifelines.WeibullAFTFitter)),
        "lifelines Cox": (10**5, partial(lifelines_regression, lifelines.CoxPHFitter)),
        "lifelines hazard": (10**4, lifelines_hazard),
    }
    for peer in PACKAGES:
        most = 2000 if peer == "np" else 10**4
        if n <= most and installed(peer):
            jobs[f"R {peer}"] = (most, partial(in_r, peer))
    return {name: job for name, (most, job) in jobs.items() if n <= most}
