"""The validated data that every estimator takes."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcompare.data import arguments
from cdcompare.data.codes import Codes, read_codes
from cdcompare.data.columns import Column, align, query_numbers, read_column, read_columns
from cdcompare.data.covariates import Covariate, describe
from cdcompare.data.follow_up import FollowUp
from cdcompare.data.gaps import censor_blanks, complete_rows
from cdcompare.data.horizon import horizon_of
from cdcompare.data.outcome import Outcome
from cdcompare.data.recording import Recording
from cdcompare.data.responses import in_cells, read_response
from cdcompare.data.schema import Schema, covariate_position, decode
from cdcompare.data.spread import bulk_range, rounding_step
from cdcompare.data.status import read_status
from cdcompare.numerics.arrays import Bools, Floats

# Its multiples, less their whole parts, fill [0, 1] as evenly as any can.
GOLDEN = (np.sqrt(5) - 1) / 2
_TIMES = ("y", "left", "right", "entry", "follow_up_end")


def even_shares(count: int) -> Floats:
    """Numbers in (0, 1), of which any run fills that evenly."""
    return np.asarray((np.arange(count) * GOLDEN + 0.5) % 1)


def spread_rows(sample: Sample, most: int) -> NDArray[np.intp]:
    """At most so many rows, evenly spaced in the order of their values."""
    return sample.value_order()[:: -(-sample.n // most)]


class Sample:
    """A response, as it was observed, with any number of covariates.

    Columns may be lists, arrays, DataArrays, or columns of pandas, polars or Arrow. Labelled ones
    are paired by label. Durations are read as days.

    Parameters
    ----------
    y
        The observed response: the event time, or the censoring time where `event` is false.
        "<0.5" is left-censored at 0.5, and ">90" right-censored at 90.
    x
        One covariate, or several as a DataFrame, a mapping or a 2-D array. Text and pandas
        categoricals are categorical. Values may be missing.
    event
        True or 1 where y was observed, false or 0 where it was censored; or any status codes.
    entry
        For delayed entry, the time from which each row was observed.
    left, right
        In place of `y`, the interval (left, right] that holds each response. Equal ends mean an
        exact value, `right=inf` a right-censored row, and `left=-inf` a left-censored one.
    event_value
        The code (or codes) in `event` that mean the event.
    competing
        The code (or codes) that mean another event, which rules out the first. Each is a cause.
    censored_value
        The code (or codes) that mean censored. A single code that is left over needs no mention.
        "" names a blank status.
    follow_up_end
        The time at which the rows whose `y` is blank were censored: one value, or a column.
    rounding
        "up", "down" or "nearest", if y is a rounded record of a continuous value and the fits
        should answer for that value. By default they answer for y as it was recorded.
    step
        The step of that rounding. By default it is read from the recorded values.
    weights
        Sampling weights, of any scale.
    counts
        How many identical rows each row stands for.
    cluster
        A label that rows share if they are not independent, such as a family.
    lower
        The least possible y. It is 0 unless y has negative values and there is no `event`.
    missing
        Codes for a missing value: for every column, or by column as in `{"age": 99}`.
    real
        Values that look like such codes but are true, in the same forms. True allows all.
    dropna
        Drop the rows with a missing value, unless that would remove a whole kind of outcome.
        Otherwise only covariates may have one.

    Attributes
    ----------
    outcome
        What each row says about its response.
    design
        The covariates as an (n, p) float array, with categories by their code and gaps as NaN.
    covariates
        What each column of `design` is.
    causes
        The code of each cause, the event's first. It is empty unless causes compete.
    censored_codes
        The status codes that were taken to mean censored.
    dropped
        How many rows `dropna` removed.
    """

    outcome: Outcome
    design: Floats
    covariates: tuple[Covariate, ...]
    y_unit: str | None = None

    def __init__(
        self,
        *,
        y: Any = None,
        x: Any = None,
        event: Any = None,
        entry: Any = None,
        left: Any = None,
        right: Any = None,
        event_value: Any = None,
        competing: Any = None,
        censored_value: Any = None,
        follow_up_end: Any = None,
        rounding: str | None = None,
        step: Any = None,
        weights: Any = None,
        counts: Any = None,
        cluster: Any = None,
        lower: float | None = None,
        missing: Any = (),
        real: Any = (),
        dropna: bool = False,
    ) -> None:
        roles = {"y": y, "left": left, "right": right, "event": event, "entry": entry}
        roles |= {"weights": weights, "counts": counts, "cluster": cluster}
        given = {role: read_column(v, role) for role, v in roles.items() if v is not None}
        codes = {"event_value": event_value, "competing": competing}
        codes["censored_value"] = censored_value
        arguments.check_arguments(given, codes, rounding, step)
        if follow_up_end is not None:
            given["follow_up_end"] = arguments.follow_up_column(follow_up_end, given)
        columns = align([*given.values(), *([] if x is None else read_columns(x, "x"))])
        self._rows_given, self._labels_given = columns[0].values.size, arguments.row_labels(columns)
        columns = read_codes(columns, len(given), missing)
        given, covariates = dict(zip(given, columns, strict=False)), columns[len(given) :]
        times = [column for role, column in given.items() if role in _TIMES]
        self.y_name, self.y_unit = arguments.response_name(given), arguments.shared_unit(times)
        arguments.refuse_codes(
            times, covariates, Codes.of(real, [column.name for column in columns])
        )

        status = None if event is None else read_status(given["event"], **codes)
        if follow_up_end is not None:
            given["y"], status = censor_blanks(given["y"], given.pop("follow_up_end"), status)
        complete = complete_rows(given, covariates, status, dropna)
        self.dropped = int(np.count_nonzero(~complete))
        self._positions = rows = arguments.rows_used(given, complete)
        if self.dropped or given.keys() & {"weights", "counts"}:
            given = {role: column.take(rows) for role, column in given.items()}
            covariates = [column.take(rows) for column in covariates]
            status = status and status._replace(cause=status.cause[rows])

        self.causes, self.censored_codes = (
            (status.causes, status.censored_codes) if status else ((), ())
        )
        self.outcome = replace(
            read_response(given, status.cause >= 0 if status else None, lower),
            cause=status.cause if status and status.causes else None,
            weights=None
            if weights is None
            else arguments.relative_weights(given["weights"].numbers()),
            cluster=None if cluster is None else arguments.cluster_codes(given["cluster"]),
        )
        if not self.event.any():
            raise ValueError(f"No events: {self.y_name!r} is censored in every row that counts.")
        self.rounding = rounding
        if rounding is not None:
            self.step = self._rounding_step(step)
            self.outcome = in_cells(self.outcome, rounding, self.step)
        self.covariates, encoded = describe(covariates)
        self.design = np.array(encoded).reshape(len(encoded), self.n).T
        self.design.flags.writeable = False

    def _rounding_step(self, given: Any) -> float:
        if given is None and not (given := Recording.of(self.outcome).step):
            raise ValueError(
                f"The values of {self.y_name!r} do not show their step. Give it with step=…."
            )
        if not 0 < (step := float(query_numbers(given, "step", self.y_unit))) < np.inf:
            raise ValueError(f"step must be a positive number, not {given!r}.")
        return step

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
    def recording(self) -> Recording:
        """The grid on which y was recorded and the values at which it heaps, if there are any."""
        return Recording.of(self.outcome)

    @cached_property
    def step(self) -> float:
        """The step to which event times are rounded, or 0. Nothing should smooth finer."""
        exact = self.event & ~self.outcome.bracketed
        times = self.y.compress(exact)
        if not times.size:
            return 0.0
        return rounding_step(times if times.min() < times.max() else self.y)

    @cached_property
    def bulk(self) -> tuple[float, float]:
        """The range of y, less its outliers."""
        low, high = bulk_range(self.y)
        if (bracketed := self.outcome.bracketed).any():
            high = max(high, bulk_range(np.where(bracketed, self.outcome.right, self.y))[1])
        # Where most rows are censored at about one time, a few early events only look outlying.
        return (float(self.y.min()) if self.censored and np.isfinite(self.lower) else low), high

    @cached_property
    def horizon(self) -> float:
        """The time past which the data say nothing although mass remains; otherwise infinity."""
        return horizon_of(self.outcome, self.bulk[1])

    @cached_property
    def follow_up(self) -> FollowUp:
        """The values of x at which observation starts later or ends sooner than overall."""
        return FollowUp.of(self.outcome, self.covariates, self.design)

    @cached_property
    def outlying(self) -> Bools:
        """Which values of `design` lie far from all the others of their covariate."""
        low, high = np.array([(c.low, c.high) for c in self.covariates]).reshape(-1, 2).T
        outlying: Bools = (self.design < low) | (self.design > high)
        return outlying

    @cached_property
    def schema(self) -> Schema:
        """What the sample is about, without its rows."""
        response = self.y_name, self.lower, self.bulk, self.step
        counts = self.n, int(np.count_nonzero(self.event))
        return Schema(self.covariates, *response, *counts, self.causes, self.y_unit)

    def take(self, rows: NDArray[Any]) -> Sample:
        """The given rows (indices or a mask), with the same names, categories and rounding step."""
        part = self.with_outcome(self.outcome.take(rows))
        if not part.event.any():
            raise ValueError(f"No events among the {part.n} rows taken. More events are needed.")
        part._positions, design = self._positions[rows], self.design[rows]
        part.recording = self.recording.for_rows(part.outcome)
        covariates = list(map(Covariate.observed_at, self.covariates, design.T))
        return part.with_covariates(covariates, design)

    def with_outcome(self, outcome: Outcome) -> Sample:
        """The same covariates and rounding step, with another outcome."""
        other = self._without("bulk", "horizon", "recording")
        # Resampling makes ties that are not rounding.
        other.outcome, other.step = outcome, self.step
        other.causes = () if outcome.cause is None else self.causes
        return other

    def with_covariates(self, covariates: Sequence[Covariate], design: Floats) -> Sample:
        """The same outcome, with other encoded covariates."""
        other = self._without("outlying")
        other.covariates, other.design = tuple(covariates), design
        design.flags.writeable = False
        return other

    def focused_on(self, name: str) -> Sample:
        """This sample, with the effect of one covariate to be estimated without shrinkage."""
        covariates = list(self.covariates)
        j = covariate_position(covariates, name)
        covariates[j] = replace(covariates[j], of_interest=True)
        return self.with_covariates(covariates, self.design)

    def paired(self, values: Any, role: str) -> Column:
        """Another column in the order of these rows: by label if both have one, else by position.

        It may have a value for each row of the sample, or for each row that was given to it.
        """
        column = read_column(values, role)
        if column.labels is not None and self._labels_given is not None:
            found = column.labels.equals(self._labels_given)
            if not found and column.labels.is_unique:
                rows = column.labels.get_indexer(self._labels_given[self._positions])
                if (rows >= 0).all():
                    return column.take(rows)
            if not found:
                raise ValueError(
                    f"The row labels of {role} and of the sample differ or repeat. Give them the "
                    "same index, or pass a plain array to pair by position."
                )
        elif column.values.size == self.n:
            return column
        if column.values.size != self._rows_given:
            raise ValueError(
                f"{role} has {column.values.size} labels and the sample has {self.n} rows. "
                "Give one label for each row, in the sample's order."
            )
        return column.take(self._positions)

    def canonical_order(self) -> NDArray[np.intp]:
        """Row indices sorted by value, so that seeded work does not depend on row order."""
        outcome = self.outcome
        minor = [c for c in (outcome.weights, outcome.cause, outcome.entry) if c is not None]
        minor += [outcome.right] if outcome.bracketed.any() else []
        return np.lexsort((*minor, *self.design.T, self.event, self.y))

    def value_order(self) -> NDArray[np.intp]:
        """Row indices by y, with ties broken by the other columns, at the cost of a single sort."""
        (low, high), outcome = self.bulk, self.outcome
        tie_break: Floats = 2.0 * ~self.event
        for j, (covariate, values) in enumerate(zip(self.covariates, self.design.T, strict=True)):
            position = (values - covariate.low) / ((covariate.high - covariate.low) or 1.0)
            tie_break += np.nan_to_num(position, nan=1.1) * GOLDEN ** (j % 24 + 2)
        if outcome.entry is not None:
            tie_break += (outcome.entry - low) / (high - low) / np.pi
        if outcome.weights is not None:
            tie_break += outcome.weights / outcome.weights.max() / np.pi**3
        if outcome.bracketed.any():
            width = np.nan_to_num(outcome.right - outcome.left, posinf=0) / (high - low)
            tie_break += np.minimum(width, 1) / np.pi**2
        # Within a fraction of the rounding step, the order of different times means nothing.
        tie_break *= max(1e-8, self.step / (high - low) / (9 * np.pi))
        return np.argsort(np.clip((self.y - low) / (high - low), -1, 2) + tie_break)

    def __repr__(self) -> str:
        outcome, gaps = self.outcome, sum(covariate.gaps for covariate in self.covariates)
        bracketed, outlying = int(outcome.bracketed.sum()), int(self.outlying.sum())
        parts = [f"{self.n:,} rows", f"{self.event.sum():,} events", f"y={self.y_name!r}"]
        remarks = {
            f"x={[covariate.name for covariate in self.covariates]}": self.covariates,
            "delayed entry": self.entry is not None,
            f"rounded {self.rounding}": self.rounding,
            f"{bracketed:,} known only to an interval": bracketed and not self.rounding,
            f"causes={list(self.causes)}": self.causes,
            f"censored codes={list(self.censored_codes)}": self.censored_codes,
            "weighted": outcome.weights is not None,
            "clustered": outcome.cluster is not None,
            f"{gaps:,} gaps in x": gaps,
            f"{outlying:,} outlying values of x": outlying,
            f"{self.dropped:,} incomplete rows dropped": self.dropped,
        }
        return f"Sample({', '.join(parts + [words for words, held in remarks.items() if held])})"

    def _without(self, *derived: str) -> Sample:
        other = copy.copy(self)
        for name in ("schema", "follow_up", *derived):
            vars(other).pop(name, None)
        return other
