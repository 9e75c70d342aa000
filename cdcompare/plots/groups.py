"""Groups or profiles overlaid on one axis, each with its band."""

from collections.abc import Sequence
from itertools import cycle

import xarray as xr
from matplotlib.axes import Axes

from cdcompare.plots import grid
from cdcompare.plots.style import GROUP_COLOURS, axes, legend, name_axes
from cdcompare.plots.survival import chance_limits, numbers_at_risk, observed_curve


def groups(
    checks: xr.Dataset, band: grid.Names, model: str | None, cause: object, ax: Axes | None
) -> Axes:
    """The observed curve of each band of a `validate` result, and perhaps one model's."""
    bands, checks = grid.choose(checks, "band", band), grid.for_cause(checks, cause)
    if model is not None:
        checks = grid.pick(checks, "model", *grid.choose(checks, "model", model))
    ax, y, colours = axes(ax), checks["y"].values, _colours(bands)
    for name, colour in zip(bands, colours, strict=True):
        one = grid.pick(checks, "band", name)
        quantity, curve, lower, upper = observed_curve(one)
        ax.fill_between(y, lower, upper, step="post", color=colour, alpha=0.15, linewidth=0)
        ax.step(y, curve, where="post", color=colour, linewidth=1.5, label=name)
        if model is not None:
            ax.plot(y, one[quantity], color=colour, linewidth=1, linestyle=(0, (3, 2)))
    ax.set(xlim=(y[0], y[-1]), ylim=chance_limits(checks))
    name_axes(ax, grid.name_of(checks["y"]), grid.quantity_name(checks, quantity))
    numbers_at_risk(ax, checks, bands, colours)
    legend(ax)
    return ax


def profiles(
    result: xr.Dataset, quantity: str, model: str | None, cause: object, ax: Axes | None
) -> Axes:
    """One model's curve at each x of a `compare` result."""
    label = grid.choose(result, "model", model)[0]
    result = grid.for_cause(grid.pick(result, "model", label), cause).sortby("y")
    named, y = grid.profiles(result), grid.quantity_of(result, quantity)["y"].values
    if len(named) > 2 * len(GROUP_COLOURS):
        raise ValueError(f"{len(named)} curves would hide each other. Give compare a few x.")
    ax = axes(ax)
    for (name, one), colour in zip(named.items(), _colours(list(named)), strict=True):
        ax.plot(y, one[quantity], color=colour, linewidth=1.5, label=name)
        if ends := grid.band_of(one, quantity):
            ax.fill_between(y, *ends, color=colour, alpha=0.15, linewidth=0)
    top = 1.25 * grid.peak(result, result[quantity], [label])
    ax.set(xlim=(y[0], y[-1]), ylim=(0, 1.02 if quantity == "survival" else top))
    name_axes(ax, grid.name_of(result["y"]), grid.quantity_name(result, quantity))
    legend(ax)
    return ax


def _colours(names: Sequence[str]) -> list[str]:
    return [colour for _, colour in zip(names, cycle(GROUP_COLOURS), strict=False)]
