"""Any model that predicts survival curves, as an estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from cdcompare.composite.method import Method
from cdcompare.data.sample import Sample
from cdcompare.data.schema import Schema
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.adapters.adapter import Adapter, check_pieces, curve_reader
from cdcompare.evaluation.adapters.libraries import recipe_for
from cdcompare.evaluation.adapters.smoothed import SmoothedFit
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Capabilities


@dataclass(frozen=True)
class SurvivalCurves(Method):
    """Reads each of a model's survival curves at its own quantiles, and joins those smoothly.

    Parameters
    ----------
    model
        An unfitted model of scikit-survival or lifelines, alone or in a pipeline or a search. Or a
        function that takes the Sample and returns `predict(times, x)`, which gives one row of
        survival probabilities for each row of x.
    pieces
        How many parts each curve is cut into. More follow the model more closely, and give a
        rougher density. By default, the rougher the curves are, the fewer.
    uses_entry
        Whether the function takes `sample.entry` into account.
    """

    model: Any
    pieces: int | None = None
    uses_entry: bool = False

    _needs_continuous = False

    def __post_init__(self) -> None:
        recipe = recipe_for(self.model)
        function = callable(self.model) and not isinstance(self.model, type)
        if not (function or (recipe and recipe.gives == "survival")):
            raise ValueError(
                f"{self.model!r} cannot predict survival curves. Give a model instance with "
                "predict_survival_function, or a function of the Sample that returns a predictor."
            )
        check_pieces(self.pieces)
        if self.uses_entry and not self.capabilities.entry:
            raise ValueError(f"{self._name} takes no entry times. Leave uses_entry out.")

    @property
    def _name(self) -> str:
        return str(getattr(self.model, "__name__", type(self.model).__name__))

    @property
    def capabilities(self) -> Capabilities:
        recipe = recipe_for(self.model)
        own = getattr(self.model, "capabilities", Capabilities(entry=self.uses_entry))
        return own if recipe is None else recipe.capabilities

    def _fit(self, sample: Sample) -> FittedDistribution:
        if recipe_for(self.model) is not None:
            fit = Adapter(self.model, pieces=self.pieces)._fit(sample)
            fit.estimator = self
            return fit
        # A seeded model draws rows by position.
        predict = self.model(sample.take(sample.canonical_order()))
        points = curve_reader(partial(_at_rows, predict, sample.schema), sample)
        return SmoothedFit(sample, self, points, self.pieces, takes_gaps=self.capabilities.gaps)


def _at_rows(
    predict: Callable[[Floats, Any], Any], schema: Schema, times: Floats, x: Floats
) -> Any:
    return predict(times, schema.decode(x))
