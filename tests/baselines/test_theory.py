"""Theorem 1 and Figure 1 of Patil, Wells and Marron."""

import numpy as np
import pytest
from scipy import stats

from cdcompare import Sample, estimator
from cdcompare_baselines import Eta1, Eta2

POINTS = np.array([0.9, 1.0, 1.1])
# The target, the laws of Y and C, and the estimator whose bias is smaller at POINTS.
SETTINGS = [
    ("hazard", stats.expon(scale=2 / 3), stats.expon(scale=2), Eta2),
    # The numerator of η₁ is flat, while the hazard 1/(2 − y) is convex.
    ("hazard", stats.uniform(0, 2), None, Eta1),
    ("density", stats.uniform(0, 2), stats.expon(), Eta2),
]


@pytest.mark.parametrize(("target", "law", "censoring", "winner"), SETTINGS)
def test_simulated_bias_and_variance_agree_with_theorem_1(target, law, censoring, winner):
    n, replicates, rng = 1500, 200, np.random.default_rng(0)
    times = law.rvs((replicates, n), random_state=rng)
    limits = np.full(times.shape, np.inf)
    if censoring is not None:
        limits = censoring.rvs(times.shape, random_state=rng)
    samples = [Sample(y=np.minimum(t, c), event=t <= c) for t, c in zip(times, limits, strict=True)]

    def simulate(form, h):
        method = form(target=target, bandwidth=h, boundary=None)
        values = [method.effective_kernels(sample, POINTS).mean(axis=0) for sample in samples]
        return np.array(values), method.asymptotics(POINTS, n, law, censoring)

    bias = {}
    for form in (Eta1, Eta2):
        values, theory = simulate(form, 0.25)
        bias[form] = values.mean(axis=0) - theory.target
        assert (np.abs(bias[form] - theory.bias) < 3.5 * stats.sem(values)).all()
        # The variance is a limit as h → 0.
        values, theory = simulate(form, 0.02)
        assert np.mean(values.var(axis=0) / theory.variance) == pytest.approx(1, abs=0.2)
    assert min(bias, key=lambda form: np.abs(bias[form]).sum()) is winner


def test_theorem_1_for_a_unit_hazard_in_closed_form():
    y, h, n = np.linspace(3, 4, 401), 0.3, 500
    one, two = (
        form(target="hazard", bandwidth=h).asymptotics(y, n, stats.expon()) for form in (Eta1, Eta2)
    )
    np.testing.assert_allclose(one.bias, np.expm1(h**2 / 2), rtol=1e-5)
    np.testing.assert_allclose(two.bias, 0, atol=1e-12)
    variance = (np.exp(4) - np.exp(3)) / (2 * np.sqrt(np.pi) * n * h)
    assert two.mise() == pytest.approx(variance, rel=1e-5)
    assert one.mise() == pytest.approx(variance + np.expm1(h**2 / 2) ** 2, rel=1e-5)
    assert two.mise(weight=np.exp(-y)) == pytest.approx(1 / (2 * np.sqrt(np.pi) * n * h))


def test_effective_kernels_jump_for_eta1_and_not_for_eta2():
    sample, y = Sample(y=[1, 2, 3]), np.array([2.0, 2 + 1e-9])
    one, two = (
        estimator(name, bandwidth=1.0).effective_kernels(sample, y)
        for name in ("eta1_hazard", "eta2_hazard")
    )
    bumps = stats.norm.pdf([[1], [0], [1]])
    np.testing.assert_allclose(one, bumps / [2 / 3, 1 / 3])
    np.testing.assert_allclose(two, bumps / [[1, 1], [2 / 3, 2 / 3], [1 / 3, 1 / 3]])


def test_the_formulas_need_a_fixed_bandwidth():
    with pytest.raises(ValueError, match="fixed bandwidth"):
        Eta2().asymptotics([1.0], 100, stats.expon())
