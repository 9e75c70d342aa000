"""Turn what users pass as `models` into labelled estimators."""

import inspect
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from importlib import import_module
from typing import Any, TypeAlias

from cdcompare.composite.method import Method
from cdcompare.data.columns import as_list
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.adapters.adapter import HOW_TO_ADAPT, Adapter
from cdcompare.evaluation.adapters.libraries import recipe_for
from cdcompare.evaluation.registry import estimator
from cdcompare.evaluation.user_fits import accepts, as_fitted
from cdcompare.protocol import Capabilities, Estimator

# A name, an estimator, a class, a function or a fit; or several, in a list or by label.
Models: TypeAlias = Any

OWN_PACKAGES = ("cdcompare", "cdcompare_baselines")


@dataclass(frozen=True, repr=False)
class UserMethod(Method):
    """A function of a sample, or an object with `fit(sample)`, as an Estimator.

    Unless it has `capabilities` of its own, it is trusted with censoring and entry times only.
    """

    method: Any

    _needs_continuous = False

    @property
    def _name(self) -> str:
        return _label(self.method)

    @property
    def capabilities(self) -> Capabilities:
        return getattr(self.method, "capabilities", Capabilities(entry=True, min_rows=2))

    def _fit(self, sample: Sample) -> FittedDistribution:
        if not hasattr(self.method, "fit"):
            return as_fitted(self.method(sample), sample, self)
        # Many classes keep the fit on `self`, so each fit gets a copy of its own.
        fresh = deepcopy(self.method)
        result = fresh.fit(sample)
        return as_fitted(fresh if result is None else result, sample, self)

    def __repr__(self) -> str:
        own = repr(self.method)
        return _label(self.method) if " at 0x" in own else own


def as_estimator(model: Any) -> Estimator:
    """The estimator that a registered name, a class, an object or a plain function stands for."""
    if isinstance(model, str):
        model = estimator(model)
    if isinstance(model, type) and hasattr(model, "fit"):
        if not accepts(model, 0):
            raise ValueError(f"{model.__name__} needs settings. Give {model.__name__}(…).")
        model = model()
    if isinstance(model, Estimator) and type(model).__module__.partition(".")[0] in OWN_PACKAGES:
        return model
    if type(model).__module__.partition(".")[0] in ("bambi", "pymc"):
        sampled: Estimator = import_module("cdcompare").PyMCModel(model)
        return sampled
    if recipe_for(model) is not None:
        return Adapter(model)
    if hasattr(model, "fit") and (not accepts(model.fit, 1) or _fits_arrays(model)):
        raise ValueError(f"{_label(model)} does not fit a Sample. {HOW_TO_ADAPT}")
    if callable(fit := getattr(model, "fit", model)) and accepts(fit, 1):
        return UserMethod(model)
    raise ValueError(
        f"{model!r} is not a model. Give a registered name, a function of one sample, "
        "or an object with a fit(sample) method."
    )


def _fits_arrays(model: Any) -> bool:
    """Whether `fit` takes another library's data, although one argument would do for it."""
    return next(iter(inspect.signature(model.fit).parameters), "") in ("X", "df", "durations")


def label_models(models: Models) -> dict[str, Estimator | FittedDistribution]:
    """Estimators, or the fitted distributions given in their place, by label and in order."""
    if isinstance(models, Mapping):
        labels, given = [str(label) for label in models], list(models.values())
    else:
        given = [models] if isinstance(models, Estimator) else as_list(models)
        names = [_label(model) for model in given]
        labels = [
            name + (_own_settings(model) if names.count(name) > 1 else "")
            for name, model in zip(names, given, strict=True)
        ]
    if not given:
        raise ValueError("No models are given. Name at least one, such as 'spline_hazard'.")
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise ValueError(
            f"The model {repeated[0]!r} is given twice. Give it once, or label each setting: "
            "models={'first': …, 'second': …}."
        )
    return {
        label: model if isinstance(model, FittedDistribution) else as_estimator(model)
        for label, model in zip(labels, given, strict=True)
    }


def resolve_models(models: Models) -> dict[str, Estimator]:
    """Estimators by label, where a fitted distribution stands for the one that made it."""
    estimators = {}
    for label, model in label_models(models).items():
        estimator = model.estimator if isinstance(model, FittedDistribution) else model
        if estimator is None:
            raise ValueError(
                f"The fit {label!r} has no estimator, so it cannot be refitted. "
                "Give the method that made it. To test the fit on new data, use score; "
                "for posterior draws, use loo."
            )
        estimators[label] = estimator
    return estimators


def changed_settings(model: Any) -> dict[str, Any]:
    """The fields of a dataclass that differ from their defaults."""
    settings = {field.name: (getattr(model, field.name), field.default) for field in fields(model)}
    return {name: own for name, (own, default) in settings.items() if repr(own) != repr(default)}


def _own_settings(model: Any) -> str:
    """What tells one setting of a method from another, as it would be typed."""
    model = model.estimator if isinstance(model, FittedDistribution) else model
    settings = model.keywords if isinstance(model, partial) else {}
    if is_dataclass(model) and not isinstance(model, type | UserMethod | Adapter):
        settings = changed_settings(model)
    return f"({', '.join(f'{k}={v!r}' for k, v in settings.items())})" if settings else ""


def _label(model: Any) -> str:
    if isinstance(model, FittedDistribution) and model.estimator is not None:
        return _label(model.estimator)
    if isinstance(model, UserMethod):
        return _label(model.method)
    if isinstance(model, Adapter):
        return _label(model.model)
    if isinstance(model, str):
        return str(model)
    named = getattr(model, "func", model)  # functools.partial
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")
