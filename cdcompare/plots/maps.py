"""One model's estimate over the whole (x, y) plane."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from cdcompare.data.sample import Sample
from cdcompare.plots import grid
from cdcompare.plots.rows import mark_rows
from cdcompare.plots.style import axes, name_axes, name_ticks

# It starts short of white, so that zero is not mistaken for blank.
SHADES = ListedColormap(colormaps["YlGnBu"](np.linspace(0.06, 0.88, 256)))


def heatmap(
    result: xr.Dataset, model: str | None, quantity: str, data: Sample | None, ax: Axes | None
) -> Axes:
    label = grid.choose(result, "model", model)[0]
    one, across = grid.Across.of(grid.pick(result, "model", label))
    values = np.ma.masked_invalid(grid.quantity_of(one, quantity).transpose("y", "x").values)
    y = one["y"].values
    # A spike would otherwise leave everything else in one shade.
    peak = float(values.filled(0).max())
    top = min(peak, 1.5 * float(np.quantile(values.filled(0), 0.98))) or peak or 1.0
    ax = axes(ax)
    y_edges = np.concatenate([y[:1], (y[1:] + y[:-1]) / 2, y[-1:]])
    mesh = ax.pcolormesh(
        across.edges, y_edges, values, cmap=SHADES, vmin=0, vmax=top, rasterized=True
    )
    bar = ax.figure.colorbar(mesh, ax=ax, extend="max" if peak > top else "neither", pad=0.02)
    bar.set_label(grid.quantity_name(one, quantity), parse_math=False)
    bar.outline.set_visible(False)
    mark_rows(ax, data, across)
    across.frame(ax, one, label)
    return ax


def surface(result: xr.Dataset, model: str | None, quantity: str, ax: Any) -> Any:
    label = grid.choose(result, "model", model)[0]
    one, across = grid.Across.of(grid.pick(result, "model", label))
    values = grid.quantity_of(one, quantity).transpose("y", "x").values
    ax = axes(ax, projection="3d")
    if ax.name != "3d":
        raise ValueError("A surface needs a 3-D axis. Make it with add_subplot(projection='3d').")
    y = one["y"].values
    if across.categories is None:
        ax.plot_surface(*np.meshgrid(across.positions, y), values, cmap=SHADES, rcount=100)
    else:
        # Nothing lies between two categories, so each is a curve of its own.
        for position, curve in zip(across.positions, values.T, strict=True):
            ax.plot(np.full(y.size, position), y, curve, color=SHADES(0.8))
        name_ticks(ax.xaxis, across.categories)
    name_axes(ax, across.name, grid.name_of(one["y"]), label)
    ax.set_zlabel(grid.quantity_name(one, quantity), parse_math=False)
    ax.view_init(elev=32, azim=-22)
    ax.set_box_aspect(None, zoom=0.9)
    return ax
