"""The pictures that lead a report: the groups, the contrast, what matters, and each effect."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cdcompare.distribution.summaries import Summary
from cdcompare.evaluation.fitting import can_draw
from cdcompare.evaluation.grids import covariate_grid
from cdcompare.plots.accessor import Plots
from cdcompare.plots.style import axes, model_colour, name_axes, name_ticks, number
from cdcompare.plots.survival import observed_name
from cdcompare.report.analysis import Analysis
from cdcompare.report.canvas import MOST_PANELS, Picture, largest_bands, panels, picture
from cdcompare.report.words import chance_name

_MOST_OVERLAID, _MOST_CAUSES, _MOST_LEVELS = 6, 4, 12
_EFFECT_POINTS = 25


def _percent(share: float, _: int) -> str:
    return f"{round(100 * share, 6):zg}%".replace("-", "−")


def groups(analysis: Analysis) -> Picture:
    data, checks, featured = analysis.data, analysis.checks, analysis.featured
    bands, remark = largest_bands(checks, _MOST_OVERLAID)
    causes = data.causes[:_MOST_CAUSES] or [None]
    figure, line = panels(len(causes), 2, 3.4 + 0.3 * len(bands))
    for ax, cause in zip(line, causes, strict=True):
        Plots(checks).groups(band=bands, model=featured, cause=cause, ax=ax)
        ax.yaxis.set_major_formatter(_percent)
    method = observed_name(checks)
    caption = f"The {method} curve of each group{remark}"
    caption += "." if method == "Turnbull" else ", with its pointwise 95% band."
    if featured is not None:
        caption += f" The dashed line is what {featured} predicts for the same rows."
    if data.entry is not None:
        caption += " Curves start once enough rows have entered, and are conditional on that time."
    return picture("The groups", figure, caption)


def contrasts(analysis: Analysis) -> Picture:
    figure, line = panels(len(analysis.contrasts), 2, 2.9, sharey=True)
    for ax, found in zip(line, analysis.contrasts, strict=True):
        Plots(found.curve).contrast(ax=ax)
        ax.yaxis.set_major_formatter(_percent)
    caption = (
        f"The difference at each value of {analysis.data.y_name}, with its pointwise 95% band; "
        "where the band holds zero, the data allow that there is none."
    )
    return picture("The contrast", figure, caption)


def importance(analysis: Analysis) -> Iterator[Picture]:
    if (worth := analysis.importance) is not None:
        figure, (ax,) = panels(1, 1, 0.5 + 0.25 * min(worth.sizes["covariate"], 20))
        Plots(worth).importance(ax=ax)
        caption = (
            f"How much worse {analysis.featured} predicts rows that it was not fitted to, once a "
            "covariate is shuffled; where a bar reaches zero, there is no sign that it helps."
        )
        yield picture("Importance", figure, caption)


def effects(analysis: Analysis, label: str) -> Picture:
    """A chance at one time can be read wherever follow-up reaches it, and a median often cannot."""
    data, fit = analysis.data, analysis.fits[label]
    order = np.arange(len(data.covariates))
    if analysis.importance is not None:
        order = np.argsort(-analysis.importance["importance"].values.ravel(), kind="stable")
    quantity: Summary = "quantile"
    at, what = 0.5, f"median {data.y_name}"
    if analysis.timed:
        times = analysis.request.times
        at = float(times[-1 if analysis.request.named_times else times.size // 2])
        quantity = "incidence" if data.causes else "sf"
        what = f"{chance_name(data, True)} {number(at, 6)}"
    shown = order[:MOST_PANELS]
    figure, line = panels(shown.size, 2 if shown.size == 4 else 3, 2.5, sharey=True)
    for ax, j in zip(line, shown, strict=True):
        covariate, rows = data.covariates[j], covariate_grid(data, data.covariates[j].name)
        if covariate.levels is None:
            rows = rows[
                np.unique(np.linspace(0, len(rows) - 1, _EFFECT_POINTS).round().astype(int))
            ]
        else:
            counts = np.array([np.sum(data.design[:, j] == code) for code in rows[:, j]])
            rows = rows[np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])]
        x = data.decode(rows)
        ends: Any = np.full((2, len(rows)), np.nan)
        if can_draw(fit, analysis.bands["replicates"]):
            ends = fit.interval(quantity, at, x, **analysis.bands)
        values = getattr(fit, quantity)(at, x)
        discrete = covariate.levels is not None or len(rows) == 2
        _effect(axes(ax), covariate.decode(rows[:, j]), discrete, values, ends, model_colour(label))
        name_axes(ax, covariate.name, what if ax.get_subplotspec().is_first_col() else None)
    if analysis.timed:
        line[0].yaxis.set_major_formatter(_percent)
    caption = f"By {label}, with pointwise 95% bands" if np.isfinite(ends).any() else f"By {label}"
    if order.size > 1:
        caption += ", and the other covariates at their median or commonest category"
    caption += f"; only {shown.size} are drawn" * (shown.size < order.size)
    caption += ". A curve stops where the data cannot place it."
    return picture("Each effect", figure, caption)


def _effect(ax: Axes, x: Any, discrete: bool, values: Any, ends: Any, colour: str) -> None:
    if not discrete:
        ax.plot(x, values, color=colour, linewidth=1.5)
        ax.fill_between(x, *ends, color=colour, alpha=0.16, linewidth=0)
        return
    places, names = np.arange(len(x)), [number(level) for level in x.tolist()]
    ax.vlines(places, *ends, color=colour)
    ax.plot(places, values, "o", color=colour)
    name_ticks(ax.xaxis, (name if len(name) <= 20 else f"{name[:19]}…" for name in names))
    ax.set_xlim(-0.5, len(x) - 0.5)
    if len(names) * max(map(len, names)) > 30:
        ax.tick_params("x", labelrotation=90, labelsize="small")
