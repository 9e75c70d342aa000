"""The calibration plot of the predicted risk at one time."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cdcompare.plots import grid
from cdcompare.plots.style import GREY, axes, legend, model_colour, name_axes, number


def risk_calibration(
    scores: xr.Dataset, time: float | None = None, models: grid.Names = None, ax: Axes | None = None
) -> Axes:
    """Draw observed against predicted risk, in groups of rows, at `time` or else the last one."""
    times = np.atleast_1d(scores["time"]).tolist()
    if time is not None and time not in times:
        raise ValueError(f"The result has no time {time!r}. Choose from {times}.")
    time = times[-1] if time is None else time
    at_time = scores.sel(time=time) if "time" in scores.dims else scores
    ax = axes(ax)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, label="calibrated")
    highest = 0.0
    for label in grid.choose(at_time, "model", models):
        one = grid.pick(at_time, "model", label)
        predicted, observed, error = (
            one[name].dropna("risk_group").to_numpy()
            for name in ("predicted_risk", "observed_risk", "observed_risk_se")
        )
        reach = np.minimum(2 * error, [observed, 1 - observed]).clip(0)
        look = {"color": model_colour(label), "markersize": 4, "elinewidth": 0.8}
        ax.errorbar(predicted, observed, reach, fmt="o", label=label, **look)  # type: ignore[arg-type]
        highest = np.concatenate([[highest], predicted, observed + reach[1]]).max()
    limits = 0, min(1.05 * highest, 1) or 1
    ax.set(xlim=limits, ylim=limits)
    title = f"risk of the event by {number(time)}"
    name_axes(ax, "predicted risk", "observed risk, ± 2 standard errors", title)
    legend(ax, loc="upper left")
    return ax
