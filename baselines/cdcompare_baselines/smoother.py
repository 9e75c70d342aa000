"""Kernel smoothing of masses on an even lattice, with a linear correction at its edges."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cdcompare.arrays import Floats
from cdcompare_baselines.kernels import Kernel

_BLOCK = 64
# The linear correction may lower a value to this share of the uncorrected one, and no further.
_LEAST_SHARE = 0.25


class Smoother:
    """Turns masses at `nodes`, of shape (nodes, k), into rates there.

    `edges` says, for the first and the last node, whether to correct for the data stopping there.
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
        # The nodes that the correction changes or reads.
        index = np.arange(nodes.size)
        self._near = index[
            edges[0] & (index <= 2 * radius) | edges[1] & (index[::-1] <= 2 * radius)
        ]
        if any(edges):
            # The boundary kernel (a2 − a1·u) K(u) / (a0·a2 − a1²), from K's moments in the range.
            inside = np.minimum(index, radius)
            first = radius - inside if edges[0] else np.zeros_like(inside)
            last = radius + inside[::-1] if edges[1] else np.full_like(inside, 2 * radius)
            terms = spacing * self._taps * self._offsets ** np.arange(3)[:, None]
            running = np.cumsum(terms, axis=1) - terms / 2
            a0, a1, a2 = (running[:, last] - running[:, first])[..., None]
            a1 *= (last - first < 2 * radius)[:, None]
            self._level, self._slope = a2 / (a0 * a2 - a1**2), -a1 / (a0 * a2 - a1**2)

    def __call__(self, masses: Floats) -> Floats:
        rates, near = _correlate(masses, self._taps), self._near
        if near.size:
            plain, tilt = rates[near], _correlate(masses[near], self._offsets * self._taps)
            linear = self._level[near] * plain + self._slope[near] * tilt
            rates *= self._level
            rates[near] = np.maximum(linear, _LEAST_SHARE * plain)
        return rates

    def variance(self, variances: Floats) -> Floats:
        """The variance of the rates, from that of independent masses."""
        factors = self._level**2, 2 * self._level * self._slope, self._slope**2
        terms = [
            factor * _correlate(variances, self._offsets**power * self._taps**2)
            for power, factor in enumerate(factors)
        ]
        return np.maximum(terms[0] + terms[1] + terms[2], 0)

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
