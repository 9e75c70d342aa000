"""How well the predicted risk of the event, at chosen times, sorts the rows and matches them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.censoring.aalen_johansen import aalen_johansen
from cdcompare.censoring.kaplan_meier import censoring_survival
from cdcompare.data.outcome import Outcome
from cdcompare.data.schema import Schema
from cdcompare.evaluation.scoring.concordance import Pairs, event_order
from cdcompare.evaluation.scoring.errors import RowDesign
from cdcompare.evaluation.scoring.observed import Observed
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.plumbing.limits import refuse_above

MEASURES = {
    "concordance": "Uno's concordance up to the time (higher is better)",
    "auc": "area under the ROC curve for the event by the time (higher is better)",
    "brier_at": "Brier score at the time (lower is better)",
    "calibration_slope": "slope on the complementary log-log scale (1 if calibrated)",
    "observed_over_expected": "observed risk over the mean predicted risk (1 if calibrated)",
}
_POINTS = ("predicted_risk", "observed_risk", "observed_risk_se")
_MOST_TIMES = 200
_MOST_GROUPS, _ROWS_IN_A_GROUP = 10, 50
_LEAST_RISK = 1e-6

Estimate = tuple[float, float]


class RiskTimes:
    """The chosen times, on the clock of `observed`."""

    def __init__(self, observed: Observed, at: Any) -> None:
        self.observed, self.at = observed, _times(at, observed.followed.schema)
        followed = observed.followed
        self._settled = observed.settled(self.at)
        if not followed.rounding and (moved := self._settled > self.at + observed.round_off).any():
            raise ValueError(
                f"Some rows are known only to an interval that holds {self.at[moved][0]:g}, so "
                "their state then is unknown. Leave at=… out, or give the time of a shared visit."
            )
        first, last = followed.y[followed.event].min(), followed.outcome.left.max()
        if self.at[0] < first - followed.step / 2 or self.last > last + observed.round_off:
            raise ValueError(
                f"at=… must lie between the first event, at {first:g}, and the last time "
                f"observed, {last:g}. Give times in the unit of {followed.y_name!r}."
            )

    def __len__(self) -> int:
        return self.at.size

    @property
    def last(self) -> float:
        return float(self.at[-1])

    def of(self, rows: Ints) -> Floats:
        """The (rows, times) values of y at which the risk is wanted."""
        times: Floats = self.observed.origin[rows, None] + self._settled
        return times

    def add_scores(self, scores: xr.Dataset, risk: Floats) -> xr.Dataset:
        """`scores` with the measures of `risk` (obs, model, time). A gap in it spoils them."""
        rows = np.flatnonzero(~scores["left_out"].to_numpy())
        design = RowDesign.of(scores).take(rows)
        groups = int(np.clip(rows.size // _ROWS_IN_A_GROUP, 2, _MOST_GROUPS))
        measures = np.full((len(MEASURES), 2, *risk.shape[1:]), np.nan)
        points = np.full((len(_POINTS), *risk.shape[1:], groups), np.nan)
        for t, time in enumerate(self._settled):
            states = _States.at(time, self.observed, rows, design)
            for j, predicted in enumerate(risk[rows, :, t].T):
                if states.cases.any() and states.controls.any() and np.isfinite(predicted).all():
                    measures[:, :, j, t] = [getattr(states, name)(predicted) for name in MEASURES]
                    points[:, j, t] = states.calibration_points(predicted, groups)
        variables: dict[str, Any] = {"risk": (("obs", "model", "time"), risk)}
        for (name, meaning), (value, error) in zip(MEASURES.items(), measures, strict=True):
            variables[name] = ("model", "time"), value, {"long_name": meaning}
            variables[f"{name}_se"] = ("model", "time"), error
        for name, values in zip(_POINTS, points, strict=True):
            variables[name] = ("model", "time", "risk_group"), values
        return scores.assign_coords(time=self.at).assign(variables)


def _times(at: Any, schema: Schema) -> Floats:
    times = np.unique(schema.encode_times(at))
    if not times.size or not np.isfinite(times).all():
        raise ValueError(f"at=… must be one or more times, such as [1, 5], not {at!r}.")
    refuse_above(_MOST_TIMES, times.size, "times", "Use fewer.")
    return times


@dataclass(frozen=True)
class _States:
    """The rows at one time. `cases` have had the event and `controls` have not.

    Both hold weights that undo censoring. Each measure gives an estimate and a standard error.
    """

    time: float
    outcome: Outcome
    design: RowDesign
    cases: Floats
    controls: Floats
    pooled_weights: Floats

    @classmethod
    def at(cls, time: float, observed: Observed, rows: Ints, design: RowDesign) -> _States:
        lasted, ended = observed.states(rows, np.full((rows.size, 1), time))
        outcome = observed.followed.outcome.take(rows)
        if outcome.cause is None:
            outcome = replace(outcome, cause=outcome.event - np.intp(1))
        pooled = 1 / censoring_survival(observed.population).before(outcome.y)
        controls = lasted[:, 0] + ended[1:, :, 0].sum(axis=0)
        return cls(time + observed.round_off, outcome, design, ended[0, :, 0], controls, pooled)

    def concordance(self, risk: Floats) -> Estimate:
        """Uno et al. (2011). A row with another cause stays a control (Wolbers et al., 2014)."""
        outcome, weights, pooled = self.outcome, self.design.weights, self.pooled_weights
        cases = weights * (self.cases > 0) * pooled
        rival = outcome.event & (outcome.cause != 0)
        place = event_order(outcome.y, outcome.event & ~rival)
        pairs = Pairs.of(risk, cases * pooled, weights, place)
        if rival.any():
            pairs += Pairs.of(risk, cases, weights * rival * pooled, -place)
        return self._share(pairs)

    def auc(self, risk: Floats) -> Estimate:
        cases, controls = self.design.weights * self.cases, self.design.weights * self.controls
        return self._share(Pairs.of(risk, cases, controls, 1.0 * (controls > 0)))

    def brier_at(self, risk: Floats) -> Estimate:
        return self.design.mean(self.cases * (1 - risk) ** 2 + self.controls * risk**2)

    def observed_over_expected(self, risk: Floats) -> Estimate:
        observed, influence = self._observed_risk(np.ones(risk.size))
        weights = self.design.weights / self.design.weights.sum()
        expected = max(float(weights @ risk), 1e-300)
        influence -= observed * weights * (risk / expected - 1)
        return observed / expected, self.design.standard_error(influence) / expected

    def calibration_slope(self, risk: Floats) -> Estimate:
        """That of a binomial regression with the link log(-log(1 - risk)), by Fisher scoring."""
        index = np.log(-np.log1p(-np.clip(risk, _LEAST_RISK, 1 - _LEAST_RISK)))
        weights = self.design.weights * (self.cases + self.controls)
        case = self.cases > 0
        # With one risk for all, or with cases and controls quite apart, no slope is best.
        low, high = ([f(index[rows]) for rows in (case, self.controls > 0)] for f in (min, max))
        if min(high) - max(low) < 1e-9:
            return np.nan, np.nan
        matrix = np.column_stack([np.ones(index.size), index - index.mean()])
        theta = np.array([np.log(-np.log1p(-(weights @ case) / weights.sum())), 0.0])
        for _ in range(200):
            hazard = np.exp(np.clip(matrix @ theta, -30, 3))
            chance = -np.expm1(-hazard)
            scores = (weights * (case - chance) * hazard / chance)[:, None] * matrix
            information = matrix.T * (weights * hazard**2 * (1 - chance) / chance) @ matrix
            influence = scores @ np.linalg.pinv(information)
            length = np.abs(matrix @ influence.sum(axis=0)).max()
            theta += influence.sum(axis=0) / max(length / 2, 1)
            if length < 1e-8:
                break
        return float(theta[1]), self.design.standard_error(influence[:, 1])

    def calibration_points(self, risk: Floats, groups: int) -> Floats:
        """For groups of like risk: its mean, the Aalen–Johansen estimate, and that one's error."""
        points, weights = np.full((len(_POINTS), groups), np.nan), self.design.weights
        levels = np.arange(1, groups) / groups
        cuts = np.quantile(risk, levels, weights=weights, method="inverted_cdf")
        group, at = np.searchsorted(cuts + 1e-12, risk), np.array([self.time])
        for g in np.unique(group):
            rows = group == g
            if (self.cases + self.controls)[rows].any():
                error = self.design.standard_error(self._observed_risk(1.0 * rows)[1])
                incidence = aalen_johansen(self.outcome.take(rows), weights[rows], 0, at)[0].item()
                points[:, g] = np.average(risk[rows], weights=weights[rows]), incidence, error
        return points

    def _observed_risk(self, among: Floats) -> tuple[float, Floats]:
        weights = among * self.design.weights * (self.cases + self.controls)
        weights /= weights.sum()
        observed = float(weights @ (self.cases > 0))
        return observed, weights * ((self.cases > 0) - observed)

    def _share(self, pairs: Pairs) -> Estimate:
        share, influence = pairs.share()
        return share, self.design.standard_error(influence)
