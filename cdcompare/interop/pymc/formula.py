"""A piece of a user's PyMC model, compiled for any rows and for many draws at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.data.schema import filled
from cdcompare.interop.arviz.draws import Parameters
from cdcompare.interop.pymc.extra import (
    Constant,
    SharedVariable,
    ancestors,
    change_dist_size,
    clone_replace,
    graph_replace,
    pm,
    pt,
    rewrite_graph,
    vectorize_graph,
)
from cdcompare.interop.pymc.row_inputs import Conversion, RowInput
from cdcompare.numerics.arrays import Bools, Floats

ROW_BY_ROW = (
    "The law of each row must depend only on the parameters and on that row's covariates. Put "
    "every covariate in the sample, with an index such as a centre as a categorical one. Compute "
    "products and splines from tensors (x, or pm.Data) and not in NumPy; take constants such as a "
    "mean from NumPy and not from tensors; and give no parameter or bound one value for each row."
)
# PyTensor 3 has only the first.
_INDEXING = ("AdvancedSubtensor", "AdvancedSubtensor1")


@dataclass(frozen=True)
class Inputs:
    """What a graph is a function of.

    Attributes
    ----------
    parameters
        The model's variables that the draws give, by name.
    by_row
        Those of them that have a value for each row asked about.
    covariates
        The variables that are known to stand for a covariate, with its position.
    observed
        The rows of `sample` that the observed variable has.
    """

    sample: Sample
    parameters: Mapping[str, Any]
    covariates: Mapping[Any, int]
    observed: Bools
    by_row: Sequence[str] = ()


class Formula:
    """`graph`, with the model's own rows replaced by any others. `given` are more vectors."""

    def __init__(self, graph: Any, inputs: Inputs, given: Sequence[Any] = ()) -> None:
        used = set(ancestors([graph], [*inputs.parameters.values(), *inputs.covariates]))
        parameters = {
            name: _any_length(variable) if name in inputs.by_row else variable.type()
            for name, variable in inputs.parameters.items()
            if variable in used and variable not in inputs.covariates
        }
        rules = {variable: _itself(variable, j) for variable, j in inputs.covariates.items()}
        rows = {variable: _any_length(variable) for variable in rules}
        try:
            graph = _replaced(
                graph, {inputs.parameters[k]: v for k, v in parameters.items()} | rows
            )
            graph = _without_selection(graph, inputs.observed)
            found = _row_inputs(graph, inputs)
            rows |= {variable: _any_length(variable, found[variable].dtype) for variable in found}
            graph = _replaced(graph, {variable: rows[variable] for variable in found})
            # Random variables that remain only for their shape cannot be vectorised. Drop them.
            graph = rewrite_graph(graph, include=("ShapeOpt", "canonicalize"))
        except (TypeError, IndexError, ValueError) as error:
            raise ValueError(ROW_BY_ROW) from error
        by_draw = {
            one: pt.tensor(dtype=one.dtype, shape=(None, *one.type.shape))
            for one in parameters.values()
        }
        self.names, self.rules = list(parameters), list((rules | found).values())
        self.inputs = [*given, *by_draw.values(), *rows.values()]
        self.graph = vectorize_graph(graph, by_draw) if by_draw else graph

    @cached_property
    def function(self) -> Any:
        return pm.compile(self.inputs, self.graph, on_unused_input="ignore")

    def __getstate__(self) -> dict[str, Any]:
        # A compiled function may not pickle, and its graph does.
        return {name: value for name, value in vars(self).items() if name != "function"}

    def __call__(self, x: Floats, parameters: Parameters, *given: Any) -> Floats:
        """The values on (draw, row)."""
        if absent := [name for name in self.names if name not in parameters]:
            raise KeyError(absent[0])
        shape = len(next(iter(parameters.values()))), len(x)
        if isinstance(self.graph, Constant):
            return np.broadcast_to(self.graph.data, shape)
        draws = [parameters[name] for name in self.names]
        values = self.function(*given, *draws, *(rule.at(x) for rule in self.rules))
        return np.broadcast_to(values, shape)


class LawFormula:
    """The log-density or log-cdf of y, for a `law` that is of y on another `scale`."""

    def __init__(self, of: Callable[..., Any], law: Any, scale: Conversion, inputs: Inputs) -> None:
        # The law was given the size of the sample, and a query has its own.
        y, points = pt.vector("y"), pt.lscalar("points")
        parameters = [*inputs.parameters.values(), *inputs.covariates]
        graph = of_parameters(of, change_dist_size(law, (points,)), y, parameters)
        self.formula = Formula(graph, inputs, [points, y])
        self.scale, self.is_density = scale, of is pm.logp

    def __call__(self, y: Floats, x: Floats, parameters: Parameters) -> Floats:
        rows, flat = np.repeat(x, y.shape[1], axis=0), y.ravel()
        values = self.formula(rows, parameters, y.size, self.scale(flat))
        if self.is_density:
            values = values + self.scale.log_jacobian(flat)
        return values.reshape(-1, *y.shape)


def of_parameters(of: Callable[..., Any], law: Any, value: Any, parameters: Iterable[Any]) -> Any:
    """`of(law, value)` in terms of these very `parameters`, which PyMC would otherwise copy."""
    holders = {parameter: parameter.type() for parameter in parameters}
    graph = of(clone_replace(law, holders), value)
    return graph_replace(graph, {holder: own for own, holder in holders.items()}, strict=False)


def value_of(variable: Any) -> Any:
    """The value of a variable that depends on no parameter."""
    return variable.eval(mode="FAST_COMPILE")


def _replaced(graph: Any, replacements: Mapping[Any, Any]) -> Any:
    return clone_replace(graph, dict(replacements), rebuild_strict=False)


def _any_length(variable: Any, dtype: str | None = None) -> Any:
    return pt.tensor(dtype=dtype or variable.dtype, shape=(None, *variable.type.shape[1:]))


def _itself(variable: Any, position: int) -> RowInput:
    return RowInput([(position, Conversion())], (), variable.dtype)


def _is_fixed(variable: Any) -> bool:
    leaves = [v for v in ancestors([variable]) if v.owner is None]
    return all(isinstance(leaf, Constant | SharedVariable) for leaf in leaves)


def _without_selection(graph: Any, observed: Bools) -> Any:
    """The graph with each t[observed] as t, for a model that observes only the events."""
    if observed.all():
        return graph
    for variable in ancestors([graph]):
        if variable.owner and type(variable.owner.op).__name__ in _INDEXING:
            whole, index, *more = variable.owner.inputs
            if not more and hasattr(index, "ndim") and _is_fixed(index):
                forms = observed, np.flatnonzero(observed)
                if any(np.array_equal(value_of(index), form) for form in forms):
                    return _without_selection(_replaced(graph, {variable: whole}), observed)
    return graph


def _row_inputs(graph: Any, inputs: Inputs) -> dict[Any, RowInput]:
    """The graph's arrays that follow from the covariates. Any others are left as they are."""
    sample = inputs.sample
    design = filled(sample.covariates, sample.design)
    rows = {int(inputs.observed.sum()): design[inputs.observed], sample.n: design}
    found = {}
    for variable in ancestors([graph]):
        filler = variable.owner and isinstance(variable.owner.op, pt.basic.Alloc)
        if getattr(variable, "ndim", 0) and (filler or not variable.owner) and _is_fixed(variable):
            array = value_of(variable)
            if len(array) in rows and array.size:
                found[variable] = RowInput.matching(array, sample.covariates, rows[len(array)])
    return {variable: rule for variable, rule in found.items() if rule is not None}
