"""The validated data that every estimator takes."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcompare.arrays import Bools, Floats, Ints
from cdcompare.censoring.kaplan_meier import kaplan_meier
from cdcompare.columns import Column, align, complete_rows, read_column, read_columns
from cdcompare.covariates import Covariate, describe
from cdcompare.spread import bulk_range, rounding_step
from cdcompare.status import event_flags

_OPEN_MASS = 0.05
_FINAL_ROWS = 20
_LAST_ROWS = 1000


class Sample:
    """A response that may be right-censored, with any number of covariates.

    Columns may be lists, arrays, Series or DataArrays. Labelled ones are paired by label.

    Args:
        y: The observed response: the event time, or the censoring time where `event` is false.
        x: One covariate, or several as a DataFrame, a mapping or a 2-D array. Text and pandas
            categoricals are categorical.
        event: True or 1 where y was observed, false or 0 where it was censored.
        entry: For delayed entry, the time from which each row was observed.
        event_value: The code (or codes) in `event` that mean an event. The rest are censored.
        lower: The least possible y. It is 0 unless y has negative values and there is no `event`.
        dropna: Drop the rows with a missing value instead of refusing them.

    Attributes:
        design: The covariates as an (n, p) float array, categories by their code.
        covariates: What each column of `design` is.
        censored_codes: The codes that `event_value` left to mean censored.
        dropped: How many rows `dropna` removed.
    """

    y: Floats
    event: Bools
    entry: Floats | None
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
        self.y = response.numbers()
        self.dropped = columns[0].values.size - self.n
        if self.n < 2:
            lost = f", after dropping {self.dropped:,} with gaps" if self.dropped else ""
            raise ValueError(f"Too few rows: {self.n}{lost}. A sample needs at least 2.")
        self.event, self.censored_codes = np.ones(self.n, dtype=bool), ()
        if event is not None:
            self.event, self.censored_codes = event_flags(outcome["event"], event_value)
        self.lower = _lower_bound(response, self.y, lower, timed=event is not None)
        self.entry = None if entry is None else _entry_times(outcome["entry"], self)
        self.covariates, encoded = describe(kept[len(given) :])
        self.design = np.array(encoded).reshape(len(encoded), self.n).T
        self._freeze()

    def _freeze(self) -> None:
        for array in (self.y, self.event, self.design, self.entry):
            if array is not None:
                array.flags.writeable = False

    @property
    def n(self) -> int:
        return self.y.size

    def __len__(self) -> int:
        return self.n

    @property
    def x(self) -> Any:
        """The covariates as fits take them: None, one array, or a dict of arrays by name."""
        return self.decode(self.design)

    def decode(self, design: Floats) -> Any:
        """Encoded covariate rows, of shape (..., p), in the form that `x` has."""
        columns = {c.name: c.decode(design[..., j]) for j, c in enumerate(self.covariates)}
        return columns if len(columns) > 1 else next(iter(columns.values()), None)

    @property
    def censored(self) -> bool:
        """Whether any row is censored."""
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
        """The range of y, less its wild values."""
        low, high = bulk_range(self.y)
        # Where most rows are censored at about one time, a few early events only look wild.
        return (float(self.y.min()) if self.censored and np.isfinite(self.lower) else low), high

    @cached_property
    def horizon(self) -> float:
        """The time past which the data say nothing although mass remains; otherwise infinity."""
        last = self.bulk[1]
        if (self.y > last).any() or not self.event[self.y == last].all():
            return last
        if not self.censored:
            return np.inf
        latest = _latest(self.y, _LAST_ROWS)
        # Where follow-up runs out, much mass may remain at some x although little does overall.
        if np.mean(~self.event[latest[_latest(self.y[latest], _FINAL_ROWS)]]) >= 1 / 3:
            return last
        # The curve of the last rows alone lies above the whole one, and mostly settles the matter.
        if self.n > 10 * _LAST_ROWS and _mass_left(self.take(latest)) <= _OPEN_MASS:
            return np.inf
        return last if _mass_left(self) > _OPEN_MASS else np.inf

    @cached_property
    def risk_start(self) -> Floats | None:
        """With delayed entry, row i is at risk at t when risk_start[i] < t ≤ y[i]."""
        if self.entry is None:
            return None
        instant = self.event & (self.entry == self.y)
        start = np.where(instant, np.nextafter(self.entry, -np.inf), self.entry)
        return np.where(self.entry <= self.lower, -np.inf, start)

    def take(self, rows: NDArray[Any]) -> "Sample":
        """The given rows (indices or a mask), with the same names, categories and rounding step."""
        part = copy.copy(self)
        for derived in ("bulk", "horizon", "risk_start"):
            vars(part).pop(derived, None)
        part.y, part.event, part.design = self.y[rows], self.event[rows], self.design[rows]
        part.entry = None if self.entry is None else self.entry[rows]
        if not part.event.any():
            raise ValueError(f"No events among the {part.n} rows taken. More events are needed.")
        part._freeze()
        # Resampling makes ties that are not rounding.
        part.step = self.step
        part.covariates = tuple(map(Covariate.observed_at, self.covariates, part.design.T))
        return part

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


def _latest(y: Floats, count: int) -> Ints:
    """The last `count` rows, and any that are tied with them."""
    first = max(y.size - count, 0)
    return np.flatnonzero(y >= np.partition(y, first)[first])


def _mass_left(sample: Sample) -> float:
    """Kaplan–Meier after a last event, given one more row. Without it the curve is always 0."""
    curve = kaplan_meier(sample)
    return float(curve.before(curve.times[-1]) / (curve.at_risk[-1] + 1))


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


def _entry_times(column: Column, sample: Sample) -> Floats | None:
    entry = column.numbers()
    if (late := entry > sample.y).any():
        raise ValueError(
            f"The entry {column.name!r} is after the exit {sample.y_name!r} {column.where(late)}. "
            "Both must be on the same clock, with entry first."
        )
    return entry if (entry > sample.lower).any() else None
