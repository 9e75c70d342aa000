"""Complete what a user's method returns, which may be no more than a density, into a fit."""

import copy
import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.distribution import Curves, FittedDistribution, TabulatedDistribution
from cdcompare.evaluation.jumps import JumpingFit
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.latest import forget_latest
from cdcompare.protocol import Estimator

# Kernel methods often build a (points, n) array, so they are asked a few points at a time.
_PAIRS_AT_ONCE = 4_000_000
_QUADRATURE_ERROR = 2e-3
_MOST_MISPLACED_MASS = 0.05
_ROWS_CHECKED = 32


def as_fitted(result: Any, sample: Sample, estimator: Estimator) -> FittedDistribution:
    """The fit that `result` describes. docs/extending.md lists the forms that it may take."""
    if isinstance(result, FittedDistribution):
        if result.estimator is None:
            result.estimator = estimator
        return result
    formulas = _formulas(result, conditional=bool(sample.covariates))
    kind = _DensityAndCdf if formulas.keys() & {"cdf", "sf"} else _DensityOnly
    return kind(sample, estimator, formulas, getattr(result, "facts", dict))


def with_unit_mass(fit: FittedDistribution) -> FittedDistribution:
    """The fit as it is scored. A bare density is refused unless its mass is close to 1."""
    return fit.with_unit_mass() if isinstance(fit, _DensityOnly) else fit


def require_unit_mass(mass: Floats, open_ended: bool) -> None:
    """Refuse densities with these integrals. Past an open end, mass may be missing."""
    error = np.nan_to_num(np.maximum(mass - 1, 0 if open_ended else 1 - mass))
    if error.mean() > _MOST_MISPLACED_MASS:
        raise ValueError(
            f"The density integrates to {mass[error.argmax()]:.3g} at some x, not to 1. If it "
            "models a transform of y, multiply it by the Jacobian. Otherwise divide it by its "
            "integral or, for a law with point masses, give a cdf."
        )


def _formulas(result: Any, conditional: bool) -> dict[str, Callable[[Floats, Any], Any]]:
    """Whichever of pdf, cdf and sf `result` offers, each as a function of (y, x)."""
    if hasattr(result, "pdf"):
        given = {n: getattr(result, n) for n in ("pdf", "cdf", "sf") if hasattr(result, n)}
    elif hasattr(result, "pmf"):
        return {n: _FromLaw(result, n) for n in ("pdf", "cdf", "sf")}
    elif not callable(result):
        raise ValueError(
            f"The method returned {type(result).__name__}. Return a function density(y, x), "
            "a function from x to a scipy.stats distribution, or an object with pdf(y, x)."
        )
    elif conditional and not accepts(result, 2) and _parameters(result)[:1] != ["y"]:
        return {n: _FromLaw(result, n) for n in ("pdf", "cdf", "sf")}
    else:
        given = {"pdf": result}
    takes_x = accepts(given["pdf"], 2) if conditional else not accepts(given["pdf"], 1)
    if not takes_x or type(result).__module__.startswith("scipy.stats"):
        return {name: _WithoutX(formula) for name, formula in given.items()}
    # The papers write π(x, y), and so do many users.
    return {
        name: _XFirst(f) if _parameters(f)[:2] == ["x", "y"] else f for name, f in given.items()
    }


def _parameters(function: Callable[..., Any]) -> list[str]:
    """The names of a formula's parameters, with a time called y however it was written."""
    names = map(str.lower, inspect.signature(function).parameters)
    return ["y" if name in ("t", "time") else name for name in names]


def accepts(function: Callable[..., Any], arguments: int) -> bool:
    """Whether `function` can be called with this many positional arguments."""
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return False
    return True


def ask_law(law: Any, quantity: str, y: Floats) -> Any:
    """The pdf, cdf or sf of a scipy-like distribution. A discrete one's pdf is its pmf."""
    if not hasattr(law, "cdf") or not (hasattr(law, "pdf") or hasattr(law, "pmf")):
        raise ValueError(
            f"The method's function of x gave {type(law).__name__}, not a distribution. "
            "If it is a density, write it as density(y, x)."
        )
    if quantity == "pdf" and not hasattr(law, "pdf"):
        return law.pmf(np.round(y))
    # SciPy's newer classes, such as stats.Normal, call the survival function ccdf.
    formula = getattr(law, quantity, None) or getattr(law, "ccdf", None)
    return 1 - law.cdf(y) if formula is None else formula(y)


class _FromLaw:
    def __init__(self, law: Any, quantity: str) -> None:
        self.law, self.quantity = law, quantity

    def __call__(self, y: Floats, x: Any) -> Any:
        return ask_law(self.law if hasattr(self.law, "cdf") else self.law(x), self.quantity, y)


class _XFirst:
    def __init__(self, formula: Callable[[Any, Floats], Any]) -> None:
        self.formula = formula

    def __call__(self, y: Floats, x: Any) -> Any:
        return self.formula(x, y)


