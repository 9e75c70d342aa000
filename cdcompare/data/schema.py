"""What a sample is about, apart from its rows, and how a query is read against it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cdcompare.data.columns import paired_by_label, query_numbers
from cdcompare.data.covariates import Covariate
from cdcompare.data.frames import as_plain, as_table
from cdcompare.data.names import find_columns
from cdcompare.data.status import fold_word
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.plumbing.spelling import suggest


@dataclass(frozen=True)
class Schema:
    """Names, levels, ranges and counts: all that a fit needs to know of its sample.

    Attributes
    ----------
    lower
        The least possible response.
    bulk
        The range of the response, less its outliers.
    step
        The step to which the response was recorded, or 0.
    causes
        The status code of each cause, the event's first. It is empty unless causes compete.
    y_unit
        "days" if the response came as durations or dates, and otherwise None.
    """

    covariates: tuple[Covariate, ...]
    y_name: str
    lower: float
    bulk: tuple[float, float]
    step: float
    n: int
    events: int
    causes: tuple[Any, ...] = ()
    y_unit: str | None = None

    @property
    def names(self) -> list[str]:
        """The names of the covariates."""
        return [covariate.name for covariate in self.covariates]

    @property
    def span(self) -> float:
        """The length of the bulk."""
        return self.bulk[1] - self.bulk[0]

    def cause_number(self, cause: Any) -> int:
        """Which of the causes has this status code. None is the event."""
        words = [fold_word(code) for code in self.causes]
        if cause is not None and fold_word(cause) not in words:
            mend = f"Choose from {list(self.causes)}." if words else "Declare it with competing=…."
            raise ValueError(f"The sample has no cause {cause!r}. {mend}")
        return 0 if cause is None else words.index(fold_word(cause))

    def encode_times(self, values: Any) -> Floats:
        """Values of the response as floats of the same shape. Durations become days."""
        return query_numbers(values, self.y_name, self.y_unit)

    def decode(self, design: Floats) -> Any:
        """Encoded rows, of shape (..., p), as None, one array, or a dict of arrays by name."""
        return decode(self.covariates, design)


def decode(covariates: Sequence[Covariate], design: Floats) -> Any:
    columns = {c.name: c.decode(design[..., j]) for j, c in enumerate(covariates)}
    return columns if len(columns) > 1 else next(iter(columns.values()), None)


def filled(covariates: Sequence[Covariate], design: Floats) -> Floats:
    """Encoded rows with each gap filled by its covariate's median or commonest category."""
    gaps = np.isnan(design)
    return np.where(gaps, [c.typical for c in covariates], design) if gaps.any() else design


def covariate_position(covariates: Sequence[Covariate], name: str) -> int:
    """Which of the covariates is called `name`."""
    names = [covariate.name for covariate in covariates]
    (position,) = find_columns(names, [str(name)])
    if position is None:
        mend = suggest(name, names) if names else "It has none."
        raise ValueError(f"The sample has no covariate {name!r}. {mend}")
    return position


def holds_covariates(covariates: Sequence[Covariate], table: Any) -> bool:
    """Whether a table has a column for every covariate."""
    return None not in find_columns(table, [covariate.name for covariate in covariates])


def query_table(covariates: Sequence[Covariate], x: Any) -> Any:
    """A query as values by name, or None if it names no covariates.

    A row of a DataFrame names them in its index, and a DataArray along its last dimension.
    """
    if (table := as_table(x)) is not None:
        return table
    labelled = getattr(x, "dims", ())[-1:]
    names = x.indexes.get(*labelled) if labelled else x.index if hasattr(x, "iloc") else None
    if names is None or names.inferred_type != "string":
        return None
    if len(covariates) == 1 and not holds_covariates(covariates, names.unique()):
        return None
    return {name: x.sel({labelled[0]: name}, drop=True) if labelled else x[name] for name in names}


def split_query(covariates: Sequence[Covariate], x: Any) -> list[Any]:
    """The part of a query `x` that belongs to each covariate, not yet encoded."""
    names = [covariate.name for covariate in covariates]
    if not covariates:
        if x is not None:
            raise ValueError("This fit has no covariate. Leave x out.")
        return []
    if x is None:
        raise ValueError(f"This fit is conditional on {', '.join(map(repr, names))}. Give x.")
    if (table := query_table(covariates, x)) is not None:
        keys = list(table) if hasattr(table, "iloc") else [*getattr(table, "coords", ()), *table]
        positions = find_columns(keys, names)
        if None in positions:
            absent = names[positions.index(None)]
            raise ValueError(f"x lacks the covariate {absent!r}. Give all of {names[:50]}.")
        return paired_by_label([as_plain(table[keys[j]]) for j in positions if j is not None])
    x = as_plain(x)
    if len(covariates) == 1:
        return [x]
    rows = x if isinstance(x, np.ndarray) else np.asarray(x, dtype=object)
    if rows.shape[-1:] != (len(names),):
        raise ValueError(f"x must be a table of {names}, or an array with those on its last axis.")
    return list(np.moveaxis(rows, -1, 0))


def within_reach(covariates: Sequence[Covariate], design: Floats) -> Bools:
    """Which encoded rows lie in or just outside the observed range of every covariate.

    A gap is within reach.
    """
    near = np.ones(len(design), dtype=bool)
    for covariate, values in zip(covariates, design.T, strict=True):
        low, high = covariate.reach
        near &= ~((values < low) | (values > high))
    return near
