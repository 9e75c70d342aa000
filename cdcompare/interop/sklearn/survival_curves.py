"""Any model that predicts survival curves, as an estimator."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from cdcompare.composite.method import Method
from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.distribution import Curves, TabulatedDistribution
from cdcompare.interop.lifelines.log_time_model import indicator_columns
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Capabilities

Predictor = Callable[[Floats, Any], ArrayLike]
_KNOTS_PER_PIECE = 32


@dataclass(frozen=True)
class SurvivalCurves(Method):
    """Reads a model's survival curves at quantiles of the event times, and joins them smoothly.

    Parameters
    ----------
    model
        An unfitted model in scikit-survival's style, with `fit` and `predict_survival_function`. Or
        a function that takes the Sample and returns `predict(times, x)`, which gives one row of
        survival probabilities for each row of x.
    pieces
        How many intervals the times are cut into. More follow the model more closely, and give a
        rougher density. The default is the cube root of the number of events.
    uses_entry
        Whether the function takes `sample.entry` into account.
    """

    model: Any
    pieces: int | None = None
    uses_entry: bool = False

    def __post_init__(self) -> None:
        if not (self._is_scikit_survival or callable(self.model)) or isinstance(self.model, type):
            raise ValueError(
                f"{self.model!r} cannot predict survival curves. Give a model instance with "
                "predict_survival_function, or a function of the Sample that returns a predictor."
            )
        if self.pieces is not None and self.pieces not in range(1, 1001):
            raise ValueError(f"pieces must be a whole number from 1 to 1000, not {self.pieces!r}.")
        if self.uses_entry and self._is_scikit_survival:
            raise ValueError("scikit-survival's models take no entry times. Leave uses_entry out.")

    @property
    def _is_scikit_survival(self) -> bool:
        return hasattr(self.model, "predict_survival_function")

    _needs_continuous = False

    @property
    def _name(self) -> str:
        return str(getattr(self.model, "__name__", type(self.model).__name__))

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(entry=self.uses_entry)

    def _fit(self, sample: Sample) -> "_Fit":
        # A seeded forest draws rows by position.
        ordered = sample.take(sample.canonical_order())
        if self._is_scikit_survival:
            return _Fit(sample, self, _ScikitSurvival(self.model, ordered))
        return _Fit(sample, self, self.model(ordered))


class _ScikitSurvival:
    def __init__(self, model: Any, sample: Sample) -> None:
        self._covariates: tuple[Covariate, ...] = sample.covariates
        outcome = np.empty(sample.n, dtype=[("event", bool), ("time", float)])
        outcome["event"], outcome["time"] = sample.event, sample.y
        self._model = copy.deepcopy(model)
        self._model.fit(self._features(sample.design), outcome)

    def _features(self, design: Floats) -> Floats:
        if not self._covariates:
            return np.zeros((len(design), 1))
        # Trees work in single precision, so a far origin would merge distinct values.
        low, span = np.transpose(
            [(0, 1) if c.levels else (c.low, c.high - c.low or 1) for c in self._covariates]
        )
        return indicator_columns(self._covariates, (design - low) / span)

    def survival(self, times: Floats, design: Floats) -> list[Floats]:
        curves = self._model.predict_survival_function(self._features(design))
        return [curve(np.clip(times, *curve.domain)) for curve in curves]


class _Fit(TabulatedDistribution):
    def __init__(
        self, data: Sample, estimator: SurvivalCurves, predict: Predictor | _ScikitSurvival
    ) -> None:
        first, last = data.bulk
        events = np.clip(data.y[data.event], first, last)
        pieces = estimator.pieces or int(np.cbrt(events.size)) + 1
        levels = np.arange(1, pieces + 1) / pieces
        # Far from its bound, the response begins a little before its first value.
        start = max(data.earliest, first - max((last - first) / np.sqrt(data.n), data.step))
        times = np.append(np.quantile(events, levels, method="inverted_cdf"), last)
        self._times, self._predict = np.unique(times[times > start]), predict
        super().__init__(data, estimator, start=start, horizon=last)

    def facts(self) -> dict[str, float | str]:
        return {"pieces": self._times.size}

    def _tabulates(self, x: Floats) -> bool:
        # A forest's steps in x are part of the model, and interpolation would hide them.
        return not self.schema.covariates

    def _curves(self, x: Floats) -> Curves:
        if isinstance(self._predict, _ScikitSurvival):
            predicted: ArrayLike = self._predict.survival(self._times, x)
        else:
            predicted = self._predict(self._times, self.schema.decode(x))
        survival = _checked(predicted, (len(x), self._times.size))
        times = np.append(self.start, self._times)
        cdf = PchipInterpolator(times, np.column_stack([np.zeros(len(x)), 1 - survival]), axis=1)
        positions = np.linspace(0, self._times.size, self._times.size * _KNOTS_PER_PIECE + 1)
        knots = np.interp(positions, np.arange(times.size), times)
        return Curves(knots, np.maximum(cdf(knots, 1), 0), beyond=survival[:, -1])


def _checked(predicted: ArrayLike, shape: tuple[int, int]) -> Floats:
    survival = np.atleast_2d(np.asarray(predicted, dtype=float))
    if survival.shape != shape:
        raise ValueError(
            f"The model's curves have shape {survival.shape}. "
            f"Return {shape}: a row for each x, and a column for each time."
        )
    if not (np.diff(survival, prepend=1, append=0) <= 1e-9).all():
        raise ValueError(
            "The model's curves are not survival probabilities. "
            "They must lie between 0 and 1, and never rise."
        )
    return np.minimum.accumulate(np.clip(survival, 0, 1), axis=1)
