"""Events and exposures on a grid, after which the rows are no longer needed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import blocks
from cdcompare.numerics.interpolation import interpolate, split_position
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.rows import Rows

_ROWS_AT_ONCE = 1 << 14
_NODES_BY_ROW, _MOST_NODES_WITH_BRACKETS = 32, 64
# A fit is judged on this many cells for each one that it was fitted on.
FINER = 3
# Intervals whose ends agree to one part in this many of the axis are merged.
_BRACKET_RESOLUTION = 512


class Brackets(NamedTuple):
    """The rows known only to an interval: their row of the table, weight and exposure within it."""

    group: Ints
    weights: Floats
    exposure: Floats


@dataclass(frozen=True)
class ExposureTable:
    """Linearly binned events, and exposures, by covariate row and by node of the position t.

    A lone covariate is binned too. With several, each row of the data is a row of the table.
    `log_jacobians` turn each row's log-likelihood in t into one in y, which frames share.
    """

    design: Floats
    events: Floats
    exposure: Floats
    brackets: Brackets | None
    log_jacobians: Floats

    @cached_property
    def nodes(self) -> Floats:
        return np.linspace(0, 1, self.events.shape[1])

    @classmethod
    def of(
        cls, rows: Rows, frame: Frame, tail_rate: float, finer: int = 1, by_row: bool = False
    ) -> ExposureTable:
        """Below the axis, the log-hazard of the residual falls from node 0 at `tail_rate`."""
        # Steps that shrink as 1/√n keep the error in the log-likelihood bounded.
        steps, several = int(1.2 * np.sqrt(len(rows))), rows.several_covariates
        most = _MOST_NODES_WITH_BRACKETS if rows.bracketed.size else 160
        nodes = finer * ((_NODES_BY_ROW if several else min(max(steps, 48), most)) - 1) + 1
        groups = _Groups(rows, frame, steps, by_row or several)
        events, ramp, exits = np.zeros((3, len(groups.design) * nodes))
        log_jacobians, bracketed = np.zeros(len(groups.design)), []
        for part in blocks(len(rows), _ROWS_AT_ONCE):
            block, outcome = rows[part], rows[part].outcome
            entry = np.full(len(block), rows.lower) if block.entry is None else block.entry
            ends = [outcome.left, entry, *([outcome.right] if block.bracketed.size else [])]
            t, slope = frame.locate(np.column_stack(ends), block.design)
            exact = outcome.event & ~outcome.bracketed
            t = t.T.copy()
            cells, shares = split_position(t[:2], nodes)
            tails = _tail_exposure(frame, t, tail_rate) * (nodes - 1)
            row, share = groups.of(block, part.start)
            jacobians = np.log(np.where(exact, slope[:, 0], 1)) * block.weights
            np.add.at(log_jacobians, row[0], jacobians)
            weight, first = share * block.weights, row * nodes
            counted, end = weight * exact, (first + cells[0]).ravel()
            np.add.at(events, end, (counted * (1 - shares[0])).ravel())
            np.add.at(events[1:], end, (counted * shares[0]).ravel())
            weight /= nodes - 1
            _add_exposure(ramp, exits, first + cells[::-1, None], shares[::-1, None], weight)
            np.add.at(ramp, first.ravel(), (weight * (tails[0] - tails[1])).ravel())
            if (own := block.bracketed).size:
                nearest = np.where(share[0] >= 0.5, row[0], row[-1])
                bracketed.append(
                    np.stack([nearest, block.weights, t[0], t[2], tails[2] - tails[0]])[:, own]
                )
        exposure = _exposure(ramp, exits, nodes)
        seen = exposure >= 1e-9 / (nodes - 1)
        seen[:, 0] = exposure[:, 0] > 0
        exposure *= seen
        brackets = _brackets(*np.hstack(bracketed), nodes=nodes) if bracketed else None
        return cls(groups.design, events.reshape(-1, nodes), exposure, brackets, log_jacobians)

    def coarsened(self) -> ExposureTable:
        """This table with one cell for every FINER. Its hat functions are sums of finer ones."""
        hats = interpolate(np.eye((self.nodes.size - 1) // FINER + 1), self.nodes)
        brackets = self.brackets and self.brackets._replace(exposure=self.brackets.exposure @ hats)
        return replace(
            self, events=self.events @ hats, exposure=self.exposure @ hats, brackets=brackets
        )

    def pooled(self) -> ExposureTable:
        """The table summed over its rows."""
        events, exposure = (a.sum(axis=0, keepdims=True) for a in (self.events, self.exposure))
        brackets = self.brackets and self.brackets._replace(group=0 * self.brackets.group)
        return ExposureTable(
            self.design[:1], events, exposure, brackets, self.log_jacobians.sum(keepdims=True)
        )

    def spread_out(self) -> tuple[Floats, Floats]:
        """The events and the exposure at each node, with bracketed events spread evenly."""
        events, exposure = self.events.sum(axis=0), self.exposure.sum(axis=0)
        if self.brackets is None:
            return events, exposure
        _, weights, within = self.brackets
        return events + weights / within.sum(axis=1) @ within, exposure + weights @ within / 2


class _Groups:
    """The rows of a table: those of the data, or a grid of the lone covariate and then its gaps."""

    def __init__(self, rows: Rows, frame: Frame, steps: int, by_row: bool) -> None:
        self._effects, self._by_row = frame.effects, by_row
        self.design = rows.design if by_row else np.empty((1, 0))
        if not by_row and rows.covariates:
            grid = frame.effects.axis(min(max(steps, 33), 65 if len(rows) < 50_000 else 129))
            self._points = grid.size
            self.design = np.append(grid, [np.nan] * bool(rows.covariates[0].gaps))[:, None]

    def of(self, block: Rows, first: int) -> tuple[Ints, Floats]:
        """The rows of the table that a block of the data falls on, (1 or 2, n), and its shares."""
        if self._by_row or not block.covariates:
            return np.arange(first, first + len(block))[None] * self._by_row, np.ones(
                (1, len(block))
            )
        position = self._effects.position(block.design[:, 0])
        gaps = np.isnan(position)
        row, share = split_position(np.where(gaps, 1, position), self._points)
        row += gaps
        return np.array([row, row + 1]), np.array([1 - share, share])


def _tail_exposure(frame: Frame, t: Floats, rate: float) -> Floats:
    """The hazard below the axis up to each position, over the hazard of t at the first node."""
    first, tails = frame.axis.residual(np.zeros(1)), np.ones(t.shape)
    tails[t < 0] = np.exp(rate * (frame.axis.residual(t[t < 0]) - first))
    return tails * frame.axis.slope(first) / rate


def _brackets(
    group: Floats, weights: Floats, start: Floats, end: Floats, tail: Floats, *, nodes: int
) -> Brackets:
    start, end = start.clip(0.0, 1.0), end.clip(0.0, 1.0)
    keys = group
    for position in (start, end):
        keys = keys * (_BRACKET_RESOLUTION + 1) + np.round(position * _BRACKET_RESOLUTION)
    # A row that reaches below the axis differs from the next in more than its ends.
    keys = np.where(end > 0, keys, -1 - np.arange(keys.size))
    _, firsts, merged = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.bincount(merged, weights)
    start, end, tail = (np.bincount(merged, weights * a) / totals for a in (start, end, tail))
    (ramp, exits), first = np.zeros((2, totals.size * nodes)), np.arange(totals.size) * nodes
    cells, shares = split_position(np.array([[start], [end]]), nodes)
    _add_exposure(ramp, exits, first + cells, shares, np.ones(first.size))
    exposure = np.maximum(_exposure(ramp, exits, nodes), 0)
    exposure[:, 0] += tail
    return Brackets(group[firsts].astype(np.intp), 1.0 * totals, exposure / (nodes - 1))


def _exposure(ramp: Floats, exits: Floats, nodes: int) -> Floats:
    """The table that `_add_exposure` has made in two parts. It overwrites the ramp."""
    # The exits of each row sum to zero, so one running total serves for all the rows.
    marks = np.flatnonzero(exits != 0)
    totals = np.append(0, np.cumsum(exits[marks]))
    ramp -= np.repeat(totals, np.diff(np.concatenate([[-1], marks, [exits.size - 1]])))
    return ramp.reshape(-1, nodes)


def _add_exposure(ramp: Floats, exits: Floats, cells: Ints, shares: Floats, weight: Floats) -> None:
    """Add the integral of each node's hat function, from one point to another.

    The two lie along the first axis of `cells`, and are `shares` of the way into them.
    """
    signed, index = np.array([-1.0, 1.0])[:, None, None] * weight, cells.ravel()
    np.add.at(exits, index, signed.ravel())
    np.add.at(ramp, index, (signed * ((1 - shares) ** 2 / -2)).ravel())
    np.add.at(ramp[1:], index, (signed * (shares**2 / 2)).ravel())
