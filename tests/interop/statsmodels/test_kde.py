"""The adapter answers as statsmodels does, less its traps."""

import numpy as np
import pytest
from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

from cdcompare import Sample
from cdcompare.interop.statsmodels.kde import StatsmodelsKDE
from cdcompare.protocol import UnsupportedSampleError
from cdcompare.testing import example_sample


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("rows", [1, 2, 3, 9])
def test_values_are_those_of_statsmodels(rows):
    sample = example_sample(["dose", "age"], censored=False)
    fit = StatsmodelsKDE().fit(sample)
    theirs = KDEMultivariateConditional(sample.y, sample.design, "c", "cc", "normal_reference")
    y, x = sample.y[:rows], sample.design[:rows]
    np.testing.assert_allclose(fit.pdf(y, x), theirs.pdf()[:rows])
    np.testing.assert_allclose(fit.cdf(y, x), theirs.cdf()[:rows])
    assert fit.facts()["bandwidth_x_age"] == pytest.approx(theirs.bw[2])


def test_cross_validation_does_not_collapse_on_rounded_times():
    rng = np.random.default_rng(0)
    sample = Sample(x=rng.random(40), y=[6, 12, 18, 24] * 10)
    assert StatsmodelsKDE("cv_ml").fit(sample).facts()["bandwidth_y"] == 6


def test_many_categories_never_get_a_negative_weight():
    group = np.repeat([f"site {i:02}" for i in range(30)], 5)
    fit = StatsmodelsKDE().fit(Sample(x=group, y=np.arange(150.0)))
    assert fit.pdf(np.arange(150.0), "site 00").min() > 0


def test_censored_rows_are_refused_by_name():
    with pytest.raises(UnsupportedSampleError, match="statsmodels_kde cannot use censored"):
        StatsmodelsKDE().fit(example_sample())


def test_quadratic_work_on_many_rows_is_refused():
    with pytest.raises(ValueError, match="past the limit"):
        StatsmodelsKDE("cv_ls").fit(Sample(y=np.arange(30_000.0)))
