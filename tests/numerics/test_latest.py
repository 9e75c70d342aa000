"""A kept result is given only for the very rows that it was made for."""

import numpy as np

from cdcompare.numerics.blocks import distinct_rows
from cdcompare.numerics.latest import forget_latest, keeps_latest


class Sums:
    calls = 0

    @keeps_latest
    def __call__(self, x):
        self.calls += 1
        return x.sum(axis=1)


def test_equal_rows_are_worked_once_even_with_a_gap():
    sums, x = Sums(), np.array([[1.0, np.nan], [3.0, 4.0]])
    assert sums(x) is sums(x.copy())
    forget_latest(sums)
    sums(x)
    assert sums.calls == 2


def test_rows_that_are_changed_in_place_or_transposed_are_new():
    sums, x = Sums(), np.array([[1.0, 2.0], [3.0, 4.0]])
    assert sums(x).tolist() == [3, 7]
    assert sums(x.T).tolist() == [4, 6]
    x[0, 0] = 0
    assert sums(x).tolist() == [2, 7]


def test_distinct_rows_keep_their_order():
    x = np.array([[5, 1], [2, np.nan], [5, 1], [0, 0], [2, np.nan]])
    rows, which = distinct_rows(x)
    np.testing.assert_array_equal(rows, x[[0, 1, 3]])
    assert which.tolist() == [0, 1, 0, 2, 1]
