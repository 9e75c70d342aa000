"""The likelihood of a table, for a log-hazard that is a sum of tensor-product terms.

It is Poisson's, times 1 − exp(−ΔH) for each row that is known only to an interval.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import blocks
from cdcompare.smoothing.uncertainty import coefficient_slices, loadings
from cdcompare.spline_hazard.binning import Brackets, ExposureTable

_GROUPS_AT_ONCE = 1024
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
        self._table, self._offset, self._columns, self._parts = table, offset, columns, profiles
        self._blocks = blocks(len(table.events), _GROUPS_AT_ONCE)
        self._profiles = np.hstack(profiles).T.copy()
        self._widths = [profile.shape[1] for profile in profiles]
        self._own_coefficients = coefficient_slices(columns, self._widths)

    def __call__(self, theta: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        hazard = np.empty(self._table.events.shape)
        return float(self.by_row(theta, hazard).sum()), lambda: self._derivatives(
            hazard, theta.size
        )

    def by_row(self, theta: Floats, hazard: Floats | None = None) -> Floats:
        """The log-likelihood of each row of the table. The hazards are left in `hazard`."""
        table, values = self._table, np.empty(len(self._table.events))
        hazard = np.empty(table.events.shape) if hazard is None else hazard
        for block in self._blocks:
            log_hazard = self._log_hazard(theta, block)
            np.exp(log_hazard, out=hazard[block])
            values[block] = np.vecdot(table.events[block], log_hazard)
            values[block] -= np.vecdot(table.exposure[block], hazard[block])
        if (brackets := table.brackets) is not None:
            chances = -np.expm1(-np.vecdot(brackets.exposure, hazard[brackets.group]) - 1e-300)
            np.add.at(values, brackets.group, brackets.weights * np.log(chances))
        return values

    def level(self, theta: Floats) -> float:
        """The change in the log-hazard at which the table expects as many events as it holds."""
        events, exposure = self._table.events.sum(), self._table.exposure
        expected = np.vdot(exposure, np.exp(self._log_hazard(theta, slice(None))))
        return 0.0 if self._table.brackets else float(np.log(events / expected))

    def row_scores(self, theta: Floats) -> Floats:
        """The gradient of each row of the table."""
        hazard = np.exp(self._log_hazard(theta, slice(None)))
        return self._gradients(self._table.events - self._expected(hazard)[0], slice(None))

    def _log_hazard(self, theta: Floats, block: slice) -> Floats:
        weights = loadings(theta, [columns[:, block] for columns in self._columns], self._widths)
        log_hazard: Floats = weights @ self._profiles
        log_hazard += self._offset
        return np.minimum(log_hazard, _LARGEST_LOG_HAZARD, out=log_hazard)

    def _gradients(self, cells: Floats, groups: Ints | slice) -> Floats:
        """For each row of `cells`, their sum times the gradient of the log-hazard."""
        gradients = np.empty((self._own_coefficients[-1].stop, len(cells)))
        for columns, own, rows in zip(
            self._columns, self._parts, self._own_coefficients, strict=True
        ):
            target = gradients[rows].reshape(len(columns), own.shape[1], -1)
            np.multiply(columns[:, None, groups], own.T @ cells.T, out=target)
        return gradients.T

    def _expected(self, hazard: Floats) -> tuple[Floats, Floats | None]:
        """The events that each cell expects, less its share of the bracketed ones.

        Also each bracket's cells, scaled so that their outer products sum to its information.
        """
        expected, brackets = self._table.exposure * hazard, self._table.brackets
        if brackets is None:
            return expected, None
        within = brackets.exposure * hazard[brackets.group]
        odds = 1 / np.expm1(within.sum(axis=1).clip(1e-100, 100))
        shared = self._membership(brackets) @ (within * odds[:, None])
        return expected - shared, within * np.sqrt(brackets.weights * odds * (1 + odds))[:, None]

    def _membership(self, brackets: Brackets) -> sparse.csc_array:
        count = brackets.group.size
        parts = brackets.weights, brackets.group, np.arange(count + 1)
        return sparse.csc_array(parts, (len(self._table.events), count))

    @cached_property
    def _products(self) -> dict[tuple[int, int], Floats]:
        return {
            (a, b): (self._parts[a].T[:, None] * self._parts[b].T).reshape(-1, len(self._offset))
            for a, b in combinations_with_replacement(range(len(self._parts)), 2)
        }

    def _derivatives(self, hazard: Floats, size: int) -> tuple[Floats, Floats]:
        gradient, information = np.zeros(size), np.zeros((size, size))
        own, (expected, within) = self._own_coefficients, self._expected(hazard)
        for block in self._blocks:
            columns = [part[:, block] for part in self._columns]
            surplus = self._table.events[block] - expected[block]
            for part, coefficients, profiles in zip(columns, own, self._parts, strict=True):
                gradient[coefficients] += (part @ (surplus @ profiles)).ravel()
            for (a, b), products in self._products.items():
                sums = _weighted_products(columns[a], columns[b], expected[block], products)
                sums = sums.reshape(self._widths[a], self._widths[b], len(columns[a]), -1)
                target = information[own[a], own[b]]
                target += sums.transpose(2, 0, 3, 1).reshape(target.shape)
        for a, b in self._products:
            information[own[b], own[a]] = information[own[a], own[b]].T
        if within is not None and self._table.brackets is not None:
            for block in blocks(len(within), 4 * _GROUPS_AT_ONCE):
                rows = self._gradients(within[block], self._table.brackets.group[block])
                information += rows.T @ rows
        return gradient, information


def _weighted_products(first: Floats, second: Floats, expected: Floats, products: Floats) -> Floats:
    """Σ over g, k of products[q, k]·expected[g, k]·first[p, g]·second[r, g], as [q, p, r]."""
    if len(first) < len(second):
        return _weighted_products(second, first, expected, products).transpose(0, 2, 1)
    if len(products) * len(expected) > len(second) * (len(products) + len(expected)) * 4:
        # With many profiles and few columns, it is cheaper to sum over the groups first.
        sums = (first[:, None] * second).reshape(-1, len(expected)) @ expected
        return (products @ sums.T).reshape(-1, len(first), len(second))
    weights = products @ expected.T
    if first is second and len(weights) == 1 and weights.min() >= 0:
        root = first * np.sqrt(weights)
        return np.asarray(root @ root.T)[None]
    sums = first @ (weights[:, None, :] * second).reshape(-1, len(expected)).T
    return sums.reshape(len(first), len(products), -1).transpose(1, 0, 2)
