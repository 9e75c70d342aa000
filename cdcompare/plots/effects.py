"""Pictures of contrasts, and of what each covariate is worth."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cdcompare.evaluation.metadata import read_settings
from cdcompare.plots import grid
from cdcompare.plots.style import (
    GREY,
    axes,
    legend,
    model_colour,
    model_style,
    name_axes,
    name_ticks,
    number,
)

_MOST_COVARIATES = 20
_WORDS = {"sf": "survival", "pdf": "density", "rmst": "restricted mean"}


def contrast(result: xr.Dataset, models: grid.Names, ax: Axes | None) -> Axes:
    """A curve with its band for each model or, at one time, an interval for each."""
    labels, settings = grid.choose(result, "model", models), read_settings(result)
    ratio, (first, second) = settings["scale"] == "ratio", result["between"].values.tolist()
    what = f"{settings['scale']} in {_WORDS.get(settings['quantity'], settings['quantity'])}"
    title = f"{grid.name_of(result['between'])}: {number(second)} against {number(first)}"
    ax, parts = axes(ax), [grid.pick(result, "model", label) for label in labels]
    if result.sizes.get("at", 1) == 1:
        ax.axvline(ratio, color=GREY, linewidth=0.8)
        for place, (label, one) in enumerate(zip(labels, parts, strict=True)):
            ends = one["lower"].item(), one["upper"].item()
            ax.plot(ends, [place, place], color=model_colour(label))
            ax.plot(one["estimate"].item(), place, "o", color=model_colour(label))
        name_ticks(ax.yaxis, labels)
        ax.set_ylim(len(labels) - 0.5, -0.5)
        when = f" at {number(result['at'].item())}" if "at" in result.coords else ""
        name_axes(ax, what + when, title=title)
        return ax
    ax.axhline(ratio, color=GREY, linewidth=0.8)
    for label, part in zip(labels, parts, strict=True):
        one = part.sortby("at")
        ax.plot(one["at"], one["estimate"], linewidth=1.5, label=label, **model_style(label))
        ax.fill_between(
            one["at"], one["lower"], one["upper"], color=model_colour(label), alpha=0.16, lw=0
        )
    ax.margins(x=0)
    name_axes(ax, grid.name_of(result["at"]), what, title)
    legend(ax)
    return ax


def importance(result: xr.Dataset, models: grid.Names, ax: Axes | None) -> Axes:
    """The covariates that matter most, with two standard errors on each side."""
    labels = grid.choose(result, "model", models)
    parts = [grid.pick(result, "model", label) for label in labels]
    order = np.argsort(-sum(one["importance"].values for one in parts))[:_MOST_COVARIATES]
    ax = axes(ax)
    ax.axvline(0, color=GREY, linewidth=0.8)
    for place, (label, one) in enumerate(zip(labels, parts, strict=True)):
        heights = np.arange(order.size) + 0.6 * ((place + 0.5) / len(labels) - 0.5)
        loss, error = one["importance"].values[order], one["se"].values[order]
        ax.errorbar(loss, heights, xerr=2 * error, fmt="o", c=model_colour(label), label=label)
    name_ticks(ax.yaxis, result["covariate"].values[order])
    ax.set_ylim(order.size - 0.5, -0.5)
    name_axes(ax, "held-out log score lost per row, ± 2 standard errors")
    if len(labels) > 1:
        legend(ax, loc="lower right", frameon=True)
    return ax
