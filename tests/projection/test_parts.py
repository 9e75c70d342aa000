"""The pieces of the default estimator, each against its definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from cdcompare.projection.adaptive.averaging import models_for
from cdcompare.projection.adaptive.bins import Bins
from cdcompare.projection.adaptive.imputation import BinnedCounts, influence
from cdcompare.projection.adaptive.space import Groups
from cdcompare.projection.positive import nearest_density
from cdcompare.smoothing.laws import standard_laws

MASSES = np.array([[0.1, 0.4, 0.2, 0.3]])
WRONG = np.full((1, 4), 0.25)
UNCENSORED = np.array([[1.0, 0.8, 0.5, 0.4]])


def expected_counts(weights):
    """The counts of 100 rows from MASSES, with every count at its expectation."""
    at_risk = 100 * np.array([[1, 0.9, 0.5, 0.3]]) * UNCENSORED
    return BinnedCounts(np.array([[100.0]]), 100 * MASSES * UNCENSORED, at_risk, weights)


def test_imputation_is_unbiased_if_either_the_weights_or_the_working_model_is_right():
    right, none = expected_counts(1 / UNCENSORED), expected_counts(np.ones((1, 4)))
    assert_allclose(right.completed(WRONG)[0], 100 * MASSES)
    assert_allclose(none.completed(MASSES)[0], 100 * MASSES)
    assert np.abs(none.completed(WRONG)[0] - 100 * MASSES).max() > 1


def test_without_censoring_imputation_gives_the_counts_and_the_multinomial_variance():
    place = np.repeat([0.5, 1.2, 2.9, 3.0], [10, 40, 20, 30])
    groups = Groups(slice(None), np.zeros(100, int), np.array([100]), np.empty((1, 0)))
    binned = BinnedCounts.of(groups, place, np.ones(100, bool), np.ones(100), np.ones((1, 4)))
    assert_allclose(binned.completed(WRONG)[0], 100 * MASSES)
    assert_allclose(binned.log_likelihood(WRONG), 100 * np.log(0.25))
    function = np.array([[3.0, -1, 0, 2]])
    variance = binned.completed(MASSES)[1] @ influence(function, MASSES[0]).T ** 2
    assert_allclose(variance, 100 * np.cov(function, aweights=MASSES[0], ddof=0))


@pytest.mark.parametrize("top", [1.0, 0.3])
def test_the_functions_on_the_bins_are_orthonormal_and_keep_the_mass(top):
    bins = Bins.of(12, top)
    gram = bins.functions * bins.widths @ bins.functions.T
    assert_allclose(gram, np.diag([top < 1] + [1] * 11), atol=1e-12)
    assert_allclose(bins.functions @ bins.widths, 0, atol=1e-12)
    ratios = bins.ratios(np.random.default_rng(0).normal(size=(5, 12)))
    assert ratios.min() > 0
    assert_allclose(bins.integral_past(ratios, np.array([[0.0, 1.0]])), [[1, 0]] * 5, atol=1e-9)


def test_the_nearest_density_solves_the_quadratic_programme():
    rng = np.random.default_rng(0)
    signed, widths = rng.normal(1, 2, 12), rng.dirichlet(np.full(12, 5))
    solution = optimize.minimize(
        lambda f: (f - signed) ** 2 @ widths,
        np.ones(12),
        bounds=[(0, None)] * 12,
        constraints={"type": "eq", "fun": lambda f: f @ widths - 1},
        tol=1e-12,
    )
    assert_allclose(nearest_density(signed[None], widths, np.ones(1))[0], solution.x, atol=3e-3)


def test_the_weights_of_the_models_are_their_posterior_probabilities():
    models, z = models_for((1, 2, 3), 8), np.random.default_rng(0).normal(0, 1.5, (3, 8))
    variances = 1 / (1 - models.shrinkage)
    prior = np.exp((np.log(variances).sum(axis=1) - models.penalty) / 2)
    posterior = prior * stats.norm.pdf(z.ravel(), 0, np.sqrt(variances)).prod(axis=1)
    assert_allclose(prior.sum(), 1)
    assert_allclose(prior[~models.shrinkage.any(axis=1)].sum(), 0.5)
    assert_allclose(models.weights(z), posterior / posterior.sum(), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("normal", stats.norm()),
        ("logistic", stats.logistic()),
        ("Gumbel", stats.gumbel_l()),
        ("log-gamma -1.0", stats.gumbel_r()),
        ("log-gamma +0.5", stats.loggamma(4)),
    ],
)
def test_the_tabulated_laws_are_scipys(name, family):
    laws, z = standard_laws(), np.linspace(-2.5, 2.5, 41)
    value = family.mean() + family.std() * z
    density, survival = (np.exp(laws.at(z, laws.names.index(name), flag)[0]) for flag in (0, 1))
    assert_allclose(density, family.pdf(value) * family.std(), atol=1e-4)
    assert_allclose(survival, family.sf(value), atol=1e-4)
