"""Averaging over models, each of which tapers the coefficients past its dimensions (D₁, D₂)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.projection.adaptive.priors import DIMENSIONS, SIGNAL_TO_NOISE


@dataclass(frozen=True)
class Models:
    """The models for one block of coefficients, by (strength, D₁, D₂), flattened.

    Attributes
    ----------
    shrinkage
        The factor by which each model multiplies each coefficient.
    penalty
        What each model adds to its contrast, in units of a coefficient's variance.
    """

    dimensions: tuple[Ints, Ints]
    shrinkage: Floats
    penalty: Floats

    def contrast(self, z: Floats) -> Floats:
        """The least ridge-penalised contrast of each model, for coefficients over their errors."""
        return -(self.shrinkage @ (z * z).ravel())

    def weights(self, z: Floats) -> Floats:
        """exp(−criterion/2), scaled to sum to 1."""
        criterion = self.contrast(z) + self.penalty
        weights: Floats = np.exp(np.maximum(criterion.min() - criterion, -200) / 2)
        weights /= weights.sum()
        return weights

    def mean_shrinkage(self, z: Floats) -> Floats:
        return (self.weights(z) @ self.shrinkage).reshape(z.shape)

    def variance(self, z: Floats) -> Floats:
        """Each coefficient's posterior variance, over the variance of its unshrunk estimate."""
        weights = self.weights(z)
        mean, square = weights @ self.shrinkage, weights @ self.shrinkage**2
        return (mean + (z * z).ravel() * np.maximum(square - mean**2, 0)).reshape(z.shape)

    def mean_dimensions(self, z: Floats) -> tuple[float, float]:
        """D₁ and D₂ averaged over the models, with (1, 1) for those that leave the block out."""
        weights = self.by_dimensions(self.weights(z) * self.shrinkage.any(axis=1)).sum(axis=0)
        across, along = self.dimensions
        return 1 + float(weights.sum(1) @ (across - 1)), 1 + float(weights.sum(0) @ (along - 1))

    def by_dimensions(self, values: Floats) -> Floats:
        """One value for each model, as (strength, D₁, D₂)."""
        return values.reshape(-1, *map(len, self.dimensions))


@lru_cache(maxsize=16)
def models_for(orders: tuple[int, ...], terms: int, odds: float = 1.0) -> Models:
    """The models for functions of x of these orders (0 for the constant) and `terms` of y.

    Coefficient (j, k) has a prior variance of strength × exp(−(j/D₁)⁴ − (k/D₂)⁴)/√(j⁵k) times that
    of its noise. A dimension of 1 leaves the block out, and such models hold `odds` times the prior
    weight of the rest. The odds are long for a block that was picked from many for looking large.
    """
    j, k = np.array(orders, int)[:, None], np.maximum(np.arange(terms), 1)
    across = DIMENSIONS[max(orders, default=1) + 1 >= DIMENSIONS]
    along = DIMENSIONS[0.8 * terms >= DIMENSIONS]
    strength, d1, d2 = (
        grid.reshape(-1, 1, 1)
        for grid in np.meshgrid(SIGNAL_TO_NOISE, across, along, indexing="ij")
    )
    empty = (d2 == 1) | ((d1 == 1) & j.all())
    ratio = strength * np.exp(-np.minimum((j / (d1 - 0.5)) ** 4 + (k / d2) ** 4, 60)) * ~empty
    ratio *= np.maximum(j, 1) ** -2.5 / np.sqrt(k)
    prior = np.where(empty, 0, 1 / (d1 * d2))
    prior = np.where(empty, 1 / empty.sum(), prior / prior.sum() / odds).ravel()
    prior /= prior.sum()
    ratio = ratio.reshape(prior.size, j.size * terms)
    penalty = np.log1p(ratio).sum(axis=1) - 2 * np.log(prior)
    return Models((across, along), ratio / (1 + ratio), penalty)
