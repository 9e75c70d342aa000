"""One way to call the distributions that users build scenarios from."""

from typing import Any

import numpy as np

from cdcompare.numerics.arrays import Floats

# SciPy's newer distribution classes, such as stats.Normal, use the second names.
_NEWER_NAMES = {"pdf": "pdf", "sf": "ccdf", "ppf": "icdf"}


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


class TrueLaw:
    """A distribution, or a list of (weight, distribution) pairs, with a share that never fails."""

    def __init__(self, law: Any, cured: Any = 0.0) -> None:
        pairs = law if isinstance(law, list | tuple) else [(1.0, law)]
        if np.any(np.abs(sum(weight for weight, _ in pairs) - 1) > 1e-9):
            raise ValueError("The weights of a mixture must add up to 1.")
        if np.any((np.asarray(cured) < 0) | (np.asarray(cured) >= 1)):
            raise ValueError("cured must be a share from 0 to below 1.")
        self.parts = [(weight * (1 - cured), part) for weight, part in pairs]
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
