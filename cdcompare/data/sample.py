"""The validated data that every estimator takes."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcompare.data.columns import Column, align, complete_rows, read_column, read_columns
from cdcompare.data.covariates import Covariate, describe
from cdcompare.data.horizon import horizon_of
from cdcompare.data.outcome import Outcome
from cdcompare.data.schema import Schema, decode
from cdcompare.data.spread import bulk_range, rounding_step
from cdcompare.data.status import event_flags
from cdcompare.numerics.arrays import Bools, Floats


class Sample:
    """A response that may be right-censored, with any number of covariates.

    Columns may be lists, arrays, Series or DataArrays. Labelled ones are paired by label.

    Parameters
    ----------
    y
        The observed response: the event time, or the censoring time where `event` is false.
    x
        One covariate, or several as a DataFrame, a mapping or a 2-D array. Text and pandas
        categoricals are categorical.
    event
        True or 1 where y was observed, false or 0 where it was censored.
    entry
        For delayed entry, the time from which each row was observed.
    event_value
        The code (or codes) in `event` that mean an event. The rest are censored.
    lower
        The least possible y. It is 0 unless y has negative values and there is no `event`.
    dropna
        Drop the rows with a missing value instead of refusing them.

    Attributes
    ----------
    design
        The covariates as an (n, p) float array, categories by their code.
    covariates
        What each column of `design` is.
    censored_codes
        The codes that `event_value` left to mean censored.
    dropped
        How many rows `dropna` removed.
    """

    outcome: Outcome
    design: Floats
    covariates: tuple[Covariate, ...]
    censored_codes: tuple[Any, ...]

    def __init__(
        self,
        *,
        y: Any,
        x: Any = None,
        event: Any = None,
        entry: Any = None,
        event_value: Any = None,
        lower: float | None = None,
        dropna: bool = False,
    ) -> None:
        if event is None and event_value is not None:
            raise ValueError("event_value=… is given without event=…. Name the status column too.")
        optional = {"event": event, "entry": entry}
        roles = {"y": y} | {role: v for role, v in optional.items() if v is not None}
        given = {role: read_column(values, role) for role, values in roles.items()}
        columns = align([*given.values(), *([] if x is None else read_columns(x, "x"))])
        kept = complete_rows(columns, dropna)
        outcome = dict(zip(given, kept, strict=False))
        response = outcome["y"]
        self.y_name = response.name
        times = response.numbers()
        self.dropped = columns[0].values.size - times.size
        if times.size < 2:
            lost = f", after dropping {self.dropped:,} with gaps" if self.dropped else ""
            raise ValueError(f"Too few rows: {times.size}{lost}. A sample needs at least 2.")
        ended, self.censored_codes = np.ones(times.size, dtype=bool), ()
        if event is not None:
            ended, self.censored_codes = event_flags(outcome["event"], event_value)
        lower = _lower_bound(response, times, lower, timed=event is not None)
        if entry is not None:
            entry = _entry_times(outcome["entry"], response, lower)
        self.outcome = Outcome(times, np.where(ended, times, np.inf), lower, entry)
        self.covariates, encoded = describe(kept[len(given) :])
        self.design = np.array(encoded).reshape(len(encoded), self.n).T
        self.design.flags.writeable = False

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.outcome)

    def __len__(self) -> int:
        return self.n

    @property
    def y(self) -> Floats:
        """The observed response. For a row that is known only to an interval, its middle."""
        return self.outcome.y

    @property
    def event(self) -> Bools:
        """Which rows are not right-censored."""
        return self.outcome.event

    @property
    def entry(self) -> Floats | None:
        """The entry times, or None if no row entered late."""
        return self.outcome.entry

    @property
    def lower(self) -> float:
        """The least possible response."""
        return self.outcome.lower

    @property
    def risk_start(self) -> Floats | None:
        """With delayed entry, row i is at risk at t when risk_start[i] < t ≤ y[i]."""
        return self.outcome.risk_start

    @property
    def x(self) -> Any:
        """The covariates as fits take them: None, one array, or a dict of arrays by name."""
        return self.decode(self.design)

    def decode(self, design: Floats) -> Any:
        """Encoded covariate rows, of shape (..., p), in the form that `x` has."""
        return decode(self.covariates, design)

    @property
    def censored(self) -> bool:
        """Whether any row is right-censored."""
        return not self.event.all()

    @property
    def earliest(self) -> float:
        """The least y that could have been seen: `lower` or, if it is later, the first entry."""
        return self.lower if self.entry is None else max(self.lower, float(self.entry.min()))

    @cached_property
    def step(self) -> float:
        """The step to which event times are rounded, or 0. Nothing should smooth finer."""
        times = self.y.compress(self.event)
        return rounding_step(times if times.min() < times.max() else self.y)

    @cached_property
    def bulk(self) -> tuple[float, float]:
        """The range of y, less its outliers."""
        low, high = bulk_range(self.y)
        # Where most rows are censored at about one time, a few early events only look outlying.
        return (float(self.y.min()) if self.censored and np.isfinite(self.lower) else low), high

    @cached_property
    def horizon(self) -> float:
        """The time past which the data say nothing although mass remains; otherwise infinity."""
        return horizon_of(self.outcome, self.bulk[1])

    @cached_property
    def schema(self) -> Schema:
        """What the sample is about, without its rows."""
        counts = self.n, int(np.count_nonzero(self.event))
        return Schema(self.covariates, self.y_name, self.lower, self.bulk, self.step, *counts)

    def take(self, rows: NDArray[Any]) -> "Sample":
        """The given rows (indices or a mask), with the same names, categories and rounding step."""
        part = self.with_outcome(self.outcome.take(rows))
        if not part.event.any():
            raise ValueError(f"No events among the {part.n} rows taken. More events are needed.")
        design = self.design[rows]
        covariates = list(map(Covariate.observed_at, self.covariates, design.T))
        return part.with_covariates(covariates, design)

    def with_outcome(self, outcome: Outcome) -> "Sample":
        """The same covariates and rounding step, with another outcome."""
        other = copy.copy(self)
        for derived in ("bulk", "horizon", "schema"):
            vars(other).pop(derived, None)
        # Resampling makes ties that are not rounding.
        other.outcome, other.step = outcome, self.step
        return other

    def with_covariates(self, covariates: Sequence[Covariate], design: Floats) -> "Sample":
        """The same outcome, with other encoded covariates."""
        other = copy.copy(self)
        vars(other).pop("schema", None)
        other.covariates, other.design = tuple(covariates), design
        design.flags.writeable = False
        return other

    def canonical_order(self) -> NDArray[np.intp]:
        """Row indices sorted by value, so that seeded work does not depend on row order."""
        entry = () if self.entry is None else (self.entry,)
        return np.lexsort((*entry, *self.design.T, self.event, self.y))

    def __repr__(self) -> str:
        parts = [f"{self.n:,} rows", f"{self.event.sum():,} events", f"y={self.y_name!r}"]
        if self.covariates:
            parts.append(f"x={[covariate.name for covariate in self.covariates]}")
        if self.entry is not None:
            parts.append("delayed entry")
        if self.censored_codes:
            parts.append(f"censored codes={list(self.censored_codes)}")
        if self.dropped:
            parts.append(f"{self.dropped:,} incomplete rows dropped")
        return f"Sample({', '.join(parts)})"


def _lower_bound(response: Column, y: Floats, lower: float | None, timed: bool) -> float:
    if lower is None:
        lower = 0.0 if timed or y.min() >= 0 else -np.inf
    if (below := ~(y >= lower)).any():
        fault = "negative" if lower == 0 else f"below the bound {lower:g}"
        raise ValueError(
            f"{response.name!r} is {fault} {response.where(below)}. Correct the times or, "
            "if such values are possible (log-times), lower the bound with lower=-inf."
        )
    return float(lower)


def _entry_times(column: Column, response: Column, lower: float) -> Floats | None:
    entry = column.numbers()
    if (late := entry > response.numbers()).any():
        raise ValueError(
            f"The entry {column.name!r} is after the exit {response.name!r} {column.where(late)}. "
            "Both must be on the same clock, with entry first."
        )
    return entry if (entry > lower).any() else None
