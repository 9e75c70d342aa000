"""The checks and small conversions that the arguments of `Sample` go through."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cdcompare.data.codes import Codes, refuse_dates_as_numbers, refuse_undeclared_code
from cdcompare.data.columns import Column, query_numbers, read_column
from cdcompare.data.responses import CELL_STARTS, read_amounts
from cdcompare.numerics.arrays import Bools, Floats, Ints
from cdcompare.plumbing.limits import MAX_COUNTED_ROWS, refuse_above


def check_arguments(
    given: Mapping[str, Column], codes: Mapping[str, Any], rounding: str | None, step: Any
) -> None:
    if given.keys() & {"y", "left", "right"} not in ({"y"}, {"left", "right"}):
        raise ValueError("Give the response either as y=…, or as both left=… and right=….")
    for name, value in codes.items():
        if value is not None and "event" not in given:
            raise ValueError(f"{name}=… is given without event=…. Name the status column too.")
    if rounding is None and step is None:
        return
    if rounding not in CELL_STARTS:
        raise ValueError(
            f"Say how y was rounded with rounding='up', 'down' or 'nearest', not {rounding!r}."
        )
    if "y" not in given:
        raise ValueError("rounding=… applies to y=…. With left and right, widen the intervals.")


def follow_up_column(end: Any, given: Mapping[str, Column]) -> Column:
    if "y" not in given:
        raise ValueError("follow_up_end=… applies to y=…. With left and right, leave it out.")
    if isinstance(end, Column) or np.iterable(end):
        return read_column(end, "follow_up_end")
    y = given["y"]
    last = float(query_numbers(end, "follow_up_end", y.unit))
    if (later := np.nan_to_num(y.numbers(infinite=True), nan=last, posinf=last) > last).any():
        raise ValueError(
            f"{y.name!r} is after the end of follow-up {y.where(later)}. Give the true end."
        )
    size = y.values.size
    return Column("follow_up_end", np.full(size, last), np.zeros(size, dtype=bool), unit=y.unit)


def shared_unit(times: Sequence[Column]) -> str | None:
    by_unit = {column.unit: column.name for column in times}
    if len(by_unit) > 1:
        plain = by_unit.pop(None)
        raise ValueError(
            f"{by_unit.popitem()[1]!r} holds durations and {plain!r} holds plain numbers, whose "
            "unit is unknown. Give both as durations, or both as numbers."
        )
    return times[0].unit


def refuse_codes(times: Sequence[Column], covariates: Sequence[Column], real: Codes) -> None:
    for column in times:
        refuse_dates_as_numbers(column, real[column.name])
    for column in (*times, *covariates):
        refuse_undeclared_code(column, real[column.name])


def rows_used(given: Mapping[str, Column], complete: Bools) -> Ints:
    """The position of each row of the sample among those given. A count repeats its row."""
    positions = np.flatnonzero(complete)
    if "weights" in given:
        weights = read_amounts(given["weights"].take(positions), "weights", whole=False)
        positions = positions[weights > 0]
    if "counts" in given:
        counts = read_amounts(given["counts"].take(positions), "counts", whole=True)
        mend = "Divide the counts by a common factor, or give them as weights=…."
        refuse_above(MAX_COUNTED_ROWS, int(counts.sum()), "counted rows", mend)
        positions = np.repeat(positions, counts.astype(np.intp))
    if positions.size < 2:
        dropped = np.count_nonzero(~complete)
        lost = f", after dropping {dropped:,} with gaps" if dropped else ""
        raise ValueError(f"Too few rows: {positions.size}{lost}. A sample needs at least 2.")
    return positions


def row_labels(columns: Sequence[Column]) -> Any:
    return next((column.labels for column in columns if column.labels is not None), None)


def response_name(given: Mapping[str, Column]) -> str:
    if "y" in given:
        return given["y"].name
    names = given["left"].name, given["right"].name
    return "y" if names == ("left", "right") else " to ".join(names)


def relative_weights(weights: Floats) -> Floats | None:
    return None if weights.min() == weights.max() else weights / weights.mean()


def cluster_codes(cluster: Column) -> Ints | None:
    values = cluster.values.astype(str) if cluster.values.dtype.kind == "O" else cluster.values
    labels, codes = np.unique(values, return_inverse=True)
    if labels.size < 2:
        raise ValueError(f"Every row is in one cluster of {cluster.name!r}. Leave cluster=… out.")
    return None if labels.size == codes.size else codes
