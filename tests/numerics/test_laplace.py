"""On a normal linear model Laplace's approximation is exact, so the maths gives every answer."""

import numpy as np
import pytest
from scipy import optimize, stats

from cdcompare.numerics.laplace import Hyperparameter, Prior, maximise_evidence
from cdcompare.numerics.posterior import covariance

RNG = np.random.default_rng(0)
DESIGN = RNG.normal(size=(60, 8))
RESPONSE = DESIGN[:, :4] @ [1.0, -0.5, 0.8, 0.3] + RNG.normal(size=60)


def likelihood(theta):
    residual = RESPONSE - DESIGN @ theta
    return stats.norm.logpdf(residual).sum(), lambda: (DESIGN.T @ residual, DESIGN.T @ DESIGN)


def marginal(variances, centre=0.0):
    spread = np.eye(60) + DESIGN * variances @ DESIGN.T
    return stats.multivariate_normal(DESIGN @ np.full(8, centre), spread).logpdf(RESPONSE)


@pytest.mark.parametrize("centre", [0.0, 0.4])
def test_a_fixed_prior_gives_ridge_regression_and_its_marginal_likelihood(centre):
    prior = Prior()
    prior.add(8, base=np.log(0.3))
    fit = maximise_evidence(likelihood, prior, np.zeros(8), centre=centre)
    inverse = np.linalg.inv(DESIGN.T @ DESIGN + np.eye(8) / 0.3)
    np.testing.assert_allclose(fit.coefficients, inverse @ (DESIGN.T @ RESPONSE + centre / 0.3))
    np.testing.assert_allclose(covariance(fit.information, fit.prior_variance), inverse)
    assert fit.log_evidence == pytest.approx(marginal(0.3, centre))
    assert fit.edf.sum() == pytest.approx(np.trace(DESIGN @ inverse @ DESIGN.T))


def test_the_hyperparameters_maximise_the_marginal_likelihood_times_their_prior():
    prior = Prior()
    prior.add(4, {Hyperparameter("signal", -3.0, 3.0, 0.0): 1.0})
    prior.add(4, {Hyperparameter("noise", -3.0, 3.0, 0.0): 1.0})
    fit = maximise_evidence(likelihood, prior, np.zeros(8), tolerance=1e-9)

    def loss(rho):
        return -marginal(np.repeat(np.exp(rho), 4)) - stats.norm(-3, 3).logpdf(rho).sum()

    best = optimize.minimize(loss, [0.0, 0.0]).x
    np.testing.assert_allclose(
        [fit.hyperparameters["signal"], fit.hyperparameters["noise"]], best, atol=0.01
    )
    assert fit.edf[:4].sum() > 3.5 > 2 > fit.edf[4:].sum()


def test_a_clear_effect_is_found_from_a_start_at_which_the_evidence_is_flat():
    prior, centre = Prior(), -11.0
    for name in ("signal", "noise"):
        prior.add(4, {Hyperparameter(name, centre, 1.0, centre, freedom=2.0): 1.0})
    fit = maximise_evidence(likelihood, prior, np.zeros(8), tolerance=1e-9)

    sizes = np.linspace(-14, 3, 341)
    logs = [marginal(np.repeat(np.exp([size, centre]), 4)) for size in sizes]
    best = sizes[np.argmax(logs + stats.t(2, centre).logpdf(sizes))]
    assert best > -3
    assert fit.hyperparameters == pytest.approx({"signal": best, "noise": centre}, abs=0.1)
