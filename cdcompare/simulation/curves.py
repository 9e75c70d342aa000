"""The one way in which a law, whether true or fitted, is read on a grid."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.simulation.coarsening import Rounding
from cdcompare.simulation.scenario import Scenario


class Curves:
    """The (k, m) tables of a law that has `pdf`, `sf`, `hazard` and `incidence`.

    If the scenario's truth is the law of a rounded value, only the chance of each value can be
    known, and the density is that chance per unit of y. Survival is read midway between two values,
    where a curve that steps at each and a smooth one through their cells agree.
    """

    def __init__(self, law: Any, scenario: Scenario, y: Floats, x: Any) -> None:
        self._law, self._scenario, self._y, self._x = law, scenario, y, x

    @cached_property
    def pdf(self) -> Floats:
        if not self._scenario.on_grid:
            return tabulate(self._law.pdf, self._y, self._x)
        return np.maximum(self._cell_edges[0] - self._cell_edges[1], 0) / self._scenario.step

    @cached_property
    def sf(self) -> Floats:
        return tabulate(self._law.sf, survival_times(self._scenario, self._y), self._x)

    @cached_property
    def hazard(self) -> Floats:
        if not self._scenario.on_grid:
            return tabulate(self._law.hazard, self._y, self._x)
        return self.pdf / np.where(self._cell_edges[0] > 0, self._cell_edges[0], np.nan)

    @cached_property
    def incidence(self) -> Floats:
        """With the causes on a first axis."""
        times = survival_times(self._scenario, self._y)
        each = [partial(self._law.incidence, cause=cause) for cause in self._scenario.causes]
        return np.array([tabulate(formula, times, self._x) for formula in each])

    @cached_property
    def _cell_edges(self) -> list[Floats]:
        step = self._scenario.step
        values = Rounding(step, "nearest").record(self._y)
        return [tabulate(self._law.sf, values + side * step / 2, self._x) for side in (-1, 1)]


def survival_times(scenario: Scenario, y: Floats) -> Floats:
    """Where P(Y > y) is read."""
    if not scenario.on_grid:
        return y
    return np.asarray(Rounding(scenario.step, "down").record(y) + scenario.step / 2)


def tabulate(formula: Any, y: Floats, x: Any) -> Floats:
    """`formula(y, x)` for each row of x, or the one row that no covariate makes, and each y."""
    rows = 1 if x is None else len(next(iter(x.values())) if isinstance(x, dict) else x)
    return np.broadcast_to(formula(y[:, None], x), (y.size, rows)).T
