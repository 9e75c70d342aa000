"""The part of the report that shows the whole law of the response."""

from collections.abc import Iterator

import xarray as xr

from cdcompare.plots import grid
from cdcompare.plots.accessor import Plots
from cdcompare.plots.rows import MAX_MARKS
from cdcompare.report import typical
from cdcompare.report.analysis import Analysis
from cdcompare.report.canvas import Picture, panels, picture, share_legend
from cdcompare.report.words import listed


def densities(curves: xr.Dataset, label: str) -> Picture:
    figure, (ax,) = panels(1, 1, 3.2)
    Plots(curves).profiles("density", model=label, ax=ax)
    caption = (
        f"The density of {grid.name_of(curves['y'])} by {label}{typical.held(curves)}; any shade "
        "is a pointwise 95% band, and values with a chance of their own are left out."
    )
    return picture("The groups", figure, caption)


def slices(analysis: Analysis, curves: xr.Dataset) -> Picture:
    data, featured = analysis.data, analysis.featured
    quantities = ["density", "hazard"] if analysis.timed else ["density"]
    profiles = grid.profiles(curves)
    count = len(profiles)
    if count == 1:
        figure, axes = panels(len(quantities), 2, 2.9)
    else:
        figure, axes = panels(len(quantities) * count, count, 2.3, sharex=True, sharey="row")
    for row, quantity in enumerate(quantities):
        tops, line = [], axes[row * count : (row + 1) * count]
        for ax, (name, one) in zip(line, profiles.items(), strict=True):
            # Several bands would hide each other.
            Plots(one).slices(quantity, bands=featured or False, ax=ax)
            tops.append(ax.get_ylim()[1])
            ax.title.set_text("" if row or count == 1 else name)
            if count > 1:
                ax.label_outer()
        line[0].set_ylim(0, max(tops))
    caption = f"Each model's {listed(quantities)} of {data.y_name}"
    if data.covariates:
        caption += f" at typical values of {analysis.request.groups}{typical.held(curves)}"
    if featured is not None:
        kinds = set(curves["band_kind"].sel(model=featured, quantity=quantities).values.tolist())
        if kinds := kinds - {"none"}:
            kind = listed(sorted(kinds))
            caption += f"; the shade is the pointwise 95% band ({kind}) of {featured}"
    return picture("Curves by model", share_legend(figure), f"{caption}.")


def maps(analysis: Analysis, label: str) -> Iterator[Picture]:
    """Only with one covariate do the rows lie in the plane that the map shows."""
    data, plots = analysis.data, Plots(analysis.estimates)
    if len(data.covariates) != 1 or analysis.estimates.sizes["x"] < 2:
        return
    has_regions = bool((analysis.estimates["survival"].sel(model=label) < 0.5).any())
    figure, axes = panels(1 + has_regions, 2, 3.9)
    plots.heatmap(model=label, data=data, ax=axes[0])
    marked = "the rows" if data.n <= MAX_MARKS else f"a random {MAX_MARKS:,} of the rows"
    caption = f"The density by {label}, under {marked}; "
    if not has_regions:
        caption += "too much of it lies beyond follow-up to draw highest-density regions."
    else:
        plots.regions(model=label, ax=axes[1])
        caption += f"and the smallest ranges of {data.y_name} that hold 50% and 90% of it"
        caption += " within follow-up, blank where follow-up holds less." if data.censored else "."
    yield picture("Density map", share_legend(figure), caption)
