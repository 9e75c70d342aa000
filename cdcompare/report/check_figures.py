"""The part of the report that shows how far to trust each model."""

from collections.abc import Iterator

import xarray as xr

from cdcompare.plots import scores
from cdcompare.plots.accessor import Plots
from cdcompare.plots.style import name_axes
from cdcompare.report.analysis import Analysis, Ranking
from cdcompare.report.canvas import MOST_PANELS, Picture, panels, picture, share_legend
from cdcompare.report.summary import Table


def ranking_pictures(analysis: Analysis) -> Iterator[Picture]:
    if analysis.ranking is not None and len(analysis.fits) > 1:
        figure, (ax,) = panels(1, 1, 0.4 + 0.27 * len(analysis.fits))
        scores.ranking(analysis.ranking.table, ax)
        caption = (
            "How far each model is behind the best at predicting rows that it was not fitted to; "
            "where a bar reaches zero, the data cannot tell the two apart."
        )
        yield picture("Ranking", figure, caption)


def check_pictures(analysis: Analysis) -> Iterator[Picture]:
    bands, remark = _largest_bands(analysis.checks)
    figure, axes = panels(len(bands), 2 if len(bands) == 4 else 3, 3.2, sharey=True)
    for ax, band in zip(axes, bands, strict=True):
        Plots(analysis.checks).survival(band=band, ax=ax)
    caption = (
        f"Each model's mean survival beside lifelines' Kaplan–Meier curve{remark}; a sound model "
        "stays in or near the grey 95% band."
    )
    if analysis.data.entry is not None:
        caption += " Curves start once enough rows have entered, and are conditional on that time."
    yield picture("Survival against Kaplan–Meier", share_legend(figure), caption)
    if analysis.ranking is not None:
        bands, remark = _largest_bands(analysis.ranking.calibration)
        figure, axes = panels(len(bands), 4 if len(bands) % 3 else 3, 2.4, sharey=len(bands) <= 4)
        for ax, band in zip(axes, bands, strict=True):
            Plots(analysis.ranking.calibration).calibration(band=band, ax=ax)
        caption = (
            "The share of held-out outcomes below each predicted quantile, less the share "
            f"promised{remark}; a calibrated model stays inside the grey band 95 times in 100."
        )
        yield picture("Calibration", share_legend(figure), caption)


def selection_pictures(analysis: Analysis) -> Iterator[Picture]:
    tables = {label: getattr(fit, "selection", None) for label, fit in analysis.fits.items()}
    drawn = {label: table for label, table in tables.items() if isinstance(table, xr.Dataset)}
    if drawn:
        figure, axes = panels(len(drawn), 2, 3.3)
        for ax, (label, table) in zip(axes, drawn.items(), strict=True):
            Plots(table).selection(ax=ax)
            if covariates := analysis.data.covariates:
                name_axes(ax, f"dimension in {covariates[0].name}")
            name_axes(ax, y=f"dimension in {analysis.data.y_name}")
            ax.title.set_text(", ".join(filter(None, [label, ax.get_title()])))
        caption = (
            "The penalised contrast of each size of projection; darker is better, and a wide dark "
            "area means that the choice matters little."
        )
        if any("frame" in table.dims for table in drawn.values()):
            caption += " The frame may already carry the effect of x, and leave little to add."
        yield picture("Selection landscape", share_legend(figure), caption)


def score_table(ranking: Ranking) -> Table:
    """The held-out measures other than the log score."""
    means = ranking.scores[["brier", "contrast"]].mean("obs")
    p = ranking.calibration["d_calibration_p"].sel(band="all")
    rows = []
    for label in ranking.table.index:
        one, p_value = means.sel(model=label), float(p.sel(model=label))
        losses = [f"{float(one[name]):.4f}" for name in ("brier", "contrast")]
        rows.append([label, *losses, "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"])
    return Table(["model", "Brier score", "contrast", "D-calibration p"], rows)


def _largest_bands(result: xr.Dataset) -> tuple[list[str], str]:
    """The bands to draw, in their own order, and words for the caption if some are left out."""
    rows = result["rows"].to_series()
    kept = rows.index[rows.index.isin(rows.nlargest(MOST_PANELS).index)].tolist()
    return kept, "" if len(kept) == len(rows) else f", in the {len(kept)} largest groups only"
