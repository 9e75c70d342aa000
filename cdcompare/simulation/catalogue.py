"""The scenarios that are known by name. docs/studies.md describes each."""

from typing import Any

import numpy as np
from scipy import stats

from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.spelling import suggest
from cdcompare.simulation.laws import Member
from cdcompare.simulation.scenario import Scenario


class _Bathtub:
    """The law with hazard 0.3 + 3(y − 0.6)² for y ≥ 0."""

    def sf(self, y: Floats) -> Any:
        y = np.clip(y, 0, 100)
        return np.exp(-(0.3 * y + (y - 0.6) ** 3 + 0.216))

    def pdf(self, y: Floats) -> Any:
        return (y >= 0) * (0.3 + 3 * (y - 0.6) ** 2) * self.sf(y)

    def ppf(self, q: Floats) -> Any:
        # The real root of u³ + 0.3u = c, where u = y − 0.6.
        c, radius = -np.log1p(-q) - 0.396, np.sqrt(0.1)
        return 0.6 + 2 * radius * np.sinh(np.arcsinh(c / (2 * radius**3)) / 3)


def _linear_normal(x: Floats) -> Any:
    return Member(stats.norm, 2 * x + 5)


def _weibull(x: Floats) -> Any:
    return stats.weibull_min(1.5, scale=np.exp(1 - x))


def _rough_in_x(x: Floats) -> Any:
    """As a periodic function, of regularity 3/4 in x and 7/2 in y."""
    weight = np.abs(np.sin(3 * np.pi * x)) ** 0.25
    return [(weight, stats.beta(3, 3)), (1 - weight, stats.uniform())]


def _proportional(x: dict[str, Any]) -> Any:
    log_ratio = 0.04 * (x["age"] - 60) + 0.5 * x["marker"] - 0.6 * (x["arm"] == "treated")
    return stats.weibull_min(1.5, scale=3 * np.exp(-log_ratio / 1.5))


def _non_proportional(x: dict[str, Any]) -> Any:
    """The arms' hazards cross, and the marker acts on the spread as well as on the scale."""
    shape = np.where(x["arm"] == "treated", 1.1, 2.6) * np.exp(0.15 * x["marker"])
    log_scale = -0.02 * (x["age"] - 60) - 0.4 * np.tanh(1.5 * x["marker"])
    return stats.weibull_min(shape, scale=3 * np.exp(log_scale))


_PAPER: dict[str, dict[str, Any]] = {
    "example1": {"law": _linear_normal, "y_range": (3, 9.5)},
    "example2": {"law": lambda x: Member(stats.gamma, 4, 2 * x + 5), "y_range": (4, 15)},
    "example3": {
        "law": lambda x: Member(stats.gamma, 4, 2 * x**2 + 5, np.sqrt(1.3 - np.abs(x))),
        "y_range": (6, 14),
    },
    "example4": {
        "law": lambda x: [
            (0.5, Member(stats.norm, 8 - 4 * x)),
            (0.5, Member(stats.norm, 8 + 4 * x)),
        ],
        "y_range": (2, 14),
    },
}
_PRINTED_CENSORING_MEANS = 6.97, 11.11, 10.25, 11.65
_PATIENTS = {"age": stats.uniform(40, 40), "marker": stats.norm(), "arm": ["control", "treated"]}
_TRIAL = {"covariate": _PATIENTS, "censoring_rate": 0.3, "y_range": (0, 6)}
_NOISE = {f"noise{j}": stats.norm() for j in range(1, 6)}

_CATALOGUE: dict[str, dict[str, Any]] = {
    **_PAPER,
    **{
        f"{name}_printed": settings | {"censoring": stats.expon(scale=mean)}
        for (name, settings), mean in zip(_PAPER.items(), _PRINTED_CENSORING_MEANS, strict=True)
    },
    "exponential": {"law": stats.expon(), "censoring_rate": 0.3, "y_range": (0, 2.5)},
    "weibull": {"law": stats.weibull_min(1.5), "censoring_rate": 0.3, "y_range": (0, 2)},
    "lognormal": {"law": stats.lognorm(0.6), "censoring_rate": 0.3, "y_range": (0, 2.5)},
    "bathtub": {"law": _Bathtub(), "censoring_rate": 0.3, "y_range": (0, 2)},
    "censoring_depends_on_x": _PAPER["example1"]
    | {"censoring": lambda x: stats.expon(scale=np.exp(-2 * x)), "censoring_rate": 0.4},
    "rounded_times": {"law": _weibull, "step": 0.25, "censoring_rate": 0.3, "y_range": (0, 4)},
    "administrative": {"law": _weibull, "follow_up": 2.5, "y_range": (0, 2.5)},
    "cured_fraction": {
        "law": _weibull,
        "cured": lambda x: 0.4 - 0.3 * x,
        "censoring": stats.uniform(2, 8),
        "y_range": (0, 5),
    },
    "anisotropic": {"law": _rough_in_x, "y_range": (0, 1)},
    "proportional_hazards": _TRIAL | {"law": _proportional},
    "non_proportional_hazards": _TRIAL | {"law": _non_proportional},
    "noise_covariates": _TRIAL | {"law": _non_proportional, "covariate": _PATIENTS | _NOISE},
}


def scenario_names() -> list[str]:
    """The names that `scenario` and `study` accept.

    Returns
    -------
    list of str
    """
    return list(_CATALOGUE)


def scenario(name: str, **changes: Any) -> Scenario:
    """The built-in scenario called `name`, with any of `Scenario`'s settings changed.

    Parameters
    ----------
    name
        One of `scenario_names()`.
    **changes
        Arguments of `Scenario`.

    Returns
    -------
    Scenario
    """
    if name not in _CATALOGUE:
        raise ValueError(f"Unknown scenario {name!r}. {suggest(name, _CATALOGUE)}")
    # A censoring law of the user's own is taken as given, unless they also ask for a rate.
    own_censoring: dict[str, Any] = {"censoring_rate": None} if "censoring" in changes else {}
    return Scenario(name, **_CATALOGUE[name] | own_censoring | changes)
