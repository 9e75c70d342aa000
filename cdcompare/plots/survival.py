"""Each model's mean survival or incidence against the observed curve, in bands of x."""

from itertools import cycle
from typing import Any

import xarray as xr
from matplotlib.axes import Axes

from cdcompare.numerics.arrays import Floats
from cdcompare.plots import grid
from cdcompare.plots.style import GREY, INK, axes, legend, model_style, name_axes, number

_LINE_POINTS = 11


def survival(
    checks: xr.Dataset, band: grid.Names, models: grid.Names, cause: object, ax: Axes | None
) -> Axes:
    bands, checks = grid.choose(checks, "band", band), grid.for_cause(checks, cause)
    labels = grid.choose(checks, "model", models) if "model" in checks.coords else []
    ax, y, alone = axes(ax), checks["y"].values, len(bands) == 1
    for name, marker in zip(bands, cycle("os^Dv<>P"), strict=False):
        one = grid.pick(checks, "band", name)
        quantity, observed, lower, upper = observed_curve(one)
        marks: dict[str, Any] = {} if alone else {"marker": marker, "markevery": 0.15, "ms": 4}
        for label in labels:
            curve = grid.pick(one, "model", label)[quantity].values
            ax.plot(y, curve, linewidth=1.3, label=label, **model_style(label), **marks)
        ax.fill_between(y, lower, upper, step="post", color=GREY, alpha=0.22, linewidth=0)
        entry = observed_name(checks) + ("" if alone else f", {name}")
        ax.step(y, observed, where="post", c=INK, lw=1, label=entry, **marks)
    ax.set(xlim=(y[0], y[-1]), ylim=chance_limits(checks))
    title = bands[0] if alone and bands != ["all"] else None
    name_axes(ax, grid.name_of(checks["y"]), grid.quantity_name(checks, quantity), title)
    numbers_at_risk(ax, checks, bands, [INK] * len(bands))
    legend(ax)
    return ax


def observed_curve(one: xr.Dataset) -> tuple[str, Floats, Floats, Floats]:
    """What one band's curve is, its values and its two ends: an incidence if causes compete."""
    if "band_incidence" in one:
        ends = one["band_incidence_lower"].values, one["band_incidence_upper"].values
        return "incidence", one["band_incidence"].values, *ends
    ends = one["band_lower"].values, one["band_upper"].values
    return "survival", one["band_kaplan_meier"].values, *ends


def chance_limits(checks: xr.Dataset) -> tuple[float, float]:
    """From 0 to 1 or, where events are few, the part of that which holds every band."""
    if "band_incidence" in checks:
        return 0, min(1.1 * float(checks["band_incidence_upper"].fillna(0).max()), 1.02) or 1.02
    fallen = 1 - float(checks["band_lower"].fillna(checks["band_kaplan_meier"]).fillna(1).min())
    return (1 - 1.5 * fallen, 1 + fallen / 30) if 0 < fallen < 0.4 else (0, 1.02)


def observed_name(checks: xr.Dataset) -> str:
    """Whose estimate the observed curves are."""
    if "band_incidence" in checks:
        return "Aalen–Johansen"
    return "Kaplan–Meier" if "kaplan_meier_lifelines" in checks else "Turnbull"


def numbers_at_risk(ax: Axes, checks: xr.Dataset, bands: list[str], colours: list[str]) -> None:
    """Under the axis label, a line of counts for each band, in step with the ticks."""
    times = checks["risk_time"].values
    ax.set_xticks(times, [number(time, 6) for time in times.tolist()])
    look: dict[str, Any] = {"textcoords": "offset points", "size": "small", "va": "top"}
    look |= {"annotation_clip": False, "parse_math": False}
    for line, (name, colour) in enumerate(zip(bands, colours, strict=True)):
        drop = -2 - 2 * _LINE_POINTS * line
        heading = "at risk" if len(bands) == 1 else f"at risk, {name}"
        ax.annotate(
            heading, (0, 0), (0, drop), ("axes fraction", ax.xaxis.label), color=GREY, **look
        )
        counts = grid.pick(checks, "band", name)["risk_table"].values
        for time, count in zip(times, counts, strict=True):
            offset, place = (0, drop - _LINE_POINTS), ("data", ax.xaxis.label)
            ax.annotate(str(count), (time, 0), offset, place, ha="center", color=colour, **look)