class _WithoutX:
    def __init__(self, formula: Callable[[Floats], Any]) -> None:
        self.formula = formula

    def __call__(self, y: Floats, x: Any) -> Any:
        return self.formula(y)


class _UserFit(FittedDistribution):
    def __init__(
        self,
        data: Sample,
        estimator: Estimator,
        formulas: dict[str, Callable[[Floats, Any], Any]],
        facts: Any,
    ) -> None:
        super().__init__(data, estimator, start=data.lower)
        self._formulas = formulas
        self._takes_gaps = getattr(getattr(estimator, "capabilities", None), "gaps", False)
        self._facts = dict(facts() if callable(facts) else facts)

    def facts(self) -> dict[str, float | str]:
        return self._facts

    def raw(self, y: Any, x: Any = None) -> Any:
        """The method's own values, of which `pdf` is the positive part."""
        return self._evaluate(lambda y, x: self._ask("pdf", y, x), y, x)

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return np.maximum(self._ask("pdf", y, x), 0)

    def _ask(self, quantity: str, y: Floats, x: Floats) -> Floats:
        """Call the user's formula on flat arrays of equal length."""
        points, rows = y.flatten(), np.repeat(x, y.shape[1], axis=0)
        values = np.empty(y.size)
        step = max(_PAIRS_AT_ONCE // self.schema.n, 1024)
        for block in (slice(first, first + step) for first in range(0, y.size, step)):
            answer = np.squeeze(
                self._formulas[quantity](points[block], self.schema.decode(rows[block]))
            )
            if answer.shape not in ((), values[block].shape):
                raise ValueError(
                    f"The method's {quantity} gave shape {answer.shape} for "
                    f"{values[block].size} points. Return one value for each pair (y[i], x[i])."
                )
            values[block] = answer
        return values.reshape(y.shape)


class _DensityAndCdf(_UserFit, JumpingFit):
    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return self._ask("cdf", y, x) if "cdf" in self._formulas else 1 - self._sf(y, x)

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return self._ask("sf", y, x) if "sf" in self._formulas else 1 - self._cdf(y, x)


class _DensityOnly(_UserFit, TabulatedDistribution):
    """The cdf is the density's integral from `start`. Mass that is missing lies beyond."""

    _rescaled = False

    def with_unit_mass(self) -> "_DensityOnly":
        data = self.data
        x = self._rows(data.design[data.value_order()[:: max(data.n // _ROWS_CHECKED, 1)]])
        mass = self._masses(x)
        if np.mean(mass) < 1 - _MOST_MISPLACED_MASS and np.isfinite(self.start):
            # A kernel estimate spills over the bound, where another formula may mean nothing.
            with np.errstate(all="ignore"):
                spilt = self._mass(self._all_knots[self._all_knots < self.start], x)
            mass = np.where(np.abs(mass + spilt - 1) < np.abs(mass - 1), mass + spilt, mass)
        require_unit_mass(mass, bool(np.isfinite(data.horizon)))
        rescaled = copy.copy(self)
        rescaled._rescaled = True
        forget_latest(rescaled)
        return rescaled

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        density = super()._pdf(y, x)
        if not self._rescaled:
            return density
        mass = self._masses(x)[:, None]
        return density / np.where(mass > 1 + _QUADRATURE_ERROR, mass, 1)

    @cached_property
    def _all_knots(self) -> Floats:
        low, high = self.schema.bulk
        tail = (high - low) * np.geomspace(1 / 256, 50, 96)
        crowded = np.quantile(self.data.y, np.linspace(0, 1, 257))
        knots = [low - tail, np.linspace(low, high, 257), crowded, high + tail]
        return np.unique(np.concatenate(knots))

    @cached_property
    def _own_knots(self) -> Floats:
        # A density may be infinite at the bound itself.
        return np.unique(np.maximum(self._all_knots, self.start + 1e-9 * self.schema.span))

    def _heights(self, knots: Floats, x: Floats) -> Floats:
        return super()._pdf(np.broadcast_to(knots, (len(x), knots.size)), x)

    def _mass(self, knots: Floats, x: Floats) -> Floats:
        return np.asarray(np.trapezoid(self._heights(knots, x), knots))

    def _masses(self, x: Floats) -> Floats:
        if x.shape[1] != 1:
            return self._mass(self._own_knots, x if x.size else x[:1]) * np.ones(len(x))
        return np.interp(x[:, 0], self._table[0], self._masses_on_grid)

    @cached_property
    def _masses_on_grid(self) -> Floats:
        return self._mass(self._own_knots, self._table[0][:, None])

    def _curves(self, x: Floats) -> Curves:
        knots = self._own_knots
        density = self._heights(knots, x)
        missing = 1 - np.trapezoid(density, knots)
        return Curves(knots, density, beyond=np.where(missing > _QUADRATURE_ERROR, missing, 0))

    def _mass_beyond(self, x: Floats) -> Floats:
        return self._sf(self._clip(np.full((len(x), 1), np.inf)), x)
