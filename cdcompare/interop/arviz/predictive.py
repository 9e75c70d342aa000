"""A fit's predictive draws, laid out for ArviZ's checks."""

import numpy as np
import xarray as xr

from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.metadata import storable_name
from cdcompare.interop.arviz.posterior import PosteriorDistribution
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import MAX_BOOTSTRAP_VALUES, refuse_above

# Draws that the fit cannot place go this share of the range of y past its ends.
_MARGIN = 0.05


def to_arviz(fit: FittedDistribution, *, draws: int = 200, seed: int = 0) -> xr.DataTree:
    """Replicates of the fitted sample, uncensored, with the data and their event flags.

    The groups are `posterior_predictive`, `observed_data` and `constant_data`, which holds the
    event flags under the response's name. There is no `posterior` group: unless the fit is
    Bayesian, every replicate comes from the one estimate. A draw past the fit's horizon is put just
    past it, where it says only that it came later.

    Parameters
    ----------
    fit
        A fitted distribution.
    draws
        How many replicates.
    seed
        Fixes them.

    Returns
    -------
    xarray.DataTree
    """
    if not isinstance(fit, FittedDistribution):
        raise ValueError(f"to_arviz takes a fit, not a {type(fit).__name__}. Call fit(data) first.")
    if not isinstance(draws, int | np.integer) or draws < 1:
        raise ValueError(f"draws must be a whole number of at least 1, not {draws!r}.")
    data = fit.data
    refuse_above(MAX_BOOTSTRAP_VALUES, draws * data.n, "values (draws × rows)", "Use fewer draws.")
    levels = np.empty((draws, data.n))
    levels[:, data.canonical_order()] = np.random.default_rng(seed).random(levels.shape)
    bayesian = isinstance(fit, PosteriorDistribution)
    if isinstance(fit, PosteriorDistribution):
        replicates = fit._replicates(levels, data.design, data.entry)
    else:
        replicates = _replicates(fit, levels)

    name = storable_name(data.y_name, {"chain", "draw", "obs"})
    label, obs = {"long_name": data.y_name}, {"obs": np.arange(data.n)}
    constants = {name: ("obs", data.event.astype(int), {"long_name": "event"})}
    columns = {} if data.entry is None else {"entry": data.entry}
    columns |= {c.name: c.decode(v) for c, v in zip(data.covariates, data.design.T, strict=True)}
    for column, values in columns.items():
        key = storable_name(column, {*constants, "obs"})
        constants[key] = ("obs", values, {"long_name": column})
    predictive = xr.Dataset(
        {name: (("chain", "draw", "obs"), replicates[None], label)},
        {"chain": [0], "draw": np.arange(draws), **obs},
        {"drawn_from": "the posterior" if bayesian else "one estimate", "horizon": fit.horizon},
    )
    return xr.DataTree.from_dict(
        {
            "posterior_predictive": predictive,
            "observed_data": xr.Dataset({name: ("obs", data.y, label)}, obs),
            "constant_data": xr.Dataset(constants, obs),
        }
    )


def _replicates(fit: FittedDistribution, levels: Floats) -> Floats:
    data, x = fit.data, fit.data.x
    if data.entry is not None:
        survival = fit.sf(np.clip(data.entry, fit.start, fit.horizon), x)
        levels = 1 - (1 - levels) * np.where(data.entry > data.lower, survival, 1.0)
    values: Floats = fit.quantile(levels, x)
    # ArviZ counts equal draws once and drops NaN, so the draws outside must be distinct numbers.
    margin, unplaced = _MARGIN * np.ptp(data.bulk), np.isnan(values)
    early, late = levels < fit.mass_below(x), 1 - levels < fit.mass_beyond(x)
    values = np.where(unplaced & early, fit.start - margin * (1 - levels), values)
    return np.where(unplaced & late, fit.horizon + margin * levels, values)
