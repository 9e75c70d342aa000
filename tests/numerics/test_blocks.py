import numpy as np
import pytest

from cdcompare.numerics.blocks import edges_passed

SIZE = 250_001
COLUMNS = {
    "even": lambda rng: rng.random(SIZE),
    "long-tailed": lambda rng: rng.standard_cauchy(SIZE) ** 3,
    "rounded": lambda rng: np.round(rng.normal(size=SIZE), 1),
    "a few bits apart": lambda rng: rng.integers(0, 9, SIZE) + 1e-14 * rng.random(SIZE),
    "one outlying value": lambda rng: np.append(1e200, rng.random(SIZE)),
    "nearly constant": lambda rng: np.append(np.ones(SIZE), rng.random(3)),
}


@pytest.fixture(params=COLUMNS)
def values(request):
    return COLUMNS[request.param](np.random.default_rng(0))


@pytest.mark.parametrize("count", [0, 1, 2, 60, 5000])
def test_edges_are_counted_as_a_binary_search_counts_them(values, count):
    edges = np.sort(values[:count])
    queries = np.append(values[-39_998:], [-np.inf, np.inf]).reshape(-1, 4)
    for asked in (queries, np.tile(edges, 1000 if count < 100 else 1)):
        expected = np.searchsorted(edges, asked, "right")
        np.testing.assert_array_equal(edges_passed(edges, asked), expected)
