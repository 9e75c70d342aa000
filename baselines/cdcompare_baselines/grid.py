"""Values of a lone covariate between which an estimate can be interpolated."""

import numpy as np

from cdcompare.distribution import Curves
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.numerics.blocks import blocks
from cdcompare_baselines.ratio import Ratio

# An interval is halved until its middle is predicted this well, relative to the peak. The middle
# is then kept too, which leaves about a quarter of that error.
_TOLERANCE = 1.6e-3
_MOST_HALVINGS = 14
_MOST_VALUES = 2_000_000
_CHEAP_NODES, _CHEAP_VALUES = 44, 50_000


def refined_grid(ratio: Ratio, insist: bool) -> tuple[Floats, Curves] | None:
    """The grid and its curves. If that is too large, a coarser one if `insist`, or else None."""
    if ratio.rows.categorical != [False]:
        return None
    scale, most = ratio.rows.scales[0], _MOST_VALUES // ratio.support.knots.size
    low, high, count = _first_grid(ratio)
    if count > most and not insist:
        return None
    nodes = scale.backward(np.linspace(low, high, count if low < high else 1))
    left = right = _packed(ratio, nodes)
    all_nodes, tables = [nodes], [left]
    starts, ends, left, right = nodes[:-1], nodes[1:], left[:-1], right[1:]
    for _ in range(_MOST_HALVINGS):
        if starts.size == 0:
            break
        if sum(map(len, all_nodes)) + starts.size > most:
            if insist:
                break
            return None
        middles = (starts + ends) / 2
        middle = _packed(ratio, middles)
        all_nodes.append(middles)
        tables.append(middle)
        error = np.abs(middle - (left + right) / 2)
        peak = middle[:, 2:].max(axis=1)
        rough = (error[:, 2:].max(axis=1) > _TOLERANCE * peak) & (peak > 0)
        rough |= error[:, :2].max(axis=1) > _TOLERANCE
        starts, ends = _halves(starts, middles, ends, rough)
        left, right = _halves(left, middle, right, rough)
    nodes = np.concatenate(all_nodes)
    order = np.argsort(nodes)
    table = np.concatenate(tables)[order]
    return nodes[order], Curves(ratio.support.knots, table[:, 2:], table[:, 0], table[:, 1])


def is_dear(ratio: Ratio) -> bool:
    """Whether the table would cost many times what a grid of x does."""
    count = _first_grid(ratio)[2]
    return count > _CHEAP_NODES or count * ratio.values_per_row > _CHEAP_VALUES


def _first_grid(ratio: Ratio) -> tuple[float, float, int]:
    """The scaled ends, and a count that puts the nodes under a bandwidth apart."""
    low, high = ratio.rows.scales[0].forward(np.array(ratio.rows.sample.covariates[0].reach))
    return low, high, int((high - low) / ratio.bandwidths[0] + 1e-6) + 9


def _halves(left: Floats, middle: Floats, right: Floats, rough: Bools) -> tuple[Floats, Floats]:
    left, middle, right = left[rough], middle[rough], right[rough]
    return np.concatenate([left, middle]), np.concatenate([middle, right])


def _packed(ratio: Ratio, nodes: Floats) -> Floats:
    """For each node, a row of the mass below, the mass beyond and the density at the knots."""
    table = np.empty((nodes.size, 2 + ratio.support.knots.size))
    for block in blocks(nodes.size, ratio.rows_at_once):
        table[block, 2:], table[block, 0], table[block, 1] = ratio.distributions(nodes[block, None])
    return table
