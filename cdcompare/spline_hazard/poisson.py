"""The Poisson likelihood of a table, for a log-hazard that is a sum of tensor-product terms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.spline_hazard.binning import ExposureTable

_GROUPS_AT_ONCE = 512
_LARGEST_LOG_HAZARD = 60


class PoissonLikelihood:
    """log h[g, k] = offset[k] + Σ over terms of (columns.T @ Θ @ profiles.T)[g, k].

    Each term has `columns` (P, groups) and `profiles` (nodes, Q), and takes the next P × Q
    coefficients. No matrix with a row for each cell is ever formed (Currie, Durbán and Eilers,
    2006).
    """

    def __init__(
        self,
        table: ExposureTable,
        offset: Floats,
        columns: Sequence[Floats],
        profiles: Sequence[Floats],
    ) -> None:
        self._table, self._offset, self._columns = table, offset, columns
        self._blocks = blocks(len(table.events), _GROUPS_AT_ONCE)
        self._profiles = np.hstack(profiles)
        self._widths = [profile.shape[1] for profile in profiles]
        self._own_profiles = _slices(self._widths)
        self._own_coefficients = _coefficient_slices(columns, self._widths)
        self._products = {
            (a, b): (profiles[a].T[:, None] * profiles[b].T).reshape(-1, len(offset))
            for a, b in combinations_with_replacement(range(len(profiles)), 2)
        }

    def __call__(self, theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        value, expected = 0.0, np.empty(self._table.events.shape)
        for block in self._blocks:
            log_hazard = self._log_hazard(theta, block)
            expected[block] = self._table.exposure[block] * np.exp(log_hazard)
            value += np.vdot(self._table.events[block], log_hazard) - expected[block].sum()
        return float(value), lambda: self._derivatives(expected, theta.size)

    def _log_hazard(self, theta: Floats, block: slice) -> Floats:
        weights = loadings(theta, [columns[:, block] for columns in self._columns], self._widths)
        return np.minimum(self._offset + weights @ self._profiles.T, _LARGEST_LOG_HAZARD)

    def binning_error(self, theta: Floats) -> float:
        """The leading error that linear interpolation between nodes puts in the log-likelihood."""
        error = 0.0
        for block in self._blocks:
            log_hazard = self._log_hazard(theta, block)
            expected = self._table.exposure[block, 1:-1] * np.exp(log_hazard[:, 1:-1])
            bend, slope = np.diff(log_hazard, 2), (log_hazard[:, 2:] - log_hazard[:, :-2]) / 2
            # The expansion holds for small changes only, and a rough fit must not profit from it.
            error += np.vdot(self._table.events[block, 1:-1], np.clip(bend, -1, 1))
            error -= np.vdot(expected, np.clip(bend + slope**2, -1, 1))
        return float(error / 12)

    def _derivatives(self, expected: Floats, size: int) -> tuple[Floats, Floats]:
        gradient, information = np.zeros(size), np.zeros((size, size))
        own = self._own_coefficients
        for block in self._blocks:
            columns = [part[:, block] for part in self._columns]
            surplus = (self._table.events[block] - expected[block]) @ self._profiles
            for part, coefficients, profiles in zip(columns, own, self._own_profiles, strict=True):
                gradient[coefficients] += (part @ surplus[:, profiles]).ravel()
            for (a, b), products in self._products.items():
                sums = _weighted_products(columns[a], columns[b], expected[block], products)
                sums = sums.reshape(self._widths[a], self._widths[b], len(columns[a]), -1)
                target = information[own[a], own[b]]
                target += sums.transpose(2, 0, 3, 1).reshape(target.shape)
        for a, b in self._products:
            information[own[b], own[a]] = information[own[a], own[b]].T
        return gradient, information


def loadings(theta: Floats, columns: Sequence[Floats], widths: Sequence[int]) -> Floats:
    """Each row's weight on every profile, for terms with these `columns` and `widths`."""
    own = _coefficient_slices(columns, widths)
    return np.hstack(
        [c.T @ theta[i].reshape(len(c), -1) for c, i in zip(columns, own, strict=True)]
    )


def _coefficient_slices(columns: Sequence[Floats], widths: Sequence[int]) -> list[slice]:
    return _slices([len(part) * width for part, width in zip(columns, widths, strict=True)])


def _weighted_products(first: Floats, second: Floats, expected: Floats, products: Floats) -> Floats:
    """Σ over g, k of products[q, k]·expected[g, k]·first[p, g]·second[r, g], as [q, p, r]."""
    if len(first) == 1:
        return products @ ((first * second) @ expected).T
    weighted: Floats = (products @ expected.T)[:, None, :] * second
    return first @ weighted.transpose(0, 2, 1)


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(first, last) for first, last in pairwise(accumulate(sizes, initial=0))]
