import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import cdcompare as cdc


def trial(n=400, seed=0, **options):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"age": rng.normal(size=n), "arm": rng.choice(["control", "drug"], n)})
    time = rng.exponential(np.exp(0.5 * (x.arm == "drug") - x.age))
    end = rng.uniform(0, 6, n)
    return cdc.Sample(x=x, y=np.minimum(time, end), event=time <= end, **options)


class Truth(cdc.FittedDistribution):
    def _rate(self, x):
        return np.exp(x[:, :1] - 0.5 * x[:, 1:])

    def _pdf(self, y, x):
        return self._rate(x) * np.exp(-self._rate(x) * y)

    def _cdf(self, y, x):
        return -np.expm1(-self._rate(x) * y)


WEIGHTS = 1 + np.arange(400) % 5
DATA = trial(weights=WEIGHTS)
RATES = np.exp(DATA.x["age"] - np.array([[0], [0.5]]))


def mean(values):
    return np.average(values, axis=-1, weights=WEIGHTS)


@pytest.mark.parametrize(
    ("quantity", "at", "exact"),
    [
        ("sf", 2, mean(np.exp(-2 * RATES))),
        ("incidence", 2, 1 - mean(np.exp(-2 * RATES))),
        ("rmst", 2, mean(-np.expm1(-2 * RATES) / RATES)),
        ("hazard", 2, mean(RATES * np.exp(-2 * RATES)) / mean(np.exp(-2 * RATES))),
        ("quantile", 0.5, [brentq(lambda t, r=r: mean(np.exp(-t * r)) - 0.5, 0, 9) for r in RATES]),
        ("mean", None, mean(1 / RATES)),
    ],
)
def test_each_quantity_is_that_of_the_averaged_law(quantity, at, exact):
    ask = {"quantity": quantity, "at": at}
    result = cdc.contrast(DATA, Truth(DATA, start=0.0), "arm", **ask)
    assert result["estimate"].dims == ("model",)
    assert_allclose(result["value"].squeeze(), exact, rtol=0.005)
    assert_allclose(result["estimate"], exact[1] - exact[0], rtol=0.005)


def test_a_ratio_at_a_profile_over_time_survives_netcdf(tmp_path):
    ask = {"quantity": "hazard", "at": [1, 2], "scale": "ratio", "x": {"age": 1}}
    result = cdc.contrast(DATA, Truth(DATA, start=0.0), "arm", between=("drug", "control"), **ask)
    assert result["estimate"].dims == ("at", "model")
    assert_allclose(result["estimate"], np.exp(0.5))
    assert_allclose(result["value"].sel(between="control"), np.e)
    cdc.save(result, tmp_path / "a.nc")
    xr.testing.assert_identical(cdc.load(tmp_path / "a.nc"), result)


def test_the_interval_is_that_of_the_literal_average_of_draws():
    data = trial()
    fit = cdc.estimator("weibull_aft").fit(data)
    draws = fit.draws(2000, rng=1)
    first, second = (draws.sf(2, data.x | {"arm": arm}).mean(axis=1) for arm in ("control", "drug"))
    result = cdc.contrast(data, fit, "arm", at=2).squeeze()
    assert_allclose(
        [result.lower, result.upper], np.quantile(second - first, [0.025, 0.975]), atol=0.01
    )


def test_the_covariate_is_of_interest_in_every_fit():
    seen = []

    def method(sample):
        seen.append([c.name for c in sample.covariates if c.of_interest])
        return Truth(sample, start=0.0)

    cdc.contrast(trial(), method, "arm", at=1, replicates=0)
    assert seen == [["arm"]]
    fit = cdc.estimator("spline_hazard").fit(data := trial())
    by_fit, by_name = (
        cdc.contrast(data, m, "arm", at=1, replicates=0) for m in (fit, "spline_hazard")
    )
    assert_allclose(by_fit["estimate"], by_name["estimate"])


def test_what_one_arm_never_reached_is_nan():
    full = trial()
    end = np.where(full.x["arm"] == "drug", 1, np.inf)
    data = cdc.Sample(x=full.x, y=np.minimum(full.y, end), event=full.event & (full.y < end))
    result = cdc.contrast(data, "weibull_aft", "arm", at=[0.5, 2]).squeeze()
    for name in ("estimate", "lower", "upper"):
        assert result[name].isnull().values.tolist() == [False, True]
    assert cdc.contrast(data, "weibull_aft", "arm", at=2, extrapolate=True)["lower"].notnull()


@pytest.mark.parametrize(
    ("covariate", "options", "message"),
    [
        ("arn", {"at": 1}, "Did you mean 'arm'"),
        ("arm", {}, "needs its time"),
        ("age", {"at": 1}, "Name two of them"),
        ("age", {"at": 1, "between": (0, 50)}, "runs from"),
        ("arm", {"at": 1, "between": ("drug", "drug")}, "two different"),
        ("arm", {"at": 1, "between": ("drug", "placebo")}, "no category"),
        ("arm", {"at": 1, "quantity": "rmts"}, "Did you mean 'rmst'"),
        ("arm", {"at": 5, "quantity": "quantile"}, "between 0 and 1"),
        ("arm", {"at": 1, "scale": "odds"}, "'difference' or 'ratio'"),
        ("arm", {"at": 1, "cause": 2}, "counts every cause"),
        ("arm", {"at": 1, "x": {"age": [0, 1]}}, "one profile"),
    ],
)
def test_a_bad_request_is_refused_before_any_fit(covariate, options, message):
    with pytest.raises(ValueError, match=message):
        cdc.contrast(DATA, lambda _: pytest.fail("fitted"), covariate, **options)
