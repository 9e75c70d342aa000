"""Theorem 1 of Patil, Wells and Marron (1994), beside the simulated bias and variance."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cdcompare.evaluation.registry import estimator
from cdcompare.io.captioned import Captioned
from cdcompare.io.table_numbers import power_of_ten, times, with_errors
from cdcompare.numerics.arrays import Floats
from cdcompare.simulation.replicates import replicate_sample
from cdcompare.simulation.scenario import Scenario
from cdcompare.simulation.workers import in_order

_FORMS = {"eta1": "η₁", "eta2": "η₂"}
# The bandwidth shrinks as the usual n^(−1/5).
_SIZES_AND_SHRINKAGE = {500: 1.0, 16_000: 0.5}
_WEIBULL, _CENSORING = stats.weibull_min(1.5), stats.expon(scale=2)
# What is estimated, the laws of the lifetime and of the censoring, the point and the bandwidth.
_CASES = {
    "Hazard of exponential lifetimes": ("hazard", stats.expon(), None, 1.0, 0.3),
    "Hazard of uniform lifetimes": ("hazard", stats.uniform(), None, 0.5, 0.1),
    "Hazard of censored Weibull lifetimes": ("hazard", _WEIBULL, _CENSORING, 0.8, 0.25),
    "Density of censored Weibull lifetimes": ("density", _WEIBULL, _CENSORING, 0.8, 0.25),
}


def simulate_asymptotics(
    replicates: int, seed: int, workers: int, step: Callable[[str], None]
) -> pd.DataFrame:
    """A row for each case, size and estimator."""
    cells = [(case, n) for case in _CASES for n in _SIZES_AND_SHRINKAGE]
    rows: list[dict[str, Any]] = []
    calls = (partial(_moments, case, n, max(replicates, 2), seed) for case, n in cells)
    for done, found in enumerate(in_order(calls, workers), 1):
        step(f"The kernel estimators' bias and variance: {done} of {len(cells)} cells")
        rows += found
    return pd.DataFrame(rows)


def _moments(case: str, n: int, replicates: int, seed: int) -> list[dict[str, Any]]:
    target, law, censoring, y, bandwidth = _CASES[case]
    bandwidth *= _SIZES_AND_SHRINKAGE[n]
    settings = {"target": target, "bandwidth": bandwidth, "kernel": "epanechnikov"}
    methods: list[Any] = [estimator(form, boundary=None, **settings) for form in _FORMS]
    scenario = Scenario(case, law, censoring=censoring)
    estimates: Floats = np.empty((len(methods), replicates))
    for replicate in range(replicates):
        sample = replicate_sample(scenario, n, replicate, seed)
        estimates[:, replicate] = [m.effective_kernels(sample, [y]).mean() for m in methods]
    rows = []
    for label, method, values in zip(_FORMS.values(), methods, estimates, strict=True):
        theory = method.asymptotics([y], n, law, censoring)
        squares = (values - values.mean()) ** 2 * replicates / (replicates - 1)
        rows.append(
            {"case": case, "y": y, "n": n, "bandwidth": bandwidth, "estimator": label}
            | {"bias": values.mean() - theory.target[0], "bias_error": stats.sem(values)}
            | {"theoretical_bias": theory.bias[0]}
            | {"variance": squares.mean(), "variance_error": stats.sem(squares)}
            | {"theoretical_variance": theory.variance[0], "replicates": replicates}
        )
    return rows


def asymptotics_tables(rows: pd.DataFrame) -> list[Captioned]:
    cells = rows[["n", "bandwidth", "estimator"]].assign(
        case=rows["case"] + " at " + rows["y"].astype(str)
    )
    cells, scales = cells.set_index(["case", "n", "bandwidth", "estimator"]), {}
    for name in ("bias", "variance"):
        scale = scales[name] = power_of_ten(rows[name])
        cells[name] = with_errors(scale * rows[name], scale * rows[f"{name}_error"], 2)
        cells[f"{name} in theory"] = with_errors(scale * rows[f"theoretical_{name}"], places=2)
    caption = (
        f"Theorem 1 of Patil, Wells and Marron (1994): the bias{times(scales['bias'])} and the "
        f"variance{times(scales['variance'])} at one point, with the Epanechnikov kernel "
        f"(Monte-Carlo error, from {rows['replicates'].max():,} samples)."
    )
    return [Captioned(caption, cells)]
