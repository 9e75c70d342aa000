"""Bands for many values of a lone covariate, at the cost of a few."""

import numpy as np

from cdcompare.distribution.broadcasting import Formula
from cdcompare.numerics.arrays import Floats

# Half are evenly spaced, and half follow the values that are asked about.
_NODES = 200


def shared_band(band: Formula, estimate: Formula, y: Floats, x: Floats) -> Floats:
    """`band(y, x)`. If many rows ask about the same y, its reach is interpolated along x."""
    if x.shape[1] != 1 or np.count_nonzero(~np.isnan(x)) <= 2 * _NODES or not (y == y[0]).all():
        return band(y, x)
    gaps = np.isnan(x[:, 0])
    nodes = np.unique(x[~gaps])
    if nodes.size > _NODES:
        ranks = np.linspace(0, nodes.size - 1, _NODES // 2).astype(np.intp)
        nodes = np.union1d(nodes[ranks], np.linspace(nodes[0], nodes[-1], _NODES // 2))
    rows = np.append(nodes, x[gaps][:1])[:, None]
    at = np.tile(y[0], (len(rows), 1))
    reach = (band(at, rows) - estimate(at, rows)[..., None]).reshape(len(rows), -1)
    between = np.stack([np.interp(x[:, 0], nodes, own[: nodes.size]) for own in reach.T], axis=1)
    between[gaps] = reach[-1]
    return estimate(y, x)[..., None] + between.reshape(*y.shape, 2)
