"""Split a sample into the folds that all models share."""

from typing import Any

import numpy as np

from cdcompare.data.columns import read_column
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Ints


def assign_folds(sample: Sample, folds: Any, order: Ints, rng: np.random.Generator) -> Ints:
    """Each row's fold, numbered from 0: dealt at random within event status, or as labelled.

    Rows are dealt from the canonical `order`, so the split does not depend on how they were sorted.
    """
    fold = _dealt(sample, folds, order, rng) if np.ndim(folds) == 0 else _labelled(sample, folds)
    if np.ptp(fold[sample.event]) == 0:
        raise ValueError(
            "Every event is in one fold, so the other folds hold none to learn from. "
            "Cross-validation needs at least 2 events, in different folds."
        )
    return fold


def _dealt(sample: Sample, count: Any, order: Ints, rng: np.random.Generator) -> Ints:
    if not isinstance(count, int | np.integer) or not 2 <= count <= sample.n:
        raise ValueError(
            f"folds must be a whole number from 2 to the number of rows ({sample.n}), "
            f"or one label for each row, not {count!r}."
        )
    shuffled = rng.permutation(order)
    by_status = shuffled[np.argsort(sample.event[shuffled], kind="stable")]
    fold = np.empty(sample.n, dtype=np.intp)
    fold[by_status] = np.arange(sample.n) % count
    return fold


def _labelled(sample: Sample, labels: Any) -> Ints:
    column = read_column(labels, "folds")
    if column.values.size != sample.n:
        raise ValueError(
            f"folds has {column.values.size} labels and the sample has {sample.n} rows. "
            "Give one label for each row, in the sample's order."
        )
    if column.missing.any():
        raise ValueError(f"folds is missing {column.where(column.missing)}. Label every row.")
    return np.unique(column.values, return_inverse=True)[1]
