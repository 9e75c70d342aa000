"""The estimates at a few typical values of the first covariate."""

from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.sample import Sample
from cdcompare.evaluation.comparison import compare
from cdcompare.evaluation.grids import round_values
from cdcompare.evaluation.metadata import read_settings
from cdcompare.numerics.arrays import Floats
from cdcompare.plots import grid
from cdcompare.plots.style import number
from cdcompare.report.analysis import Analysis
from cdcompare.report.summary import Table, percent

_FEW_VALUES, _MOST_LISTED = 4, 50
_SHARES = {"10%": 0.1, "25%": 0.25, "median": 0.5, "75%": 0.75, "90%": 0.9}


def curves(analysis: Analysis) -> xr.Dataset:
    """Every model, on the grid of y, at as many values as fit side by side."""
    bands = read_settings(analysis.estimates)["bands"]
    return compare(analysis.data, analysis.fits, _values(analysis.data, _FEW_VALUES), **bands)


def profiles(result: xr.Dataset) -> dict[str, xr.Dataset]:
    """The result at each x, by a name such as "age = 60"."""
    if "x" not in result.dims:
        return {"all rows": result}
    changing = [covariate.name for covariate in grid.varying(result)]
    parts = [result.isel(x=i) for i in range(result.sizes["x"])]
    for digits in range(4, 18):
        named = {grid.describe_values((p[name] for name in changing), digits): p for p in parts}
        if len(named) == len(parts):
            break
    return named


def held(result: xr.Dataset) -> str:
    """Words in brackets for the covariates that do not vary, if there are any."""
    changing = [covariate.name for covariate in grid.varying(result)]
    fixed = [c for c in grid.covariates_of(result) if c.name not in changing]
    return f" (with {grid.describe_values(fixed)})" if fixed else ""


def tables(analysis: Analysis) -> list[tuple[Table, str]]:
    """The featured model's quantiles and, for times, its survival; each with its caption."""
    data, label = analysis.data, analysis.featured
    fit, times = analysis.fits[label], _round_times(analysis)
    bands = read_settings(analysis.estimates)["bands"]
    result = compare(data, {label: fit}, _values(data, _MOST_LISTED), times, **bands).sel(
        model=label
    )
    by = f"by {label}{held(result)}"
    quantiles = Table(["", *_SHARES], [])
    survival = Table(["", *(f"past {number(time, 6)}" for time in times)], [])
    decimals = max(0, 3 - int(np.ceil(np.log10(np.ptp(analysis.estimates["y"].values)))))
    for name, one in profiles(result).items():
        x = {grid.name_of(c): c.item() for c in grid.covariates_of(one)} or None
        values = fit.quantile(list(_SHARES.values()), x)
        quantiles.rows.append(
            [name, *("–" if np.isnan(q) else f"{q:z.{decimals}f}" for q in values)]
        )
        ends = (one[end].sel(quantity="survival").values for end in ("lower", "upper"))
        survival.rows.append([name, *map(_with_band, one["survival"].values, *ends)])
    dash = " A dash marks one that the data cannot place."
    dash *= any("–" in row for row in quantiles.rows)
    found = [(quantiles, f"Quantiles of {data.y_name} {by}.{dash}")]
    if analysis.timed:
        if all(set(row[1:]) == {"–"} for row in quantiles.rows):
            found.clear()
        banded = ", with its 95% band" * bool(result["lower"].sel(quantity="survival").count())
        found.append(
            (
                survival,
                f"The chance of no event until {data.y_name} passes each value, {by}{banded}.",
            )
        )
    return found


def _round_times(analysis: Analysis) -> Floats:
    """Up to five round times, within the part of follow-up that holds most rows."""
    first, last = analysis.estimates["y"].values[[0, -1]]
    end = float(np.quantile(analysis.data.y, 0.9))
    end = end if first < end < last else last
    ticks = round_values(first, end)
    return ticks.compress(ticks > first)[:5]


def _with_band(share: float, lower: float, upper: float) -> str:
    if np.isnan(share):
        return "–"
    return percent(share) + ("" if np.isnan(lower) else f" ({100 * lower:.0f}–{100 * upper:.0f})")


def _values(data: Sample, most: int) -> dict[str, Any] | None:
    """A low, a middle and a high value of the first covariate, or its commonest categories."""
    if not data.covariates:
        return None
    covariate, values = data.covariates[0], data.design[:, 0]
    distinct, counts = np.unique(values, return_counts=True)
    chosen = np.unique(np.quantile(values, [0.1, 0.5, 0.9], method="nearest"))
    if covariate.levels is not None or distinct.size <= _FEW_VALUES or chosen.size == 1:
        most = _FEW_VALUES if covariate.levels is None else most
        chosen = np.sort(distinct[np.argsort(-counts, kind="stable")[:most]])
    return {covariate.name: covariate.decode(chosen)}
