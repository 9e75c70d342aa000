"""What each row says about its response. Fitting, scoring and checking all read this form."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcompare.numerics.arrays import Bools, Floats, Ints

_COLUMNS = ("left", "right", "entry", "cause", "weights", "cluster")


@dataclass(frozen=True, eq=False)
class Outcome:
    """Row i's response lies in (left[i], right[i]], given that it passed entry[i].

    The two ends are equal for an exact value, and `right` is infinite for a right-censored row.
    A column that is None is the same for every row.

    Attributes
    ----------
    lower
        The least possible response, which may be -inf. A left-censored row has it as `left`.
    entry
        When each row came under observation.
    cause
        Which of the competing causes ended each row, counted from 0. It is -1 if none did.
    weights
        Sampling weights, with a mean of 1.
    cluster
        A code that rows share if they are not independent.
    """

    left: Floats
    right: Floats
    lower: float
    entry: Floats | None = None
    cause: Ints | None = None
    weights: Floats | None = None
    cluster: Ints | None = None

    def __post_init__(self) -> None:
        # Every method gets the same arrays.
        for column in self._columns().values():
            column.flags.writeable = False

    def __len__(self) -> int:
        return self.left.size

    def with_times(self, y: Floats, event: Bools, **changes: Any) -> Outcome:
        """These rows with exact or right-censored times in place of their own."""
        return replace(self, left=y, right=np.where(event, y, np.inf), **changes)

    @cached_property
    def event(self) -> Bools:
        """Which rows are known to have ended, by any cause."""
        return _read_only(np.isfinite(self.right))

    @cached_property
    def bracketed(self) -> Bools:
        """Which rows are left- or interval-censored."""
        return self.event & (self.left < self.right)

    @cached_property
    def last_seen(self) -> Floats:
        """When each row was censored, or was known to have ended."""
        return _read_only(np.where(self.event, self.right, self.left))

    @cached_property
    def y(self) -> Floats:
        """One value for each row: the exact one, the censoring time, or the interval's middle."""
        if not self.bracketed.any():
            return self.left
        left = np.where(np.isfinite(self.left), self.left, self.right)
        return _read_only(np.where(self.bracketed, (left + self.right) / 2, self.left))

    @cached_property
    def risk_start(self) -> Floats | None:
        """With delayed entry, row i is at risk at t when risk_start[i] < t ≤ y[i]."""
        if self.entry is None:
            return None
        instant = self.entry == self.right
        start = np.where(instant, np.nextafter(self.entry, -np.inf), self.entry)
        return np.where(self.entry <= self.lower, -np.inf, start)

    @property
    def onset(self) -> Floats | float:
        """When each row comes under observation: at its entry, or else at the lower bound."""
        return self.lower if self.entry is None else np.maximum(self.entry, self.lower)

    @property
    def row_weights(self) -> Floats:
        """The weights, or ones if there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def independent(self) -> bool:
        """Whether the rows are a simple random sample, with neither weights nor clusters."""
        return self.weights is None and self.cluster is None

    def take(self, rows: NDArray[Any] | slice) -> Outcome:
        """The given rows."""
        columns: dict[str, Any] = {name: values[rows] for name, values in self._columns().items()}
        if self.weights is not None and columns["weights"].size:
            columns["weights"] = columns["weights"] / columns["weights"].mean()
        return replace(self, **columns)

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in _COLUMNS if getattr(self, name) is not None}


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    values.flags.writeable = False
    return values
