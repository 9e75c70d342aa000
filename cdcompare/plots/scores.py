"""Pictures of held-out scores."""

from typing import Any

import xarray as xr
from matplotlib.axes import Axes

from cdcompare.plots import grid
from cdcompare.plots.style import (
    GREY,
    axes,
    legend_below,
    model_colour,
    model_style,
    name_axes,
    name_ticks,
)


def ranking(table: Any, ax: Axes | None) -> Axes:
    """Draw the table that `rank` returns."""
    ax = axes(ax)
    ax.axvline(0, color=GREY, linewidth=0.8)
    for place, (label, row) in enumerate(table.iterrows()):
        ax.errorbar(row["elpd_diff"], place, xerr=2 * row["dse"], fmt="o", c=model_colour(label))
    name_ticks(ax.yaxis, table.index)
    ax.locator_params(axis="x", nbins=6)
    ax.set_ylim(len(table) - 0.5, -0.5)
    name_axes(ax, "held-out log score less the best, ± 2 standard errors")
    return ax


def calibration(
    checks: xr.Dataset, band: str, models: grid.Names, kind: str, ax: Axes | None
) -> Axes:
    """Draw one band of the Dataset that `evaluation.scoring.calibration` returns."""
    if kind not in ("pit", "bins"):
        raise ValueError(f"kind must be 'pit' or 'bins', not {kind!r}.")
    one = grid.pick(checks, "band", *grid.choose(checks, "band", band))
    labels = grid.choose(one, "model", models)
    ax = axes(ax)
    if kind == "pit":
        margin, level = float(one["pit_margin"]), one["level"].values
        ax.axhspan(-margin, margin, color=GREY, alpha=0.18, linewidth=0, label="95% if calibrated")
        ax.axhline(0, color=GREY, linewidth=0.8)
        for label in labels:
            gap = grid.pick(one, "model", label)["pit_ecdf"].values - level
            ax.plot(level, gap, linewidth=1.3, label=label, **model_style(label))
        name_axes(ax, "predicted probability", "observed less predicted")
    else:
        centres, width = one["bin"].values, 1 / one.sizes["bin"]
        ax.axhline(width, color=GREY, linewidth=0.8, label="calibrated")
        for place, label in enumerate(labels):
            shifted = centres + 0.85 * width * ((place + 0.5) / len(labels) - 0.5)
            share = grid.pick(one, "model", label)["share"].values
            ax.bar(
                shifted, share, 0.85 * width / len(labels), color=model_colour(label), label=label
            )
        name_axes(ax, "predicted probability", "share of outcomes")
    ax.set_xlim(0, 1)
    name_axes(ax, title="all rows" if band == "all" else band)
    legend_below(ax)
    return ax
