"""Figures of several panels, and their passage into a page."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import xarray as xr
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from cdcompare.plots.style import legend

MOST_PANELS = 12
_WIDTH_INCHES = 10.0
_LETTERS_PER_INCH = 13
_LOOK = {
    "font.size": 9.5,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.05,
    "axes.edgecolor": "#777777",
    "axes.formatter.useoffset": False,
    # A fixed height spares each title a search for room above the ticks.
    "axes.titley": 1.0,
    # Text stays text, so that the browser finds a font for any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "cdcompare",
}


class Picture(NamedTuple):
    """A figure as a data URI, with its name and the sentence that explains it."""

    name: str
    caption: str
    uri: str


@contextmanager
def house_style() -> Iterator[None]:
    """Draw in the same way whatever the user's own matplotlib settings."""
    with style.context(_LOOK, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(count: int, columns: int, height: float, **sharing: Any) -> tuple[Figure, list[Any]]:
    """A figure of `count` axes in rows of `height` inches."""
    columns = min(columns, count)
    rows = -(-count // columns)
    width = _WIDTH_INCHES if columns > 1 else 0.68 * _WIDTH_INCHES
    figure = Figure((width, rows * height + 0.3), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def share_legend(figure: Figure) -> Figure:
    """Replace the panels' legends with one above them all, and name a shared axis once a row."""
    for ax in figure.axes:
        if own := ax.get_legend():
            own.remove()
        place = ax.get_subplotspec()
        if place and not place.is_first_col() and ax.get_shared_y_axes().joined(ax, figure.axes[0]):
            ax.set_ylabel("")
    legend(figure, loc="outside upper center", ncols=7 if figure.get_figwidth() > 8 else 4)
    return figure


def largest_bands(result: xr.Dataset, most: int) -> tuple[list[str], str]:
    """The bands to draw, in their own order, and words for the caption if some are left out."""
    rows = result["rows"].to_series()
    kept = rows.index[rows.index.isin(rows.nlargest(most).index)].tolist()
    return kept, "" if len(kept) == len(rows) else f", in the {len(kept)} largest groups only"


def picture(name: str, figure: Figure, caption: str) -> Picture:
    _wrap_labels(figure)
    # Laid out here, since saving would draw the whole figure once more for it.
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg", dpi=150, metadata=dict.fromkeys(["Date", "Creator"]))
    encoded = base64.b64encode(drawing.getvalue()).decode()
    return Picture(name, caption, f"data:image/svg+xml;base64,{encoded}")


def _wrap_labels(figure: Figure) -> None:
    """Break long column names into lines as wide as their panel."""
    for ax in figure.axes:
        if place := ax.get_subplotspec():
            rows, columns, *_ = place.get_geometry()
            width, height = figure.get_figwidth() / columns, figure.get_figheight() / rows
            for text, room in (ax.title, width), (ax.xaxis.label, width), (ax.yaxis.label, height):
                letters = int(_LETTERS_PER_INCH * (room - 0.5))
                text.set_text(textwrap.fill(text.get_text(), letters, break_on_hyphens=False))
