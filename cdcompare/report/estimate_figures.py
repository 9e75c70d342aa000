"""The part of the report that shows what the models estimate."""

from collections.abc import Iterator

from cdcompare.evaluation.comparison import compare
from cdcompare.plots.accessor import Plots
from cdcompare.plots.rows import MAX_MARKS
from cdcompare.report import typical
from cdcompare.report.analysis import Analysis
from cdcompare.report.canvas import MOST_PANELS, Picture, panels, picture, share_legend
from cdcompare.report.summary import listed


def pictures(analysis: Analysis) -> Iterator[Picture]:
    yield _slices(analysis)
    if analysis.data.covariates:
        yield _maps(analysis)
        yield from _quantiles(analysis)


def _slices(analysis: Analysis) -> Picture:
    data, featured, curves = analysis.data, analysis.featured, typical.curves(analysis)
    quantities = ["density", "survival", "hazard"] if analysis.timed else ["density", "survival"]
    profiles = typical.profiles(curves)
    count = len(profiles)
    if count == 1:
        figure, axes = panels(len(quantities), 3, 2.9)
    else:
        figure, axes = panels(len(quantities) * count, count, 2.3, sharex=True, sharey="row")
    for row, quantity in enumerate(quantities):
        tops, line = [], axes[row * count : (row + 1) * count]
        for ax, (name, one) in zip(line, profiles.items(), strict=True):
            # Several bands would hide each other.
            Plots(one).slices(quantity, bands=featured, ax=ax)
            tops.append(ax.get_ylim()[1])
            ax.title.set_text("" if row or count == 1 else name)
            if count > 1:
                ax.label_outer()
        line[0].set_ylim(0, max(tops))
    caption = f"Each model's {listed(quantities)} of {data.y_name}"
    if data.covariates:
        first = data.covariates[0]
        which = "typical" if first.levels is None else "the commonest"
        which = "the" if len(first.levels or ()) == count else which
        caption += f" at {which} values of {first.name}{typical.held(curves)}"
    kinds = set(curves["band_kind"].sel(model=featured, quantity=quantities).values.tolist())
    if kinds := kinds - {"none"}:
        caption += f"; the shade is the pointwise 95% band ({listed(sorted(kinds))}) of {featured}"
    return picture("Curves by model", share_legend(figure), f"{caption}.")


def _maps(analysis: Analysis) -> Picture:
    data, featured, plots = analysis.data, analysis.featured, Plots(analysis.estimates)
    has_regions = bool((analysis.estimates["survival"].sel(model=featured) < 0.5).any())
    figure, axes = panels(1 + has_regions, 2, 3.9)
    plots.heatmap(model=featured, data=data, ax=axes[0])
    marked = "the rows" if data.n <= MAX_MARKS else f"a random {MAX_MARKS:,} of the rows"
    caption = f"The density by {featured}{typical.held(analysis.estimates)}, under {marked}; "
    if not has_regions:
        caption += "too much of it lies beyond follow-up to draw highest-density regions."
    else:
        plots.regions(model=featured, ax=axes[1])
        caption += f"and the smallest ranges of {data.y_name} that hold 50% and 90% of it"
        caption += " within follow-up, blank where follow-up holds less." if data.censored else "."
    return picture("Density map", share_legend(figure), caption)


def _quantiles(analysis: Analysis) -> Iterator[Picture]:
    data, estimates = analysis.data, analysis.estimates
    lowest = estimates["survival"].sel(model=analysis.featured).min("y")
    # Follow-up may end before the median, so take the quantiles that most of the grid reaches.
    reached = [q for q in (0.01, 0.05, 0.1, 0.25, 0.5, 0.75) if (lowest < 1 - q).mean() >= 0.5]
    if not reached:
        return
    nearest_median = min(reached[-1], 0.5)
    if len(data.covariates) == 1:
        (only,) = data.covariates
        crowded = len(only.levels or ()) > MOST_PANELS
        shares, against = [nearest_median] if crowded else reached[-3:], only.name
        figure, axes = panels(len(shares), 3, 3.2, sharey=True)
        for ax, share in zip(axes, shares, strict=True):
            Plots(estimates).quantiles(share, data=data, ax=ax)
    else:
        shown, shares = data.covariates[:MOST_PANELS], [nearest_median]
        figure, axes = panels(len(shown), 2 if len(shown) == 4 else 3, 2.7, sharey=True)
        for ax, covariate in zip(axes, shown, strict=True):
            Plots(compare(data, analysis.fits, covariate.name)).quantiles(shares, ax=ax)
            ax.title.set_text("")
        which = (
            "each covariate" if shown == data.covariates else f"the first {len(shown)} covariates"
        )
        against = f"{which}, with the others at their median or commonest category"
    caption = (
        f"The value of {data.y_name} below which {listed([f'{q:.0%}' for q in shares])} of "
        f"outcomes fall, against {against}; a curve stops where the data cannot place it."
    )
    yield picture("Quantile curves", share_legend(figure), caption)
