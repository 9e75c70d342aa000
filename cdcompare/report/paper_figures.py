"""The figures of Brunel, Comte and Lacour (2007) and of Patil, Wells and Marron (1994)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cdcompare.data.sample import Sample
from cdcompare.evaluation.registry import estimator
from cdcompare.io.datasets import geyser
from cdcompare.numerics.arrays import Floats
from cdcompare.plots.style import GREY, INK, axes, legend, model_colour, model_style, name_axes
from cdcompare.projection import AdaptiveProjection
from cdcompare.report.paper_tables import paper_estimator
from cdcompare.simulation.catalogue import scenario
from cdcompare.simulation.replicates import replicate_sample

_GEYSER_AXES = "waiting time, standardised", "duration, standardised"


def _simulated(example: int, basis: str, cuts: tuple[float, float], seed: int) -> Figure:
    """Figures 1 and 2: the estimate and the truth as surfaces, and at two values of x."""
    truth = scenario(f"example{example}")
    fit = paper_estimator(example, basis).fit(replicate_sample(truth, 2000, 0, seed))
    x, y = _grid(fit)
    figure = Figure(figsize=(9, 7.5), layout="constrained")
    figure.suptitle(f"Example {example}, n = 2000, uncensored")
    titles = f"{basis} estimate, dimensions {fit.dimensions}", "truth"
    surfaces = fit.raw(y, x[:, None]), truth.pdf(y, x[:, None])
    for j, (title, surface) in enumerate(zip(titles, surfaces, strict=True)):
        ax = figure.add_subplot(2, 2, j + 1, projection="3d")
        _surface(ax, x, y, surface, (np.min(surfaces), np.max(surfaces)))
        name_axes(ax, "x", "y", title)
    for j, cut in enumerate(cuts):
        ax = axes(figure.add_subplot(2, 2, j + 3))
        ax.plot(y, truth.pdf(y, cut), label="truth", **model_style("truth"))
        ax.plot(
            y, fit.raw(y, cut), label="estimate", color=model_colour("projection"), linestyle="-."
        )
        name_axes(ax, "y", "density", f"x = {cut}")
        legend(ax)
    return figure


def _geyser_fit() -> Any:
    data = geyser()
    x, y = ((values - values.mean()) / values.std(ddof=1) for values in (data.x, data.y))
    return AdaptiveProjection.published("trigonometric", density_bound=1).fit(Sample(x=x, y=y))


def _geyser_slices(_: int) -> Figure:
    """Figure 3: the data, and three cuts through the estimate."""
    fit, style = _geyser_fit(), model_style("projection")
    x, y = _grid(fit)
    figure = Figure(figsize=(9, 7), layout="constrained")
    figure.suptitle(f"Old Faithful, trigonometric estimate, dimensions {fit.dimensions}")
    data, across, *along = (axes(figure.add_subplot(2, 2, j + 1)) for j in range(4))
    data.plot(fit.data.x, fit.data.y, ".", color=INK, markersize=4)
    name_axes(data, *_GEYSER_AXES, f"{fit.data.n} eruptions")
    data.axhline(-1.31, color=GREY, linewidth=0.8)
    across.plot(x, fit.raw(-1.31, x), **style)
    name_axes(across, _GEYSER_AXES[0], "density", "y = −1.31")
    for ax, cut in zip(along, (-1.92, 1.39), strict=True):
        data.axvline(cut, color=GREY, linewidth=0.8)
        ax.plot(y, fit.raw(y, cut), **style)
        name_axes(ax, _GEYSER_AXES[1], "density", f"x = {cut}".replace("-", "−"))
    return figure


def _geyser_surface(_: int) -> Figure:
    """Figure 4."""
    fit = _geyser_fit()
    x, y = _grid(fit)
    figure = Figure(figsize=(7, 5.5), layout="constrained")
    ax, surface = figure.add_subplot(projection="3d"), fit.raw(y, x[:, None])
    _surface(ax, x, y, surface, (surface.min(), surface.max()))
    name_axes(ax, *_GEYSER_AXES, "Old Faithful, trigonometric estimate")
    return figure


def _effective_kernels(_: int) -> Figure:
    """Figure 1 of Patil, Wells and Marron: the hazard's kernels at the first two of three rows."""
    data, y = Sample(y=[1.0, 1.6, 2.6]), np.linspace(0, 2.8, 1401)
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    ax = axes(figure.add_subplot())
    for name, label in {"eta1": "η₁", "eta2": "η₂"}.items():
        method: Any = estimator(
            f"{name}_hazard", bandwidth=0.38, kernel="epanechnikov", boundary=None
        )
        for kernel in method.effective_kernels(data, y)[:2]:
            ax.plot(y, np.where(kernel > 0, kernel, np.nan), label=label, **model_style(name))
    for time in data.y:
        ax.axvline(time, color=GREY, linewidth=0.8)
    ax.set_xticks(data.y, ["X₁", "X₂", "X₃"])
    ax.set_ylim(bottom=0)
    name_axes(ax, "time", "effective kernel", "Effective kernels at X₁ and X₂")
    legend(ax, loc="upper left")
    return figure


def _grid(fit: Any) -> list[Floats]:
    return [np.linspace(low, high, 400) for low, high in (fit.support.x, fit.support.y)]


def _surface(ax: Any, x: Floats, y: Floats, values: Floats, limits: tuple[float, float]) -> None:
    grid = np.meshgrid(x, y, indexing="ij")
    low, high = limits
    ax.plot_surface(*grid, values, cmap="viridis", vmin=low, vmax=high, rcount=50, ccount=80)
    ax.set_zlim(limits)
    ax.locator_params(nbins=5)
    ax.view_init(35, -25)
    ax.set_box_aspect(None, zoom=0.92)


# Each takes the seed, which only the simulated ones use.
FIGURES: dict[str, Callable[[int], Figure]] = {
    "bcl-figure1.png": lambda seed: _simulated(2, "trigonometric", (0.15, 0.9), seed),
    "bcl-figure2.png": lambda seed: _simulated(4, "histogram", (0.1, 0.82), seed),
    "bcl-figure3.png": _geyser_slices,
    "bcl-figure4.png": _geyser_surface,
    "pwm-figure1.png": _effective_kernels,
}
