"""How far one fit is from the truth. docs/studies.md gives the formulas."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cdcompare.data.schema import split_query
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.quantities import QUANTITIES
from cdcompare.evaluation.scoring.sheet import log_scores
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.simulation.curves import Curves, survival_times, tabulate
from cdcompare.simulation.trial import Trial


class _Levelled:
    """A fit with no density or hazard outside its own range, where its other curves stay level."""

    def __init__(self, fit: FittedDistribution) -> None:
        self.fit = fit

    def pdf(self, y: Floats, x: Any) -> Any:
        return self.or_zero(self.fit.pdf(y, x), y)

    def hazard(self, y: Floats, x: Any) -> Any:
        return self.or_zero(self.fit.hazard(y, x), y)

    def sf(self, y: Floats, x: Any) -> Any:
        fit = self.fit
        survival = fit.sf(np.clip(y, fit.start, fit.horizon), x)
        if (early := y < fit.start).any():
            survival = np.where(early, 1 - fit.mass_below(x), survival)
        return np.where(y < fit.schema.lower, 1.0, survival)

    def incidence(self, y: Floats, x: Any, cause: str) -> Any:
        return self.fit.incidence(np.clip(y, self.fit.start, self.fit.horizon), x, cause=cause)

    def or_zero(self, values: Floats, y: Floats) -> Floats:
        outside = (y < self.fit.start) | (y > self.fit.horizon)
        return np.where(outside & ~np.isfinite(values), 0.0, values)


class Estimate:
    """One fit on the grid. Each curve is evaluated once, and only if a metric asks for it.

    An x far from a small sample is read at the nearest x that the fit answers for. A value that is
    not finite, inside the fit's own range and in a cell that is measured, is a failure.
    """

    def __init__(self, fit: FittedDistribution, trial: Trial) -> None:
        self.fit, self.trial, self.truth = fit, trial, trial.truth
        # Follow-up that ends sooner at some x would blank only the fits that know of it.
        self._law = _Levelled(fit.extrapolated())
        self.x = self._within_reach(self.truth.x)
        self._curves = Curves(self._law, self.truth.scenario, self.truth.y, self.x)

    @cached_property
    def density(self) -> Floats:
        return self._measured("density", self._after_entry("pdf", self._curves.pdf))

    @cached_property
    def survival(self) -> Floats:
        return self._measured("survival", self._after_entry("sf", self._curves.sf))

    @cached_property
    def hazard(self) -> Floats:
        # A fit with no mass left has no hazard.
        silent = (self.survival <= 0) | ~self.truth.followed
        return self._measured("hazard", self._curves.hazard, silent)

    def error(self, curve: str) -> Floats:
        """The estimate less the truth; NaN where it is not measured."""
        error = getattr(self, curve) - self.trial.true(QUANTITIES[curve])
        cells = self.trial.measured & (self.truth.followed if curve == "hazard" else True)
        return np.where(cells, error, np.nan)

    def ise(self, curve: str = "density") -> float:
        return self.trial.integral(np.nan_to_num(self.error(curve)) ** 2)

    def ise_raw(self) -> float:
        # A fit that is built round another shows that one's `raw`, which is not its own density.
        fit: Any = self._law.fit
        if not hasattr(type(fit), "raw") or self.truth.scenario.on_grid:
            return self.ise()
        raw = self._law.or_zero(tabulate(fit.raw, self.truth.y, self.x), self.truth.y)
        signed = self._measured("density", self._after_entry("pdf", raw))
        return self.trial.integral((signed - self.trial.true("pdf")) ** 2)

    def empirical_error(self) -> float:
        x, density, share = self.trial.observed
        if not share:
            return 0.0
        x = self._within_reach(x)
        table = Curves(self._law, self.truth.scenario, self.truth.y, x).pdf
        table = self._measured("density", self.trial.after_entry("pdf", table, self._law, x))
        squares = np.where(self.trial.measured, (table - density) ** 2, 0.0)
        return float(share * np.ptp(self.truth.y_range) * squares.mean())

    def l1(self) -> float:
        return self.trial.integral(np.abs(self.error("density")))

    def hellinger(self) -> float:
        gap = np.sqrt(self.density) - np.sqrt(self.trial.true("pdf"))
        return float(np.sqrt(self.trial.integral(gap**2) / 2))

    def incidence_ise(self) -> float:
        if not self.truth.scenario.causes:
            return self.ise("survival")
        table = self._measured("incidence", self._after_entry("incidence", self._curves.incidence))
        return self.trial.integral(np.sum((table - self.trial.true("incidence")) ** 2, axis=0))

    def log_score(self) -> float:
        """The mean over new rows, by the rule of `cross_validate`."""
        rule, outcomes, x = self.trial.new_rows
        scores = log_scores(rule, rule.forecasts({"fit": self.fit}), outcomes, x)[:, 0]
        return float(np.average(scores, weights=outcomes.weights))

    def coverage(self, level: float, seed: int) -> dict[str, float]:
        """For each curve, the share of central cells whose band holds the truth, and its width."""
        trial, truth, found = self.trial, self.truth, {}
        cells, bands = truth.central & trial.measured, self._bands(level, seed)
        for curve, quantity in QUANTITIES.items():
            lower, upper = (end[cells] for end in bands[quantity])
            # A band for a density or a hazard is for the smooth curve, even if y is rounded.
            true = tabulate(getattr(truth.scenario, quantity), truth.y, truth.x)
            true = trial.after_entry(quantity, true, truth.scenario, truth.x)[cells]
            widths = upper - lower
            found[f"{curve}_coverage"] = _mean((lower <= true) & (true <= upper))
            found[f"{curve}_band_width"] = _mean(widths[~np.isnan(widths)])
        return found

    def _bands(self, level: float, seed: int) -> dict[str, list[Floats]]:
        fit, truth, given = self._law.fit, self.truth, self.trial.given
        times, m = truth.y, truth.y.size
        if truth.scenario.on_grid:
            times = np.append(times, survival_times(truth.scenario, times).clip(max=fit.horizon))
        y = np.broadcast_to(times, (len(truth.followed), times.size)).T
        names = list(QUANTITIES.values())
        if given is None:
            bands = fit.intervals(names, y, self.x, level, seed=seed)
        else:
            passed = survival_times(truth.scenario, np.array(given))
            bands = {q: fit.interval(q, y, self.x, level, given=passed, seed=seed) for q in names}
        return {q: [(end[-m:] if q == "sf" else end[:m]).T for end in bands[q]] for q in names}

    def _after_entry(self, curve: str, table: Floats) -> Floats:
        return self.trial.after_entry(curve, table, self._law, self.x)

    def _within_reach(self, x: Any) -> Any:
        covariates = self.fit.schema.covariates
        if not covariates:
            return None
        columns = list(zip(covariates, split_query(covariates, x), strict=True))
        near = {c.name: values if c.levels else np.clip(values, *c.reach) for c, values in columns}
        # Some methods stop closer to the data.
        silent = np.isnan(self._law.fit.horizon_at(near))
        for c in (c for c in covariates if not c.levels):
            near[c.name] = np.where(silent, np.clip(near[c.name], c.low, c.high), near[c.name])
        return near

    def _measured(self, curve: str, table: Floats, excused: Bools | bool = False) -> Floats:
        gaps = ~np.isfinite(table)
        if faults := np.count_nonzero(gaps & self.trial.measured & ~np.asarray(excused)):
            raise ValueError(f"The {curve} is NaN or infinite at {faults} of {table.size} points.")
        return np.where(gaps | ~self.trial.measured, 0.0, table)


METRICS: dict[str, Callable[[Estimate], float]] = {
    "ise": Estimate.ise,
    "ise_raw": Estimate.ise_raw,
    "empirical_error": Estimate.empirical_error,
    "l1": Estimate.l1,
    "hellinger": Estimate.hellinger,
    "survival_ise": lambda estimate: estimate.ise("survival"),
    "hazard_ise": lambda estimate: estimate.ise("hazard"),
    "incidence_ise": Estimate.incidence_ise,
    "log_score": Estimate.log_score,
}
BAND_METRICS = tuple(
    f"{curve}_{kind}" for kind in ("coverage", "band_width") for curve in QUANTITIES
)


def default_metrics(competing: bool) -> list[str]:
    """The log score needs new rows, and would double the time of a quick method."""
    left_out = {"log_score"} if competing else {"log_score", "incidence_ise"}
    return [name for name in METRICS if name not in left_out]


def pointwise_curves(metrics: Sequence[str]) -> list[str]:
    """The curves whose bias and variance are kept: those whose ISE is measured."""
    ises = {"density": "ise", "survival": "survival_ise", "hazard": "hazard_ise"}
    return [curve for curve, metric in ises.items() if metric in metrics]


def _mean(values: Any) -> float:
    return float(values.mean()) if values.size else np.nan
