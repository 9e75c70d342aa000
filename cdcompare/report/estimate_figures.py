"""The part of the report that shows what the models estimate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.accessor import Plots
from cdcompare.evaluation.comparison import compare
from cdcompare.evaluation.metadata import read_settings
from cdcompare.plots import grid
from cdcompare.plots.rows import MAX_MARKS
from cdcompare.plots.style import number
from cdcompare.report.analysis import Analysis
from cdcompare.report.canvas import Picture, panels, picture, share_legend
from cdcompare.report.summary import Table, listed, percent
from cdcompare.sample import Sample

MOST_PANELS = 12
_MOST_SLICES = 4


def typical_values(data: Sample) -> dict[str, Any] | None:
    """A low, a middle and a high value of the first covariate, or its commonest categories."""
    if not data.covariates:
        return None
    covariate, values = data.covariates[0], data.design[:, 0]
    distinct, counts = np.unique(values, return_counts=True)
    chosen = np.unique(np.quantile(values, [0.1, 0.5, 0.9], method="nearest"))
    if covariate.levels is not None or distinct.size <= _MOST_SLICES or chosen.size == 1:
        chosen = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_SLICES]])
    return {covariate.name: covariate.decode(chosen)}


def at_typical_values(analysis: Analysis) -> xr.Dataset:
    bands = read_settings(analysis.estimates)["bands"]
    return compare(analysis.data, analysis.fits, typical_values(analysis.data), **bands)


def quantile_table(analysis: Analysis, typical: xr.Dataset) -> Table:
    """The leading model's quantiles at each typical value."""
    fit, shares = analysis.fits[analysis.order[0]], [0.1, 0.25, 0.5, 0.75, 0.9]
    open_ended, rows = np.isfinite(fit.horizon), []
    for one in _profiles(typical):
        covariates = grid.covariates_of(one)
        x = {grid.name_of(c): c.item() for c in covariates} or None
        values = ["–" if np.isnan(q) else number(q) for q in fit.quantile(shares, x).tolist()]
        beyond = [percent(fit.mass_beyond(x))] if open_ended else []
        name = grid.describe_values(one[c.name] for c in grid.varying(typical))
        rows.append([name or "all rows", *values, *beyond])
    header = ["", "10%", "25%", "median", "75%", "90%"]
    return Table(header + ["beyond the horizon"] * bool(open_ended), rows)


def pictures(analysis: Analysis, typical: xr.Dataset) -> Iterator[Picture]:
    yield _slices(analysis, typical)
    if analysis.data.covariates:
        yield _maps(analysis)
        yield from _quantiles(analysis)


def _profiles(result: xr.Dataset) -> list[xr.Dataset]:
    return [result.isel(x=i) for i in range(result.sizes["x"])] if "x" in result.dims else [result]


def _slices(analysis: Analysis, typical: xr.Dataset) -> Picture:
    data = analysis.data
    timed = data.censored or data.entry is not None
    quantities = ["density", "survival", "hazard"] if timed else ["density", "survival"]
    kinds = typical["band_kind"].sel(quantity=quantities, model=analysis.order)
    # Several overlapping bands hide each other, so only the best model that has bands gets them.
    banded = kinds["model"].values[(kinds != "none").all("quantity").values][:1].tolist()
    count = typical.sizes.get("x", 1)
    if count == 1:
        figure, axes = panels(len(quantities), 3, 2.9)
    else:
        figure, axes = panels(len(quantities) * count, count, 2.3, sharex=True, sharey="row")
    for row, quantity in enumerate(quantities):
        tops, line = [], axes[row * count : (row + 1) * count]
        for ax, one in zip(line, _profiles(typical), strict=True):
            Plots(one).slices(quantity, bands=banded, ax=ax)
            tops.append(ax.get_ylim()[1])
            name = grid.describe_values(one[c.name] for c in grid.varying(typical))
            ax.title.set_text("" if row else name)
            if count > 1:
                ax.label_outer()
        line[0].set_ylim(0, max(tops))
    caption = f"Each model's {listed(quantities)} of {data.y_name}"
    if data.covariates:
        caption += f" at typical values of {data.covariates[0].name}{_held(typical)}"
    if banded:
        kind = listed(sorted(set(kinds.sel(model=banded[0]).values.tolist())))
        caption += f"; the shade is the pointwise 95% band ({kind}) of {banded[0]}"
    return picture("Curves by model", share_legend(figure), f"{caption}.")


def _maps(analysis: Analysis) -> Picture:
    data, best, plots = analysis.data, analysis.order[0], Plots(analysis.estimates)
    figure, (left, right) = panels(2, 2, 3.9)
    plots.heatmap(model=best, data=data, ax=left)
    plots.regions(model=best, ax=right)
    marked = "the rows" if data.n <= MAX_MARKS else f"a random {MAX_MARKS:,} of the rows"
    caption = (
        f"The density by {best}{_held(analysis.estimates)}, under {marked}; and the smallest ranges "
        f"of {data.y_name} that hold 50% and 90% of it, blank where the data cannot place so much."
    )
    if not right.collections:
        figure, (left,) = panels(1, 1, 3.9)
        plots.heatmap(model=best, data=data, ax=left)
        caption = (
            f"The density by {best}{_held(analysis.estimates)}, under {marked}; too much of it "
            "lies beyond follow-up to draw highest-density regions."
        )
    return picture("Density map", figure, caption)


def _quantiles(analysis: Analysis) -> Iterator[Picture]:
    data, estimates = analysis.data, analysis.estimates
    lowest = estimates["survival"].sel(model=analysis.order[0]).min("y")
    # Follow-up may end before the median, so take the quantiles that most of the grid reaches.
    reached = [q for q in (0.01, 0.05, 0.1, 0.25, 0.5, 0.75) if (lowest < 1 - q).mean() >= 0.5]
    if not reached:
        return
    if len(data.covariates) == 1:
        figure, (ax,) = panels(1, 1, 3.9)
        Plots(estimates).quantiles(shares := reached[-3:], data=data, ax=ax)
        against = data.covariates[0].name
    else:
        shown, shares = data.covariates[:MOST_PANELS], [min(reached[-1], 0.5)]
        figure, axes = panels(len(shown), 2 if len(shown) == 4 else 3, 2.7, sharey=True)
        for ax, covariate in zip(axes, shown, strict=True):
            Plots(compare(data, analysis.fits, covariate.name)).quantiles(shares, ax=ax)
        which = (
            "each covariate" if shown == data.covariates else f"the first {len(shown)} covariates"
        )
        against = f"{which}, with the others at their median or commonest category"
    caption = (
        f"The value of {data.y_name} below which {listed([f'{q:.0%}' for q in shares])} of outcomes "
        f"fall, against {against}; a curve stops where the data cannot place it."
    )
    yield picture("Quantile curves", share_legend(figure), caption)


def _held(result: xr.Dataset) -> str:
    changing = [covariate.name for covariate in grid.varying(result)]
    fixed = [
        covariate for covariate in grid.covariates_of(result) if covariate.name not in changing
    ]
    return f" (with {grid.describe_values(fixed)})" if fixed else ""
