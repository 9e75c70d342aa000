"""Events and exposures on a grid, after which the rows are no longer needed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import blocks
from cdcompare.numerics.interpolation import split_position
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.rows import Rows

_ROWS_AT_ONCE = 1 << 14
_NODES_WITH_SEVERAL_COVARIATES = 40


@dataclass(frozen=True)
class ExposureTable:
    """Linearly binned events, and exposures, by covariate row and by node of the position t.

    A lone covariate is binned too. With several, each row of the data is a row of the table.
    `log_jacobian` turns a log-likelihood in t into one in y, so that frames can be compared.
    """

    design: Floats
    events: Floats
    exposure: Floats
    log_jacobian: float

    @property
    def nodes(self) -> Floats:
        return np.linspace(0, 1, self.events.shape[1])

    @classmethod
    def of(cls, rows: Rows, frame: Frame) -> ExposureTable:
        # Steps that shrink as 1/√n keep the error in the log-likelihood bounded.
        steps = int(1.2 * np.sqrt(len(rows)))
        points = min(max(steps, 33), 65 if len(rows) < 50_000 else 129)
        nodes = (
            min(max(steps, 48), 160) if len(rows.covariates) < 2 else _NODES_WITH_SEVERAL_COVARIATES
        )
        design = rows.design if len(rows.covariates) > 1 else _covariate_grid(rows, frame, points)
        events, ramp, exits = np.zeros((3, len(design) * nodes))
        log_jacobian = 0.0
        for part in blocks(len(rows), _ROWS_AT_ONCE):
            block = rows[part]
            entry = np.full(len(block), rows.lower) if block.entry is None else block.entry
            t, slope = frame.locate(np.column_stack([block.y, entry]), block.design)
            log_jacobian += float(np.log(slope[:, 0]) @ block.event)
            cells, shares = split_position(t.T.copy(), nodes)
            for row, weight in _table_rows(block, part.start, frame, len(design)):
                end, start = row * nodes + cells
                np.add.at(events, end, weight * block.event * (1 - shares[0]))
                np.add.at(events, end + 1, weight * block.event * shares[0])
                _add_exposure(ramp, exits, end, shares[0], weight)
                _add_exposure(ramp, exits, start, shares[1], -weight)
        exposure = ramp.reshape(-1, nodes)
        exposure += np.cumsum(exits.reshape(-1, nodes)[:, ::-1], axis=1)[:, ::-1]
        exposure[exposure < 1e-9] = 0
        return cls(design, events.reshape(-1, nodes).copy(), exposure / (nodes - 1), log_jacobian)

    def pooled(self) -> ExposureTable:
        """The table summed over its rows."""
        events, exposure = (a.sum(axis=0, keepdims=True) for a in (self.events, self.exposure))
        return ExposureTable(self.design[:1], events, exposure, self.log_jacobian)


def _covariate_grid(rows: Rows, frame: Frame, points: int) -> Floats:
    if not rows.covariates:
        return np.empty((1, 0))
    levels = rows.covariates[0].levels
    return frame.placement.effects.terms[0].scale.values(len(levels) if levels else points)[:, None]


def _table_rows(block: Rows, first: int, frame: Frame, count: int) -> list[tuple[Ints, Floats]]:
    """The rows of the table that a block of the data falls on, and with what weights."""
    if len(block.covariates) == 1:
        position = frame.placement.effects.terms[0].scale.position(block.design[:, 0])
        row, share = split_position(position, count)
        return [(row, 1 - share), (row + 1, share)]
    own = np.arange(first, first + len(block))
    return [(own if block.covariates else 0 * own, np.ones(len(block)))]


def _add_exposure(ramp: Floats, exits: Floats, cell: Ints, share: Floats, weight: Floats) -> None:
    """Add the integral of each node's hat function up to a point `share` of the way into `cell`."""
    np.add.at(exits, cell, weight)
    np.add.at(ramp, cell, weight * (1 - share) ** 2 / -2)
    np.add.at(ramp, cell + 1, weight * share**2 / 2)
