"""The data, marked over a plot of y against x."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cdcompare.data.sample import Sample
from cdcompare.data.schema import covariate_position
from cdcompare.evaluation.fitting import require_sample
from cdcompare.plots.grid import Across
from cdcompare.plots.style import INK

MAX_MARKS = 1500


def mark_rows(ax: Axes, data: Sample | None, across: Across, strength: float = 1.0) -> None:
    """A dot for each event, and a triangle pointing to later times for each censored row."""
    if data is None:
        return
    require_sample(data)
    j = covariate_position(data.covariates, across.name)
    rng = np.random.default_rng(0)
    rows = np.arange(data.n) if data.n <= MAX_MARKS else rng.choice(data.n, MAX_MARKS, False)
    x, y, event = data.design[rows, j], data.y[rows], data.event[rows]
    if across.categories is not None:
        place = {str(category): at for at, category in enumerate(across.categories)}
        x = np.array([place.get(str(level), np.nan) for level in data.covariates[j].decode(x)])
        x = x + rng.uniform(-0.3, 0.3, x.size)
    size = float(np.clip(200 / np.sqrt(rows.size), 5, 14))
    look: dict[str, Any] = {"alpha": 0.85 * strength, "rasterized": True, "zorder": 1.5}
    label = "event" if data.censored else None
    ax.scatter(x[event], y[event], size, INK, ec="white", lw=0.3, label=label, **look)
    if data.censored:
        x, y = x[~event], y[~event]
        ax.scatter(x, y, 1.3 * size, "white", marker="^", ec=INK, lw=0.5, label="censored", **look)
