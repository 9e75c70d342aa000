"""A scenario's truth on the grid that every method is measured on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.simulation.curves import Curves, tabulate
from cdcompare.simulation.laws import TrueLaw, ask, given, is_categorical
from cdcompare.simulation.scenario import Scenario

_LEAST_AT_RISK = 0.1
_LEAST_FAILED = 0.05


@dataclass(frozen=True, eq=False)
class Truth:
    """The true curves at k values of x and m of y. Tables have shape (k, m).

    Attributes
    ----------
    x
        The k covariate rows, in the form that fits take.
    x_range
        The interval that x spans, or None where errors are averaged over the rows.
    curves
        The tables of "pdf", "sf" and "hazard", as `Curves` reads them.
    followed
        The cells with enough rows at risk for a hazard to be estimated.
    """

    scenario: Scenario
    x: Any
    y: Floats
    x_range: tuple[float, float] | None
    y_range: tuple[float, float]
    curves: dict[str, Floats]
    followed: Bools

    @cached_property
    def incidence(self) -> Floats:
        """The true incidence on (cause, k, m)."""
        return Curves(self.scenario, self.scenario, self.y, self.x).incidence

    @property
    def central(self) -> Bools:
        """The cells on which bands are judged."""
        return self.followed & (self.curves["sf"] <= 1 - _LEAST_FAILED)

    @property
    def x_values(self) -> Floats:
        """The first covariate along the grid, with categories by their position."""
        if self.x is None:
            return np.full(1, np.nan)
        name, law = next(iter(self.scenario.covariates.items()))
        values = self.x[name] if isinstance(self.x, dict) else self.x
        return np.array([law.index(v) for v in values], float) if is_categorical(law) else values

    def integral(self, table: Floats) -> float:
        """The midpoint rule over the grid."""
        x_length = 1.0 if self.x_range is None else self.x_range[1] - self.x_range[0]
        return float(table.mean()) * x_length * (self.y_range[1] - self.y_range[0])


def truth_on_grid(scenario: Scenario, points: int) -> Truth:
    """The truth at the midpoints of `points` cells in each direction."""
    unit = (np.arange(points) + 0.5) / points
    x_range, y_range = _x_range(scenario), scenario.y_range or _y_range(scenario)
    x: Any = _profiles(scenario, unit) if x_range is None else x_range[0] + np.ptp(x_range) * unit
    y = y_range[0] + np.ptp(y_range) * unit
    read = Curves(scenario, scenario, y, x)
    curves = {"pdf": read.pdf, "sf": read.sf, "hazard": read.hazard}
    if not np.isfinite(curves["pdf"]).all():
        raise ValueError(
            f"The density of {scenario.name!r} is not finite on its grid. "
            "Give an x_range and a y_range on which it is."
        )
    followed = tabulate(scenario.at_risk, y, x) >= _LEAST_AT_RISK
    return Truth(scenario, x, y, x_range, y_range, curves, followed)


def _profiles(scenario: Scenario, unit: Floats) -> Any:
    """A Latin hypercube. Adding covariates at the end leaves the earlier ones' values alone."""
    levels = [
        unit[np.argsort(np.random.default_rng(j).random(unit.size))] if j else unit
        for j in range(len(scenario.covariates))
    ]
    return scenario.covariates_at(np.array(levels))


def _x_range(scenario: Scenario) -> tuple[float, float] | None:
    laws = list(scenario.covariates.values())
    if len(laws) == 1 and not is_categorical(laws[0]):
        ends, inner = (ask(laws[0], "ppf", levels) for levels in ([0, 1], [0.025, 0.975]))
        # SciPy's newer continuous classes have a pmf too, which is zero.
        if not (hasattr(laws[0], "pmf") and laws[0].pmf(inner).any()):
            low, high = np.where(np.isfinite(ends), ends, inner)
            return scenario.x_range or (float(low), float(high))
    if scenario.x_range is not None:
        raise ValueError(f"x_range needs one continuous covariate. Leave it out of {scenario!r}.")
    return None


def _y_range(scenario: Scenario) -> tuple[float, float]:
    x, levels = scenario.population()
    events = TrueLaw(given(scenario.law, x)).draw(*levels)
    low, high = np.quantile(events, [0.005, 0.995])
    if scenario.on_grid:
        low, high = scenario.rounder.record([low, high])
        high = max(high, low + scenario.step)
    if scenario.detection_limit is not None and scenario.detection_limit < high:
        low = max(low, scenario.detection_limit)
    if low >= scenario.last_time:
        raise ValueError(f"{scenario.name!r} has hardly any events. Lengthen its follow_up.")
    return float(low), float(min(high, scenario.last_time))
