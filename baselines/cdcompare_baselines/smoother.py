"""Kernel smoothing of masses on an even grid, with a linear correction at its edges."""

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare_baselines.kernels import Kernel

_BLOCK = 32
# The linear correction may lower a value to this share of the uncorrected one, and no further.
_LEAST_SHARE = 0.25
# Gains, against the mass that spills over the edge, at which a spike begins and is certain.
_SPIKY_GAINS = (0.35, 0.65)


class Smoother:
    """Turns masses at `nodes`, of shape (nodes, k), into rates there.

    `edges` says, for the first and the last node, whether the data stop there. At such an edge the
    kernel is corrected to follow a straight line without bias.
    """

    def __init__(
        self, nodes: Floats, kernel: Kernel, bandwidth: float, edges: tuple[bool, bool]
    ) -> None:
        self.nodes = nodes
        spacing = (nodes[-1] - nodes[0]) / (nodes.size - 1)
        radius = min(int(kernel.radius * bandwidth / spacing + 1e-6) + 1, nodes.size)
        self._offsets = np.arange(-radius, radius + 1) * (spacing / bandwidth)
        self._taps = kernel.density(self._offsets) / bandwidth
        self._level, self._slope = np.ones((nodes.size, 1)), np.zeros((nodes.size, 1))
        self._plain, self._near = _Filter(self._taps), np.empty(0, np.intp)
        if any(edges):
            self._prepare_edges(edges, spacing, radius)

    def _prepare_edges(self, edges: tuple[bool, bool], spacing: float, radius: int) -> None:
        nodes, self._tilt = self.nodes, _Filter(self._offsets * self._taps)
        index = np.arange(nodes.size)
        distances = np.where(np.reshape(edges, (2, 1)), [index, index[::-1]], 3 * radius)
        # The nodes that the correction changes or reads.
        self._near = near = np.flatnonzero(distances.min(axis=0) <= 2 * radius)
        inside = np.minimum(distances[:, near], radius)
        # The boundary kernel (a2 − a1·u) K(u) / (a0·a2 − a1²), from K's moments in the range.
        terms = spacing * self._taps * self._offsets ** np.arange(3)[:, None]
        running = np.cumsum(terms, axis=1) - terms / 2
        a0, a1, a2 = (running[:, radius + inside[1]] - running[:, radius - inside[0]])[..., None]
        a1 *= inside.min(axis=0)[:, None] < radius
        self._level[near], self._slope[near] = np.array([a2, -a1]) / (a0 * a2 - a1**2)
        # The share of each near node's kernel that lies past each edge.
        cut_off = max(1 - running[0, -1] - terms[0, -1] / 2, 0) / 2 * (radius == nodes.size)
        self._spill = (running[0, radius - inside] + cut_off) * (inside < radius)
        self._widths = np.where((near == 0) | (near == nodes.size - 1), spacing / 2, spacing)

    def __call__(self, masses: Floats) -> Floats:
        rates, near = self._plain(masses), self._near
        if near.size:
            rates[near] = self._corrected(masses[near], rates[near])
        return rates

    def _corrected(self, masses: Floats, plain: Floats) -> Floats:
        tilt = self._tilt(masses)
        linear = self._level[self._near] * plain + self._slope[self._near] * tilt
        np.maximum(linear, _LEAST_SHARE * plain, out=linear)
        # The linear kernel inflates a spike on an edge by a third. A gain that no moderate slope
        # explains is taken back from the two bandwidths or so next to that edge.
        blame = self._spill / np.maximum(self._spill.sum(axis=0), 1e-300)
        spilt = self._spill @ masses
        gained = (blame * self._widths) @ (linear - plain) - spilt
        gained *= np.interp(gained / np.maximum(spilt, 1e-150), _SPIKY_GAINS, [0, 1])
        reach = self._spill**0.25
        available = np.maximum((reach * self._widths) @ linear, 1e-150)
        kept: Floats = linear * np.maximum(1 - reach.T @ (gained / available), _LEAST_SHARE)
        return kept

    def variance(self, variances: Floats) -> Floats:
        """The variance of the rates, from that of independent masses."""
        factors = self._level**2, 2 * self._level * self._slope, self._slope**2
        terms = [
            factor * _Filter(self._offsets**power * self._taps**2)(variances)
            for power, factor in enumerate(factors)
        ]
        variance: Floats = np.maximum(sum(terms), 0)
        return variance

    @property
    def own_weight(self) -> Floats:
        """What a unit of mass adds to the rate at its own node."""
        weight: Floats = self._level * self._taps[self._taps.size // 2]
        return weight


class _Filter:
    """Σⱼ taps[radius + j] · values[i + j], as products with one dense block of the banded matrix.

    This is as fast as an FFT, and leaves no rounding noise in the tails, where hazards are ratios.
    """

    def __init__(self, taps: Floats) -> None:
        self._radius = taps.size // 2
        width = taps.size + _BLOCK - 1
        # Rows that are read one short of their length each start one place later.
        rows = np.zeros((_BLOCK, width + 1))
        rows[:, : taps.size] = taps
        self._band = rows.ravel()[: _BLOCK * width].reshape(_BLOCK, width)

    def __call__(self, values: Floats) -> Floats:
        result, size = np.empty(values.shape), len(values)
        for first in range(0, size, _BLOCK):
            origin = first - self._radius
            low, high = max(origin, 0), min(first + _BLOCK + self._radius, size)
            band = self._band[: size - first, low - origin : high - origin]
            np.matmul(band, values[low:high], out=result[first : first + _BLOCK])
        return result
