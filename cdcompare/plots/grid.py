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

_TAIL = 0.1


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
    known = [name for name in (*QUANTITIES, "incidence") if name in result]
    if quantity not in known:
        raise ValueError(f"The result has no quantity {quantity!r}. {suggest(quantity, known)}")
    return for_cause(result, None)[quantity]


def for_cause(result: xr.Dataset, cause: object) -> xr.Dataset:
    """The part for one cause, by default the event. Without competing causes, all of it."""
    if "cause" not in result.dims:
        if cause is not None and str(cause) != str(
            result.coords.get("cause", xr.DataArray()).item()
        ):
            raise ValueError(f"The result has no competing cause {cause!r}. Leave cause out.")
        return result
    wanted = choose(result, "cause", None if cause is None else str(cause))[0]
    return result.isel(cause=choose(result, "cause", None).index(wanted))


def quantity_name(result: xr.Dataset, quantity: str) -> str:
    """An axis label. With competing causes, it says which of them the curve counts."""
    if "incidence" not in result and "band_incidence" not in result:
        return quantity
    if quantity == "incidence":
        cause = np.ravel(result["cause"])[0].item()
        return f"incidence of {cause if isinstance(cause, str) else f'cause {cause}'}"
    return "event-free survival" if quantity == "survival" else f"{quantity}, any cause"


def band_of(one: xr.Dataset, quantity: str) -> tuple[Floats, Floats] | None:
    """The lower and upper ends of a quantity's band, or None if there are no bands."""
    if "lower" not in one:
        return None
    if quantity == "incidence":
        return one["incidence_lower"].values, one["incidence_upper"].values
    return one["lower"].sel(quantity=quantity).values, one["upper"].sel(quantity=quantity).values


def peak(at: xr.Dataset, curves: xr.DataArray, labels: list[str]) -> float:
    """The highest value, less spikes at the ends of the grid and a hazard's noisy tail."""
    y, drawn = at["y"], curves.where(at["model"].isin(labels), 0).fillna(0)
    margin = (y.max() - y.min()) / 1000
    steady = (y > y.min() + margin) & (y < y.max() - margin)
    if curves.name == "hazard":
        steady = steady & (at["survival"] > _TAIL) & (y < y.quantile(1 - _TAIL))
    return float(drawn.where(steady, 0).max()) or float(drawn.max()) or 1.0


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


def profiles(result: xr.Dataset) -> dict[str, xr.Dataset]:
    """The result at each x, by a name such as "age = 60"."""
    if "x" not in result.dims:
        return {"all rows": result}
    changing = [covariate.name for covariate in varying(result)]
    parts = [result.isel(x=i) for i in range(result.sizes["x"])]
    for digits in range(4, 18):
        named = {describe_values((p[name] for name in changing), digits): p for p in parts}
        if len(named) == len(parts):
            break
    return named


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
