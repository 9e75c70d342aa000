import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc
from known_laws import Exponential, exponential_cohort

MODELS = {"truth": lambda _: lambda x: stats.expon(scale=np.exp(x)), "ignores x": Exponential()}


@pytest.fixture(scope="module")
def scores():
    return cdc.cross_validate(exponential_cohort(2000), MODELS, folds=3)


def test_bands_show_what_the_pooled_check_hides(scores):
    checks = cdc.calibration(scores)
    assert checks["band"][0] == "all"
    assert checks["rows"][0] == checks["rows"][1:].sum() == 2000
    for name in ("d_calibration_p", "pit_p"):
        assert (checks[name].sel(model="truth") > 0.05).all()
        assert checks[name].sel(model="ignores x")[0] > 0.05
        assert (checks[name].sel(model="ignores x")[[1, 3]] < 1e-3).all()
    outside = (abs(checks["pit_ecdf"] - checks["level"]) > checks["pit_margin"]).any("level")
    assert (outside == (checks["pit_p"] < 0.05)).all()


def test_d_calibration_equals_the_formula_of_haider_and_others(scores):
    survival = stats.expon(scale=np.exp(scores["x"][:, 0])).sf(scores["y"])
    counts = np.zeros(10)
    for s, event in zip(survival, scores["event"].to_numpy(), strict=True):
        own = int(s * 10)
        counts[own] += 1 if event else (s - own / 10) / s
        counts[:own] += 0 if event else 0.1 / s
    checks = cdc.calibration(scores).sel(band="all", model="truth")
    assert_allclose(checks["share"], counts[::-1] / 2000)
    assert checks["d_calibration_p"] == pytest.approx(stats.chisquare(counts).pvalue)
    pit = scores["pit"].sel(model="truth")
    assert checks["pit_p"] == pytest.approx(stats.kstest(pit, "uniform").pvalue, abs=0.01)


def test_the_pit_of_the_truth_is_uniform_under_coarse_rounding_and_heavy_censoring():
    rng = np.random.default_rng(0)
    time, end = np.round(rng.exponential(3, 20_000)), rng.integers(1, 4, 20_000)
    data = cdc.Sample(y=np.minimum(time, end), event=time <= end)
    checks = cdc.calibration(cdc.cross_validate(data, lambda _: stats.expon(scale=3), folds=2))
    assert list(checks["band"]) == ["all"]
    assert checks["pit_p"].item() > 0.05


def test_bands_follow_the_chosen_covariate():
    data = exponential_cohort(90)
    data = cdc.Sample(x={"age": data.x, "arm": ["a", "b", "b"] * 30}, y=data.y, event=data.event)
    scores = cdc.cross_validate(data, Exponential(), folds=3)
    assert list(cdc.calibration(scores, by="arm")["rows"]) == [90, 30, 60]
    with pytest.raises(ValueError, match="Did you mean 'arm'"):
        cdc.calibration(scores, by="Arm")
