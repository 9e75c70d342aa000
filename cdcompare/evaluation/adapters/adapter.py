"""Another library's model as an estimator, in one line."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from cdcompare.composite.method import Method
from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.adapters.direct import DistributionFit, GridDensityFit
from cdcompare.evaluation.adapters.features import feature_table, holds_pipeline
from cdcompare.evaluation.adapters.libraries import Recipe, recipe_for, train_on_values
from cdcompare.evaluation.adapters.points import Points, cosine_levels, reading_times
from cdcompare.evaluation.adapters.smoothed import SmoothedFit
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Capabilities

FORMS = ("survival", "cdf", "density", "quantiles", "draws", "distribution")
HOW_TO_ADAPT = (
    "Say what it predicts, as in cdcompare.Adapter(model, quantiles=lambda model, X, levels: …). "
    "The other forms are survival=, cdf=, density=, draws= and distribution=."
)
_QUANTILES_READ = 512


@dataclass(frozen=True, repr=False)
class Adapter(Method):
    """A model from another library, with a function that says what it predicts.

    The models of scikit-survival, lifelines, NGBoost, quantile-forest and FlexCode need no such
    function. In each function, X is a DataFrame of the covariates, and the result has a row for
    each of its rows.

    Parameters
    ----------
    model
        The unfitted model. It is copied for each fit.
    survival, cdf
        `f(model, X, times)` gives that curve at the times.
    density
        `f(model, X, times)` gives densities at the times, or a pair: densities, and their grid.
    quantiles
        `f(model, X, levels)` gives the quantiles at those levels.
    draws
        `f(model, X)` gives any number of random responses.
    distribution
        `f(model, X)` gives an object with `pdf(y)` and `cdf(y)`, such as one of scipy.stats.
    train
        `f(model, X, sample)` fits the model, or returns a fitted one. The default is
        `model.fit(X, sample.y)`, which cannot take censored rows.
    takes
        The `Capabilities` of `train`. By default, your own `train` is trusted with censoring.
    levels
        The only levels at which the model has quantiles.
    pieces
        How many parts each law is cut into, to be joined smoothly. More follow the model more
        closely. By default, the rougher its predictions are, the fewer.
    """

    model: Any
    _: KW_ONLY
    survival: Callable[..., Any] | None = None
    cdf: Callable[..., Any] | None = None
    density: Callable[..., Any] | None = None
    quantiles: Callable[..., Any] | None = None
    draws: Callable[..., Any] | None = None
    distribution: Callable[..., Any] | None = None
    train: Callable[[Any, Any, Sample], Any] | None = None
    takes: Capabilities | None = None
    levels: Any = None
    pieces: int | None = None

    _needs_continuous = False

    def __post_init__(self) -> None:
        check_pieces(self.pieces)
        if self._recipe.train is train_on_values and not hasattr(self.model, "fit"):
            raise ValueError(f"{self._name} has no fit(X, y). Say how to fit it with train=….")
        if self.levels is not None:
            levels = np.ravel(self.levels).astype(float)
            rises = (np.diff(levels, prepend=0, append=1) > 0).all()
            if self._recipe.gives != "quantiles" or levels.size < 2 or not rises:
                raise ValueError(
                    "levels=… goes with quantiles=…, and takes at least two increasing numbers "
                    "between 0 and 1."
                )

    @property
    def _recipe(self) -> Recipe:
        forms, known = [form for form in FORMS if getattr(self, form)], recipe_for(self.model)
        if len(forms) > 1:
            raise ValueError(f"Give one form of prediction, not both {forms[0]} and {forms[1]}.")
        if forms:
            training = known[2:] if known else (train_on_values, Capabilities(censoring=False))
            known = Recipe(forms[0], getattr(self, forms[0]), *training)
        if (recipe := known) is None:
            raise ValueError(f"{self._name} is not recognised. {HOW_TO_ADAPT}")
        if self.train is not None:
            recipe = recipe._replace(train=self.train, capabilities=Capabilities())
        return recipe

    @property
    def _name(self) -> str:
        return type(self.model).__name__

    @property
    def capabilities(self) -> Capabilities:
        return self.takes or self._recipe.capabilities

    def __repr__(self) -> str:
        own = repr(self.model)
        shown = [self._name if " at 0x" in own else own, repr(self._recipe.gives)]
        shown += [f"pieces={self.pieces}"] if self.pieces else []
        return f"Adapter({', '.join(shown)})"

    def _fit(self, sample: Sample) -> FittedDistribution:
        # A seeded forest draws rows by position.
        ask = _Trained(self.model, self._recipe, sample.take(sample.canonical_order()))
        gives, gaps = self._recipe.gives, self.capabilities.gaps
        if gives == "distribution":
            return DistributionFit(sample, self, ask, gaps)
        if gives == "density":
            return GridDensityFit(sample, self, ask.at, gaps)
        levels = None if self.levels is None else np.ravel(self.levels).astype(float)
        if gives == "draws":
            points = partial(_from_draws, ask)
        elif gives == "quantiles":
            asked = cosine_levels(_QUANTILES_READ) if levels is None else levels
            points = partial(_from_quantiles, ask.at, asked)
        else:
            points = curve_reader(ask.at if gives == "survival" else ask.complement_at, sample)
        return SmoothedFit(sample, self, points, self.pieces, levels, gaps)


def check_pieces(pieces: int | None) -> None:
    if pieces is not None and pieces not in range(2, 1001):
        raise ValueError(f"pieces must be a whole number from 2 to 1000, not {pieces!r}.")


def curve_reader(survival: Callable[[Floats, Floats], Any], sample: Sample) -> partial[Points]:
    """A function of encoded rows that gives the points on their curves `survival(times, x)`."""
    return partial(_from_curves, survival, reading_times(sample), sample.bulk[1])


class _Trained:
    """A fitted copy of the model, asked about encoded rows."""

    def __init__(self, model: Any, recipe: Recipe, sample: Sample) -> None:
        self._covariates: tuple[Covariate, ...] = sample.covariates
        self._predict, self._indicators = recipe.predict, True
        if holds_pipeline(model) and any(covariate.levels for covariate in sample.covariates):
            # Only by trying can one tell whether a pipeline encodes categories itself.
            self._indicators = False
            try:
                self._model = self._train(model, recipe, sample)
            except (TypeError, ValueError):
                self._indicators = True
                self._model = self._train(model, recipe, sample)
        else:
            self._model = self._train(model, recipe, sample)

    def __call__(self, x: Floats, *where: Floats) -> Any:
        return self._predict(self._model, self._table(x), *where)

    def at(self, where: Floats, x: Floats) -> Any:
        return self(x, where.copy())

    def complement_at(self, where: Floats, x: Floats) -> Any:
        return 1 - np.asarray(self.at(where, x), dtype=float)

    def _train(self, model: Any, recipe: Recipe, sample: Sample) -> Any:
        fresh = copy.deepcopy(model)
        fitted = recipe.train(fresh, self._table(sample.design), sample)
        return fresh if fitted is None else fitted

    def _table(self, x: Floats) -> Any:
        return feature_table(self._covariates, x, self._indicators)


def _from_curves(
    survival: Callable[[Floats, Floats], Any], times: Floats, last: float, x: Floats
) -> Points:
    return Points.of_curves(times, survival(times, x), len(x), last)


def _from_quantiles(
    quantiles: Callable[[Floats, Floats], Any], levels: Floats, x: Floats
) -> Points:
    return Points.of_quantiles(levels, quantiles(levels, x), len(x))


def _from_draws(draws: Callable[[Floats], Any], x: Floats) -> Points:
    return Points.of_draws(draws(x), len(x))
