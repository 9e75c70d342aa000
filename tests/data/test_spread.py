import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdcompare.data.spread import bulk_range, rounding_step

BULK = np.linspace(1, 2, 200)


@pytest.mark.parametrize("outlying", [[99999], [-99999], [-500, 999, 99999], [999] * 4])
def test_outlying_values_are_left_out(outlying):
    assert bulk_range(np.append(BULK, outlying)) == (1, 2)


@pytest.mark.parametrize(
    "values",
    [
        np.geomspace(1, 1e4, 500),
        np.append(BULK, np.linspace(100, 101, 15)),
        np.append(np.zeros(99), 1),
        np.append(BULK, [50] * 15),
        np.append(np.exp(np.linspace(0, 2.5, 200) ** 2), 3000),
        np.array([1.0, 2, 1e6]),
    ],
    ids=["long tail", "far mode", "rare flag", "far group", "power law", "too few to tell"],
)
def test_what_only_looks_outlying_is_kept(values):
    assert bulk_range(values) == (values.min(), values.max())


@given(st.lists(st.integers(-(10**6), 10**6), min_size=2, max_size=60))
def test_the_bulk_mirrors_with_the_values_and_holds_most_of_them(values):
    values = np.array(values, dtype=float)
    low, high = bulk_range(values)
    assert bulk_range(-4 * values) == (-4 * high, -4 * low)
    assert np.mean((values >= low) & (values <= high)) >= 0.8


@pytest.mark.parametrize("step", [1, 0.1, 1 / 12, 30.4375])
def test_the_rounding_step_is_found_in_any_unit(step):
    rng = np.random.default_rng(0)
    counts = rng.poisson(20, (2, 500))
    assert rounding_step(counts[0] * step + counts[1] * step) == pytest.approx(step)


def test_untied_and_constant_values_have_no_step():
    assert rounding_step(BULK) == rounding_step(np.ones(5)) == 0


def test_a_few_heaps_do_not_coarsen_fine_values():
    assert rounding_step(np.append(BULK, [1, 2] * 20)) == pytest.approx(1 / 199)


def test_a_chance_tie_in_a_long_sample_is_not_rounding():
    values = np.random.default_rng(0).random(20_000)
    assert rounding_step(np.append(values, values[0])) == 0
    assert rounding_step(np.append(values, values[:10])) > 0
