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


def interpolate_by_row(table: Floats, t: Floats) -> Floats:
    """Each row of a table given on an even grid of [0, 1], at that row's values of t."""
    cell, share = split_position(t, table.shape[1])
    index, flat = cell + np.arange(0, table.size, table.shape[1])[:, None], table.ravel()
    here, values = flat.take(index), flat[1:].take(index)
    values -= here
    values *= share
    values += here
    return values


def search_rows(table: Floats, values: Floats) -> Ints:
    """`np.searchsorted` along the last axis of an increasing `table`. Other axes broadcast."""
    shape = np.broadcast_shapes(table.shape[:-1], values.shape[:-1])
    flat, count = table.ravel(), table.shape[-1] + 1
    first = np.arange(0, table.size, max(count - 1, 1)).reshape(*table.shape[:-1], 1)
    found: Ints = first + np.zeros((*shape, values.shape[-1]), dtype=np.intp)
    while count > 1:
        half = count // 2
        found += half * (flat[half - 1 :].take(found) < values)
        count -= half
    return found - first
