"""Build a user's PyMC model, sample it, and read the law of its uncensored response."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.data.schema import split_query
from cdcompare.interop.arviz.posterior import Draws, PosteriorDistribution
from cdcompare.interop.pymc.extra import (
    CensoredRV,
    change_dist_size,
    clone_replace,
    pm,
    pt,
    rewrite_graph,
    vectorize_graph,
)
from cdcompare.numerics.arrays import Floats

_SAMPLING = {"random_seed": 0, "progressbar": False}
_ROWS_CHECKED = 1000
_ROW_BY_ROW = (
    "The law of each row must depend only on the parameters and on that row of the tensor x. "
    "Use x, not data.x, for the covariates; take constants such as a mean from data.x, not from "
    "x; and give no parameter or bound one value for each row."
)


class Regression:
    """The model that `build` declares for `sample`."""

    def __init__(self, build: Callable[[Sample, Any], object], sample: Sample) -> None:
        self.data = sample
        # `build` does not see the entry times, so they cannot be counted twice.
        shown = sample.with_outcome(replace(sample.outcome, entry=None))
        with pm.Model(model=None) as self.model:
            columns = _columns(sample.covariates, sample.design)
            self.x = [pm.Data(f"covariate_{j}", column) for j, column in enumerate(columns)]
            by_name = {c.name: x for c, x in zip(sample.covariates, self.x, strict=True)}
            build(shown, by_name if len(by_name) > 1 else next(iter(self.x), None))
            self.law = self._uncensored(self._response())
            if sample.entry is not None:
                pm.Potential("delayed_entry", -self._log_survival_to_entry(sample.entry).sum())

    def formulas(self) -> tuple["Formula", "Formula | None"]:
        """The log-density and, if PyMC knows it, the log-cdf."""
        logpdf = Formula(self, pm.logp)
        try:
            return logpdf, Formula(self, pm.logcdf)
        except NotImplementedError:
            return logpdf, None

    def sample(self, options: Mapping[str, Any]) -> Any:
        # PyMC announces each run, which cross-validation would repeat for every fold.
        logger = logging.getLogger("pymc")
        level = logger.level
        logger.setLevel(max(level, logging.WARNING))
        try:
            with self.model:
                return pm.sample(**_SAMPLING | dict(options))
        finally:
            logger.setLevel(level)

    def _response(self) -> Any:
        observed = self.model.observed_RVs
        if len(observed) != 1:
            raise ValueError(
                f"The model has {len(observed)} observed variables. Declare exactly one, with "
                "observed=data.y, and do not open a pm.Model of your own."
            )
        (response,) = observed
        if not response.dtype.startswith("float"):
            raise ValueError(f"{response.name!r} is discrete. Give it a law with a density.")
        values = self.model.rvs_to_values[response].eval(mode="FAST_COMPILE")
        if values.shape != self.data.y.shape or not np.allclose(values, self.data.y, 1e-6, 0):
            raise ValueError(
                f"{response.name!r} does not observe data.y, so its density is on another scale. "
                "Use observed=data.y and transform the law, as pm.LogNormal does."
            )
        return response

    def _uncensored(self, response: Any) -> Any:
        bound = np.inf
        if isinstance(response.owner.op, CensoredRV):
            response, _, upper = response.owner.inputs
            bound = upper.eval(mode="FAST_COMPILE")
        if (wrong := (self.data.y >= bound) == self.data.event).any():
            raise ValueError(
                f"The model and the sample disagree on whether {wrong.sum()} rows are censored. "
                "Use pm.Censored(name, law, lower=None, upper=np.where(data.event, data.y + 1, "
                "data.y), observed=data.y)."
            )
        return response

    def _log_survival_to_entry(self, entry: Floats) -> Any:
        late = entry > self.data.lower
        # A time at the bound would make the gradient NaN, even in the branch not taken.
        logcdf = pm.logcdf(self.law, np.where(late, entry, entry.max()))
        return pt.switch(late, pt.log1mexp(logcdf), 0.0)


class Formula:
    """A log-density or log-cdf of the model, compiled for many draws and points at once."""

    def __init__(self, regression: Regression, of: Callable[[Any, Any], Any]) -> None:
        parameters = regression.model.free_RVs
        self.covariates = regression.data.covariates
        self.names = [parameter.name for parameter in parameters]
        # The law was given the size of the sample, and a query has its own.
        y, points = pt.vector("y"), pt.lscalar("points")
        graph = of(change_dist_size(regression.law, (points,)), y)
        inputs = {variable: variable.type() for variable in [*parameters, *regression.x]}
        graph = clone_replace(graph, inputs)
        # Random variables that remain only for their shape cannot be vectorised; this drops them.
        graph = rewrite_graph(graph, include=("ShapeOpt", "canonicalize"))
        by_draw = {
            one: pt.tensor(dtype=one.dtype, shape=(None, *one.type.shape))
            for one in [y, *(inputs[parameter] for parameter in parameters)]
        }
        self.inputs = [points, *by_draw.values(), *(inputs[x] for x in regression.x)]
        self.graph = vectorize_graph(graph, by_draw)

    @cached_property
    def function(self) -> Any:
        return pm.compile(self.inputs, self.graph, on_unused_input="ignore")

    def __getstate__(self) -> dict[str, Any]:
        # A compiled function may not pickle, and its graph does.
        return {name: value for name, value in vars(self).items() if name != "function"}

    def __call__(self, y: Floats, x: Any, draws: Draws) -> Floats:
        parts = zip(self.covariates, split_query(self.covariates, x), strict=True)
        design = np.array([covariate.encode(part) for covariate, part in parts]).T
        values = [draws[name][:, 0] for name in self.names]
        y = np.broadcast_to(y, (len(values[0]), y.shape[1]))
        result: Floats = self.function(y.shape[1], y, *values, *_columns(self.covariates, design))
        return result


def check_row_by_row(fit: PosteriorDistribution) -> None:
    """Refuse a model whose density at a row changes with the other rows that are asked about."""
    y, x = fit.data.y[None, :_ROWS_CHECKED], fit.data.design[:_ROWS_CHECKED]
    draws = {name: values[:1] for name, values in fit._draws.items()}
    try:
        together = fit._by_draw("pdf", y, x, draws)
        alone = [fit._by_draw("pdf", y[:, [i]], x[[i]], draws) for i in (0, -1)]
    except (ValueError, AssertionError, IndexError, TypeError) as error:
        raise ValueError(_ROW_BY_ROW) from error
    if not np.allclose(np.hstack(alone), together[:, [0, -1]], rtol=1e-6, atol=0):
        raise ValueError(_ROW_BY_ROW)


def _columns(covariates: Sequence[Covariate], design: Floats) -> list[Any]:
    return [
        design[:, j].astype(float if covariate.levels is None else np.int32)
        for j, covariate in enumerate(covariates)
    ]
