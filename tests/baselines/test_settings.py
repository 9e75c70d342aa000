"""What the kernel estimators accept, and how they refuse the rest."""

import numpy as np
import pytest

from cdcompare.data.sample import Sample
from cdcompare.protocol import UnsupportedSampleError
from cdcompare.testing import check_estimator, example_sample
from cdcompare_baselines import Eta1, Eta2, NadarayaWatson


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bandwidth": 0}, "positive number"),
        ({"bandwidth": (0.1, np.nan)}, "positive number"),
        ({"bandwidth": np.inf}, "positive number"),
        ({"bandwidth": "silverman"}, "'reference'"),
        ({"kernel": "gausian"}, "Did you mean 'gaussian'"),
        ({"boundary": "reflect"}, "'linear' or None"),
        ({"target": "survival"}, "'density' or 'hazard'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Eta2(**settings)


@pytest.mark.parametrize(
    ("bandwidth", "message"),
    [
        ((0.1, 0.2), r"one for each of \['dose', 'arm', 'y'\]"),
        ((0.1, 2, 0.2), "'arm' is categorical"),
        ((0.1, 0.5, 1e-9), "past the limit.*larger bandwidth"),
    ],
)
def test_bandwidths_that_do_not_suit_the_sample_are_refused(bandwidth, message):
    with pytest.raises(ValueError, match=message):
        Eta2(bandwidth=bandwidth).fit(example_sample(["dose", "arm"]))


@pytest.mark.parametrize(
    ("bandwidth", "kept"), [(0.3, 1), ((None, 0.3), 1), ([0.3, None], 0), (np.array([0.3, 1]), 0)]
)
def test_a_given_bandwidth_is_kept_and_the_other_is_chosen(bandwidth, kept):
    bandwidths = NadarayaWatson(bandwidth=bandwidth).fit(example_sample()).bandwidths
    assert bandwidths[kept] == 0.3
    assert bandwidths[1 - kept] > 0


@pytest.mark.parametrize(
    ("method", "name"), [(NadarayaWatson, "nadaraya_watson"), (Eta1, "eta1"), (Eta2, "eta2")]
)
def test_the_densities_refuse_delayed_entry_by_name(method, name):
    with pytest.raises(UnsupportedSampleError, match=f"{name} cannot use delayed entry"):
        method().fit(example_sample(entry=True))


def test_more_than_six_covariates_are_refused():
    table = np.random.default_rng(0).random((50, 8))
    with pytest.raises(UnsupportedSampleError, match="at most 6"):
        Eta2().fit(Sample(x=table[:, 1:], y=table[:, 0]))


@pytest.mark.parametrize(
    "settings", [{"kernel": "epanechnikov"}, {"bandwidth": "reference"}, {"boundary": None}]
)
@pytest.mark.parametrize("target", ["density", "hazard"])
def test_other_settings_keep_the_contract(settings, target):
    check_estimator(Eta2(target=target, **settings), [example_sample(), example_sample([])])
