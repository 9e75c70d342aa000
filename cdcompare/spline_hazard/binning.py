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
            memberships = groups.of(block, part.start)
            jacobians = np.log(np.where(exact, slope[:, 0], 1)) * block.weights
            np.add.at(log_jacobians, memberships[0][0], jacobians)
            for row, share in memberships:
                weight, (end, start) = share * block.weights, row * nodes + cells
                np.add.at(events, end, weight * exact * (1 - shares[0]))
                np.add.at(events, end + 1, weight * exact * shares[0])
                _add_exposure(ramp, exits, end, shares[0], weight)
                _add_exposure(ramp, exits, start, shares[1], -weight)
                np.add.at(ramp, row * nodes, weight * (tails[0] - tails[1]))
            if (own := block.bracketed).size:
                nearest = np.where(memberships[0][1] >= 0.5, memberships[0][0], memberships[-1][0])
                bracketed.append(
                    np.stack([nearest, block.weights, t[0], t[2], tails[2] - tails[0]])[:, own]
                )
        exposure = _exposure(ramp, exits, nodes)
        exposure[:, 1:] *= exposure[:, 1:] >= 1e-9
        exposure /= nodes - 1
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

    def of(self, block: Rows, first: int) -> list[tuple[Ints, Floats]]:
        """The rows of the table that a block of the data falls on, and its shares in them."""
        if self._by_row or not block.covariates:
            return [(np.arange(first, first + len(block)) * self._by_row, np.ones(len(block)))]
        position = self._effects.position(block.design[:, 0])
        gaps = np.isnan(position)
        row, share = split_position(np.where(gaps, 1, position), self._points)
        row += gaps
        return [(row, 1 - share), (row + 1, share)]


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
    for position, sign in ((start, -1.0), (end, 1.0)):
        cell, share = split_position(position, nodes)
        _add_exposure(ramp, exits, first + cell, share, np.full(cell.size, sign))
    exposure = _exposure(ramp, exits, nodes)
    exposure[:, 0] += tail
    return Brackets(group[firsts].astype(np.intp), 1.0 * totals, exposure / (nodes - 1))


def _exposure(ramp: Floats, exits: Floats, nodes: int) -> Floats:
    """The table that `_add_exposure` has made in two parts. It overwrites both."""
    exposure, later = ramp.reshape(-1, nodes), exits.reshape(-1, nodes)[:, ::-1]
    exposure += np.cumsum(later, axis=1, out=later)[:, ::-1]
    return np.maximum(exposure, 0, out=exposure)


def _add_exposure(ramp: Floats, exits: Floats, cell: Ints, share: Floats, weight: Floats) -> None:
    """Add the integral of each node's hat function up to a point `share` of the way into `cell`."""
    np.add.at(exits, cell, weight)
    np.add.at(ramp, cell, weight * (1 - share) ** 2 / -2)
    np.add.at(ramp, cell + 1, weight * share**2 / 2)
