"""A fit laid out for ArviZ: replicates of its sample and, if it has one, its posterior."""

from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.base import Draws
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.distribution.intervals import POSTERIOR_DRAWS
from cdcompare.evaluation.grids import (
    covariate_coordinates,
    covariate_grid,
    refuse_oversized_grid,
    response_grid,
    round_values,
)
from cdcompare.evaluation.leave_one_out import log_scores_by_draw
from cdcompare.evaluation.metadata import storable_name
from cdcompare.evaluation.record import Record
from cdcompare.evaluation.scoring.rule import ScoringRule
from cdcompare.interop.arviz.relative import centre_of, interpolate_rows, paired_cdfs
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.plumbing.limits import MAX_BOOTSTRAP_VALUES, refuse_above

_REPLICATES = 200
# Draws that the fit cannot place go this share of the range of y past its ends.
_MARGIN = 0.05
_X_LEVELS, _Y_POINTS = (0.1, 0.5, 0.9), 12
_VALUES_AT_ONCE = 1 << 16
_CURVES = {"density": "pdf", "survival": "sf", "hazard": "hazard"}


def to_arviz(
    fit: FittedDistribution,
    *,
    x: Any = None,
    y: Any = None,
    draws: int | None = None,
    seed: int = 0,
) -> xr.DataTree:
    """The fit as ArviZ data, for predictive checks and, if it is Bayesian, for `az.loo` and more.

    `posterior_predictive` and `observed_data` hold the response and `pit`, its probability integral
    transform, which is uniform under a right model whatever the censoring. The response's
    replicates are uncensored. One past the fit's horizon is put just past it, where it says only
    that it came later. `constant_data` holds the event flags under the response's name.

    A Bayesian fit, such as `spline_hazard` or a sampled model, also has `posterior` and
    `log_likelihood`. Any other fit has neither, and every replicate comes from its one estimate.

    Parameters
    ----------
    fit
        A fitted distribution.
    x, y
        The grids of the curves in `posterior`, as in `compare`. By default they have few points.
    draws
        How many. By default, 1,000 from a posterior (or all, if it has fewer), and otherwise 200.
    seed
        Fixes them.

    Returns
    -------
    xarray.DataTree
    """
    if not isinstance(fit, FittedDistribution):
        raise ValueError(f"to_arviz takes a fit, not a {type(fit).__name__}. Call fit(data) first.")
    if draws is None:
        available = int(fit.facts().get("posterior_draws", POSTERIOR_DRAWS))
        draws = min(available, POSTERIOR_DRAWS) if fit._is_bayesian else _REPLICATES
    if not isinstance(draws, int | np.integer) or draws < 1:
        raise ValueError(f"draws must be a whole number of at least 1, not {draws!r}.")
    data, rng = fit.data, np.random.default_rng(seed)
    refuse_above(MAX_BOOTSTRAP_VALUES, draws * data.n, "values (draws × rows)", "Use fewer draws.")
    levels = np.empty((draws + 1, data.n))
    levels[:, data.canonical_order()] = rng.random(levels.shape)
    ensemble = fit._ensemble(draws, rng) if fit._is_bayesian else None

    name = storable_name(data.y_name, {"chain", "draw", "obs", "pit"})
    obs = {"obs": np.arange(data.n)}
    samples = {"chain": [0], "draw": np.arange(draws)}
    dims, label = ("chain", "draw", "obs"), {"long_name": data.y_name}
    replicates = _replicates(fit, ensemble, levels[:-1])
    groups = {
        "posterior_predictive": xr.Dataset(
            {name: (dims, replicates[None], label), "pit": (dims, levels[None, :-1])},
            samples | obs,
            {"drawn_from": "one estimate" if ensemble is None else "the posterior"}
            | {"horizon": fit.horizon},
        ),
        "observed_data": xr.Dataset(
            {name: ("obs", data.y, label), "pit": ("obs", _pit(fit, levels[-1]))}, obs
        ),
        "constant_data": xr.Dataset(_constants(data, name), obs),
    }
    if ensemble is not None:
        groups["posterior"] = _curves(Draws(fit, ensemble), x, y).assign_coords(samples)
        scores = log_scores_by_draw(fit, ensemble, data)
        groups["log_likelihood"] = xr.Dataset({name: (dims, scores[None], label)}, samples | obs)
    return xr.DataTree.from_dict(groups)


