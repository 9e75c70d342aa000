"""Each model's mean survival against Kaplan–Meier, in bands of x."""

from itertools import cycle
from typing import Any

import xarray as xr
from matplotlib.axes import Axes

from cdcompare.plots import grid
from cdcompare.plots.style import GREY, INK, axes, legend, model_style, name_axes, number

_LINE_POINTS = 11


def survival(checks: xr.Dataset, band: grid.Names, models: grid.Names, ax: Axes | None) -> Axes:
    bands = grid.choose(checks, "band", band)
    labels = grid.choose(checks, "model", models) if "model" in checks.coords else []
    ax, y, alone = axes(ax), checks["y"].values, len(bands) == 1
    for name, marker in zip(bands, cycle("os^Dv<>P"), strict=False):
        one = grid.pick(checks, "band", name)
        marks: dict[str, Any] = {} if alone else {"marker": marker, "markevery": 0.15, "ms": 4}
        for label in labels:
            curve = grid.pick(one, "model", label)["survival"].values
            ax.plot(y, curve, linewidth=1.3, label=label, **model_style(label), **marks)
        lower, upper = one["band_lower"].values, one["band_upper"].values
        ax.fill_between(y, lower, upper, step="post", color=GREY, alpha=0.22, linewidth=0)
        entry = "Kaplan–Meier" if alone else f"Kaplan–Meier, {name}"
        ax.step(y, one["band_kaplan_meier"], where="post", c=INK, lw=1, label=entry, **marks)
    ax.set(xlim=(y[0], y[-1]), ylim=(0, 1.02))
    name_axes(
        ax, grid.name_of(checks["y"]), "survival", bands[0] if alone and bands != ["all"] else None
    )
    _numbers_at_risk(ax, checks, bands)
    legend(ax)
    return ax


def _numbers_at_risk(ax: Axes, checks: xr.Dataset, bands: list[str]) -> None:
    """Under the axis label, a line of counts for each band, in step with the ticks."""
    times = checks["risk_time"].values
    ax.set_xticks(times, [number(time, 6) for time in times.tolist()])
    look: dict[str, Any] = {"textcoords": "offset points", "size": "small", "va": "top"}
    look |= {"annotation_clip": False, "parse_math": False}
    for line, name in enumerate(bands):
        drop = -2 - 2 * _LINE_POINTS * line
        heading = "at risk" if len(bands) == 1 else f"at risk, {name}"
        ax.annotate(
            heading, (0, 0), (0, drop), ("axes fraction", ax.xaxis.label), color=GREY, **look
        )
        counts = grid.pick(checks, "band", name)["risk_table"].values
        for time, count in zip(times, counts, strict=True):
            offset, place = (0, drop - _LINE_POINTS), ("data", ax.xaxis.label)
            ax.annotate(str(count), (time, 0), offset, place, ha="center", **look)
