import numpy as np
import pytest
from scipy import optimize, stats

import cdcompare as cdc
from cdcompare.smoothing.basis import GRID, smooth_basis
from cdcompare.smoothing.choice import FrameChoice
from cdcompare.smoothing.rows import Rows
from cdcompare.smoothing.selection import effects_for


def spreading(n=3000):
    rng = np.random.default_rng(1)
    x = rng.random(n)
    y = 20 + 3 * np.sin(5 * x) + np.exp(x - 1) * rng.logistic(size=n)
    limit = rng.uniform(15, 35, n)
    return cdc.Sample(x=x, y=np.minimum(y, limit), event=y <= limit)


def frames_of(sample):
    choice = FrameChoice(Rows.of(sample))
    return {frame.name: frame for frame in [*choice.plain(), *choice.located, *choice.scaled()]}


def test_the_smooth_basis_is_orthonormal_and_starts_with_the_line():
    basis = smooth_basis(28)
    np.testing.assert_allclose(basis.T @ basis / GRID.size, np.eye(28), atol=1e-10)
    np.testing.assert_allclose(basis[:, 0], stats.zscore(GRID), atol=1e-10)


@pytest.mark.parametrize("law", [stats.uniform(), stats.lognorm(1.5), stats.t(1.5)])
def test_a_line_in_x_costs_only_line_terms_whatever_its_law(law):
    sample = cdc.Sample(x=law.ppf((np.arange(500) + 0.5) / 500), y=np.arange(500.0))
    sample = sample.take(np.abs(sample.x) <= sample.covariates[0].high)
    effects = effects_for(sample.covariates, sample.design, sample.y, 6)
    lines = effects.regressors(sample.design).T
    lines = lines[:, np.append(True, effects.roughness == 0)]
    fitted = lines @ np.linalg.lstsq(lines, sample.x)[0]
    np.testing.assert_allclose(fitted, sample.x, atol=1e-3 * sample.x.std())


def test_a_frame_recovers_the_location_and_the_scale_under_censoring():
    frame = frames_of(spreading())["location-scale of y"]
    x = np.linspace(0.05, 0.95, 10)[:, None]
    centre, upper = frame.response(frame.axis.position(np.array([[0.0, 1.0]])), x).T
    np.testing.assert_allclose(centre, 20 + 3 * np.sin(5 * x[:, 0]), atol=0.25)
    np.testing.assert_allclose(upper - centre, stats.logistic.std() * np.exp(x[:, 0] - 1), 0.12)


def test_without_a_covariate_the_placement_is_the_logistic_maximum_likelihood_fit():
    sample = spreading()
    frame = frames_of(cdc.Sample(y=sample.y, event=sample.event))["location of y"]
    censored = stats.CensoredData.right_censored(sample.y, ~sample.event)
    location, scale = stats.logistic.fit(censored, optimizer=optimize.fmin)
    u = frame.residual(np.array([[location, location + scale]]), np.empty((1, 0)))
    np.testing.assert_allclose(u[0], [0, 1 / stats.logistic.std()], atol=0.02)


def test_every_frame_is_invertible_with_the_slope_that_it_reports():
    x, y = np.array([[0.1], [0.8]]), np.array([[17.0, 20.0, 24.0]])
    for frame in frames_of(spreading(400)).values():
        t, slope = frame.locate(y, x)
        np.testing.assert_allclose(frame.response(t, x), np.broadcast_to(y, (2, 3)))
        np.testing.assert_allclose((frame.position(y + 1e-6, x) - t) / 1e-6, slope, rtol=1e-4)


def test_a_response_without_a_lower_bound_has_no_log_frame():
    names = frames_of(cdc.Sample(y=np.random.default_rng(0).normal(size=50)))
    assert names
    assert not [name for name in names if "log" in name]


@pytest.mark.parametrize("name", ["spline_hazard", "projection"])
@pytest.mark.parametrize("separation", [25, 500])
def test_clusters_far_apart_are_both_resolved(name, separation):
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    y = 10 + rng.normal(size=2000) + separation * (rng.random(2000) < 0.3)
    fit, near = cdc.estimator(name).fit(cdc.Sample(x=x, y=y)), np.linspace(-2, 2, 9)
    for centre, share in [(10, 0.7), (10 + separation, 0.3)]:
        np.testing.assert_allclose(
            fit.pdf(centre + near, 0.5), share * stats.norm.pdf(near), atol=0.03
        )
    assert fit.cdf(10 + separation / 2, 0.5) == pytest.approx(0.7, abs=0.03)
