"""Read a `compare` result the way a picture needs it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cdcompare.evaluation.quantities import QUANTITIES
from cdcompare.numerics.arrays import Floats
from cdcompare.plots.style import legend_below, name_axes, name_ticks, number
from cdcompare.plumbing.spelling import suggest

Names = str | Iterable[str] | None


def choose(result: xr.Dataset, dim: str, wanted: Names) -> list[str]:
    """The `wanted` labels along `dim`, checked, or all of them."""
    known = [str(label) for label in np.atleast_1d(result[dim])]
    chosen = known if wanted is None else [wanted] if isinstance(wanted, str) else list(wanted)
    for label in chosen:
        if label not in known:
            raise ValueError(f"The result has no {dim} {label!r}. {suggest(label, known)}")
    return chosen


def pick(result: xr.Dataset, dim: str, label: str) -> xr.Dataset:
    """The part for one label, even if the user has already selected it."""
    return result.sel({dim: label}) if dim in result.dims else result


def quantity_of(result: xr.Dataset, quantity: str) -> xr.DataArray:
    if quantity not in QUANTITIES:
        raise ValueError(f"There is no quantity {quantity!r}. {suggest(quantity, QUANTITIES)}")
    return result[quantity]


def name_of(coordinate: xr.DataArray) -> str:
    """The user's name for a coordinate."""
    return str(coordinate.attrs.get("long_name", coordinate.name))


def covariates_of(result: xr.Dataset) -> list[xr.DataArray]:
    return [
        coordinate for coordinate in result.coords.values() if "categorical" in coordinate.attrs
    ]


def describe_values(coordinates: Iterable[xr.DataArray], digits: int = 4) -> str:
    """The first value of each covariate, as in "age = 60, grade = II"."""
    return ", ".join(f"{name_of(c)} = {number(np.ravel(c)[0].item(), digits)}" for c in coordinates)


def varying(result: xr.Dataset) -> list[xr.DataArray]:
    """The covariates that change along x. The others are held fixed."""
    return [c for c in covariates_of(result) if np.unique(c).size > 1]


@dataclass(frozen=True)
class Across:
    """The horizontal axis of a plot against x: the one covariate that varies, or else profiles."""

    name: str
    positions: Floats
    categories: list[Any] | None

    @classmethod
    def of(cls, result: xr.Dataset) -> tuple[xr.Dataset, "Across"]:
        """The result in drawing order, and its axis."""
        if result.sizes.get("x", 0) < 2:
            raise ValueError("This plot needs at least two values of x. Use slices() instead.")
        changing = varying(result)
        along = changing[0] if len(changing) == 1 else result["x"]
        result = result.sortby("y")
        if along.attrs.get("categorical", 1) or along.size == 2:
            return result, cls(name_of(along), np.arange(along.size) * 1.0, along.values.tolist())
        positions, order = np.unique(along.values.astype(float), return_index=True)
        return result.isel(x=order), cls(name_of(along), positions, None)

    @property
    def edges(self) -> Floats:
        """The boundaries of the column around each position."""
        if self.categories is not None:
            return np.arange(self.positions.size + 1) - 0.5
        middles = (self.positions[1:] + self.positions[:-1]) / 2
        ends = 2 * self.positions[[0, -1]] - middles[[0, -1]]
        return np.concatenate([ends[:1], middles, ends[1:]])

    def frame(self, ax: Axes, result: xr.Dataset, title: str | None = None) -> None:
        """Finish an axis that has x across and y up: its labels, its limits and its legend."""
        name_axes(ax, self.name, name_of(result["y"]), title)
        ax.set_xlim(self.edges[0], self.edges[-1])
        ax.set_ylim(float(result["y"][0]), float(result["y"][-1]))
        lengths = [len(number(category)) for category in self.categories or ()]
        if crowded := len(lengths) * max(lengths, default=0) > 30:
            ax.tick_params("x", labelrotation=90, labelsize="small")
        if self.categories is not None:
            name_ticks(ax.xaxis, map(number, self.categories))
        legend_below(ax, extra_inches=0.07 * max(lengths) if crowded else 0)
