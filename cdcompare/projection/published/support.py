"""The rectangle A on which the published estimator works."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats

Interval = tuple[float, float]


@dataclass(frozen=True)
class Support:
    """A₁ × A₂. Without a covariate, A₁ is [0, 1] and every row lies at 0."""

    x: Interval
    y: Interval

    @staticmethod
    def sides(given: Any) -> tuple[Interval | None, Interval | None]:
        """The checked sides of a support as the user gave it; None where they gave none."""
        try:
            if given is None or (len(given) == 2 and all(map(np.isscalar, given))):
                given = (None, given)
            across, along = map(_interval, given if len(given) == 2 else (None, *given))
        except (TypeError, ValueError):
            raise ValueError(
                f"support must be ((x0, x1), (y0, y1)) with finite, increasing ends, not {given!r}."
            ) from None
        return across, along

    @classmethod
    def of(cls, sample: Sample, given: Any) -> Support:
        """The given support, completed with the range of the data."""
        across, along = cls.sides(given)
        if not sample.covariates:
            return cls((0.0, 1.0), along or sample.bulk)
        if given is not None and (len(given) == 1 or np.isscalar(given[0])):
            raise ValueError(
                f"support={given!r} is one interval, but the sample has a covariate. "
                "Give ((x0, x1), (y0, y1)), with None for a side to be taken from the data."
            )
        (covariate,) = sample.covariates
        return cls(across or (covariate.low, covariate.high), along or sample.bulk)

    @property
    def height(self) -> float:
        """The length of A₂."""
        return self.y[1] - self.y[0]

    def unit_x(self, design: Floats) -> Floats:
        """Encoded covariate rows, with A₁ mapped to [0, 1]."""
        return _to_unit(design[:, 0], self.x) if design.shape[1] else np.zeros(len(design))

    def unit_y(self, y: Floats) -> Floats:
        """Responses, with A₂ mapped to [0, 1]."""
        return _to_unit(y, self.y)

    def rows_in_unit_square(self, sample: Sample, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """(u, v, weight) of the rows with x in A₁. Those with y outside A₂ get no weight."""
        u, v = self.unit_x(sample.design), self.unit_y(sample.y)
        rows, weights = (u >= 0) & (u <= 1), weights * ((v >= 0) & (v <= 1))
        if not weights[rows].any():
            raise ValueError(
                f"No event lies in the support, where x is in {self.x} and y in {self.y}. "
                "Widen it, or leave it out to use the range of the data."
            )
        return u[rows], np.clip(v[rows], 0, 1), weights[rows]


def _interval(side: Any) -> Interval | None:
    if side is None:
        return None
    low, high = map(float, side)
    if not -np.inf < low < high < np.inf:
        raise ValueError
    return low, high


def _to_unit(values: Floats, side: Interval) -> Floats:
    # Rounding keeps a value on the edge of a cell in that cell, whatever its unit.
    return np.round((values - side[0]) / (side[1] - side[0]) * 2.0**44) / 2.0**44
