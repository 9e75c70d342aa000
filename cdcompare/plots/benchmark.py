"""The critical-difference plot of a benchmark (Demšar, 2006)."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cdcompare.evaluation.mean_ranks import as_summary
from cdcompare.evaluation.metadata import read_settings
from cdcompare.numerics.arrays import Floats
from cdcompare.plots.style import GREY, INK, axes, model_colour, name_axes, name_ticks


def critical_difference(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Each model's mean rank, with bars that join the models which the data sets cannot tell apart.

    Parameters
    ----------
    result
        The result of `benchmark`, or its summary.
    ax
        The axis to draw on. By default, that of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    summary, ax = as_summary(result), axes(ax)
    ordered = summary["mean_rank"].sortby(summary["mean_rank"])
    ranks, models = ordered.to_numpy(), ordered["model"].to_numpy()
    critical, p = summary["critical_difference"].item(), summary["friedman_p"].item()
    # Pairs are compared only if the models differ at all.
    differ = p < 1 - read_settings(summary)["level"]
    groups = _alike(ranks, critical if differ else np.inf)
    for place, (model, rank) in enumerate(zip(models, ranks, strict=True)):
        ax.plot([rank, rank], [place, len(ranks) + len(groups) / 2], color=GREY, linewidth=0.6)
        ax.plot(rank, place, "o", color=model_colour(model))
        ax.annotate(f"{rank:.2f}", (rank, place), (6, -3), textcoords="offset points", size="small")
    for j, (first, last) in enumerate(groups):
        height = len(ranks) - 0.2 + j / 2
        ax.plot(ranks[[first, last]], [height] * 2, color=INK, linewidth=3, solid_capstyle="round")
    name_ticks(ax.yaxis, models)
    ax.set_xticks(range(1, len(ranks) + 1, 1 + len(ranks) // 16))
    ax.set_xlim(0.8, len(ranks) + 0.4)
    ax.set_ylim(len(ranks) + len(groups) / 2, -0.6)
    test = f"Friedman p = {p:.2g}, critical difference {critical:.2f}" if len(ranks) > 1 else None
    measure = f"mean rank over {summary['datasets'].item()} data sets (1 is best)"
    name_axes(ax, f"{measure}\nA bar joins models that are not clearly different.", title=test)
    return ax


def _alike(ranks: Floats, critical: float) -> list[tuple[int, int]]:
    """The first and last of each longest run of sorted ranks within the critical difference."""
    lasts = np.searchsorted(ranks, ranks + critical, "right") - 1
    longest = np.diff(lasts, prepend=-1) > 0
    return [(j, int(last)) for j, last in enumerate(lasts) if longest[j] and last > j]
