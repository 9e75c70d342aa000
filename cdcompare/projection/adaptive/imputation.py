"""Doubly robust imputation of censored rows, on a table of groups by bins of the response."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.projection.adaptive.space import Groups


@dataclass(frozen=True)
class BinnedCounts:
    """For each group and bin: the events, the rows at risk, and the censoring weight 1/Ḡ."""

    sizes: Floats
    events: Floats
    at_risk: Floats
    weights: Floats

    @classmethod
    def of(
        cls, groups: Groups, place: Floats, event: Bools, counted: Floats, weights: Floats
    ) -> BinnedCounts:
        """Count rows whose `place` runs from 0 to the number of bins. Each weighs `counted`."""
        counts, passed = np.zeros((2, 2, *weights.shape))
        for block in blocks(place.size):
            whole = place[block].astype(np.intp)
            cell = whole + groups.group[block] * weights.shape[1] + weights.size * event[block]
            np.add.at(counts.ravel(), cell, counted[block])
            np.add.at(passed.ravel(), cell, counted[block] * (place[block] - whole))
        # A censored row is at risk for the share of its last bin that it was seen to pass.
        (lost, events), at_risk = counts, passed[0]
        at_risk += survivors(lost + events) - lost
        return cls(groups.sizes[:, None], events, at_risk, weights)

    def completed(self, masses: Floats) -> tuple[Floats, Floats]:
        """The counts had no row been censored, and the variance of each bin's surplus of events.

        Each bin starts with the count that the working `masses` expect. Its weighted surplus of
        events is then taken from the later bins. The result is unbiased if either the weights or
        the masses are right, and without censoring it is the plain count.
        """
        left = survivors(masses)
        hazard = masses / left
        expected = self.at_risk * hazard
        surplus = (self.events - expected) * self.weights
        surplus[:, -1] = 0
        taken = surplus[:, :-1] / left[:, 1:] @ _later_bins(left.shape[1])[:, 1:].T
        variance = (expected + self.events) * ((1 - hazard) / 2) * self.weights**2
        return (self.sizes - taken) * masses + surplus, variance

    def log_likelihood(self, masses: Floats) -> float:
        """The log chance of the rows' bins, given these masses."""
        logs = np.log(survivors(masses))
        passed = (self.at_risk - self.events)[:, :-1]
        exits = self.events * (np.log(masses) - logs)
        return float(exits.sum() + np.sum(passed * np.diff(logs)))


def survivors(masses: Floats) -> Floats:
    """The mass in each bin and all later ones, along the last axis."""
    return masses @ _later_bins(masses.shape[-1])


@lru_cache(maxsize=16)
def _later_bins(count: int) -> Floats:
    """Bins are few, so a product with this triangle is quicker than a running sum."""
    return np.tri(count)


def influence(functions: Floats, masses: Floats) -> Floats:
    """How much a surplus event in each bin moves each function's sum."""
    later = survivors(functions * masses)[:, 1:] / survivors(masses)[1:]
    expected: Floats = np.column_stack([later, functions[:, -1]])
    return functions - expected
