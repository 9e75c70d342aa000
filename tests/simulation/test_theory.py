"""Simulations against what the two papers prove."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import cdcompare as cdc
from cdcompare.report.paper_oracle import cases


def simulate_etas(scenario, target, bandwidth, n, replicates, censoring=None):
    """For η₁ and η₂: the simulated bias and variance, and those of Theorem 1."""
    settings = {"target": target, "bandwidth": bandwidth, "kernel": "epanechnikov"}
    models = {name: cdc.estimator(name, boundary=None, **settings) for name in ("eta1", "eta2")}
    prefix = "hazard_" if target == "hazard" else ""
    runs = cdc.study(scenario, models, n, replicates, grid=8, metrics=f"{prefix}ise").squeeze()
    return runs, [
        (
            runs[f"{prefix}bias"].sel(model=name).values,
            runs[f"{prefix}variance"].sel(model=name).values,
            model.asymptotics(runs["y"].values, n, scenario.law, censoring),
        )
        for name, model in models.items()
    ]


@pytest.mark.parametrize(
    ("law", "y_range", "bandwidth", "winner"),
    [
        # For a hazard, η₂ is unbiased where the hazard is linear, and η₁ where the density is.
        (stats.expon(), (0.7, 1.6), 0.3, "eta2"),
        (stats.uniform(), (0.3, 0.7), 0.1, "eta1"),
    ],
)
def test_the_bias_and_the_winner_follow_theorem_1(law, y_range, bandwidth, winner):
    scenario = cdc.Scenario("theorem", law, y_range=y_range)
    runs, found = simulate_etas(scenario, "hazard", bandwidth, 8000, 60)
    for bias, variance, theory in found:
        assert (np.abs(bias - theory.bias) < 3.5 * np.sqrt(variance / 60)).all()
    predicted = [np.mean(theory.bias**2 + theory.variance) for *_, theory in found]
    assert runs["model"][np.argmin(predicted)] == winner
    assert cdc.summarize(runs, reference=winner)["difference_lower"].max() > 0


@pytest.mark.parametrize("target", ["density", "hazard"])
def test_the_variance_follows_theorem_1_at_a_small_bandwidth(target):
    censoring = stats.expon(scale=2)
    scenario = cdc.Scenario(
        "theorem", stats.weibull_min(1.5), censoring=censoring, y_range=(0.2, 1.2)
    )
    for _, variance, theory in simulate_etas(scenario, target, 0.02, 2000, 80, censoring)[1]:
        assert np.mean(variance / theory.variance) == pytest.approx(1, abs=0.2)


def test_the_projection_converges_at_the_rate_of_corollary_1():
    # The corollary needs a large enough constant, and the paper's 0.5 is too small on this truth.
    projection = cdc.AdaptiveProjection.published(
        support=((0, 1), (0, 1)), density_bound=1.875, constant=1.25, max_dimensions=(60, 20)
    )
    sizes = [4000, 16_000, 128_000]
    runs = cdc.study("anisotropic", [projection], sizes, 16, grid=100, metrics="empirical_error")
    regularity = stats.hmean([0.75, 3.5])
    rate = cdc.summarize(runs)["rate"].item()
    # The rougher direction alone would give 0.43, and the smoother 0.78.
    assert rate == pytest.approx(regularity / (regularity + 1), abs=0.08)
    largest = runs.sel(n=sizes[-1])
    assert (largest["dimension_x"] > 2 * largest["dimension_y"]).all()


@pytest.mark.parametrize("case", cases()[:4], ids=lambda case: case.label)
def test_the_losses_of_all_models_at_once_are_those_of_fitting_each(case):
    (selected,), (every,) = case.losses(200, range(1), seed=0)
    sample = cdc.replicate_sample(case.scenario, 200, 0)
    fit = case.estimator.fit(sample)
    assert selected == pytest.approx(fit.empirical_norm(case.scenario.pdf) ** 2, rel=0.005)
    models = fit.selection["criterion"].to_series().index
    for j in range(0, len(models), 13):
        fixed = replace(case.estimator, dimensions=models[j]).fit(sample)
        assert every[j] == pytest.approx(fixed.empirical_norm(case.scenario.pdf) ** 2, rel=0.005)
