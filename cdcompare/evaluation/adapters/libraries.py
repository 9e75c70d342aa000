"""How to fit and ask the models of the libraries that are recognised, told by their interfaces."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats
from cdcompare.protocol import Capabilities

_FLEXCODE_GRID = 1000


class Recipe(NamedTuple):
    """What a model `gives`, by `predict(model, X, …)`, after `train(model, X, sample)`."""

    gives: str
    predict: Callable[..., Any]
    train: Callable[[Any, Any, Sample], Any]
    capabilities: Capabilities


def recipe_for(model: Any) -> Recipe | None:
    """The recipe for a model, alone or at the end of a pipeline or a search; None if unknown."""
    inner, uncensored = _innermost(model), Capabilities(censoring=False)
    if isinstance(inner, type) or not hasattr(inner, "fit"):
        return None
    arguments = inspect.signature(inner.fit).parameters
    if "duration_col" in arguments:
        takes = Capabilities(entry="entry_col" in arguments, weights=True, negative=False)
        return Recipe("survival", _lifelines_curves, _train_lifelines, takes)
    if hasattr(type(inner), "predict_survival_function"):
        return Recipe("survival", _step_curves, train_on_times, Capabilities())
    if hasattr(inner, "pred_dist"):
        if "E" in arguments:
            return Recipe("distribution", _ngboost_law, _train_ngboost, Capabilities())
        return Recipe("distribution", _ngboost_law, train_on_values, uncensored)
    if hasattr(inner, "default_quantiles"):
        return Recipe("quantiles", _forest_quantiles, train_on_values, uncensored)
    if hasattr(inner, "predict_coefs") and "z_train" in arguments:
        return Recipe("density", _flexcode_densities, _train_flexcode, uncensored)
    return None


def train_on_values(model: Any, table: Any, sample: Sample) -> None:
    model.fit(table, sample.y.copy())


def train_on_times(model: Any, table: Any, sample: Sample) -> None:
    outcome = np.empty(sample.n, dtype=[("event", bool), ("time", float)])
    outcome["event"], outcome["time"] = sample.event, sample.y
    model.fit(table, outcome)


def _innermost(model: Any) -> Any:
    if hasattr(model, "steps"):
        return _innermost(model.steps[-1][1])
    return (
        _innermost(model.estimator) if hasattr(model, "refit") and hasattr(model, "cv") else model
    )


def _final_step(model: Any, table: Any) -> tuple[Any, Any]:
    """The fitted model inside any pipelines and searches, and the table as it gets there."""
    if hasattr(model, "best_estimator_"):
        return _final_step(model.best_estimator_, table)
    if hasattr(model, "steps"):
        return _final_step(model[-1], model[:-1].transform(table) if len(model) > 1 else table)
    return model, table


def _step_curves(model: Any, table: Any, times: Floats) -> list[Floats]:
    model, table = _final_step(model, table)
    # Asked for a time before its first step, such a curve gives the value after that step.
    return [
        np.where(times < curve.x[0], 1.0, curve(np.clip(times, curve.x[0], curve.x[-1])))
        for curve in model.predict_survival_function(table)
    ]


def _train_lifelines(model: Any, table: Any, sample: Sample) -> None:
    roles = {"duration_col": sample.y, "event_col": sample.event}
    roles |= {"entry_col": sample.entry, "weights_col": sample.outcome.weights}  # type: ignore[dict-item]
    columns = {role: values for role, values in roles.items() if values is not None}
    model.fit(
        table.iloc[:, : None if sample.covariates else 0].assign(**columns),
        **{r: r for r in columns},
    )


def _lifelines_curves(model: Any, table: Any, times: Floats) -> Floats:
    # Some models answer only at their own times, and an additive model's curves may rise.
    curves = model.predict_survival_function(table, times=times)
    known = curves.index.to_numpy()
    if known.size == times.size and np.allclose(known, times, rtol=1e-6, atol=0):
        values = curves.to_numpy()
    else:
        values = np.insert(curves.to_numpy(), 0, 1, axis=0)[np.searchsorted(known, times, "right")]
    return np.asarray(np.minimum.accumulate(np.minimum(values, 1)).T)


def _train_ngboost(model: Any, table: Any, sample: Sample) -> None:
    model.fit(table, sample.y.copy(), sample.event.copy())


def _ngboost_law(model: Any, table: Any) -> Any:
    model, table = _final_step(model, table)
    return model.pred_dist(np.asarray(table)).dist


def _forest_quantiles(model: Any, table: Any, levels: Floats) -> Any:
    model, table = _final_step(model, table)
    return model.predict(table, quantiles=levels.tolist())


def _train_flexcode(model: Any, table: Any, sample: Sample) -> None:
    model.fit(table.to_numpy(), sample.y.copy())


def _flexcode_densities(model: Any, table: Any, _: Floats) -> Any:
    return tuple(model.predict(table.to_numpy(), n_grid=_FLEXCODE_GRID))
