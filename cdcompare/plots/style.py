"""The look that all plots share."""

from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

INK = "#222222"
GREY = "#8a8a8a"
GROUP_COLOURS = ("#004488", "#BB5566", "#C99700", "#228833", "#6699CC", "#663333", "#555555")

_DASHED, _DOTTED, _DASH_DOT = (0, (4, 1.6)), (0, (1, 1.2)), (0, (5, 1.4, 1, 1.4))

# The colours are Okabe and Ito's, then Tol's. Dashes tell apart the curves that coincide.
_looks: dict[str, tuple[str, Any]] = {
    "projection": ("#0072B2", "-"),
    "spline_hazard": ("#D55E00", "-"),
    "nadaraya_watson": ("#CC79A7", _DASH_DOT),
    "eta1": ("#E69F00", _DOTTED),
    "eta2": ("#009E73", _DASHED),
    "eta1_hazard": ("#999933", _DOTTED),
    "eta2_hazard": ("#56B4E9", _DASHED),
    "cox": ("#332288", _DASH_DOT),
    "weibull_aft": ("#882255", _DASHED),
    "lognormal_aft": ("#117733", _DASH_DOT),
    "statsmodels_kde": ("#AA4499", _DOTTED),
    "truth": (INK, "-"),
}
_BUILT_IN = len(_looks)
# None of these is a built-in model's.
_SPARE_COLOURS = ("#708090", "#E7298A", "#8C510A", "#7FBC41", "#9970DB", "#00CED1", "#D7191C")
_SPARE_DASHES = ("-", (0, (2, 1)), (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1)))


def model_style(model: object) -> dict[str, Any]:
    """The `color` and `linestyle` of a model. A new label takes the next look, and keeps it."""
    if (label := str(model)) not in _looks:
        lap, turn = divmod(len(_looks) - _BUILT_IN, len(_SPARE_COLOURS))
        _looks[label] = _SPARE_COLOURS[turn], _SPARE_DASHES[lap % len(_SPARE_DASHES)]
    colour, dashes = _looks[label]
    return {"color": colour, "linestyle": dashes}


def model_colour(model: object) -> str:
    return str(model_style(model)["color"])


def number(value: object, digits: int = 4) -> str:
    """A value for a label: so many significant digits, but all of those before the point."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"


def axes(ax: Axes | None = None, **subplot: Any) -> Axes:
    """The given axis, or that of a new pyplot figure, without its top and right edges."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(6.4, 4.2), layout="constrained").add_subplot(**subplot)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def name_axes(ax: Axes, x: object = None, y: object = None, title: object = None) -> None:
    """Set the labels given. Here and below, text is shown as typed, never read as mathtext."""
    if x is not None:
        ax.set_xlabel(str(x), parse_math=False)
    if y is not None:
        ax.set_ylabel(str(y), parse_math=False)
    if title is not None:
        ax.set_title(str(title), parse_math=False, fontsize="medium")


def name_ticks(axis: Any, names: Iterable[object]) -> None:
    """Put the names at 0, 1, … on `ax.xaxis` or `ax.yaxis`."""
    labels = [str(name) for name in names]
    axis.set_ticks(range(len(labels)), labels, parse_math=False)


def legend(owner: Axes | Figure, **options: Any) -> None:
    """A legend of the labelled artists on an axis or a whole figure, each label once."""
    panels = owner.axes if isinstance(owner, Figure) else [owner]
    entries: dict[str, Any] = {}
    for panel in panels:
        artists: list[Any] = [*panel.lines, *panel.patches, *panel.collections, *panel.containers]
        for artist in artists:
            # Matplotlib hides any label that starts with an underscore, a user's own included.
            label = str(artist.get_label())
            if label in _looks or label[:1] not in ("", "_"):
                entries.setdefault(label, artist)
    if not entries:
        return
    look: dict[str, Any] = {"frameon": False, "fontsize": "small", "handlelength": 2.4}
    drawn = owner.legend(list(entries.values()), list(entries), **look | options)
    for text in (*drawn.get_texts(), drawn.get_title()):
        text.set_parse_math(False)


def legend_below(ax: Axes, extra_inches: float = 0) -> None:
    """A legend under the axis, for a picture that has no empty corner."""
    drop = ScaledTranslation(0, -0.42 - extra_inches, ax.figure.dpi_scale_trans)
    anchor = {"bbox_to_anchor": (0.5, 0), "bbox_transform": ax.transAxes + drop}
    legend(ax, loc="upper center", ncols=4, columnspacing=1.2, **anchor)
