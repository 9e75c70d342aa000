"""The error of a fitted log-hazard, to first order, as a sum of independent sources."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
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

    def variance(self, gradient: Floats) -> Floats:
        """The (k, K) variance of a quantity whose gradient in the rows' weights is (k, K, Q)."""
        if self.root.ndim == 1:
            own = loadings(self.root**2, [self.columns[0] ** 2], self.widths)
            return np.asarray((gradient**2 @ own[..., None])[..., 0])
        return np.asarray(np.vecdot(gradient @ self._covariances(), gradient))

    def _covariances(self) -> Floats:
        """Those of each row's weights, (k, Q, Q), from one pair of products at a time."""
        columns, widths = self.columns, self.widths
        own, places = (
            coefficient_slices(columns, widths),
            list(pairwise(accumulate(widths, initial=0))),
        )
        covariance = self.root @ self.root.T
        result = np.empty((columns[0].shape[1], sum(widths), sum(widths)))
        longest_first = sorted(range(len(widths)), key=lambda j: -len(columns[j]))
        for a, b in combinations_with_replacement(longest_first, 2):
            half = columns[a].T @ covariance[own[a], own[b]].reshape(len(columns[a]), -1)
            half = half.reshape(len(result), widths[a], len(columns[b]), widths[b])
            block = np.einsum("kqpr,pk->kqr", half, columns[b])
            result[:, slice(*places[a]), slice(*places[b])] = block
            result[:, slice(*places[b]), slice(*places[a])] = block.transpose(0, 2, 1)
        return result

    def coefficient_draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Errors of the coefficients, with a column for each draw."""
        noise = rng.standard_normal((count, self.root.shape[-1])).T
        return self.root[:, None] * noise if self.root.ndim == 1 else self.root @ noise

    def weights(self, coefficients: Floats) -> Floats:
        """The rows' (k, Q, R) weights for R sets of coefficients."""
        return loadings(coefficients, self.columns, self.widths)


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
