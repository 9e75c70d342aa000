"""The error of a fitted log-hazard, to first order, as a sum of independent sources."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np

from cdcompare.numerics.arrays import Floats


def coefficient_slices(columns: Sequence[Floats], widths: Sequence[int]) -> list[slice]:
    """Where the coefficients of each product of `columns` and profiles lie."""
    sizes = (len(part) * width for part, width in zip(columns, widths, strict=True))
    return [slice(first, last) for first, last in pairwise(accumulate(sizes, initial=0))]


def loadings(theta: Floats, columns: Sequence[Floats], widths: Sequence[int]) -> Floats:
    """Each row's weight on every profile, (k, Q), or (k, Q, R) for R sets of coefficients."""
    parts = [
        (c.T @ theta[own].reshape(len(c), -1)).reshape(-1, width, *theta.shape[1:])
        for c, width, own in zip(columns, widths, coefficient_slices(columns, widths), strict=True)
    ]
    return np.concatenate(parts, axis=1)


@dataclass(frozen=True)
class Source:
    """The log-hazard of k rows at K knots moves by `profiles` (k, K, Q) times the rows' weights.

    The weights are `loadings` of coefficients whose covariance is root·rootᵀ. A 1-D `root` holds
    the standard errors of independent coefficients, all for one set of columns.
    """

    profiles: Floats
    columns: Sequence[Floats]
    widths: Sequence[int]
    root: Floats

    def times_triangle(self, gradient: Floats) -> Floats:
        """G·U, for a (k, K, Q) gradient G in the rows' weights, whose covariance is (U + Uᵀ)/2."""
        if self.root.ndim == 1:
            return gradient * loadings(self.root**2, [self.columns[0] ** 2], self.widths)[:, None]
        return np.asarray(gradient @ self._triangles)

    @cached_property
    def _triangles(self) -> Floats:
        """Each row's U, (k, Q, Q), from one pair of products at a time."""
        columns, widths = self.columns, self.widths
        roots = [self.root[own] for own in coefficient_slices(columns, widths)]
        places = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
        result = np.zeros((columns[0].shape[1], sum(widths), sum(widths)))
        shortest_first = sorted(range(len(widths)), key=lambda j: len(columns[j]))
        for a, b in combinations_with_replacement(shortest_first, 2):
            block = (1 + (a != b)) * (roots[a] @ roots[b].T)
            block = block.reshape(len(columns[a]), widths[a], -1, widths[b]).swapaxes(2, 3)
            values = _bilinear(
                columns[a], block.reshape(len(block), -1, len(columns[b])), columns[b]
            )
            result[:, places[a], places[b]] = values.reshape(-1, widths[a], widths[b])
        return result

    def coefficient_draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Errors of the coefficients, with a column for each draw."""
        noise = rng.standard_normal((count, self.root.shape[-1])).T
        return self.root[:, None] * noise if self.root.ndim == 1 else self.root @ noise

    def weights(self, coefficients: Floats) -> Floats:
        """The rows' (k, Q, R) weights for R sets of coefficients."""
        return loadings(coefficients, self.columns, self.widths)


def _bilinear(first: Floats, forms: Floats, second: Floats) -> Floats:
    """Σ over p, r of first[p, k]·forms[p, q, r]·second[r, k], as [k, q]."""
    if len(first) == 1:
        return np.asarray(np.dot((first * second).T, forms[0].T))
    half = forms.reshape(-1, len(second)) @ second
    return np.asarray(np.einsum("pqk,pk->qk", half.reshape(*forms.shape[:2], -1), first).T)


def as_hazard_changes(density: Floats, survival: Floats) -> Floats:
    """The change in the log-hazard at K knots, when the log-density changes by `density` (k, K, Q).

    The mass past the last knot changes as the density there does.
    """
    masses = (survival - np.append(survival[:, 1:], np.zeros((len(survival), 1)), axis=1))[
        ..., None
    ]
    means = np.append((density[:, 1:] + density[:, :-1]) / 2, density[:, -1:], axis=1)
    later = np.cumsum((masses * means)[:, ::-1], axis=1)[:, ::-1]
    changes: Floats = density - later / np.maximum(survival, 1e-300)[..., None]
    return changes
