"""Kernel smoothing of masses on an even lattice, with a linear correction at its edges."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cdcompare.arrays import Floats
from cdcompare_baselines.kernels import Kernel

_BLOCK = 64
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
        rates, near = _correlate(masses, self._taps), self._near
        if near.size:
            rates[near] = self._corrected(masses[near], rates[near])
        return rates

    def _corrected(self, masses: Floats, plain: Floats) -> Floats:
        tilt = _correlate(masses, self._offsets * self._taps)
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
            factor * _correlate(variances, self._offsets**power * self._taps**2)
            for power, factor in enumerate(factors)
        ]
        variance: Floats = np.maximum(sum(terms), 0)
        return variance

    @property
    def own_weight(self) -> Floats:
        """What a unit of mass adds to the rate at its own node."""
        weight: Floats = self._level * self._taps[self._taps.size // 2]
        return weight


def _correlate(values: Floats, taps: Floats) -> Floats:
    """Σⱼ taps[radius + j] · values[i + j], as a few products of dense blocks.

    This is as fast as an FFT, and leaves no rounding noise in the tails, where hazards are ratios.
    """
    size, k = values.shape
    radius, blocks = taps.size // 2, -(-size // _BLOCK)
    reach = min(-(-radius // _BLOCK), blocks - 1)
    padded = np.zeros((blocks * _BLOCK, k))
    padded[:size] = values
    columns = padded.reshape(blocks, _BLOCK, k).transpose(1, 0, 2).reshape(_BLOCK, -1)
    margin = np.zeros(2 * _BLOCK)
    band = np.concatenate([margin, taps, margin])
    windows = sliding_window_view(band, _BLOCK)

    def block(shift: int) -> Floats:
        last = margin.size + radius + shift * _BLOCK
        return windows[last : last - _BLOCK : -1].copy()

    result = block(0) @ columns
    for shift in range(1, reach + 1):
        result[:, : -shift * k] += block(shift) @ columns[:, shift * k :]
        result[:, shift * k :] += block(-shift) @ columns[:, : -shift * k]
    unfolded: Floats = result.reshape(_BLOCK, blocks, k).transpose(1, 0, 2).reshape(-1, k)
    return unfolded[:size]
