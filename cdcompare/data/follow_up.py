"""Where in x observation starts later, or ends sooner, than it does overall.

The rows are grouped by each covariate, and more coarsely by pairs. A group's follow-up is cut short
if, were it censored as the others are, many of its rows would have been seen past its last time. It
starts late if, were it recruited as the others are, many would have entered before its first.
Each grouping counts only the absent rows that the windows before it leave unexplained.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.data.outcome import Outcome
from cdcompare.data.risk_sets import RiskTable
from cdcompare.data.screening import marginal_strength
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import edges_passed

_ROWS_IN_A_GROUP, _MOST_GROUPS = 20, 64
# Rows expected where none is seen. Chance does that to one group in e⁷, before multiplicity.
_CLEAR_ABSENCE = 7
# Once a covariate is known to matter, weaker evidence will do for its other groups.
_LIKELY_ABSENCE = 3
# A late start matters if the pooled hazard before it is more than this.
_UNSEEN_HAZARD = 0.02
_TESTED_ROWS, _MOST_TESTED, _MOST_PAIRED, _PAIRED_GROUPS = 20_000, 50, 6, 4


@dataclass(frozen=True)
class Grouping:
    """Groups cut at the `edges` of one or two `columns`. A column's gaps are one more group."""

    columns: tuple[int, ...]
    edges: tuple[Floats, ...]

    @property
    def count(self) -> int:
        return prod(edges.size + 2 for edges in self.edges)

    def __call__(self, design: Floats) -> Ints:
        return self.crossed(list(map(_cells, self.edges, design[:, self.columns].T)))

    def crossed(self, cells: Sequence[Ints]) -> Ints:
        """Each row's group, from its cell along each column."""
        return cells[0] if len(cells) == 1 else cells[0] * (self.edges[1].size + 2) + cells[1]


@dataclass(frozen=True)
class Window:
    """The first and the last time that are observed in each group."""

    grouping: Grouping
    first: Floats
    last: Floats


