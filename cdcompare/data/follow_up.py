"""Where in x observation starts later, or ends sooner, than it does overall.

The rows are grouped by each covariate in turn. A group's follow-up is cut short if, were it
censored as the others are, many of its rows would have been seen past its last time. It starts
late if, were it recruited as the others are, many of its rows would have entered before its first.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.data.outcome import Outcome
from cdcompare.data.risk_sets import RiskTable
from cdcompare.numerics.arrays import Floats, Ints

_ROWS_IN_A_GROUP, _MOST_GROUPS = 20, 64
# Rows expected where none is seen. Chance does that to one group in e⁷, before multiplicity.
_CLEAR_ABSENCE = 7
# Once a covariate is known to matter, weaker evidence will do for its other groups.
_LIKELY_ABSENCE = 3
# A late start matters if the pooled hazard before it is more than this.
_UNSEEN_HAZARD = 0.02
_TESTED_ROWS = 20_000


@dataclass(frozen=True)
class Window:
    """The first and last time observed in each group of a covariate. The last group is its gaps."""

    column: int
    edges: Floats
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
        rows: Ints | slice = slice(None)
        if len(outcome) > _TESTED_ROWS:
            rows = np.argsort(outcome.y)[:: len(outcome) // _TESTED_ROWS]
        pooled = _Pooled(outcome.take(rows), len(covariates))
        tested = (pooled.window(j, c, design[rows, j]) for j, c in enumerate(covariates))
        windows = [window for window in tested if window is not None]
        if not isinstance(rows, slice):
            windows = [_widened(window, outcome, design) for window in windows]
        return cls(tuple(windows))

    def at(self, design: Floats) -> tuple[Floats, Floats]:
        """Columns of the first and the last time observed at each row; infinite if as overall."""
        first, last = np.full(len(design), -np.inf), np.full(len(design), np.inf)
        for window in self.windows:
            group = _groups(window.edges, design[:, window.column])
            first, last = (
                np.maximum(first, window.first[group]),
                np.minimum(last, window.last[group]),
            )
        return first[:, None], last[:, None]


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
        self._reached = self._hazard[self._passed(outcome.y)]
        self._exposed = self._reached
        if outcome.entry is not None:
            self._exposed = self._reached - self._hazard[self._passed(outcome.entry)]
            self._entries = np.sort(outcome.entry)

    def window(self, column: int, covariate: Covariate, values: Floats) -> Window | None:
        edges = _edges(covariate, values)
        group, count = _groups(edges, values), edges.size + 2
        first, last = _extremes(self._outcome, group, count)
        clear = _CLEAR_ABSENCE + np.log(count * self._covariates)
        ordered = covariate.levels is None
        last = _limits(last, self._missed_after(last, group), clear, ordered)
        first = -_limits(-first, self._missed_before(first, group), clear, ordered)
        matters = np.isfinite(first).any() or np.isfinite(last).any()
        return Window(column, edges, first, last) if matters else None

    def _missed_after(self, last: Floats, group: Ints) -> Floats:
        event, passed = self._outcome.event, self._passed(last)
        events, exposed = (np.bincount(group, a, last.size) for a in (event, self._exposed))
        ratio = (events + 1) / (exposed + 1)
        lost = ratio[group] * (self._hazard[passed][group] - self._reached)
        lost += self._censoring[passed][group] - self._censoring_before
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


def _edges(covariate: Covariate, values: Floats) -> Floats:
    """Cuts between the categories, the distinct values if they are few, or groups of equal size."""
    if covariate.levels:
        return np.arange(len(covariate.levels) - 1) + 0.5
    ordered = np.sort(values[~np.isnan(values)])
    before = np.flatnonzero(ordered[1:] > ordered[:-1])
    groups = min(max(ordered.size // _ROWS_IN_A_GROUP, 2), _MOST_GROUPS)
    if before.size >= groups:
        wanted = np.searchsorted(before, np.arange(1, groups) * ordered.size // groups - 1)
        before = before[np.unique(np.minimum(wanted, before.size - 1))]
    edges: Floats = (ordered[before] + ordered[before + 1]) / 2
    return edges


def _groups(edges: Floats, values: Floats) -> Ints:
    return np.where(np.isnan(values), edges.size + 1, np.searchsorted(edges, values))


def _extremes(outcome: Outcome, group: Ints, count: int) -> tuple[Floats, Floats]:
    first, last = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(first, group, outcome.lower if outcome.entry is None else outcome.entry)
    np.maximum.at(last, group, np.where(outcome.event, outcome.right, outcome.left))
    return first, last


def _widened(window: Window, outcome: Outcome, design: Floats) -> Window:
    """A window that was found on some of the rows, made to hold all of them."""
    group = _groups(window.edges, design[:, window.column])
    first, last = _extremes(outcome, group, window.last.size)
    ends = np.minimum(first, window.first), np.maximum(last, window.last)
    return Window(window.column, window.edges, *ends)
