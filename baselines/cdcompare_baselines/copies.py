"""Rows that are copies of others, as in a resample or a file that was merged twice."""

from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Bools, Ints

# Dependence on x makes ties a few times commoner than they would be without it.
_TIES_ALLOWED = 4


def copied_rows(sample: Sample) -> Bools:
    """The identical rows beyond those that chance would give, were x and y independent."""
    copied = np.zeros(sample.n, dtype=bool)
    if not sample.covariates or np.diff(np.sort(sample.y)).all():
        return copied
    x, y = _groups(*sample.design.T), _groups(sample.y)
    allowed = _TIES_ALLOWED * np.bincount(x)[x] * np.bincount(y)[y] / sample.n
    whole = _groups(2 * (x * sample.n + y) + sample.event)
    rows = np.flatnonzero(np.bincount(whole)[whole] - 1 > allowed)
    rows = rows[np.argsort(whole[rows])]
    copied[rows] = np.arange(rows.size) - np.searchsorted(whole[rows], whole[rows]) > allowed[rows]
    return copied


def _groups(first: Any, *others: Any) -> Ints:
    """A number for each row, shared by those that agree in all these columns."""
    # `distinct_rows` sorts, which takes several times as long as hashing on a whole sample.
    import pandas as pd

    groups: Ints = pd.factorize(first)[0]
    return _groups(groups + len(groups) * _groups(*others)) if others else groups
