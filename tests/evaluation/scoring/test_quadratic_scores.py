import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sksurv.metrics import integrated_brier_score
from sksurv.util import Surv

import cdcompare as cdc
from cdcompare.evaluation.scoring import quadratic_scores
from known_laws import exponential_cohort


def exponential(x):
    return stats.expon(scale=np.exp(x))


def score(data, law=exponential):
    return cdc.cross_validate(data, {"law": lambda _: law}, folds=3).squeeze("model")


def test_brier_score_equals_scikit_survival():
    data = exponential_cohort(400)
    scores = score(data)
    times = scores["brier_times"].to_numpy()
    # One more row that outlasts the others turns the plain censoring curve into Lo's.
    known = Surv.from_arrays(np.append(data.event, True), np.append(data.y, 1e3))
    # Two rows that lose nothing widen the range of times that scikit-survival accepts.
    tested = Surv.from_arrays(np.append(data.event, [False, True]), np.append(data.y, [0, 1e3]))
    survival = exponential(np.append(data.x, [0, 100])[:, None]).sf(times)
    theirs = integrated_brier_score(known, tested, survival, times)
    assert scores["brier"].sum() / (data.n + 2) == pytest.approx(theirs, rel=1e-10)


def test_brier_score_is_the_crps_over_the_width_of_the_window_when_uncensored():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    data = cdc.Sample(x=x, y=x + rng.normal(size=500))
    scores, z = score(data, lambda x: stats.norm(x)), data.y - x
    crps = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi)
    width = np.ptp(scores["brier_times"].to_numpy())
    assert (width * scores["brier"]).mean() == pytest.approx(crps.mean(), rel=0.01)


def test_contrast_is_that_of_brunel_comte_and_lacour():
    data = exponential_cohort(2000)
    scores = score(data)
    start, end = scores["brier_times"].to_numpy()[[0, -1]]
    rate = np.exp(-data.x)
    energy = rate / 2 * (np.exp(-2 * rate * start) - np.exp(-2 * rate * end))
    weights = data.event * (data.y <= end) / cdc.censoring_survival(data).before(data.y)
    contrast = energy - 2 * weights * exponential(data.x).pdf(data.y)
    assert scores["contrast"].mean() / (end - start) == pytest.approx(contrast.mean(), rel=0.005)


def expected_brier(survival, times):
    return integrate.trapezoid((survival * (1 - survival)).mean(axis=0), times) / np.ptp(times)


def test_brier_score_is_right_when_censoring_depends_on_x():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=20_000) * 2.0
    time, censoring = rng.exponential(np.exp(x)), rng.exponential(np.where(x > 0, 3, 30))
    scores = score(cdc.Sample(x=x, y=np.minimum(time, censoring), event=time <= censoring))
    times = scores["brier_times"].to_numpy()
    expected = expected_brier(exponential(x[:, None]).sf(times), times)
    assert scores["brier"].mean() == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("entry_is_x", [False, True])
def test_with_delayed_entry_the_clock_starts_at_entry(entry_is_x):
    rng, law = np.random.default_rng(0), stats.weibull_min(3, scale=5)
    entry = rng.uniform(0, 5, 4000)
    time, end = law.isf(law.sf(entry) * rng.random(4000)), entry + rng.exponential(6, 4000)
    x = entry if entry_is_x else rng.random(4000)
    data = cdc.Sample(x=x, y=np.minimum(time, end), event=time <= end, entry=entry)
    scores = score(data, law)
    times = scores["brier_times"].to_numpy()
    expected = expected_brier(law.sf(entry[:, None] + times) / law.sf(entry[:, None]), times)
    assert scores["brier"].mean() == pytest.approx(expected, rel=0.05)
    assert (cdc.calibration(scores)["pit_p"] > 0.005).all()


def test_visiting_a_few_cells_in_each_row_gives_the_same_means(monkeypatch):
    data = exponential_cohort(5000)
    every = score(data)[["brier", "contrast"]].mean().to_dataarray()
    monkeypatch.setattr(quadratic_scores, "_MOST_VISITS", 5 * data.n)
    few = score(data)[["brier", "contrast"]].mean().to_dataarray()
    assert (few != every).all()
    assert_allclose(few, every, rtol=0.02)