@dataclass(frozen=True)
class FollowUp:
    """The windows of the covariates on which follow-up clearly depends."""

    windows: tuple[Window, ...] = ()

    @classmethod
    def of(cls, outcome: Outcome, covariates: Sequence[Covariate], design: Floats) -> FollowUp:
        if not covariates or (outcome.event.all() and outcome.entry is None):
            return cls()
        rows = np.argsort(outcome.y)[:: max(len(outcome) // _TESTED_ROWS, 1)]
        pooled, tested = _Pooled(outcome.take(rows), len(covariates)), design[rows]
        found = cls()
        for grouping, group, ordered in _groupings(covariates, tested, pooled.censoring_residuals):
            if pooled.window(grouping, group, trend=False) is None:
                continue
            # A trend along a number comes first, since it pools the evidence of its groups.
            for trend in (True, False) if ordered else (False,):
                if window := pooled.window(grouping, group, trend):
                    found = cls((*found.windows, _widened(window, outcome, design)))
                    pooled.allow_for(*found.at(tested))
        return found

    def at(self, design: Floats) -> tuple[Floats, Floats]:
        """Columns of the first and the last time observed at each row; infinite if as overall."""
        first, last = np.full(len(design), -np.inf), np.full(len(design), np.inf)
        for window in self.windows:
            group = window.grouping(design)
            first, last = (
                np.maximum(first, window.first[group]),
                np.minimum(last, window.last[group]),
            )
        return first[:, None], last[:, None]


def _cells(edges: Floats, values: Floats) -> Ints:
    """How many edges lie strictly below each value. A gap comes after them all."""
    cells = edges.size - edges_passed(-edges[::-1], np.fmax(-values, -np.inf))
    cells[np.isnan(values)] = edges.size + 1
    return cells


def _groupings(
    covariates: Sequence[Covariate], design: Floats, residuals: Floats
) -> Iterator[tuple[Grouping, Ints, bool]]:
    """By the covariates that go most with censoring or entry, and by pairs of the first few.

    Each comes with the rows' groups, and whether those are in order.
    """
    order = [0]
    if len(covariates) > 1:
        strength = marginal_strength(covariates, design, residuals)
        order = np.argsort(-strength, kind="stable")[:_MOST_TESTED].tolist()
    groups = min(max(len(design) // _ROWS_IN_A_GROUP, 2), _MOST_GROUPS)
    for j in order:
        edges = _edges(covariates[j], design[:, j], groups)
        yield Grouping((j,), (edges,)), _cells(edges, design[:, j]), not covariates[j].levels
    paired = order[:_MOST_PAIRED] if len(covariates) > 1 else []
    coarse = {j: _edges(covariates[j], design[:, j], _PAIRED_GROUPS) for j in paired}
    cells = {j: _cells(edges, design[:, j]) for j, edges in coarse.items()}
    for pair in combinations(coarse, 2):
        if (grouping := Grouping(pair, tuple(coarse[j] for j in pair))).count <= len(design):
            yield grouping, grouping.crossed([cells[j] for j in pair]), False


class _Pooled:
    """The hazards of the event and of censoring, and the times of entry, whatever x is."""

    def __init__(self, outcome: Outcome, covariates: int) -> None:
        table = RiskTable.of(outcome)
        self._outcome, self._covariates, self._times = outcome, covariates, table.times
        self._hazard, self._censoring = (
            np.append(0, np.cumsum(exits / np.maximum(table.at_risk, 1)))
            for exits in (table.events, table.censorings)
        )
        self._censoring_before = self._censoring[np.searchsorted(self._times, outcome.y)]
        self._entries = np.empty(0) if outcome.entry is None else np.sort(outcome.entry)
        self._censoring_weights = ~outcome.event * np.exp(self._censoring_before)
        self._explained_before: Floats = np.zeros(len(outcome))
        self._explained_after: Floats = self._explained_before

    @cached_property
    def _order(self) -> Ints:
        return np.lexsort((~self._outcome.event, self._outcome.y))

    @property
    def censoring_residuals(self) -> Floats:
        """How much sooner than expected each row is censored, plus how late it enters."""
        outcome = self._outcome
        residuals: Floats = ~outcome.event - self._censoring_before
        if outcome.entry is not None:
            residuals += self._entered(outcome.entry)
        return np.asarray(residuals - residuals.mean())

    def allow_for(self, first: Floats, last: Floats) -> None:
        """Expect no rows outside these columns of times, which windows have already set."""
        self._explained_before = self._entered(first[:, 0])
        self._explained_after = self._followed(last[:, 0]) * np.isfinite(last[:, 0])

    def window(self, grouping: Grouping, group: Ints, trend: bool) -> Window | None:
        first, last = _extremes(self._outcome, group, grouping.count)
        if trend:
            first, last = -_without_dips(-first), _without_dips(last)
        clear = _CLEAR_ABSENCE + np.log(grouping.count * self._covariates ** len(grouping.columns))
        before, after = self._missed_before(first, group), self._missed_after(last, group, clear)
        if max(before.max(), after.max()) < clear:
            return None
        first, last = -_limits(-first, before, clear, trend), _limits(last, after, clear, trend)
        matters = np.isfinite(first).any() or np.isfinite(last).any()
        return Window(grouping, first, last) if matters else None

    def _missed_after(self, last: Floats, group: Ints, clear: float) -> Floats:
        """The censored rows' chances of lasting that long, by their own group's hazard."""
        followed = (self._followed(last) * (last < self._times[-1]))[group]
        chances = self._censoring_weights * np.maximum(followed - self._explained_after, 0)
        # Events can only lower these counts, so few groupings need their own hazards.
        if (counts := np.bincount(group, chances, last.size)).max() < clear:
            return counts.astype(float)
        order = self._order[np.argsort(group[self._order].astype(np.int32), kind="stable")]
        group, event = group[order], self._outcome.event[order]
        ends = np.cumsum(np.bincount(group, minlength=last.size))[group]
        hazard = np.cumsum(event / (ends - np.arange(order.size)))
        survived = chances[order] * np.exp(hazard - hazard[ends - 1])
        return np.bincount(group, survived, last.size).astype(float)

    def _missed_before(self, first: Floats, group: Ints) -> Floats:
        if self._outcome.entry is None:
            return np.zeros(first.size)
        earlier = np.maximum(self._entered(first)[group] - self._explained_before, 0)
        unseen = self._hazard[np.searchsorted(self._times, first, "right")] > _UNSEEN_HAZARD
        return np.where(unseen, np.bincount(group, earlier, first.size), 0.0)

    def _followed(self, times: Floats) -> Floats:
        """The chance of not being censored by these times."""
        return np.asarray(np.exp(-self._censoring[np.searchsorted(self._times, times, "right")]))

    def _entered(self, times: Floats) -> Floats:
        """The share of the rows that enter before these times."""
        return np.searchsorted(self._entries, times) / len(self._outcome)


def _without_dips(last: Floats) -> Floats:
    """Ordered groups, each followed as long as some group on both sides is. Gaps come last."""
    rising, falling = (np.maximum.accumulate(last[:-1][::way])[::way] for way in (1, -1))
    return np.append(np.minimum(rising, falling), last[-1])


def _limits(last: Floats, missed: Floats, clear: float, trend: bool) -> Floats:
    """Each group's last time if rows are missing past it, and otherwise infinity."""
    if missed.max() < clear:
        return np.full(last.size, np.inf)
    short, peak = missed >= _LIKELY_ABSENCE, int(last[:-1].argmax())
    # Past a group that is cut short, small ones that are followed no longer are too.
    for way in (slice(peak, -1), slice(peak, None, -1)) if trend else ():
        short[way] |= np.logical_or.accumulate(missed[way] >= clear)
    return np.where(short, last, np.inf)


def _edges(covariate: Covariate, values: Floats, groups: int) -> Floats:
    """Cuts between the categories, the distinct values if they are few, or groups of equal size."""
    if covariate.levels:
        return np.arange(len(covariate.levels) - 1) + 0.5
    ordered = np.sort(values[~np.isnan(values)])
    before = np.flatnonzero(ordered[1:] > ordered[:-1])
    if before.size >= groups:
        wanted = np.searchsorted(before, np.arange(1, groups) * ordered.size // groups - 1)
        before = before[np.unique(np.minimum(wanted, before.size - 1))]
    edges: Floats = (ordered[before] + ordered[before + 1]) / 2
    return edges


def _extremes(outcome: Outcome, group: Ints, count: int) -> tuple[Floats, Floats]:
    first, last = np.full(count, np.inf), np.full(count, -np.inf)
    if outcome.entry is None:
        first[:] = outcome.lower
    else:
        np.minimum.at(first, group, outcome.entry)
    np.maximum.at(last, group, outcome.last_seen)
    return first, last


def _widened(window: Window, outcome: Outcome, design: Floats) -> Window:
    """A window that was found on some of the rows, made to hold all of them."""
    group = window.grouping(design)
    first, last = _extremes(outcome, group, window.last.size)
    ends = np.minimum(first, window.first), np.maximum(last, window.last)
    return Window(window.grouping, *ends)
