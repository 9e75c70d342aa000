"""The values of x and y at which fits are set side by side."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.columns import paired_by_label, read_column
from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.data.schema import covariate_position, holds_covariates, query_table, split_query
from cdcompare.evaluation.metadata import storable_labels, storable_name
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import MAX_GRID_CELLS, refuse_above

X_POINTS = 50
Y_POINTS = 200
_FEW_VALUES = 12


def response_grid(sample: Sample, y: Any = None) -> Floats:
    """The given values of y, checked, or else an even grid over the bulk of the response."""
    if y is not None:
        return finite_values(sample, y, "y")
    low, high = _central_range(sample.y[sample.event], sample.y, *sample.bulk)
    if low == high:
        raise ValueError(f"{sample.y_name!r} is constant, so it has no density to estimate.")
    margin = (high - low) / 10
    earliest = sample.earliest
    if sample.y.min() < sample.bulk[0]:
        earliest = max(earliest, sample.bulk[0])
    start = earliest if low - earliest <= 3 * margin else low - margin
    latest = sample.bulk[1] if sample.censored else sample.horizon
    return np.linspace(start, min(high + margin, latest), Y_POINTS)


def round_values(low: float, high: float, most: int = 7) -> Floats:
    """The multiples of 1, 2 or 5 times a power of ten in [low, high]: as many as `most` allows."""
    power = int(np.floor(np.log10((high - low) / most)))
    for factor in (1, 2, 5, 10, 20):
        step = factor * 10.0**power
        multiples = np.arange(np.ceil(low / step), np.floor(high / step) + 1)
        if multiples.size <= most:
            break
    # Adding zero turns −0 into 0.
    return np.round(multiples * step, max(-power, 0)) + 0.0


def covariate_grid(sample: Sample, x: Any = None) -> Floats:
    """Encoded covariate rows, of shape (k, p), for any form of `x` that `compare` takes."""
    names = [covariate.name for covariate in sample.covariates]
    if not names:
        if x is not None:
            raise ValueError("The sample has no covariate. Leave x out.")
        return np.empty((1, 0))
    if x is None or (isinstance(x, str) and (x in names or len(names) > 1)):
        j = 0 if x is None else covariate_position(sample.covariates, x)
        return _profiles(sample, {j: _sweep(sample.covariates[j], sample.design[:, j])})
    given = _given_values(sample.covariates, x)
    columns = zip(given, paired_by_label(list(given.values())), strict=True)
    return _profiles(sample, {j: _encode(sample.covariates[j], v) for j, v in columns})


def _given_values(covariates: Sequence[Covariate], x: Any) -> dict[int, Any]:
    """The values that `x` gives to some of the covariates, by their position."""
    names = [covariate.name for covariate in covariates]
    table = query_table(covariates, x)
    if table is not None and not holds_covariates(covariates, table):
        # Here a column that is no covariate may be a misspelt one, so it cannot be ignored.
        return {covariate_position(covariates, str(key)): table[key] for key in table}
    if table is None and len(names) > 1 and np.ndim(x) < 2:
        if np.size(x) == len(names):
            raise ValueError(
                f"x may be one profile of {names}, or {len(names)} values of {names[0]!r}. "
                f"Give rows, as in x=[[…]], or name the covariates, as in x={{{names[0]!r}: […]}}."
            )
        return {0: x}
    return dict(enumerate(split_query(covariates, x)))


def covariate_coordinates(sample: Sample, design: Floats, taken: set[str]) -> dict[str, Any]:
    """The coordinates along x: the covariate itself, or a profile number and each covariate."""
    columns = [_coordinate(c, v) for c, v in zip(sample.covariates, design.T, strict=True)]
    if len(columns) <= 1:
        return {"x": columns[0]} if columns else {}
    profiles = xr.Variable("x", np.arange(len(design)), {"long_name": "profile"})
    coordinates: dict[str, Any] = {"x": profiles}
    for column in columns:
        coordinates[storable_name(column.attrs["long_name"], {*taken, *coordinates})] = column
    return coordinates


def refuse_oversized_grid(cells: int) -> None:
    refuse_above(MAX_GRID_CELLS, cells, "grid cells (x × y × models)", "Use a coarser grid.")


def _coordinate(covariate: Covariate, codes: Floats) -> Any:
    attrs = {"long_name": covariate.name, "categorical": int(covariate.levels is not None)}
    return xr.Variable("x", storable_labels(covariate.decode(codes)), attrs)


def _as_column(values: Any, name: str) -> Any:
    if isinstance(values, Sized) and getattr(values, "ndim", 1) > 0:
        refuse_oversized_grid(len(values))
    if np.size(values) == 0:
        raise ValueError(f"The grid for {name} is empty. Give at least one value.")
    return values if np.ndim(values) == 1 else np.atleast_1d(np.squeeze(values))


def finite_values(sample: Sample, values: Any, name: str) -> Floats:
    """One or several values of the response, checked. Durations become days."""
    column = read_column(sample.schema.encode_times(_as_column(values, name)), name, name)
    if column.missing.any():
        raise ValueError(f"The grid for {name} has a missing value (NaN). Give finite values.")
    return column.numbers()


def _encode(covariate: Covariate, values: Any) -> Floats:
    codes = covariate.encode(_as_column(values, covariate.name))
    return read_column(codes, covariate.name, covariate.name).numbers()


def _profiles(sample: Sample, given: dict[int, Floats]) -> Floats:
    """Rows with the `given` columns, and the median or commonest category in the others."""
    lengths = {values.size for values in given.values()} - {1}
    if len(lengths) > 1:
        raise ValueError(
            f"The columns of x differ in length: {sorted(lengths)}. "
            "Give each covariate one value, or one for each profile."
        )
    typical = [covariate.typical for covariate in sample.covariates]
    design = np.tile(typical, (max(lengths, default=1), 1))
    for j, values in given.items():
        design[:, j] = values
    return design


def _sweep(covariate: Covariate, observed: Floats) -> Floats:
    observed = observed[~np.isnan(observed)]
    distinct = np.unique(observed[(observed >= covariate.low) & (observed <= covariate.high)])
    if covariate.levels is not None or distinct.size <= _FEW_VALUES:
        return distinct
    return np.linspace(*_central_range(observed, observed, covariate.low, covariate.high), X_POINTS)


def _central_range(early: Floats, late: Floats, low: float, high: float) -> tuple[float, float]:
    """[low, high], cut where a long thin tail would leave few grid points for the bulk.

    The bulk runs from the 5% quantile of `early` to the 95% quantile of `late`.
    """
    first, last = np.sort(np.clip([np.quantile(early, 0.05), np.quantile(late, 0.95)], low, high))
    reach = 1.5 * (last - first) or np.inf
    return max(low, first - reach), min(high, last + reach)
