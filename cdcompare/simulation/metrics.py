"""How far one fit is from the truth. docs/studies.md gives the formulas."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.data.schema import split_query
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.quantities import QUANTITIES
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.simulation.truth import Truth, tabulate

# Rows are independent, so the first few hundred give the empirical norm without bias.
_EMPIRICAL_ROWS = 500


class Trial:
    """One sample, with the truth at its covariate values, which all methods share."""

    def __init__(self, truth: Truth, sample: Sample) -> None:
        self.truth, self.sample = truth, sample

    @cached_property
    def observed(self) -> tuple[Any, Floats, float]:
        """The rows inside the box: their x, the true density there, and their share."""
        design = self.sample.design[:_EMPIRICAL_ROWS]
        inside = np.ones(len(design), dtype=bool)
        if (ends := self.truth.x_range) is not None:
            inside = (design[:, 0] >= ends[0]) & (design[:, 0] <= ends[1])
        x = self.sample.decode(design[inside])
        rows = 1 if x is None else int(inside.sum())
        return x, tabulate(self.truth.scenario.pdf, self.truth.y, x, rows), float(inside.mean())


class Estimate:
    """One fit on the grid. Each curve is evaluated once, and only if a metric asks for it.

    Outside the range that the fit speaks for, its density and hazard count as 0, and its survival
    stays level. An x far from a small sample is read at the nearest x that the fit answers for.
    Any other value that is not finite is a failure.
    """

    def __init__(self, fit: FittedDistribution, trial: Trial) -> None:
        self.fit, self.trial, self.truth = fit, trial, trial.truth
        self.x = self._within_reach(self.truth.x)
        self.outside: Bools = (self.truth.y < fit.start) | (self.truth.y > fit.horizon)

    @cached_property
    def density(self) -> Floats:
        return self._table("density", self.fit.pdf)

    @cached_property
    def signed(self) -> Floats:
        return self._table("density", self.fit.raw) if hasattr(self.fit, "raw") else self.density

    @cached_property
    def survival(self) -> Floats:
        ends = self.fit.start, self.fit.horizon
        return self._table("survival", lambda y, x: self.fit.sf(np.clip(y, *ends), x))

    @cached_property
    def hazard(self) -> Floats:
        table = tabulate(self.fit.hazard, self.truth.y, self.x, len(self.survival))
        # A fit with no mass left has no hazard.
        silent = self.outside | (self.survival <= 0) | ~self.truth.followed
        return _finite("hazard", table, silent)

    def error(self, curve: str) -> Floats:
        """The estimate less the truth. For the hazard, it is NaN where few rows are at risk."""
        error: Floats = getattr(self, curve) - self.truth.curves[QUANTITIES[curve]]
        return np.where(self.truth.followed, error, np.nan) if curve == "hazard" else error

    def ise(self, curve: str = "density") -> float:
        return self.truth.integral(np.nan_to_num(self.error(curve)) ** 2)

    def ise_raw(self) -> float:
        return self.truth.integral((self.signed - self.truth.curves["pdf"]) ** 2)

    def empirical_error(self) -> float:
        x, density, share = self.trial.observed
        if not share:
            return 0.0
        table = tabulate(self.fit.pdf, self.truth.y, self._within_reach(x), len(density))
        squares = (_finite("density", table, self.outside) - density) ** 2
        return float(share * np.ptp(self.truth.y_range) * squares.mean())

    def l1(self) -> float:
        return self.truth.integral(np.abs(self.error("density")))

    def hellinger(self) -> float:
        gap = np.sqrt(self.density) - np.sqrt(self.truth.curves["pdf"])
        return float(np.sqrt(self.truth.integral(gap**2) / 2))

    def coverage(self, level: float, seed: int) -> dict[str, float]:
        """For each curve, the share of central cells whose band holds the truth, and its width."""
        truth, found = self.truth, {}
        y = np.broadcast_to(truth.y, truth.followed.shape).T
        bands = self.fit.intervals(list(QUANTITIES.values()), y, self.x, level, seed=seed)
        for curve, quantity in QUANTITIES.items():
            lower, upper = (end.T[truth.central] for end in bands[quantity])
            true, widths = truth.curves[quantity][truth.central], upper - lower
            found[f"{curve}_coverage"] = _mean((lower <= true) & (true <= upper))
            found[f"{curve}_band_width"] = _mean(widths[~np.isnan(widths)])
        return found

    def _within_reach(self, x: Any) -> Any:
        covariates = self.fit.schema.covariates
        if not covariates:
            return None
        columns = zip(covariates, split_query(covariates, x), strict=True)
        return {c.name: values if c.levels else np.clip(values, *c.reach) for c, values in columns}

    def _table(self, curve: str, formula: Any) -> Floats:
        table = tabulate(formula, self.truth.y, self.x, len(self.truth.followed))
        return _finite(curve, table, self.outside)


METRICS: dict[str, Callable[[Estimate], float]] = {
    "ise": Estimate.ise,
    "ise_raw": Estimate.ise_raw,
    "empirical_error": Estimate.empirical_error,
    "l1": Estimate.l1,
    "hellinger": Estimate.hellinger,
    "survival_ise": lambda estimate: estimate.ise("survival"),
    "hazard_ise": lambda estimate: estimate.ise("hazard"),
}
BAND_METRICS = tuple(
    f"{curve}_{kind}" for kind in ("coverage", "band_width") for curve in QUANTITIES
)


def pointwise_curves(metrics: Sequence[str]) -> list[str]:
    """The curves whose bias and variance are kept: those whose ISE is measured."""
    ises = {"density": "ise", "survival": "survival_ise", "hazard": "hazard_ise"}
    return [curve for curve, metric in ises.items() if metric in metrics]


def _finite(curve: str, table: Floats, excused: Bools) -> Floats:
    gaps = ~np.isfinite(table)
    if faults := np.count_nonzero(gaps & ~excused):
        raise ValueError(f"The {curve} is NaN or infinite at {faults} of {table.size} points.")
    return np.where(gaps, 0.0, table)


def _mean(values: Any) -> float:
    return float(values.mean()) if values.size else np.nan
