"""Bambi models: fit their formula to any sample, and read their law through Bambi's `predict`."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import bambi
import numpy as np
import pandas as pd

from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.data.schema import decode
from cdcompare.interop.arviz.draws import FormulaLaws, LogFormula, Parameters
from cdcompare.interop.arviz.groups import pooled, posterior_of
from cdcompare.interop.arviz.posterior import PosteriorDistribution
from cdcompare.interop.pymc.regression import SAMPLING, Regression, quietly
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import distinct_rows
from cdcompare.numerics.latest import keeps_latest
from cdcompare.protocol import Estimator

_NAME = re.compile(r"`([^`]+)`|([A-Za-z_][\w.]*)")


def fit_bambi(
    model: Any, sample: Sample, options: Mapping[str, Any], estimator: Estimator
) -> PosteriorDistribution:
    """The formula, family and priors of `model`, sampled on the rows of `sample`."""
    columns = _Columns.of(model, sample)
    priors = {name: _own_priors(part) for name, part in _parameters(model).items()}
    priors = {name: prior for name, prior in priors.items() if prior is not None}
    fresh = bambi.Model(
        model.formula,
        columns.table(sample),
        family=copy.deepcopy(model.family),
        priors=priors,
        potentials=model.potentials,
        auto_scale=model.auto_scale,
        noncentered=model.noncentered,
        center_predictors=model.center_predictors,
        extra_namespace=_namespace(model),
    )
    fresh.build()
    regression = _regression(fresh, sample, complete=True)
    with quietly():
        idata = fresh.fit(**SAMPLING | dict(options))
    return _fitted(fresh, regression, columns, idata, estimator)


def from_bambi(model: Any, sample: Sample, idata: Any) -> PosteriorDistribution:
    """A Bambi model that has been fitted to the rows of `sample`."""
    if not model.built:
        raise ValueError("This Bambi model has not been fitted. Call idata = model.fit() first.")
    regression = _regression(model, sample, complete=False)
    return _fitted(model, regression, _Columns.of(model, sample), idata, None)


def _regression(model: Any, sample: Sample, complete: bool) -> Regression:
    regression = Regression(model.backend.model, sample, complete=complete)
    if regression.fault:
        raise ValueError(regression.fault)
    return regression


def _fitted(
    model: Any, regression: Regression, columns: _Columns, idata: Any, estimator: Estimator | None
) -> PosteriorDistribution:
    variables = model.backend.model.named_vars
    names = [part.alias or name for name, part in _parameters(model).items()]
    parameters = {name: variables[name] for name in names if name in variables}
    by_row = [name for name, variable in parameters.items() if variable.ndim]
    inputs = replace(regression.inputs, parameters=parameters, covariates={}, by_row=by_row)
    predictor = _Predictor(model, idata, columns, by_row)
    logpdf, logcdf = regression.formulas(inputs)
    posterior = pooled(idata)
    draws = {name: values for name, values in posterior.items() if name not in by_row}
    draws[predictor.DRAW] = np.arange(len(next(iter(posterior.values()))))
    laws = FormulaLaws.of(
        regression.data, draws, predictor.before(logpdf), logcdf and predictor.before(logcdf)
    )
    fit = PosteriorDistribution(regression.data, idata, laws, estimator)
    fit._response_name = regression.response.variable.name
    return fit


@dataclass(frozen=True)
class _Columns:
    """Which columns of a Bambi model's table hold the sample's response, status and covariates."""

    response: str
    status: str | None
    covariates: Mapping[str, int]
    described: tuple[Covariate, ...]
    categories: Mapping[str, Any]

    @classmethod
    def of(cls, model: Any, sample: Sample) -> _Columns:
        table, formulas = model.data, [model.formula.main, *model.formula.additionals]
        left = model.formula.main.partition("~")[0]
        response, *more = [name for name in _names(left) if name in table] or [""]
        if not response or len(more) != ("censored" in _names(left)):
            raise ValueError(
                f"The response {left.strip()!r} is not y, log(y) or censored(y, status) of the "
                "table's columns. Write it so: the sample supplies entry times and intervals."
            )
        recorded = sample.y[~sample.outcome.bracketed]
        if response != sample.y_name and not _holds(table[response], recorded):
            raise ValueError(
                f"The Bambi model is of {response!r}, and the sample of {sample.y_name!r}. Model "
                "the sample's own response. For its log, write log(…) in the formula."
            )
        right = [name for formula in formulas for name in _names(formula.partition("~")[2])]
        used = {name: _position(table[name], sample) for name in right if name in table}
        categories = {name: table[name].dtype for name in used if table[name].dtype == "category"}
        return cls(response, next(iter(more), None), used, sample.covariates, categories)

    def rows(self, x: Floats) -> pd.DataFrame:
        columns = {n: decode([self.described[j]], x[:, [j]]) for n, j in self.covariates.items()}
        table = pd.DataFrame(columns, index=range(len(x)))
        for name, dtype in self.categories.items():
            # The order of the categories decides which is the reference.
            table[name] = pd.Categorical(table[name], dtype=dtype).remove_unused_categories()
        return table

    def table(self, sample: Sample) -> pd.DataFrame:
        table = self.rows(sample.design).assign(**{self.response: sample.y})
        if self.status is not None:
            table[self.status] = np.where(sample.event, "none", "right")
        return table


class _Predictor:
    """The parameters of the response's law, such as its mean, at new rows under every draw."""

    DRAW = "number of the draw"

    def __init__(self, model: Any, idata: Any, columns: _Columns, names: list[str]) -> None:
        self.model, self.columns, self.names = model, columns, names
        posterior = posterior_of(idata).drop_dims("__obs__", errors="ignore")
        self.idata = type(idata)(posterior=posterior) if hasattr(idata, "add_groups") else None
        self.idata = self.idata or type(idata).from_dict({"posterior": posterior})

    def before(self, formula: LogFormula) -> LogFormula:
        def predicting(y: Floats, x: Floats, parameters: Parameters) -> Floats:
            chosen = parameters[self.DRAW]
            by_row = {k: np.repeat(v[chosen], y.shape[1], axis=1) for k, v in self.at(x).items()}
            return formula(y, x, {**parameters, **by_row})

        return predicting

    @keeps_latest
    def at(self, x: Floats) -> Parameters:
        """The latest answer is kept, since a search for a quantile asks for it many times."""
        rows, row = distinct_rows(x)
        found = pooled(self.model.predict(self.idata, data=self.columns.rows(rows), inplace=False))
        return {name: found[name][:, row] for name in self.names}


