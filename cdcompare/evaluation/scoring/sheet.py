"""The pointwise scores of several models on one sample, filled in as their forecasts are made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import Sample
from cdcompare.evaluation.metadata import check_format
from cdcompare.evaluation.record import Record, entry_times
from cdcompare.evaluation.scoring.forecast import Forecast
from cdcompare.evaluation.scoring.observed import Observed
from cdcompare.evaluation.scoring.quadratic_scores import QuadraticGrid
from cdcompare.evaluation.scoring.risk_scores import RiskTimes
from cdcompare.evaluation.scoring.rule import ScoringRule, risks
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import blocks

_POINTWISE = {
    "log_score": "held-out log score (higher is better)",
    "brier": "integrated Brier score (lower is better)",
    "contrast": "held-out contrast (lower is better)",
    "pit": "probability integral transform, drawn between pit_lower and pit_upper",
    "pit_lower": "least value of the cdf that the outcome allows",
    "pit_upper": "greatest value of the cdf that the outcome allows",
    "defended": "the model all but ruled out this outcome, or gave no answer",
}
_WEIGHTED = ("log_score", "brier", "contrast")
DIAGNOSTICS = {"divergences": np.add, "r_hat": np.fmax}
_ROWS_AT_ONCE = 2048


def check_scores(scores: xr.Dataset, needs: Sequence[str]) -> None:
    """Refuse what is not a whole result of `cross_validate` or `score`."""
    check_format(scores)
    check_format(
        scores, "score" if scores.attrs.get("kind") == "score" else "cross_validate", needs
    )


def log_scores(
    rule: ScoringRule, forecasts: Sequence[Forecast], outcomes: Outcome, x: Floats
) -> Floats:
    """The (rows, models) log scores alone."""
    scores = np.empty((len(x), len(forecasts)))
    for rows in _row_blocks(len(x), forecasts):
        for j, forecast in enumerate(forecasts):
            scores[rows, j] = rule.log_score(forecast, outcomes.take(rows), x[rows])["log_score"]
    return scores


def _row_blocks(count: int, forecasts: Sequence[Forecast]) -> list[slice]:
    return blocks(count, min(_ROWS_AT_ONCE, *(forecast.fit._block for forecast in forecasts)))


class ScoreSheet:
    """The scores of `data` under the models with these `labels`. Unscored rows are `left_out`."""

    def __init__(
        self,
        data: Sample,
        record: Record,
        labels: Sequence[str],
        at: Any,
        rng: np.random.Generator,
        limit: float = np.inf,
    ) -> None:
        self.data, self.labels, self.outcomes = data, list(labels), record.outcome(data)
        draws = np.empty((2, data.n))
        draws[:, data.canonical_order()] = rng.random(draws.shape)
        observed, self._pit_draws = Observed(data), draws[1, :, None]
        self.grid = QuadraticGrid(observed, draws[0], limit if data.entry is None else np.inf)
        self.times = None if at is None else RiskTimes(observed, at)
        shape = data.n, len(labels)
        self.values: dict[str, NDArray[Any]] = {
            name: np.zeros(shape, bool) if name == "defended" else np.full(shape, np.nan)
            for name in _POINTWISE
        }
        self.risk = np.full((*shape, 0 if self.times is None else len(self.times)), np.nan)
        self.left_out = np.ones(data.n, dtype=bool)
        self._diagnostics: dict[str, Floats] = {}
        self.past_horizon = np.zeros(data.n, dtype=bool)

    def enter(self, rule: ScoringRule, forecasts: Sequence[Forecast], held_out: Ints) -> None:
        """Score these rows."""
        self.note_diagnostics(forecasts)
        for rows, outcomes, x in self._blocks(held_out, forecasts):
            self.left_out[rows] = False
            self.past_horizon[rows] = outcomes.last_seen > rule.limit
            placed = self.grid.place(rows) if self.grid.usable else None
            entry = entry_times(outcomes)
            for j, forecast in enumerate(forecasts):
                found = rule.log_score(forecast, outcomes, x)
                if placed is not None:
                    times = np.minimum(placed.times, rule.limit)
                    found |= placed.losses(risks(forecast, times, x, np.minimum(entry, rule.limit)))
                for name, values in found.items():
                    self.values[name][rows, j] = values
                if self.times is not None:
                    self.risk[rows, j] = risks(forecast, self.times.of(rows), x, entry)[0]

    def note_diagnostics(self, forecasts: Sequence[Forecast]) -> None:
        """Keep the worst that any sampler has said of its own chains."""
        facts = [forecast.fit.facts() for forecast in forecasts]
        for name, combine in DIAGNOSTICS.items():
            if any(name in own for own in facts):
                new = np.array([own.get(name, np.nan) for own in facts], dtype=float)
                old = self._diagnostics.get(name)
                self._diagnostics[name] = new if old is None else combine(old, new)

    def dataset(self, groups: Ints | None = None) -> xr.Dataset:
        """The result. Rows in one of the `groups` are not taken to be independent."""
        values, weights = dict(self.values), self.data.outcome.weights
        width = values["pit_upper"] - values["pit_lower"]
        values["pit"] = values["pit_lower"] + self._pit_draws * width
        for name in () if weights is None else _WEIGHTED:
            values[name] = values[name] * self.data.outcome.row_weights[:, None]
        rows = {"left_out": self.left_out, "past_horizon": self.past_horizon, "group": groups}
        scores = xr.Dataset(
            {
                name: (("obs", "model"), v, {"long_name": _POINTWISE[name]})
                for name, v in values.items()
            }
            | {name: ("obs", column) for name, column in rows.items() if column is not None}
            | {name: ("model", worst) for name, worst in self._diagnostics.items()}
            | {"brier_times": ("edge", self.grid.edges)}
            | _rows(self.data),
            {"obs": np.arange(self.data.n), "model": self.labels},
        )
        return scores if self.times is None else self.times.add_scores(scores, self.risk)

    def _blocks(
        self, rows: Ints, forecasts: Sequence[Forecast]
    ) -> Iterator[tuple[Ints, Outcome, Floats]]:
        for part in _row_blocks(rows.size, forecasts):
            block = rows[part]
            yield block, self.outcomes.take(block), self.data.design[block]


def _rows(data: Sample) -> dict[str, Any]:
    """The sample itself, by which scores can be broken down. Categories are stored by code."""
    outcome = data.outcome
    columns = {"y": data.y, "event": data.event, "cause": outcome.cause}
    columns |= {"weight": outcome.weights, "cluster": outcome.cluster}
    rows: dict[str, Any] = {name: ("obs", v) for name, v in columns.items() if v is not None}
    if data.covariates:
        rows["x"] = xr.DataArray(
            data.design, {"covariate": [c.name for c in data.covariates]}, ("obs", "covariate")
        )
    return rows
