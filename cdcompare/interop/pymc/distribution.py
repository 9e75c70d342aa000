"""A fitted distribution as a PyMC distribution."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from cdcompare.data.schema import split_query
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.metadata import storable_name
from cdcompare.interop.pymc.extra import pm, pt
from cdcompare.interop.pymc.fit_error import FitError
from cdcompare.interop.pymc.nodes import Nodes
from cdcompare.interop.pymc.table import TabulatedLaw
from cdcompare.interop.pymc.variable import LawVariable
from cdcompare.numerics.arrays import Floats


class PyMCDistribution:
    """Call it as any PyMC distribution, with x as the one parameter: `law("y", x, observed=y)`.

    `x` is a number, an array or a tensor, or a mapping of those for several covariates. A category
    is given by its label or, in a tensor, by its code. The log-density is minus infinity at an x
    far from the data. Mass past the fit's horizon keeps its total, but its shape means nothing.

    The first use in a model adds the fit's own error to it, as a vector of standard normals that
    all later uses share. Outside a model, the law is the estimate itself.
    """

    def __init__(self, fit: FittedDistribution, uncertain: bool) -> None:
        self.covariates = fit.schema.covariates
        self._fit, self._error = fit, FitError.of(fit) if uncertain else None
        self._error_names: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
        self._latest: tuple[Any, TabulatedLaw] | None = None

    def __call__(self, name: str, x: Any = None, **kwargs: Any) -> Any:
        """A variable of the open model. `kwargs`, such as `observed` and `dims`, go to PyMC."""
        return LawVariable(name, *self._arguments(x), **kwargs)

    def dist(self, x: Any = None, **kwargs: Any) -> Any:
        """The unnamed distribution that `pm.Censored`, `pm.logp`, `pm.icdf` and `pm.draw` take."""
        return LawVariable.dist(*self._arguments(x), **kwargs)

    def latent(self, name: str, x: Any = None, **kwargs: Any) -> Any:
        """An unobserved response, as the quantile of a uniform variable called `{name}_level`.

        The sampler then crosses between modes, which it rarely does on the density itself.
        `kwargs` may give `shape` or `dims`; by default, the shape is that of x.
        """
        law, error, *rows = self._arguments(x)
        if not kwargs.keys() & {"shape", "dims"}:
            kwargs["shape"] = tuple(pt.broadcast_shape(*rows))
        level = pm.Uniform(f"{name}_level", 0, 1, **kwargs)
        return pm.Deterministic(name, law.icdf(level, error, *rows), dims=kwargs.get("dims"))

    def _arguments(self, x: Any) -> list[Any]:
        """The law for the known covariates, the error, each row's number, and the tensors."""
        parts = split_query(self.covariates, x)
        tensors = {j: part for j, part in enumerate(parts) if hasattr(part, "owner")}
        columns = [
            covariate.typical if j in tensors else covariate.encode(parts[j])
            for j, covariate in enumerate(self.covariates)
        ]
        shape = np.broadcast_shapes(*map(np.shape, columns))
        design = np.empty((*shape, len(columns)))
        for j, column in enumerate(columns):
            design[..., j] = column
        known, row = np.unique(design.reshape(int(np.prod(shape)), -1), axis=0, return_inverse=True)
        error = self._error_in_model()
        law = self._law(known, list(tensors), error is not None)
        rows = pt.as_tensor(row.reshape(shape), dtype="int64")
        error = pt.zeros(1) if error is None else error
        return [law, error, rows, *(pt.cast(tensor, "float64") for tensor in tensors.values())]

    def _law(self, known: Floats, tensors: list[int], uncertain: bool) -> TabulatedLaw:
        key = known.tobytes(), tensors, uncertain
        if self._latest is None or self._latest[0] != key:
            nodes = Nodes.of(self._fit, known, tensors)
            self._latest = key, TabulatedLaw(self._fit, nodes, self._error if uncertain else None)
        return self._latest[1]

    def _error_in_model(self) -> Any:
        model = pm.Model.get_context(error_if_none=False)
        if model is None or self._error is None:
            return None
        if model.root not in self._error_names:
            name = storable_name(f"{self._fit.schema.y_name}_fit_error", model.root.named_vars)
            self._error_names[model.root] = pm.Normal(name, shape=self._error.scores.shape[1]).name
        return model.root[self._error_names[model.root]]
