"""Every registered estimator keeps the contract, and the checks catch methods that do not."""

import threading

import numpy as np
import pytest
from scipy import stats

import cdcompare as cdc
from cdcompare.protocol import UnsupportedSampleError
from cdcompare.testing import CHECKS, check_estimator, example_sample
from known_laws import ConstantHazard, Exponential

SAMPLES = {
    "censored": example_sample(),
    "uncensored": example_sample(censored=False),
    "no covariate": example_sample([]),
    "categorical": example_sample(["arm"]),
    "several covariates": example_sample(["dose", "age", "arm"]),
    "delayed entry": example_sample(entry=True),
}


@pytest.mark.parametrize("name", cdc.estimator_names())
def test_a_registered_estimator_keeps_the_contract(name):
    check_estimator(name, SAMPLES.values(), skip=["repeatable"])
    # This check costs two more fits, and the kind of sample does not bear on it.
    check_estimator(name, SAMPLES["uncensored"], skip=CHECKS.keys() - {"repeatable"})


@pytest.mark.parametrize("name", ["projection", "spline_hazard", "nadaraya_watson", "eta1", "eta2"])
@pytest.mark.parametrize("kind", [kind for kind in SAMPLES if kind != "delayed entry"])
def test_a_default_estimator_takes_every_kind_of_covariate(name, kind):
    assert cdc.estimator(name).fit(SAMPLES[kind]).data.covariates == SAMPLES[kind].covariates


@pytest.mark.parametrize("basis", ["trigonometric", "histogram"])
def test_the_published_estimator_keeps_the_contract(basis):
    check_estimator(cdc.AdaptiveProjection.published(basis))


def normal_regression(sample):
    line = np.polynomial.Polynomial.fit(sample.x, np.log(sample.y), 1)
    spread = np.std(np.log(sample.y) - line(sample.x))
    return lambda x: stats.lognorm(spread, scale=np.exp(line(x)))


def exponential_density(sample, factor=1.0):
    mean = sample.y.mean()
    return lambda y, x: factor * np.exp(-y / mean) / mean


@pytest.mark.parametrize("method", [normal_regression, exponential_density, Exponential])
def test_a_sound_function_or_class_passes(method):
    check_estimator(method)


def signed(sample):
    return lambda y, x: np.cos(3 * y / sample.y.mean())


def twice_the_mass(sample):
    return exponential_density(sample, 2.0)


def reads_the_first_rows(sample):
    return exponential_density(sample.take(np.arange(50)))


def fixed_scale(sample):
    return lambda x: stats.expon(scale=2 + 0 * x)


def unseeded(sample):
    return exponential_density(sample.take(np.random.default_rng().permutation(sample.n)[:50]))


def altered(**methods):
    """A method whose fit is sound but for these formulas."""
    return lambda sample: type("Altered", (ConstantHazard,), methods)(sample, None)


def holds_a_lock(sample):
    fit = ConstantHazard(sample, None)
    fit.lock = threading.Lock()
    return fit


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        (signed, "density: The density is negative"),
        (lambda sample: lambda y, x: y * np.nan, "density: The density is not finite"),
        (twice_the_mass, "integral: The density's integral"),
        (altered(_sf=lambda self, y, x: np.exp(-y)), "survival: The cdf and the sf"),
        (altered(_hazard=lambda self, y, x: y), "survival: Taking it as hazard"),
        (altered(_quantile=lambda self, q, x: q.copy()), r"quantile: cdf\(quantile"),
        (reads_the_first_rows, "row_order: Shuffling"),
        (fixed_scale, "units: Multiplying y by 1000"),
        (unseeded, "repeatable: Fitting the same sample again"),
        (holds_a_lock, "pickling: TypeError"),
    ],
)
def test_each_fault_is_named(method, fault):
    with pytest.raises(AssertionError, match=fault):
        check_estimator(method, SAMPLES["censored"])


def test_ignoring_entry_times_is_a_fault():
    with pytest.raises(AssertionError, match="Entry times change nothing"):
        check_estimator(Exponential(), SAMPLES["delayed entry"])


def test_a_check_can_be_skipped_by_its_right_name():
    check_estimator(fixed_scale, skip=["units"])
    with pytest.raises(ValueError, match="Did you mean 'units'"):
        check_estimator(fixed_scale, skip=["unit"])


def test_refusing_everything_is_not_a_pass():
    def refuses(sample):
        raise UnsupportedSampleError("No.")

    with pytest.raises(AssertionError, match="refuses every sample"):
        check_estimator(refuses)
