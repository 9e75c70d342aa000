"""Where in x observation starts later, or ends sooner, than it does overall.

The rows are grouped by each covariate, and more coarsely by pairs. A group's follow-up is cut short
if, were it censored as the others are, many of its rows would have been seen past its last time. It
starts late if, were it recruited as the others are, many would have entered before its first.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.data.outcome import Outcome
from cdcompare.data.risk_sets import RiskTable
from cdcompare.data.screening import marginal_strength
from cdcompare.numerics.arrays import Floats, Ints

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
        group = np.zeros(len(design), dtype=np.intp)
        for values, edges in zip(design[:, self.columns].T, self.edges, strict=True):
            own = np.where(np.isnan(values), edges.size + 1, np.searchsorted(edges, values))
            group = group * (edges.size + 2) + own
        return group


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
        windows = []
        for grouping in _groupings(covariates, tested, pooled.censoring_residuals):
            ordered = len(grouping.columns) == 1 and not covariates[grouping.columns[0]].levels
            if window := pooled.window(grouping, tested, ordered):
                windows.append(_widened(window, outcome, design))
        return cls(tuple(windows))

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


def _groupings(
    covariates: Sequence[Covariate], design: Floats, residuals: Floats
) -> Iterator[Grouping]:
    """By the covariates that go most with censoring or entry, and by pairs of the first few."""
    order = np.arange(len(covariates))
    if len(covariates) > _MOST_PAIRED:
        order = np.argsort(-marginal_strength(covariates, design, residuals), kind="stable")
    groups = min(max(len(design) // _ROWS_IN_A_GROUP, 2), _MOST_GROUPS)
    for j in order[:_MOST_TESTED].tolist():
        yield Grouping((j,), (_edges(covariates[j], design[:, j], groups),))
    paired = order[:_MOST_PAIRED].tolist() if len(covariates) > 1 else []
    coarse = {j: _edges(covariates[j], design[:, j], _PAIRED_GROUPS) for j in paired}
    for pair in combinations(coarse, 2):
        if (grouping := Grouping(pair, tuple(coarse[j] for j in pair))).count <= len(design):
            yield grouping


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
        self._order = np.lexsort((~outcome.event, outcome.y))
        if outcome.entry is not None:
            self._entries = np.sort(outcome.entry)

    @property
    def censoring_residuals(self) -> Floats:
        """How much sooner than expected each row is censored, plus how late it enters."""
        outcome = self._outcome
        residuals: Floats = ~outcome.event - self._censoring_before
        if outcome.entry is not None:
            residuals += np.searchsorted(self._entries, outcome.entry) / len(outcome)
        return np.asarray(residuals - residuals.mean())

    def window(self, grouping: Grouping, design: Floats, ordered: bool) -> Window | None:
        group = grouping(design)
        first, last = _extremes(self._outcome, group, grouping.count)
        clear = _CLEAR_ABSENCE + np.log(grouping.count * self._covariates ** len(grouping.columns))
        last = _limits(last, self._missed_after(last, group), clear, ordered)
        first = -_limits(-first, self._missed_before(first, group), clear, ordered)
        matters = np.isfinite(first).any() or np.isfinite(last).any()
        return Window(grouping, first, last) if matters else None

    def _missed_after(self, last: Floats, group: Ints) -> Floats:
        """The censored rows' chances of lasting that long, by their own group's hazard."""
        order = self._order[np.argsort(group[self._order].astype(np.int32), kind="stable")]
        group, event = group[order], self._outcome.event[order]
        ends = np.cumsum(np.bincount(group, minlength=last.size))[group]
        hazard = np.cumsum(event / (ends - np.arange(order.size)))
        lost = hazard[ends - 1] - hazard
        lost += self._censoring[self._passed(last)][group] - self._censoring_before[order]
        counts = np.bincount(group, ~event * np.exp(-np.maximum(lost, 0)), last.size)
        missed: Floats = counts * (last < self._times[-1])
        return missed

    def _missed_before(self, first: Floats, group: Ints) -> Floats:
        if self._outcome.entry is None:
            return np.zeros(first.size)
        earlier = np.searchsorted(self._entries, first) / self._entries.size
        unseen = self._hazard[self._passed(first)] > _UNSEEN_HAZARD
        missed: Floats = np.bincount(group, minlength=first.size) * earlier * unseen
        return missed

    def _passed(self, times: Floats) -> Ints:
        return np.searchsorted(self._times, times, "right")


def _limits(last: Floats, missed: Floats, clear: float, ordered: bool) -> Floats:
    """Each group's last time if rows are missing past it, and otherwise infinity."""
    if missed.max() < clear:
        return np.full(last.size, np.inf)
    limits = np.where(missed >= _LIKELY_ABSENCE, last, np.inf)
    if ordered:
        # Past a group that is cut short, small ones that are followed no longer are too.
        for way in (slice(-1), slice(-2, None, -1)):
            longest = np.maximum.accumulate(last[way][::-1])[::-1]
            beyond = np.logical_or.accumulate((missed[way] >= clear) & (last[way] >= longest))
            limits[way] = np.minimum(limits[way], np.where(beyond, longest, np.inf))
    return limits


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
    np.minimum.at(first, group, outcome.lower if outcome.entry is None else outcome.entry)
    np.maximum.at(last, group, np.where(outcome.event, outcome.right, outcome.left))
    return first, last


def _widened(window: Window, outcome: Outcome, design: Floats) -> Window:
    """A window that was found on some of the rows, made to hold all of them."""
    group = window.grouping(design)
    first, last = _extremes(outcome, group, window.last.size)
    ends = np.minimum(first, window.first), np.maximum(last, window.last)
    return Window(window.grouping, *ends)
