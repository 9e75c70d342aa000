"""The regressions that place a frame, and the laws that are fitted to their residuals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import cdcompare as cdc
from cdcompare.smoothing.choice import FrameChoice
from cdcompare.smoothing.reference import fit_reference
from cdcompare.smoothing.regression import FoldFits, Response
from cdcompare.smoothing.rows import Rows


def test_one_step_from_the_whole_fit_is_close_to_a_refit_without_the_fold():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 3))
    rows = Rows.of(cdc.Sample(x=x, y=rng.logistic(np.sin(x[:, 0]) + x[:, 1], 0.4)))
    frame, fold = FrameChoice(rows).located[0], rows.folds(5)
    whole, design = frame.placement.regression, FrameChoice(rows).rows.design
    fits = FoldFits.of(frame.effects, whole, Response.of(rows, frame.transform), design, fold)

    root, unit = np.sqrt(whole.prior_variance[:-1]), np.exp(whole.coefficients[-1])
    regressors, values = frame.effects.regressors(design).T * root, frame.transform(rows.y)

    def loss(theta):
        fitted = stats.logistic.logpdf(values, regressors @ theta, unit)
        return theta @ theta / 2 - fitted[fold != 2].sum()

    refit = regressors @ optimize.minimize(loss, whole.coefficients[:-1] / root).x / unit
    moved = refit - regressors @ (whole.coefficients[:-1] / root) / unit
    assert np.std(fits.level[2] + fits.terms[2] - refit) < 0.1 * np.std(moved)


@pytest.mark.parametrize(
    ("law", "names"),
    [(stats.weibull_min(1.6), {"Gumbel", "log-gamma +0.75"}), (stats.lognorm(0.7), {"normal"})],
)
def test_the_reference_law_is_found_from_one_visit_for_each_row(law, names):
    rng = np.random.default_rng(0)
    time, visit = law.rvs(8000, random_state=rng), rng.uniform(0, 3.5, 8000)
    ill = time <= visit
    rows = Rows.of(cdc.Sample(left=np.where(ill, 0, visit), right=np.where(ill, visit, np.inf)))
    frame, y = FrameChoice(rows).located[-1], np.array([[0.3, 0.8, 1.5, 2.5]])
    reference = fit_reference(frame, frame.position(rows.y[:, None], rows.design)[:, 0], rows)
    assert reference.law in names
    assert_allclose(reference(frame.position(y, rows.design[:1]))[0], law.cdf(y), atol=0.02)
