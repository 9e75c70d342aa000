"""Censorings seen and expected, by group of rows and span of time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.data.risk_sets import RiskTable, StepCurve
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Bools, Floats, Ints
from cdcompare.numerics.blocks import blocks, edges_passed

_MOST_SPANS = 48
_MOST_GROUPS = 64


@dataclass(frozen=True)
class Clock:
    """Time as the pooled hazard of censoring measures it, cut into spans of equal censorings.

    A reading of 2.5 is half-way through the hazard of the third span.

    Attributes
    ----------
    readings
        The reading before the first of the pooled curve's times, and at each of them.
    hazard
        The pooled cumulative hazard of each span.
    jump
        The mean size of the hazard's jumps in each span, which is large where times are tied.
    """

    pooled: StepCurve
    readings: Floats
    hazard: Floats
    jump: Floats

    @classmethod
    def of(cls, table: RiskTable) -> Clock:
        pooled = table.censoring_curve(True, np.flatnonzero(table.censorings > 0))
        # Without the extra row of Lo's curve, a group's expected count is unbiased.
        jumps, total = pooled.exits / (pooled.at_risk - 1), pooled.exits.sum()
        spans = min(int(np.sqrt(total)), _MOST_SPANS)
        middles = np.cumsum(pooled.exits) - (pooled.exits + 1) // 2
        firsts = np.unique(np.searchsorted(middles, np.arange(spans) * total / max(spans, 1)))
        firsts = firsts[firsts < jumps.size]
        cumulative = np.append(0.0, np.cumsum(jumps))
        edges = cumulative[np.append(firsts, jumps.size)]
        hazard = np.diff(edges)
        readings = np.interp(cumulative, edges, np.arange(edges.size))
        return cls(pooled, readings, hazard, np.add.reduceat(jumps**2, firsts) / hazard)

    def __call__(self, t: Floats) -> Floats:
        return self.readings.take(edges_passed(self.pooled.times, t))

    def split(self, readings: Floats) -> tuple[Ints, Floats]:
        """The span of each reading, and the share of it passed. A span includes its end."""
        span = (readings * (1 - 1e-15)).astype(np.intp)
        return span, readings - span


@dataclass(frozen=True)
class Exposure:
    """When, on the clock, each row is at risk of being censored.

    Its arrays, and the groups given to it, follow the sample's rows in the `order` of their times.
    `passed` counts the pooled curve's times that come before each row's exit or are its censoring.
    """

    clock: Clock
    order: Ints
    censored: Bools
    passed: Ints
    exit: Floats
    entry: Floats | None

    @classmethod
    def of(cls, sample: Sample) -> Exposure:
        table, start = RiskTable.of(sample.outcome), sample.risk_start
        clock, censored = Clock.of(table), ~table.event
        passed = table.by_row(np.cumsum(np.append(False, table.censorings[:-1] > 0)))
        passed += censored
        exit_ = clock.readings.take(passed)
        entry = None if start is None else np.minimum(clock(start[table.order]), exit_)
        return cls(clock, table.order, censored, passed, exit_, entry)

    def groups(self, values: Floats, edges: Floats) -> Ints:
        """The group of each row, given a column of the sample and where to cut it."""
        # Narrow integers stay in cache while they are fetched out of order.
        narrow = edges_passed(edges, values).astype(np.min_scalar_type(edges.size))
        return narrow.take(self.order).astype(np.intp)

    def tables(self, group: Ints, groups: int) -> tuple[Floats, Floats]:
        """The censorings seen, and those that the pooled hazard expects, as (groups, spans)."""
        spans = self.clock.hazard.size

        def seen_and_time(readings: Floats) -> tuple[Floats, Floats]:
            counts, shares = np.zeros(2 * groups * spans), np.zeros(groups * spans)
            for block in blocks(group.size):
                span, share = self.clock.split(readings[block])
                cell = group[block] * spans + span
                shares += np.bincount(cell, share, shares.size)
                counts += np.bincount(2 * cell + self.censored[block], minlength=counts.size)
            others, censored = counts.reshape(groups, spans, 2).transpose(2, 0, 1)
            ended = np.cumsum(others + censored, axis=1)
            return censored, ended[:, -1:] - ended + shares.reshape(groups, spans)

        seen, time = seen_and_time(self.exit)
        if self.entry is not None:
            time = np.maximum(time - seen_and_time(self.entry)[1], 0)
        return seen, time * self.clock.hazard

    def accumulate(self, per_span: Floats) -> Floats:
        """For each row, the sum of `per_span` over the spans in which it is at risk."""
        ticks, sums = np.arange(per_span.size + 1), np.append(0.0, np.cumsum(per_span))
        before = 0.0 if self.entry is None else np.interp(self.entry, ticks, sums)
        totals: Floats = np.interp(self.exit, ticks, sums) - before
        return totals


def group_edges(values: Floats, levels: int = 0) -> Floats:
    """Where to cut values into groups of about equal size, or category codes into their levels."""
    if levels:
        return np.arange(1.0, levels)
    ordered, groups = np.sort(values), min(int(0.7 * np.sqrt(values.size)) + 1, _MOST_GROUPS)
    cuts = ordered[np.arange(1, groups) * ordered.size // groups]
    # A value that many rows share is cut off on both sides.
    heavy = cuts[1:][np.diff(cuts) == 0]
    after = np.minimum(np.searchsorted(ordered, heavy, "right"), ordered.size - 1)
    cuts = np.union1d(cuts, ordered[after])
    edges: Floats = cuts[cuts > ordered[0]]
    return edges


def mid_ranks(sizes: Ints | Floats) -> Floats:
    """The middle of each group, on a scale from −1 to 1 along the ordered rows."""
    ranks: Floats = (2 * np.cumsum(sizes) - sizes) / sizes.sum() - 1
    return ranks
