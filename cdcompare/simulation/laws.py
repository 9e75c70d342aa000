"""One way to call the distributions that users build scenarios from."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import roots_sh_legendre

from cdcompare.numerics.arrays import Floats

# SciPy's newer distribution classes, such as stats.Normal, use the second names.
_NEWER_NAMES = {"pdf": "pdf", "sf": "ccdf", "ppf": "icdf"}
_INCIDENCE_NODES = 48


def ask(distribution: Any, method: str, values: Any) -> Floats:
    """`pdf`, `sf` or `ppf` of a scipy.stats distribution, or of any object with those methods."""
    formula = getattr(distribution, method, None) or getattr(
        distribution, _NEWER_NAMES[method], None
    )
    if formula is None:
        raise ValueError(
            f"A {type(distribution).__name__} has no {method} method. "
            "Give a continuous scipy.stats distribution, such as stats.norm(0, 1)."
        )
    return np.asarray(formula(values), dtype=float)


def given(setting: Any, x: Any) -> Any:
    """A setting that may be a function of the covariates, at x."""
    return setting(x) if callable(setting) and not hasattr(setting, "ppf") else setting


def is_categorical(covariate: Any) -> bool:
    return isinstance(covariate, list | tuple)


def covariate_quantiles(covariate: Any, levels: Floats) -> Any:
    """Quantiles of a covariate: a distribution, or a list of equally likely categories."""
    if is_categorical(covariate):
        return np.asarray(covariate)[(levels * len(covariate)).astype(int)]
    return ask(covariate, "ppf", levels)


class Member:
    """`family(*parameters)` for a scipy.stats family, whose own freezing costs more than a draw."""

    def __init__(self, family: Any, *parameters: Any) -> None:
        self.family, self.parameters = family, parameters

    def pdf(self, y: Any) -> Any:
        return self.family.pdf(y, *self.parameters)

    def sf(self, y: Any) -> Any:
        return self.family.sf(y, *self.parameters)

    def ppf(self, q: Any) -> Any:
        return self.family.ppf(q, *self.parameters)


class _PointMass:
    def __init__(self, value: float) -> None:
        self.value = value

    def pdf(self, y: Any) -> Any:
        return np.zeros(np.shape(y))

    def sf(self, y: Any) -> Any:
        return np.less(y, self.value)

    def ppf(self, q: Any) -> Any:
        return np.full(np.shape(q), self.value)


class TrueLaw:
    """A distribution, or a list of (weight, distribution) pairs, with a share that never fails.

    `point_masses` gives the share of all rows that end at each of some values.
    """

    def __init__(
        self, law: Any, cured: Any = 0.0, point_masses: Mapping[float, Any] | None = None
    ) -> None:
        pairs = law if isinstance(law, list | tuple) else [(1.0, law)]
        if np.any(np.abs(sum(weight for weight, _ in pairs) - 1) > 1e-9):
            raise ValueError("The weights of a mixture must add up to 1.")
        if np.any((np.asarray(cured) < 0) | (np.asarray(cured) >= 1)):
            raise ValueError("cured must be a share from 0 to below 1.")
        masses = [(share, _PointMass(value)) for value, share in (point_masses or {}).items()]
        smooth = 1 - cured - sum(share for share, _ in masses)
        if np.any(smooth <= 0) or any(np.any(np.less(share, 0)) for share, _ in masses):
            raise ValueError("point_masses must be shares that add up, with cured, to below 1.")
        self.parts = [(weight * smooth, part) for weight, part in pairs] + masses
        self.cured = cured

    def pdf(self, y: Any) -> Any:
        return sum(weight * ask(part, "pdf", y) for weight, part in self.parts)

    def sf(self, y: Any) -> Any:
        return self.cured + sum(weight * ask(part, "sf", y) for weight, part in self.parts)

    def draw(self, pick: Floats, level: Floats) -> Floats:
        """Values from two arrays of uniforms. A cured row is infinite."""
        values: Floats = np.full(level.shape, np.inf)
        for weight, part in self.parts:
            values = np.where((pick >= 0) & (pick < weight), ask(part, "ppf", level), values)
            pick = pick - weight
        return values


class FirstEvent:
    """The earliest of independent times, one for each cause."""

    def __init__(self, causes: Sequence[TrueLaw]) -> None:
        self.causes = causes

    def sf(self, y: Any) -> Any:
        return math.prod(cause.sf(y) for cause in self.causes)

    def pdf(self, y: Any) -> Any:
        return sum(cause.pdf(y) * self._spared_by_others(cause, y) for cause in self.causes)

    def incidence(self, y: Any, cause: int) -> Any:
        """∫ (the other causes' survival) dF up to y, where F is this cause's cdf."""
        own, total = self.causes[cause], 0.0
        for weight, part in own.parts:
            reached = 1 - ask(part, "sf", y)
            # The levels crowd toward both ends, where a quantile function is steep.
            for node, width in zip(*roots_sh_legendre(_INCIDENCE_NODES), strict=True):
                times = ask(part, "ppf", reached * node**2 * (3 - 2 * node))
                mass = weight * reached * 6 * node * (1 - node) * width
                total = total + mass * self._spared_by_others(own, times)
        return total

    def _spared_by_others(self, cause: TrueLaw, y: Any) -> Any:
        return math.prod(other.sf(y) for other in self.causes if other is not cause)
