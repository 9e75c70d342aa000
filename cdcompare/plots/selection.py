"""The projection's criterion over the dimensions that it searched."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from cdcompare.plots import grid
from cdcompare.plots.maps import SHADES
from cdcompare.plots.style import INK, axes, legend_below, name_axes


def selection(table: xr.Dataset, frame: str | None, ax: Axes | None) -> Axes:
    title = None
    if "frame" in table.dims:
        heaviest = str(table["weight"].sum(["dimension_x", "dimension_y"]).to_series().idxmax())
        (frame,) = grid.choose(table, "frame", frame or heaviest)
        table = table.sel(frame=frame)
        title = f"frame: {frame} (weight {float(table['weight'].sum()):.2f})"
    elif frame is not None:
        raise ValueError("This table has no frames. Leave frame out.")
    criterion = np.ma.masked_invalid(table["criterion"].transpose("dimension_y", "dimension_x"))
    excess = criterion - criterion.min()
    ax = axes(ax)
    rows, columns = (np.arange(size + 1) - 0.5 for size in excess.shape)
    # The square root spreads the shades near the minimum, where the choice is made.
    norm = PowerNorm(0.5, 0)
    mesh = ax.pcolormesh(columns, rows, excess, cmap=SHADES.reversed(), norm=norm, rasterized=True)
    bar = ax.figure.colorbar(mesh, ax=ax, label="criterion above its minimum", pad=0.02)
    bar.outline.set_visible(False)
    row, column = np.unravel_index(excess.argmin(), excess.shape)
    ax.plot(column, row, "*", markersize=14, color="white", mec=INK, label="minimum")
    for axis, dim in ((ax.xaxis, "dimension_x"), (ax.yaxis, "dimension_y")):
        sizes = table[dim].values
        places = range(0, sizes.size, -(-sizes.size // 12))
        axis.set_ticks(places, [str(sizes[place]) for place in places])
    name_axes(ax, "dimension in x", "dimension in y", title)
    legend_below(ax)
    return ax
