"""One column that sums the many small effects for which a dense model has no room."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from cdcompare.data.covariates import Covariate
from cdcompare.data.screening import centres_and_spreads
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.smoothing.regression import Scores

FOLDS = 10
# The index's error is carried by this many random directions.
_DIRECTIONS = 32
_MOST_STEPS, _TOLERANCE = 60, 1e-2
# A standardised value counts for at most this much, so that a long tail has little leverage.
_MOST_LEVERAGE = 4.0


@dataclass(frozen=True)
class RidgeIndex:
    """A ridge regression on the `numeric` columns and on the categories of the `factors`.

    The numeric columns share one prior variance, and the categories of each factor another.
    `table` has a row for each column and then for each category: its coefficient, and its errors.
    """

    numeric: Ints
    centres: Floats
    spreads: Floats
    factors: Ints
    firsts: Ints
    table: Floats

    @classmethod
    def of(
        cls,
        covariates: Sequence[Covariate],
        columns: list[int],
        design: Floats,
        scores: Scores,
        fold: Ints,
    ) -> tuple[RidgeIndex, Floats]:
        """The index after one Newton step from `scores`, and each row's value without its fold."""
        numeric = np.array([j for j in columns if not covariates[j].levels], dtype=np.intp)
        factors = np.array([j for j in columns if covariates[j].levels], dtype=np.intp)
        sizes = [numeric.size, *(len(covariates[j].levels or ()) for j in factors)]
        index = cls(
            numeric,
            *centres_and_spreads(design[:, numeric]),
            factors,
            np.cumsum(sizes),
            np.empty(0),
        )
        columns_of, rng = _Columns(*index._columns(design)), np.random.default_rng(0)
        dispersion = scores.pull @ scores.pull / scores.bend.sum()
        pull, bend = scores.pull / dispersion, scores.bend / dispersion
        block = np.repeat(np.arange(len(sizes)), sizes)
        prior, information = _prior_variances(columns_of, block, pull, bend, rng)

        seen = fold[:, None] != np.arange(FOLDS + 1)
        weights, ridge = bend[:, None] * seen, 1 / prior[:, None]
        coefficients = _conjugate_gradients(
            lambda c: columns_of.transposed_times(weights * columns_of.times(c)) + ridge * c,
            columns_of.transposed_times(pull[:, None] * seen),
            information[:, None] + ridge,
        )
        errors = np.sqrt(_posterior_variances(prior, information, len(design)) / _DIRECTIONS)
        errors = errors[:, None] * rng.choice([-1.0, 1.0], (errors.size, _DIRECTIONS))
        held_out = columns_of.times(coefficients)[np.arange(len(design)), fold]
        return replace(index, table=np.column_stack([coefficients[:, -1], errors])), held_out

    def __call__(self, design: Floats) -> tuple[Floats, Floats]:
        """The index at each row, and (k, directions) errors whose squares sum to its variance."""
        values = _Columns(*self._columns(design)).times(self.table)
        return values[:, 0], values[:, 1:]

    def _columns(self, design: Floats) -> tuple[Floats, sparse.csr_array]:
        dense = np.nan_to_num((design[:, self.numeric] - self.centres) / self.spreads, copy=False)
        codes = design[:, self.factors] + (self.firsts[:-1] - self.numeric.size)
        rows, known = np.nonzero(~np.isnan(codes))[0], codes[~np.isnan(codes)].astype(np.intp)
        shape = len(design), self.firsts[-1] - self.numeric.size
        indicators = sparse.csr_array((np.ones(rows.size), (rows, known)), shape)
        return dense.clip(-_MOST_LEVERAGE, _MOST_LEVERAGE, out=dense), indicators


@dataclass(frozen=True)
class _Columns:
    dense: Floats
    indicators: sparse.csr_array

    def times(self, coefficients: Floats) -> Floats:
        first, second = np.split(coefficients, [self.dense.shape[1]])
        return np.asarray(self.dense @ first + self.indicators @ second)

    def transposed_times(self, values: Floats) -> Floats:
        return np.concatenate([self.dense.T @ values, self.indicators.T @ values])


def _prior_variances(
    columns: _Columns, block: Ints, pull: Floats, bend: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each block's variance by the moments of Haseman and Elston (1972), and the information."""
    information = np.append(
        np.einsum("i,ij,ij->j", bend, columns.dense, columns.dense), columns.indicators.T @ bend
    )
    # The sum of a block's squared information: by random probes if its columns are correlated.
    probes = rng.choice([-1.0, 1.0], (columns.dense.shape[1], 8))
    squares = information**2
    squares[: len(probes)] = np.mean(
        (columns.dense.T @ (bend[:, None] * (columns.dense @ probes))) ** 2, axis=1
    )
    excess = np.bincount(block, columns.transposed_times(pull) ** 2 - information)
    total = np.maximum(np.bincount(block, squares), 1e-300)
    # A block that shows nothing keeps half a standard error, and the model then judges the index.
    variances: Floats = np.maximum(excess, np.sqrt(total / 2)) / total
    return variances[block], information


def _posterior_variances(prior: Floats, information: Floats, rows: int) -> Floats:
    """Each coefficient's, taking the errors of all the others as further noise."""
    variances = prior
    for _ in range(20):
        crowding = 1 + (variances @ information - variances * information) / rows
        variances = 1 / (1 / prior + information / crowding)
    return variances


def _conjugate_gradients(
    apply: Callable[[Floats], Floats], targets: Floats, diagonal: Floats
) -> Floats:
    """Solve a system for each column of `targets` at once, which SciPy's solver cannot."""
    solution, residual = np.zeros(targets.shape), targets
    direction = residual / diagonal
    size = first = np.sum(residual * direction, axis=0)
    for _ in range(_MOST_STEPS):
        image = apply(direction)
        step = size / np.maximum(np.sum(direction * image, axis=0), 1e-300)
        solution, residual = solution + step * direction, residual - step * image
        previous, size = size, np.sum(residual**2 / diagonal, axis=0)
        if (size <= _TOLERANCE**2 * first).all():
            break
        direction = residual / diagonal + size / np.maximum(previous, 1e-300) * direction
    return solution
