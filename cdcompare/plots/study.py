"""Pictures of a study's summary. Each shows one scenario, by default the first."""

from collections.abc import Callable
from math import ceil

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from cdcompare.evaluation.metadata import check_format, read_settings
from cdcompare.plots.style import GREY, axes, legend, model_style, name_axes, name_ticks
from cdcompare.plumbing.spelling import suggest

_MARKERS = "osD^vP<X>"


def convergence(summary: xr.Dataset, scenario: str | None = None, ax: Axes | None = None) -> Axes:
    """Each model's mean error against n on logarithmic axes, with intervals and the fitted rate."""
    part, ax = _one_scenario(summary, scenario), axes(ax)
    middle = (part["model"].size - 1) / 2
    for j, model in enumerate(part["model"].values):
        own = part.sel(model=model)
        rate = f" (rate {float(own['rate']):z.2f})" if np.isfinite(own["rate"]) else ""
        style = model_style(model)
        # Side by side, so that no interval hides another.
        at = own["n"] * float(part["n"][-1] / part["n"][0]) ** (0.012 * (j - middle))
        ax.vlines(at, own["lower"], own["upper"], color=style["color"], linewidth=1)
        ax.plot(at, own["mean"], label=f"{model}{rate}", marker=_marker(j), ms=4, **style)
    ax.set_xscale("log")
    ax.set_xticks(part["n"].values, [f"{n:,}" for n in part["n"].values])
    ax.set_xticks([], minor=True)
    if (means := part["mean"].values[part["mean"].values > 0]).size:
        ax.set_yscale("log")
        # An interval that reaches below zero has no end on this scale.
        ax.set_ylim(means.min() / 1.6, means.max() * 1.6)
        ax.yaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if np.ptp(np.log10(means)) < 3 else (1,))
        )
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    name_axes(ax, "n", f"mean {read_settings(summary)['metric']}", part["scenario"].item())
    _legend_below(ax)
    return ax


def differences(summary: xr.Dataset, scenario: str | None = None, ax: Axes | None = None) -> Axes:
    """Each model's paired difference from the reference at each n, with its interval."""
    part, ax = _one_scenario(summary, scenario), axes(ax)
    settings, models = read_settings(summary), list(part["model"].values)
    others = [model for model in models if model != settings["reference"]]
    ax.axhline(0, color=GREY, linewidth=1)
    for j, model in enumerate(others):
        own, colour = part.sel(model=model), model_style(model)["color"]
        at = np.arange(own["n"].size) + 0.6 * ((j + 0.5) / len(others) - 0.5)
        ax.vlines(at, own["difference_lower"], own["difference_upper"], color=colour)
        marker = _marker(models.index(model))
        ax.plot(at, own["difference"], marker, color=colour, ms=5, label=str(model))
    name_ticks(ax.xaxis, (f"{n:,}" for n in part["n"].values))
    ax.set_xlim(-0.5, part["n"].size - 0.5)
    measure = f"{settings['metric']} less that of {settings['reference']}"
    name_axes(ax, "n", measure, part["scenario"].item())
    _legend_below(ax)
    return ax


def every_scenario(plot: Callable[[xr.Dataset, str, Axes], Axes], summary: xr.Dataset) -> Figure:
    """A figure with one panel of `plot` for each scenario."""
    names = summary["scenario"].values.tolist()
    columns = ceil(len(names) ** 0.5)
    rows = ceil(len(names) / columns)
    figure = Figure(figsize=(5 * columns, 4.2 * rows), layout="constrained")
    for j, name in enumerate(names):
        plot(summary, name, figure.add_subplot(rows, columns, j + 1))
    return figure


def _one_scenario(summary: xr.Dataset, scenario: str | None) -> xr.Dataset:
    check_format(summary, "summary")
    whole = summary.expand_dims([d for d in ("scenario", "n", "model") if d not in summary.dims])
    names = whole["scenario"].values.tolist()
    if scenario is not None and scenario not in names:
        raise ValueError(f"The summary has no scenario {scenario!r}. {suggest(scenario, names)}")
    part = whole.sel(scenario=names[0] if scenario is None else scenario).sortby("n")
    return part.assign(rate=part["rate"].isel(n=0, missing_dims="ignore"))


def _legend_below(ax: Axes) -> None:
    legend(ax, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2)


def _marker(position: int) -> str:
    return _MARKERS[position % len(_MARKERS)]
