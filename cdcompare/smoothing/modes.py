"""First guesses at the components of a mixture: clusters between valleys, or lines found by EM."""

from __future__ import annotations

from collections.abc import Iterator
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

    def fitted(labels: Ints, steps: int = _STEPS) -> Guess:
        return _expectation_maximisation(values, regressors, labels, least_spread, total, steps)

    single = fitted(np.zeros(values.size, dtype=np.intp), 1)
    guesses = [fitted(labels) for labels in _splits(values, values - single.lines[0] @ regressors)]
    guesses += [fitted(clusters, 3)] if clusters.max() else []
    best = max(guesses, key=lambda guess: guess.score)
    return best if best.score > single.score else None


def _splits(values: Floats, residuals: Floats) -> Iterator[Ints]:
    ranks = np.argsort(np.argsort(residuals)) / values.size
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


def _expectation_maximisation(
    values: Floats, regressors: Floats, labels: Ints, least_spread: float, total: int, steps: int
) -> Guess:
    shares_of = 1.0 * (labels == np.unique(labels)[:, None])
    products = (regressors[:, None] * regressors).reshape(-1, values.size).T
    count, width = len(shares_of), len(regressors)
    ridge, targets = np.diag(np.append(1e-9, np.full(width - 1, 0.5))), (regressors * values).T
    for _ in range(steps):
        sizes = shares_of.sum(axis=1) + 1e-9
        grams = (shares_of @ products).reshape(count, width, width) + ridge
        lines = np.linalg.solve(grams, (shares_of @ targets)[..., None])[..., 0]
        squares = (values - lines @ regressors) ** 2
        variances = (shares_of * squares).sum(axis=1) / np.maximum(sizes - width, 0.5)
        variances = np.maximum(variances, least_spread**2)[:, None]
        heights = np.exp(-squares / (2 * variances)) * (
            sizes[:, None] / values.size / np.sqrt(variances)
        )
        density = heights.sum(axis=0) + 1e-3 / values.size
        shares_of = heights / density
    # Shares that change with x would otherwise be mimicked by a further, steep component.
    residuals = shares_of - shares_of.mean(axis=1, keepdims=True)
    explained = np.linalg.lstsq(regressors.T, residuals.T)[0].T @ regressors
    trading = float(np.sum(explained**2 / (sizes[:, None] / values.size))) / (2 * values.size)
    # BIC's price for all the rows, and Akaike's for having fitted only some of them.
    price = np.log(total) / (2 * total) + 1 / values.size - 1 / total
    score = np.log(density).mean() - count * (width + 2) * price
    score += max(trading - (count - 1) * (width - 1) * price, 0)
    too_small = sizes.min() * total / values.size < _FEWEST_IN_A_MODE
    return Guess(
        lines, np.sqrt(variances[:, 0]), sizes / sizes.sum(), -np.inf if too_small else float(score)
    )
