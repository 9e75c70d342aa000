"""Turn what users pass as `models` into labelled estimators."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeAlias

from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.user_fits import accepts, as_fitted
from cdcompare.protocol import Estimator
from cdcompare.registry import estimator
from cdcompare.sample import Sample

# A name, an estimator, a class or a function; a list of those; or a mapping from labels to those.
Models: TypeAlias = Any

OWN_PACKAGES = ("cdcompare", "cdcompare_baselines")


@dataclass(frozen=True, repr=False)
class UserMethod:
    """A function of a sample, or an object with `fit(sample)`, as an Estimator."""

    method: Any

    def fit(self, sample: Sample, /) -> FittedDistribution:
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
    if callable(fit := getattr(model, "fit", model)) and accepts(fit, 1):
        return UserMethod(model)
    raise ValueError(
        f"{model!r} is not a model. Give a registered name, a function of one sample, "
        "or an object with a fit(sample) method."
    )


def resolve_models(models: Models) -> dict[str, Estimator]:
    """Estimators by label, in the order given."""
    if isinstance(models, Mapping):
        labelled = [(str(label), model) for label, model in models.items()]
    else:
        several = isinstance(models, Iterable) and not isinstance(models, str | Estimator)
        labelled = [(_label(model), model) for model in (models if several else [models])]
    if not labelled:
        raise ValueError("No models are given. Name at least one, such as 'spline_hazard'.")
    resolved: dict[str, Estimator] = {}
    for label, model in labelled:
        if label in resolved:
            raise ValueError(
                f"The model {label!r} is given twice. Give it once, or label each setting: "
                "models={'first': …, 'second': …}."
            )
        resolved[label] = as_estimator(model)
    return resolved


def _label(model: Any) -> str:
    if isinstance(model, UserMethod):
        return _label(model.method)
    if isinstance(model, str):
        return str(model)
    named = getattr(model, "func", model)  # functools.partial
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")
