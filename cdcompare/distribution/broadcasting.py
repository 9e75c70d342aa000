"""Run a formula written for plain (k, m) arrays on any broadcast or labelled query."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from cdcompare.data.columns import paired_by_label, query_numbers
from cdcompare.data.covariates import Covariate
from cdcompare.data.frames import as_plain
from cdcompare.data.schema import split_query, within_reach
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import BLOCK, blocks

Formula = Callable[[Floats, Floats], Floats]


def evaluate(
    formula: Formula,
    covariates: Sequence[Covariate],
    values: Any,
    x: Any,
    extra_dims: Sequence[str] = (),
    in_blocks: bool = True,
    given: Any = None,
    unit: str | None = None,
    block: int = BLOCK,
) -> Any:
    """Apply `formula(values (k, m), design (k, p)) -> (k, m, *extra)`, keeping shapes and labels.

    The result is NaN where the value is NaN or x is out of reach, and the formula sees neither.
    Times `given` broadcast as a covariate does, and are the last column of the formula's design.
    `unit` is that of the response, into which durations are turned. `in_blocks`, the formula sees
    at most a `block` of rows at a time.
    """

    def on_arrays(values: Any, *columns: Any) -> Floats:
        encoded = [c.encode(column) for c, column in zip(covariates, columns, strict=False)]
        encoded += [query_numbers(column, "given", unit) for column in columns[len(covariates) :]]
        values = query_numbers(values, "y", unit)
        grouped, design, restore = _group_by_covariate_row(values, encoded)
        near = within_reach(covariates, design[:, : len(covariates)])
        if not near.all():
            design[~near, : len(covariates)] = [covariate.low for covariate in covariates]
        gaps = np.isnan(grouped)
        if gaps.any():
            grouped = np.where(gaps, 0.0, grouped)
        apply = _in_blocks(formula, block) if in_blocks else formula
        result = (
            apply(grouped, design)
            if grouped.size
            else np.empty(grouped.shape + (2,) * len(extra_dims))
        )
        result[gaps | ~near[:, None]] = np.nan
        return restore(result)

    parts = [values, *split_query(covariates, x), *([] if given is None else [given])]
    parts = paired_by_label([as_plain(part) for part in parts])
    if not any(hasattr(part, "dims") for part in parts):
        return on_arrays(*parts)[()]
    import xarray as xr

    if any(np.ndim(part) > 0 and not hasattr(part, "dims") for part in parts):
        return _label_by_position(on_arrays(*parts), parts, extra_dims)
    # The covariates go first, so that results read (x, y).
    return xr.apply_ufunc(
        lambda *arrays: on_arrays(arrays[-1], *arrays[:-1]),
        *parts[1:],
        parts[0],
        output_core_dims=[list(extra_dims)],
        keep_attrs=False,
    ).rename(None)


def _label_by_position(result: Floats, parts: Sequence[Any], extra_dims: Sequence[str]) -> Any:
    """Plain arrays pair with a DataArray by position; its labels stay if its shape does."""
    labelled = next(part for part in parts if hasattr(part, "dims"))
    if result.shape[: result.ndim - len(extra_dims)] != labelled.shape:
        return result
    return type(labelled)(result, labelled.coords, (*labelled.dims, *extra_dims))


def _group_by_covariate_row(
    values: Floats, columns: Sequence[Floats]
) -> tuple[Floats, Floats, Callable[[Floats], Floats]]:
    """Reshape a query to k covariate rows with m values each, and give the way back."""
    x_shape = np.broadcast_shapes(*(column.shape for column in columns))
    try:
        shape = np.broadcast_shapes(values.shape, x_shape)
    except ValueError:
        raise ValueError(
            f"Shapes {values.shape} and {x_shape} (x) do not broadcast. Give one value for each "
            "row of x or, for every value at every row, give the values as a column: "
            "np.asarray(y)[:, None]."
        ) from None
    padded = (1,) * (len(shape) - len(x_shape)) + x_shape
    axes = sorted(range(len(shape)), key=lambda axis: padded[axis] == 1)
    k = prod(x_shape)
    m = prod(size for size, of_x in zip(shape, padded, strict=True) if of_x == 1)
    design = np.empty((k, len(columns)))
    for j, column in enumerate(columns):
        design[:, j] = np.broadcast_to(column, x_shape).ravel()

    def restore(result: Floats) -> Floats:
        unfolded = result.reshape(tuple(shape[axis] for axis in axes) + result.shape[2:])
        return np.moveaxis(unfolded, range(len(axes)), axes)

    return np.broadcast_to(values, shape).transpose(axes).reshape(k, m), design, restore


def _in_blocks(formula: Formula, block: int) -> Formula:
    def blockwise(values: Floats, design: Floats) -> Floats:
        k, m = values.shape
        return np.concatenate(
            [
                np.concatenate([formula(values[i, j], design[i]) for j in blocks(m)], axis=1)
                for i in blocks(k, min(max(BLOCK // m, 1), block))
            ]
        )

    return blockwise
