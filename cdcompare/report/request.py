"""What a report is asked: the times to quote, the groups to overlay and the values to contrast."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.data.schema import covariate_position
from cdcompare.evaluation.contrasts import contrast, focused_fits, two_values
from cdcompare.evaluation.fitting import is_timed
from cdcompare.evaluation.grids import finite_values, response_grid, round_values
from cdcompare.evaluation.models import Models
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import refuse_above

_MOST_TIMES, _MOST_GROUPS = 12, 6
_CURVE_POINTS = 41


@dataclass(frozen=True)
class Contrasts:
    """Results of `contrast` for one pair of values: chances over time, the median and a mean."""

    curve: xr.Dataset
    median: xr.Dataset
    mean: xr.Dataset


@dataclass(frozen=True)
class Request:
    """`groups` is the covariate that parts the rows, and `pairs` are its values to contrast."""

    times: Floats
    named_times: bool
    groups: str | None
    pairs: list[tuple[Any, Any]]

    @classmethod
    def of(
        cls, data: Sample, at: Sequence[float] | None, name: str | None, between: Any
    ) -> Request:
        """Unless one is named, the first covariate is contrasted, if it has two values."""
        if between is not None and name is None:
            raise ValueError("between=… needs its covariate. Name it with contrast=….")
        times = _round_times(data) if at is None else _checked_times(data, at)
        if name is None and not data.covariates:
            return cls(times, at is not None, None, [])
        column = 0 if name is None else covariate_position(data.covariates, name)
        covariate, values = data.covariates[column], data.design[:, column]
        codes = np.unique(values[~np.isnan(values)])
        if between is not None:
            codes = two_values(data, column, [_typed(covariate, word) for word in between])
        elif name is None:
            codes = codes if codes.size == 2 else codes[:1]
        elif covariate.levels is None and codes.size > 2:
            quartiles = np.unique(np.nanquantile(values, [0.25, 0.75], method="nearest"))
            codes = quartiles if quartiles.size == 2 else np.array([covariate.low, covariate.high])
        mend = "Name two of them with between=…."
        refuse_above(
            _MOST_GROUPS, codes.size, f"categories of {covariate.name!r} to contrast", mend
        )
        reference, *others = covariate.decode(codes).tolist()
        return cls(times, at is not None, covariate.name, [(reference, one) for one in others])

    def contrasts(self, data: Sample, model: Models, bands: dict[str, Any]) -> list[Contrasts]:
        if self.groups is None or not self.pairs:
            return []
        name, fit, y = self.groups, focused_fits(data, model, self.groups), response_grid(data)
        times = np.union1d(np.linspace(y[0], y[-1], _CURVE_POINTS), self.times)
        asked: list[dict[str, Any]] = [
            {"quantity": "incidence" if data.causes else "sf", "at": times},
            {"quantity": "quantile", "at": 0.5},
            {"quantity": "rmst", "at": self.times[-1]} if is_timed(data) else {"quantity": "mean"},
        ]
        return [
            Contrasts(*(contrast(data, fit, name, between=pair, **ask, **bands) for ask in asked))
            for pair in self.pairs
        ]


def _typed(covariate: Covariate, word: Any) -> Any:
    """The category that a word from the command line stands for."""
    spellings = {str(level): level for level in covariate.levels or (False, True)}
    spellings |= {f"{v:g}": v for v in spellings.values() if isinstance(v, float)}
    return spellings.get(str(word), word)


def _checked_times(data: Sample, at: Sequence[float]) -> Floats:
    times = np.unique(finite_values(data, at, "at"))
    refuse_above(_MOST_TIMES, times.size, "times", "Give fewer with at=….")
    last = data.bulk[1] if data.censored else np.inf
    if (outside := times[(times < data.earliest) | (times > last)]).size:
        raise ValueError(
            f"The data cover {data.y_name} from {data.earliest:g} to {data.bulk[1]:g}, so they say "
            f"nothing at {outside[0]:g}. Give at=… in that range and unit."
        )
    return times


def _round_times(data: Sample) -> Floats:
    """Up to five round times, within the part of follow-up that holds most rows."""
    first, last = response_grid(data)[[0, -1]]
    end = float(np.quantile(data.y, 0.9))
    ticks = round_values(first, end if first < end < last else last)
    return ticks.compress(ticks > first)[:5]
