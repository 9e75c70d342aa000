"""The two analyses of the demo, and one picture of both."""

from pathlib import Path

from cdcompare.evaluation.fitting import default_models
from cdcompare.io.datasets import breast_cancer, geyser
from cdcompare.plots.accessor import Plots
from cdcompare.plots.style import name_axes
from cdcompare.projection import AdaptiveProjection
from cdcompare.report.analysis import Analysis, Step, analyse
from cdcompare.report.canvas import house_style, panels


def analyse_geyser(step: Step) -> Analysis:
    """Section 5.2 of Brunel, Comte and Lacour (2007), with the default models beside it."""
    data = geyser()
    # The paper standardises y and bounds its density by 1. In minutes, that bound is 1/sd.
    published = AdaptiveProjection.published(
        "trigonometric", density_bound=1 / float(data.y.std(ddof=1))
    )
    models = {"published": published} | {name: name for name in default_models(data)}
    return analyse(data, models, step=step)


def analyse_cohort(step: Step) -> Analysis:
    return analyse(breast_cancer("pnodes"), step=step)


def draw_overview(eruptions: Analysis, cohort: Analysis, path: Path) -> None:
    with house_style():
        figure, (left, middle, right) = panels(3, 3, 2.9)
        Plots(eruptions.estimates).heatmap(model="projection", data=eruptions.data, ax=left)
        name_axes(left, title="Old Faithful: one mode becomes two")
        shown = ["published", "projection", "spline_hazard"]
        Plots(eruptions.estimates).slices(x=85, models=shown[::2], bands=shown[2], ax=middle)
        name_axes(middle, title="After an 85-minute wait")
        Plots(cohort.checks).survival(
            band=cohort.checks["band"].values[-1], models=shown[1:], ax=right
        )
        name_axes(right, title=f"Breast cancer, {right.get_title()}")
        figure.savefig(path, dpi=120)
