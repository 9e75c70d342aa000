"""Each model's curve in y, at one value of x."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cdcompare.plots import grid
from cdcompare.plots.style import axes, legend, model_colour, model_style, name_axes, number
from cdcompare.plumbing.spelling import suggest

# A label takes this share of the axis, and one that would lie on another is left out.
_LABEL_SHARE = 0.05
_MOST_HEAPS = 4


def slices(
    result: xr.Dataset,
    quantity: str,
    x: Any,
    models: grid.Names,
    bands: bool | grid.Names,
    cause: object,
    ax: Axes | None,
) -> Axes:
    at = _at(grid.for_cause(result, cause), x).sortby("y")
    labels = grid.choose(at, "model", models)
    banded = (
        (labels if bands else []) if isinstance(bands, bool) else grid.choose(at, "model", bands)
    )
    curves = grid.quantity_of(at, quantity)
    ax, y = axes(ax), at["y"].values
    for label in labels:
        one = grid.pick(at, "model", label)
        ax.plot(y, one[quantity].values, label=label, linewidth=1.5, **model_style(label))
        if label in banded and (ends := grid.band_of(one, quantity)):
            ax.fill_between(y, *ends, color=model_colour(label), alpha=0.16, linewidth=0)
    ax.margins(x=0)
    ax.update_datalim([(y[0], 0), (y[-1], 0)])
    ax.set_ylim(0, 1.02 if quantity == "survival" else 1.25 * grid.peak(at, curves, labels))
    if quantity == "density" and "point_mass" in at:
        _mark_heaps(ax, [grid.pick(at, "model", label)["point_mass"] for label in labels])
    shown = grid.varying(result) or grid.covariates_of(result)
    title = grid.describe_values(at[c.name] for c in shown)
    name_axes(ax, grid.name_of(at["y"]), grid.quantity_name(at, quantity), title)
    legend(ax)
    return ax


def _mark_heaps(ax: Axes, masses: list[xr.DataArray]) -> None:
    """A density leaves out what a model puts on exact values, so the largest few are named."""
    largest = np.fmax.reduce([own.values for own in masses])
    named: list[float] = []
    room = _LABEL_SHARE * np.ptp(ax.get_xlim())
    for j in [j for j in np.argsort(-largest)[:_MOST_HEAPS] if largest[j] >= 0.005]:
        value = float(masses[0]["point"][j])
        if any(abs(value - other) < room for other in named):
            continue
        named.append(value)
        ax.annotate(
            f"+{largest[j]:.0%} at {number(value)}",
            (value, 0.6),
            xycoords=ax.get_xaxis_transform(),
            xytext=(4, 0),
            textcoords="offset points",
            rotation=90,
            va="center",
            fontsize="x-small",
        )
        ax.vlines(value, 0, 0.7, "0.4", ":", transform=ax.get_xaxis_transform(), linewidth=0.8)


def _at(result: xr.Dataset, x: Any) -> xr.Dataset:
    """The result at the grid point nearest to `x`, or at the middle one."""
    if "x" not in result.dims:
        if x is not None:
            raise ValueError("The result has no x dimension. Leave x out.")
        return result
    if x is None:
        return result.isel(x=result.sizes["x"] // 2)
    changing = grid.varying(result)
    along = changing[0] if len(changing) == 1 else result["x"]
    values = along.values
    if along.attrs.get("categorical", 1):
        known = [str(value) for value in values]
        if x not in values.tolist():
            raise ValueError(f"The grid has no {grid.name_of(along)} {x!r}. {suggest(x, known)}")
        return result.isel(x=values.tolist().index(x))
    if np.ndim(x):
        raise ValueError(
            "A slice is at one value of x. Call slices once for each, with its own ax."
        )
    slack = np.ptp(values) / max(values.size - 1, 1)
    if not values.min() - slack <= x <= values.max() + slack:
        raise ValueError(
            f"{grid.name_of(along)} = {x} is outside the grid, {number(values.min())} to "
            f"{number(values.max())}. Give that value to compare as x."
        )
    return result.isel(x=int(np.abs(values - x).argmin()))
