"""The contrasts of a report, in a table and in a sentence."""

import numpy as np
import xarray as xr

from cdcompare.numerics.arrays import Floats
from cdcompare.plots.style import number
from cdcompare.report.analysis import Analysis
from cdcompare.report.request import Contrasts
from cdcompare.report.words import UNKNOWN, Table, chance, chance_name, decimals, with_interval

CAUTION = (
    "This is a causal effect only by design: if {name} was randomised, or if the other covariates "
    "hold everything that confounds it."
)


def table(analysis: Analysis, found: Contrasts) -> Table:
    data, request, timed = analysis.data, analysis.request, analysis.timed
    rows = []
    for time in request.times if timed or request.named_times else ():
        one, what = found.curve.sel(at=time), f"{chance_name(data, timed)} {number(time, 6)}"
        points = with_interval(100 * _effect(one), "+z.1f", " points")
        rows.append([what, *map(chance, _values(one)), points])
    names, style = ("median", "mean"), f"z,.{decimals(data)}f"
    if timed:
        time_to = "event-free time" if data.causes else "time"
        names = f"median {time_to}", f"mean {time_to} up to {number(request.times[-1], 6)}"
    for name, one in zip(names, (found.median, found.mean), strict=True):
        values = (with_interval(value, style) for value in _values(one))
        rows.append([name, *values, with_interval(_effect(one), f"+{style}")])
    caption = (
        f"By {analysis.featured}, with every row given each value of {request.groups} in turn, and "
        "its effect not shrunk."
    )
    if found.curve["lower"].count():
        caption += " In brackets is the 95% interval."
    if any(UNKNOWN in row for row in rows):
        caption += " A dash marks what the follow-up of some of the rows does not reach."
    groups = [f"{request.groups} = {number(v)}" for v in found.curve["between"].values.tolist()]
    return Table(["", *groups, "difference"], rows, caption)


def sentences(analysis: Analysis) -> list[str]:
    """For each contrast, its answer at the latest time that has one, or else for the mean."""
    found = []
    for contrasts in analysis.contrasts:
        (_, first, second, _), rows, _ = table(analysis, contrasts)
        rows = rows[:-2] or rows[-2:]
        if known := [row for row in rows if UNKNOWN not in row]:
            what, before, after, difference = known[-1]
            before, after = (cell.partition(" (")[0] for cell in (before, after))
            found.append(
                f"With {second} against {first}, {what}: {after} against {before}, a difference "
                f"of {difference}."
            )
    return found


def _effect(one: xr.Dataset) -> Floats:
    return np.array([one[name].item() for name in ("estimate", "lower", "upper")])


def _values(one: xr.Dataset) -> Floats:
    return np.column_stack([one[f"value{end}"] for end in ("", "_lower", "_upper")])
