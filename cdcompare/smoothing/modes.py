"""First guesses at the components of a mixture: clusters between valleys, or lines found by EM."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints

_MOST_ROWS, _STEPS = 600, 14
_FEWEST_IN_A_MODE, _MOST_CLUSTERS = 6, 24
# A valley is this many times emptier than the clusters on both sides of it.
_VALLEY = 6


class Guess(NamedTuple):
    """Each component's `lines` on the regressors, its spread and its share, and their BIC."""

    lines: Floats
    spreads: Floats
    shares: Floats
    score: float


def best_guess(values: Floats, regressors: Floats, least_spread: float) -> Guess | None:
    """The best mixture of two or more regressions for these sorted events, if it beats just one.

    The score is for each event.
    """
    clusters = _clusters(values)
    most = max(_MOST_ROWS, 40 * (clusters.max() + 1))
    rows = slice(None, None, values.size // most + 1)
    values, regressors, clusters, total = (
        values[rows],
        regressors[:, rows],
        clusters[rows],
        values.size,
    )

    fitted = _Mixtures(values, regressors, least_spread, total).fitted
    (single,) = fitted([np.zeros(values.size, dtype=np.intp)], 1)
    guesses = fitted(list(_splits(values, values - single.lines[0] @ regressors)), _STEPS)
    guesses += fitted([clusters], 3) if clusters.max() else []
    best = max(guesses, key=lambda guess: guess.score)
    return best if best.score > single.score else None


def _splits(values: Floats, residuals: Floats) -> Iterator[Ints]:
    ranks = np.empty(values.size)
    ranks[np.argsort(residuals)] = np.arange(values.size) / values.size
    yield (2 * ranks).astype(np.intp)
    yield (3 * ranks).astype(np.intp)
    # Modes that stay put while their shares change are hidden in the residuals.
    yield 1 * (values > values.mean())


def _clusters(ordered: Floats) -> Ints:
    """The cluster of each value, between the widest valleys."""
    reach = max(_FEWEST_IN_A_MODE, ordered.size // 100)
    labels, narrow = np.zeros(ordered.size, dtype=np.intp), max(reach // 4, 1)
    places = np.arange(reach, ordered.size - reach - narrow)
    width = ordered[places + narrow] - ordered[places]
    sides = (
        ordered[places] - ordered[places - reach],
        ordered[places + narrow + reach] - ordered[places + narrow],
    )
    # A few spacings vary so much by chance that the ratio must be larger still.
    needed = _VALLEY * (1 + 4 / narrow)
    depth = width / narrow / (np.maximum(*sides) / reach + 1e-300)
    for _ in range(_MOST_CLUSTERS - 1):
        if not depth.size or depth.max() < needed:
            break
        place = places[depth.argmax()]
        labels[place + 1 + np.diff(ordered[place : place + narrow + 1]).argmax() :] += 1
        depth[np.abs(places - place) <= reach] = 0
    return labels


class _Mixtures:
    """Mixtures of normal regressions on some of a `total` of events."""

    def __init__(self, values: Floats, regressors: Floats, least_spread: float, total: int) -> None:
        self._values, self._regressors, self._total = values, regressors, total
        self._least_variance = least_spread**2
        both = np.vstack([regressors, values])
        self._products = (both[:, None] * both).reshape(-1, values.size)

    def fitted(self, starts: list[Ints], steps: int) -> list[Guess]:
        """EM from each of these labellings, side by side."""
        width, size = self._regressors.shape
        parts = [1.0 * (labels == np.unique(labels)[:, None]) for labels in starts]
        owner = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        shares_of, rivals = np.vstack(parts), 1.0 * (owner == owner[:, None])
        ridge = np.diag(np.append(1e-9, np.full(width - 1, 0.5)))
        for _ in range(steps):
            grams = (shares_of @ self._products.T).reshape(-1, width + 1, width + 1)
            sizes = grams[:, 0, 0] + 1e-9
            lines = np.linalg.solve(grams[:, :-1, :-1] + ridge, grams[:, :-1, -1:])[..., 0]
            squares = (self._values - lines @ self._regressors) ** 2
            variances = np.vecdot(shares_of, squares) / np.maximum(sizes - width, 0.5)
            variances = np.maximum(variances, self._least_variance)
            logs = np.log(sizes / size / np.sqrt(variances))[:, None] - squares / (
                2 * variances[:, None]
            )
            heights = np.exp(np.maximum(logs, -100))
            density = rivals @ heights + 1e-3 / size
            shares_of = heights / density
        return [
            Guess(
                lines[own],
                np.sqrt(variances[own]),
                sizes[own] / sizes[own].sum(),
                self._score(shares_of[own], sizes[own], density[own][0]),
            )
            for own in owner == np.arange(len(parts))[:, None]
        ]

    def _score(self, shares_of: Floats, sizes: Floats, density: Floats) -> float:
        (width, size), count, total = self._regressors.shape, sizes.size, self._total
        if sizes.min() * total / size < _FEWEST_IN_A_MODE:
            return -np.inf
        # Shares that change with x would otherwise be mimicked by a further, steep component.
        residuals = shares_of - shares_of.mean(axis=1, keepdims=True)
        trading = float(np.sum((residuals @ self._directions) ** 2 / sizes[:, None])) / 2
        # BIC's price for all the rows, and Akaike's for having fitted only some of them.
        price = np.log(total) / (2 * total) + 1 / size - 1 / total
        score = np.log(density).mean() - count * (width + 2) * price
        return float(score + max(trading - (count - 1) * (width - 1) * price, 0))

    @cached_property
    def _directions(self) -> Floats:
        """An orthonormal basis of the regressors."""
        return np.asarray(np.linalg.qr(self._regressors.T)[0])
