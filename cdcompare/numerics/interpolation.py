"""Tables on an even grid of [0, 1]."""

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints


def split_position(t: Floats, points: int) -> tuple[Ints, Floats]:
    """The cell of each t on an even grid of [0, 1], and how far through that cell it lies."""
    scaled = t.clip(0.0, 1.0) * (points - 1)
    cell = np.minimum(scaled.astype(np.intp), max(points - 2, 0))
    scaled -= cell
    return cell, scaled


def interpolate(table: Floats, t: Floats) -> Floats:
    """Rows of a table given on an even grid of [0, 1], at t; constant past the ends."""
    cell, share = split_position(t, len(table))
    values: Floats = (table[1:] - table[:-1]).take(cell, axis=0)
    values *= share.reshape(share.shape + (1,) * (table.ndim - 1))
    values += table.take(cell, axis=0)
    return values
