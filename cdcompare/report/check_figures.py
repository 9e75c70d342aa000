"""The part of the report that shows how far to trust each model."""

from collections.abc import Iterator

from cdcompare.plots import scores
from cdcompare.plots.accessor import Plots
from cdcompare.plots.survival import observed_name
from cdcompare.report.analysis import Analysis
from cdcompare.report.canvas import Picture, largest_bands, panels, picture, share_legend

_MOST_BANDS = 6


def held_out(analysis: Analysis) -> Iterator[Picture]:
    if (ranking := analysis.ranking) is None:
        return
    several = len(analysis.fits) > 1
    figure, axes = panels(1 + several, 2, 2.9)
    Plots(ranking.calibration).calibration(ax=axes[-1])
    axes[-1].title.set_text("")
    caption = (
        "share of held-out outcomes below each predicted quantile, less the share promised; a "
        "calibrated model stays inside the grey band 95 times in 100."
    )
    lead = "The"
    if several:
        scores.ranking(ranking.table, axes[0])
        lead = (
            "Left: how far each model is behind the best at predicting rows that it was not fitted "
            "to; where a bar reaches zero, the data cannot tell the two apart. Right: the"
        )
    yield picture("Held-out rows", share_legend(figure), f"{lead} {caption}")


def against_observed(analysis: Analysis) -> Picture:
    bands, remark = largest_bands(analysis.checks, _MOST_BANDS)
    figure, axes = panels(len(bands), 2 if len(bands) == 4 else 3, 3.2, sharey=True)
    for ax, band in zip(axes, bands, strict=True):
        Plots(analysis.checks).survival(band=band, ax=ax)
    caption = (
        f"Each model's mean curve beside that of {observed_name(analysis.checks)}{remark}; a sound "
        "model stays close to it. The checks look along the other covariates too."
    )
    return picture("Predicted and observed", share_legend(figure), caption)
