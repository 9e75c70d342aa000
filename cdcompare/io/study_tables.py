"""A study's summary as the tables of a paper, with the models as columns."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cdcompare.evaluation.metadata import check_format, read_settings
from cdcompare.io.captioned import Captioned
from cdcompare.io.table_numbers import decimals, lowest, number, power_of_ten, times, with_errors
from cdcompare.simulation.metrics import BAND_METRICS

_KEYS = ["scenario", "n", "model"]


def summary_rows(summary: xr.Dataset) -> pd.DataFrame:
    """One row for each scenario, size and model."""
    check_format(summary, "summary")
    settings = read_settings(summary)
    whole = summary.expand_dims([key for key in _KEYS if key not in summary.dims])
    rows = whole.to_dataframe(_KEYS).reset_index()
    rows.insert(0, "metric", settings["metric"])
    return rows.assign(reference=settings["reference"], level=settings["level"])


def study_tables(
    summary: xr.Dataset, scale: float | None = None, best: str | None = None
) -> list[Captioned]:
    """The means, the paired comparisons, and any rates of convergence and failures."""
    rows, settings = summary_rows(summary), read_settings(summary)
    metric, models = settings["metric"], rows["model"].unique()
    index = pd.MultiIndex.from_frame(rows[_KEYS[:2]].drop_duplicates())
    wide = {
        name: pd.DataFrame(column.to_numpy().reshape(len(index), -1), index, models)
        for name, column in rows.items()
    }
    scale = power_of_ten(wide["mean"]) if scale is None else scale
    if best is None and metric not in BAND_METRICS:
        best = "highest" if metric == "log_score" else "lowest"
    tables = [_means(wide, metric, scale, best)]
    if others := [model for model in models if model != settings["reference"]]:
        tables.append(_comparisons({k: v[others] for k, v in wide.items()}, settings, scale))
    rates, errors = (wide[k].groupby(level=0, sort=False).first() for k in ("rate", "rate_error"))
    if best == "lowest" and rates.notna().any(axis=None):
        caption = (
            f"The r for which the mean {metric} falls as n to the power −r (Monte-Carlo error)."
        )
        tables.append(Captioned(caption, _like(rates, with_errors(rates, errors, 2))))
    return tables + failure_tables(rows, _KEYS, "Fits that failed, which the means leave out.")


def failure_tables(rows: pd.DataFrame, keys: list[str], caption: str) -> list[Captioned]:
    """One table of the rows that have `failures`, with their `message`, or none."""
    failed = rows[rows["failures"] > 0].set_index([*keys, "failures"])[["message"]]
    return [Captioned(caption, failed, prose=True)] if len(failed) else []


def _means(wide: dict[str, Any], metric: str, scale: float, best: str | None) -> Captioned:
    means, fits = wide["mean"], wide["fits"]
    cells = _like(means, with_errors(scale * means, scale * wide["mc_error"]))
    # A mean over fewer samples than its neighbours' may have been spared the hard ones.
    fewer = fits.lt(fits.max(axis=1), axis=0)
    cells = cells.mask(fewer | (wide["failures"] > 0), cells + "†").mask(fits == 0, "failed")
    caption = (
        f"Mean {metric}{times(scale)} (Monte-Carlo error) over {fits.max(axis=None):,} samples."
    )
    bold = None
    if best is not None and means.shape[1] > 1:
        bold = lowest(means.mask(fewer) * (-1 if best == "highest" else 1))
    if any("†" in cell for cell in cells.to_numpy().flat):
        caption += " † leaves out samples on which the fit failed or gave no value."
    return Captioned(caption, cells, bold)


def _comparisons(wide: dict[str, Any], settings: dict[str, Any], scale: float) -> Captioned:
    """Ratios, or differences where a mean is not positive."""
    metric, reference = settings["metric"], settings["reference"]
    ratios = metric != "log_score" and wide["ratio"].notna().equals(wide["difference"].notna())
    name, factor = ("ratio", 1) if ratios else ("difference", scale)
    values, lower, upper = (factor * wide[name + end] for end in ("", "_lower", "_upper"))
    places = 2 if ratios else decimals(values)

    def cell(*ends: float) -> str:
        value, low, high = (number(end, places) for end in ends)
        return f"{value} ({low} to {high})" if low and high else value

    what = f"{metric} over" if ratios else f"{metric}{times(scale)} less"
    caption = (
        f"Mean {what} that of {reference} on the same samples, "
        f"with {100 * settings['level']:g}% intervals."
    )
    return Captioned(caption, _like(values, np.frompyfunc(cell, 3, 1)(values, lower, upper)))


def _like(frame: pd.DataFrame, cells: Any) -> pd.DataFrame:
    return pd.DataFrame(np.asarray(cells), frame.index, frame.columns)