def _constants(data: Sample, name: str) -> dict[str, Any]:
    constants = {name: ("obs", data.event.astype(int), {"long_name": "event"})}
    constants["pit"] = ("obs", np.ones(data.n, dtype=int), {"long_name": "never censored"})
    columns = {} if data.entry is None else {"entry": data.entry}
    columns |= {c.name: c.decode(v) for c, v in zip(data.covariates, data.design.T, strict=True)}
    for column, values in columns.items():
        constants[storable_name(column, {*constants, "obs"})] = (
            "obs",
            values,
            {"long_name": column},
        )
    return constants


def _curves(draws: Draws, x: Any, y: Any) -> xr.Dataset:
    """Each draw's curves on (chain, draw, x, y)."""
    data = draws.fit.data
    rows, times = covariate_grid(data, x), response_grid(data, y)
    if x is None and data.covariates and data.covariates[0].levels is None:
        few = np.unique(np.nanquantile(data.design[:, 0], _X_LEVELS, method="nearest"))
        rows = covariate_grid(data, {data.covariates[0].name: few})
    if y is None:
        # At the very start every draw has a survival of 1, which ArviZ cannot summarise.
        times = round_values(times[1], times[-1], _Y_POINTS)
    refuse_oversized_grid(len(draws) * len(rows) * times.size)
    query = data.decode(rows[:, None])
    curves = {name: getattr(draws, method)(times, query) for name, method in _CURVES.items()}
    for cause in data.causes:
        curves[storable_name(f"incidence_{cause}", curves)] = draws.incidence(times, query, cause)
    coords = covariate_coordinates(data, rows, {*curves, "y", "chain", "draw"})
    coords["y"] = xr.Variable("y", times, {"long_name": data.y_name})
    dims = ("chain", "draw", *(["x"] if data.covariates else []), "y")
    return xr.Dataset({name: (dims, values[None]) for name, values in curves.items()}, coords)


def _pit(fit: FittedDistribution, shares: Floats) -> Floats:
    """The cdf at each row's response, given its entry, drawn evenly over what the row allows."""
    data, record = fit.data, Record.of(fit.data)
    rule = ScoringRule.of(data, record)
    found = rule.log_score(rule.forecasts({"fit": fit})[0], record.outcome(data), data.design)
    pit: Floats = found["pit_lower"] + shares * (1.0 * found["pit_upper"] - found["pit_lower"])
    return pit


def _replicates(fit: FittedDistribution, ensemble: Ensemble | None, levels: Floats) -> Floats:
    """Data sets on (replicate, row) from uniform `levels`, each under one draw if there are any."""
    data, law, parts = fit.data, centre_of(fit), []
    for rows in blocks(data.n, max(_VALUES_AT_ONCE // len(levels), 64)):
        x, q = fit._rows(data.design[rows]), levels[:, rows, None]
        if data.entry is not None:
            entry = fit._clip(data.entry[rows, None])
            entered = (fit._sf if ensemble is None else ensemble.sf)(entry, x)
            q = 1 - (1 - q) * np.where(data.entry[rows, None] > data.lower, entered, 1.0)
        if ensemble is not None:
            own, drawn = paired_cdfs(law, ensemble, x)
            q = interpolate_rows(q, drawn, own)
        parts.append(_placed(law, q[..., 0].T, x).T)
    values = np.hstack(parts)
    # ArviZ's survival curves count equal draws once, so ties are broken by a negligible amount.
    tied = data.censored and data.recording.tied
    return values + 1e-9 * data.schema.span * levels if tied else values


def _placed(law: FittedDistribution, levels: Floats, x: Floats) -> Floats:
    """Quantiles. ArviZ drops NaN, so those that the law cannot place go just past its ends."""
    values, margin = law._quantile(levels, x), _MARGIN * law.schema.span
    unplaced, early = np.isnan(values), levels < law._mass_below(x)
    values = np.where(unplaced & early, law.start - margin * (1 - levels), values)
    return np.where(unplaced & ~early, law.horizon + margin * levels, values)
