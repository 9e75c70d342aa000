"""One simulated sample, and the part of the truth that it can tell about."""

from functools import cached_property
from typing import Any

import numpy as np

from cdcompare.data.outcome import Outcome
from cdcompare.data.sample import Sample
from cdcompare.evaluation.record import Record
from cdcompare.evaluation.scoring.completion import recoded
from cdcompare.evaluation.scoring.rule import ScoringRule
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.simulation.curves import Curves
from cdcompare.simulation.truth import Truth

# Rows are independent, so the first few hundred give the empirical norm without bias.
_EMPIRICAL_ROWS = 500
_NEW_ROWS = 2000


class Trial:
    """What all the methods share. It depends on the sample, and on none of the fits.

    Attributes
    ----------
    given
        With delayed entry, the first entry. Every curve is then for Y > given.
    measured
        The values of the grid's y that the sample reaches. The rest count for no method.
    """

    def __init__(self, truth: Truth, sample: Sample, seed: int) -> None:
        self.truth, self.sample, self.seed = truth, sample, seed
        scenario = truth.scenario
        self.given = sample.earliest if sample.earliest > sample.lower else None
        self.horizon = common_horizon(sample)
        self.measured: Bools = truth.y <= self.horizon
        if self.given is not None:
            self.measured &= truth.y > self.given + scenario.on_grid * scenario.step / 2
        if scenario.detection_limit is not None:
            self.measured &= truth.y >= scenario.detection_limit
        if not self.measured.any():
            raise ValueError("The sample does not reach the scenario's y_range.")

    def after_entry(self, curve: str, table: Floats, law: Any, x: Any) -> Floats:
        """A law's table of "pdf", "sf", "hazard" or "incidence", for rows that passed `given`."""
        if self.given is None or curve == "hazard":
            return table
        start = Curves(law, self.truth.scenario, np.array([self.given]), x)
        table = table - start.incidence if curve == "incidence" else table
        return table / np.where(start.sf > 0, start.sf, np.nan)

    def true(self, curve: str) -> Floats:
        table = self.truth.incidence if curve == "incidence" else self.truth.curves[curve]
        return self.after_entry(curve, table, self.truth.scenario, self.truth.x)

    def integral(self, table: Floats) -> float:
        """The midpoint rule over the measured part of the grid."""
        return self.truth.integral(np.where(self.measured, table, 0.0))

    @cached_property
    def observed(self) -> tuple[Any, Floats, float]:
        """The rows inside the box: their x, the true density there, and their share."""
        design, scenario = self.sample.design[:_EMPIRICAL_ROWS], self.truth.scenario
        inside = np.ones(len(design), dtype=bool)
        if (ends := self.truth.x_range) is not None:
            inside = (design[:, 0] >= ends[0]) & (design[:, 0] <= ends[1])
        x = self.sample.decode(design[inside])
        density = Curves(scenario, scenario, self.truth.y, x).pdf
        return x, self.after_entry("pdf", density, scenario, x), float(inside.mean())

    @cached_property
    def new_rows(self) -> tuple[ScoringRule, Outcome, Floats]:
        """The sample's scoring rule, and the outcomes and encoded x of fresh rows in its reach."""
        sample, new = self.sample, self.truth.scenario.sample(_NEW_ROWS, [self.seed, 1])
        # The new rows show the grid and the heaps better than a small sample does.
        record = Record.of(new)
        rule = ScoringRule.of(sample, record, self.horizon)
        x = recoded(new.design, new.covariates, sample.covariates)
        rows = np.flatnonzero(rule.answerable(x))
        return rule, record.outcome(new).take(rows), x[rows]


def common_horizon(sample: Sample) -> float:
    """Competing causes censor each other, so none is known past the last time."""
    return sample.bulk[1] if sample.causes else sample.horizon