def _parameters(model: Any) -> Mapping[str, Any]:
    """The parts of the model by the name of the law's parameter. Older releases say components."""
    parts: Mapping[str, Any] = getattr(model, "parameters", None) or model.components
    return parts


def _own_priors(part: Any) -> Any:
    """The priors that the user set. Those that Bambi scaled to the table are scaled again."""
    if hasattr(part, "terms"):
        priors = {name: _own_priors(term) for name, term in part.terms.items()}
        return {name: prior for name, prior in priors.items() if prior is not None}
    prior = getattr(part, "prior", None)
    return None if getattr(prior, "auto_scale", False) else prior


def _namespace(model: Any) -> dict[str, Any]:
    """What the formulas' names meant where the model was written."""
    visible = _parameters(model)[model.family.likelihood.parent].design.env.namespace
    words = _names(" ".join([model.formula.main, *model.formula.additionals]))
    roots = {word.partition(".")[0] for word in words if word not in model.data}
    return {root: visible[root] for root in roots if root in visible}


def _names(formula: str) -> list[str]:
    return [quoted or plain for quoted, plain in _NAME.findall(formula)]


def _holds(column: pd.Series, values: Any) -> bool:
    return bool(pd.Series(values).isin(column).all())


def _position(column: pd.Series, sample: Sample) -> int:
    """Which covariate of the sample a column is: by name or, for one without a name, by value."""
    names = sample.schema.names
    if column.name in names:
        return names.index(column.name)
    if names == ["x"] and _holds(column, sample.x):
        return 0
    raise ValueError(
        f"The Bambi model uses {column.name!r}, and the sample's covariates are {names}. "
        "Add it to the sample's x."
    )
