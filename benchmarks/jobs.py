"""What is timed. Each job is a fit with all its tuning, then its values on a 50 × 50 grid."""

import warnings
from functools import partial

import lifelines
import numpy as np
import pandas as pd
from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

import cdcompare as cdc
from r_peers import RFit, installed

DEFAULTS = ["projection", "spline_hazard", "nadaraya_watson", "eta1", "eta2"]
X, Y = np.linspace(0.01, 0.99, 50), np.linspace(0.05, 4, 50)


def cohort(n, covariates=1):
    """Weibull times whose scale moves with the first covariate; about 30% are censored."""
    rng = np.random.default_rng(n)
    x = rng.random((n, covariates))
    time, limit = rng.weibull(1.6, n) * np.exp(np.sin(2 * x[:, 0])), rng.exponential(5, n)
    table = pd.DataFrame(x).add_prefix("x")
    return table.assign(time=np.minimum(time, limit), event=time <= limit)


def sample_of(table, covariates=True, censored=True):
    x = table["x0"] if table.shape[1] == 3 else table.filter(like="x")
    return cdc.Sample(
        x=x if covariates else None, y=table["time"], event=table["event"] if censored else None
    )


def library(model, table):
    """The sample is built afresh, so that validating it is timed too."""
    estimator = cdc.estimator(model) if isinstance(model, str) else model
    rows = np.repeat(X[:, None, None], table.shape[1] - 2, axis=2)
    estimator.fit(sample_of(table)).pdf(Y, rows if rows.shape[2] > 1 else rows[..., 0])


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
    rows = pd.DataFrame(dict.fromkeys(table.filter(like="x"), X))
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


def our_jobs():
    published = cdc.AdaptiveProjection.published("trigonometric")
    jobs = {"published": partial(library, published), "eta2_hazard": eta2_hazard}
    for name in DEFAULTS:
        jobs[name] = partial(library, name)
        jobs[f"{name}, by compare"] = partial(labelled, name)
    return jobs


def peer_jobs(n):
    """The peers that can do a sample of this size in seconds and in a few gigabytes."""
    jobs = {
        "statsmodels KDE": (10**4, statsmodels_kde),
        "lifelines AFT": (10**6, partial(lifelines_regression, lifelines.WeibullAFTFitter)),
        "lifelines hazard": (10**4, lifelines_hazard),
    }
    for peer, most in {"hare": 10**4, "gss": 10**4, "np": 2000, "muhaz": 10**4}.items():
        if installed(peer):
            jobs[f"R {peer}"] = (most, partial(in_r, peer))
    return {name: job for name, (most, job) in jobs.items() if n <= most}
