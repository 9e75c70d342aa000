"""The estimates at a few typical values of the covariate that parts the groups."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtr

from cdcompare.data.schema import covariate_position
from cdcompare.evaluation.comparison import compare
from cdcompare.evaluation.grids import covariate_grid
from cdcompare.plots import grid
from cdcompare.plots.style import number
from cdcompare.report.analysis import Analysis
from cdcompare.report.words import UNKNOWN, Table, chance, chance_name, decimals

_FEW_VALUES, _MOST_LISTED, _MOST_HELD = 4, 50, 10
_SHARES = {"10%": 0.1, "25%": 0.25, "median": 0.5, "75%": 0.75, "90%": 0.9}


def curves(analysis: Analysis) -> xr.Dataset:
    """Every model, on the grid of y, at as many values as fit side by side."""
    data, x, y = analysis.data, _values(analysis, _FEW_VALUES), analysis.estimates["y"].values
    if analysis.featured is not None:
        # A law whose middle two thirds span only a few steps of the grid adds its own quantiles.
        rows = data.decode(covariate_grid(data, x)[:, None])
        fit, scores = analysis.fits[analysis.featured], np.linspace(-3.5, 3.5, 15)
        own = np.atleast_2d(fit.quantile(ndtr(scores), rows))
        own = own[np.ptp(own[:, np.abs(scores) <= 1], axis=1) < 4 * (y[1] - y[0])]
        y = np.union1d(y, own[(own > y[0]) & (own < y[-1])])
    return compare(data, analysis.fits, x, y, **analysis.bands)


def held(result: xr.Dataset) -> str:
    """Words in brackets for the covariates that do not vary, if there are any."""
    changing = [covariate.name for covariate in grid.varying(result)]
    fixed = [c for c in grid.covariates_of(result) if c.name not in changing]
    if len(fixed) > _MOST_HELD:
        return " (with the others at their median or commonest category)"
    return f" (with {grid.describe_values(fixed)})" if fixed else ""


def tables(analysis: Analysis, label: str) -> list[Table]:
    """One model's chances at the times asked for, and its quantiles."""
    data, fit, times = analysis.data, analysis.fits[label], analysis.request.times
    result = compare(data, {label: fit}, _values(analysis, _MOST_LISTED), times, **analysis.bands)
    result, by = grid.for_cause(result.sel(model=label), None), f"by {label}{held(result)}"
    quantity, what = "incidence" if data.causes else "survival", chance_name(data, analysis.timed)
    chances, quantiles = [], []
    for name, one in grid.profiles(result).items():
        x = {grid.name_of(c): c.item() for c in grid.covariates_of(one)} or None
        values = fit.quantile(list(_SHARES.values()), x)
        quantiles.append(
            [name, *(UNKNOWN if np.isnan(q) else f"{q:z.{decimals(data)}f}" for q in values)]
        )
        estimates = np.column_stack([one[quantity], *(grid.band_of(one, quantity) or ())])
        chances.append([name, *map(chance, estimates)])
    found = []
    if analysis.timed or analysis.request.named_times:
        header = ["", *(f"{what} {number(time, 6)}" for time in times)]
        banded = ", with the 95% interval" * any("(" in row[1] for row in chances)
        found.append(Table(header, chances, f"Chances {by}{banded}."))
    if any(set(row[1:]) != {UNKNOWN} for row in quantiles):
        caption = f"Quantiles of {data.y_name}{' to any event' * bool(data.causes)} {by}."
        caption += " A dash marks one that is not reached." * any(UNKNOWN in r for r in quantiles)
        found.append(Table(["", *_SHARES], quantiles, caption))
    return found


def _values(analysis: Analysis, most: int) -> dict[str, Any] | None:
    """A low, a middle and a high value of the covariate, or its commonest categories."""
    data, name = analysis.data, analysis.request.groups
    if name is None:
        return None
    column = covariate_position(data.covariates, name)
    covariate, values = data.covariates[column], data.design[:, column]
    values = values[~np.isnan(values)]
    distinct, counts = np.unique(values, return_counts=True)
    chosen = np.unique(np.quantile(values, [0.1, 0.5, 0.9], method="nearest"))
    if covariate.levels is not None or distinct.size <= _FEW_VALUES or chosen.size == 1:
        most = _FEW_VALUES if covariate.levels is None else most
        chosen = np.sort(distinct[np.argsort(-counts, kind="stable")[:most]])
    return {name: covariate.decode(chosen)}
