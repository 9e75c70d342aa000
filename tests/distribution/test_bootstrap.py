import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from cdcompare import Sample
from known_laws import Exponential, exponential_cohort

SAMPLE = exponential_cohort(1000, slope=0)
FIT = Exponential().fit(SAMPLE)


def test_the_band_agrees_with_the_normal_theory_one():
    lower, upper = FIT.interval("hazard", 1.0, 0.5, replicates=1000)
    half_width = 1.96 * FIT.rate / np.sqrt(SAMPLE.event.sum())
    assert_allclose([FIT.rate - lower, upper - FIT.rate], half_width, rtol=0.15)


def test_the_band_depends_on_the_seed_and_not_on_row_order():
    shuffled = Exponential().fit(SAMPLE.take(np.random.default_rng(0).permutation(SAMPLE.n)))
    band = FIT.interval("sf", [1, 2], 0.5, replicates=30)
    assert_allclose(shuffled.interval("sf", [1, 2], 0.5, replicates=30), band)
    assert not np.allclose(FIT.interval("sf", [1, 2], 0.5, replicates=30, seed=1), band)


def test_bands_keep_labels_and_are_nan_where_the_estimate_is():
    x = xr.DataArray([0.5, 50], dims="age")
    lower, upper = FIT.interval("pdf", xr.DataArray([1, np.nan], dims="t"), x, replicates=20)
    assert lower.dims == upper.dims == ("age", "t")
    assert_array_equal(np.isnan(lower), [[False, True], [True, True]])


def test_a_sample_with_one_event_still_has_a_band():
    fit = Exponential().fit(Sample(y=np.arange(1, 11), event=np.arange(10) == 3))
    lower, upper = fit.interval("sf", 2.0)
    assert 0 < lower < upper < 1


@pytest.mark.parametrize(
    ("quantity", "options", "message"),
    [
        ("density", {}, "No band for 'density'"),
        ("sf", {"level": 95}, "between 0 and 1"),
        ("sf", {"replicates": 3}, "at least 20"),
        ("sf", {"replicates": 10**7}, "past the limit"),
        ("sf", {"x": np.zeros((10**5, 1)), "y": np.zeros(10**5)}, "past the limit"),
    ],
)
def test_a_bad_or_oversized_request_is_refused_at_once(quantity, options, message):
    with pytest.raises(ValueError, match=message):
        FIT.interval(quantity, **{"y": 1.0, "x": 0.5} | options)
