"""Where the response is likely to fall, against x: regions and quantile curves."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb

from cdcompare.data.sample import Sample
from cdcompare.distribution.regions import Cells, highest_density_intervals
from cdcompare.numerics.arrays import Floats
from cdcompare.plots import grid
from cdcompare.plots.rows import mark_rows
from cdcompare.plots.style import axes, model_colour, model_style


def regions(
    result: xr.Dataset,
    model: str | None,
    levels: float | Sequence[float],
    data: Sample | None,
    ax: Axes | None,
) -> Axes:
    label = grid.choose(result, "model", model)[0]
    one, across = grid.Across.of(grid.pick(result, "model", label))
    shares = _shares(levels, "levels")[::-1]
    y = one["y"].values
    density = np.nan_to_num(one["density"].transpose("x", "y").values)
    masses = np.nan_to_num(-np.diff(one["survival"].transpose("x", "y").values))
    gap = 0.0 if across.categories is None else 0.12
    lefts, widths = across.edges[:-1] + gap, np.diff(across.edges) - 2 * gap
    ax = axes(ax)
    for level, depth in zip(shares, np.linspace(0, 0.6, shares.size + 1)[1:], strict=True):
        regions = highest_density_intervals(
            _cells(y, density, masses), level, np.empty(0), masses[:, :0]
        )
        boxes = [
            [(left, low), (left + width, low), (left + width, high), (left, high)]
            for left, width, region in zip(lefts, widths, regions, strict=True)
            for low, high in region
        ]
        if boxes:
            tint = 1 - depth * (1 - np.array(to_rgb(model_colour(label))))
            name = f"{100 * level:g}% region"
            ax.add_collection(PolyCollection(boxes, color=tint, linewidth=0.3, label=name))
    mark_rows(ax, data, across)
    across.frame(ax, one, label)
    return ax


def _cells(y: Floats, density: Floats, masses: Floats) -> Cells:
    """A cell whose mass its ends do not show, as with a narrow peak or a heap, is level."""
    level = masses / np.maximum(np.diff(y), 1e-300)
    hidden = density[:, :-1] + density[:, 1:] < level
    left, right = (np.where(hidden, level, end) for end in (density[:, :-1], density[:, 1:]))
    return Cells(y[None], left, right, masses)


def quantiles(
    result: xr.Dataset,
    q: float | Sequence[float],
    models: grid.Names,
    data: Sample | None,
    ax: Axes | None,
) -> Axes:
    labels, shares = grid.choose(result, "model", models), _shares(q, "q")
    result, across = grid.Across.of(result)
    ax = axes(ax)
    for place, label in enumerate(labels):
        one = grid.pick(result, "model", label)
        look, x = model_style(label), across.positions
        if across.categories is not None:
            look |= {"linestyle": "none", "marker": "_", "markersize": 12, "markeredgewidth": 2.2}
            x = x + 0.7 * ((place + 0.5) / len(labels) - 0.5)
        for share in shares:
            curve = _quantile_curve(one, share)
            ax.plot(x, curve, label=label, linewidth=1.5, **look)
            known = np.flatnonzero(~np.isnan(curve))
            if place == 0 and shares.size > 1 and known.size:
                middle = known[known.size // 2]
                _tag(ax, f"{100 * share:g}%", x[middle], curve[middle])
    mark_rows(ax, data, across, strength=0.3)
    across.frame(ax, result, f"{100 * shares[0]:g}% quantile" if shares.size == 1 else None)
    return ax


def _quantile_curve(one: xr.Dataset, share: float) -> Floats:
    """For each x, where the cdf crosses `share`; NaN if it does not do so on the grid."""
    y, curve = one["y"].values, []
    for cdf in 1 - one["survival"].transpose("x", "y").values:
        known = ~np.isnan(cdf)
        curve.append(
            np.interp(share, cdf[known], y[known], np.nan, np.nan) if known.any() else np.nan
        )
    return np.array(curve)


def _tag(ax: Axes, text: str, x: float, y: float) -> None:
    backing = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.8}
    ax.annotate(
        text, (x, y), (-2, 5), textcoords="offset points", ha="right", size="small", bbox=backing
    )


def _shares(given: float | Sequence[float], name: str) -> Floats:
    shares = np.unique(np.asarray(given, dtype=float))
    if not ((shares > 0) & (shares < 1)).all():
        raise ValueError(f"{name} must lie strictly between 0 and 1, such as 0.9, not {given}.")
    return shares
