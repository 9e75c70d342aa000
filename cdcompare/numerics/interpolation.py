"""Reading tables between their points."""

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
    few = cell.size < len(table)
    values: Floats = (
        table[cell + 1] - table[cell] if few else (table[1:] - table[:-1]).take(cell, 0)
    )
    values *= share.reshape(share.shape + (1,) * (table.ndim - 1))
    values += table.take(cell, axis=0)
    return values


def search_rows(table: Floats, values: Floats) -> Ints:
    """`np.searchsorted` along the last axis of an increasing `table`. Other axes broadcast."""
    shape = np.broadcast_shapes(table.shape[:-1], values.shape[:-1])
    table = np.broadcast_to(table, (*shape, table.shape[-1]))
    found, count = np.zeros((*shape, values.shape[-1]), dtype=np.intp), table.shape[-1] + 1
    while count > 1:
        half = count // 2
        found += half * (np.take_along_axis(table, found + half - 1, axis=-1) < values)
        count -= half
    return found
