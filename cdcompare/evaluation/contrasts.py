"""The effect of one covariate on a summary of the response, with its interval."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.censoring.design_effect import effective_weights
from cdcompare.data.columns import as_list
from cdcompare.data.covariates import Covariate
from cdcompare.data.sample import Sample
from cdcompare.data.schema import covariate_position, split_query, within_reach
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.bootstrap import percentile_band, refuse_oversized_bootstrap
from cdcompare.distribution.ensemble import Fits
from cdcompare.distribution.intervals import check_level
from cdcompare.distribution.questions import check_quantile_levels
from cdcompare.distribution.summaries import SUMMARIES, Question, Summary, possible_range
from cdcompare.evaluation import grids
from cdcompare.evaluation.fitting import can_draw, fit_models, is_fit_to, require_sample
from cdcompare.evaluation.metadata import describe_sample, stamp, storable_labels
from cdcompare.evaluation.models import Models, label_models
from cdcompare.evaluation.standardised import Standardised, StandardisedDraws
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import refuse_above
from cdcompare.plumbing.spelling import suggest

MAX_POINTS = 1000
_AVERAGED_ROWS = 20_000
# The draws are averaged over fewer rows, and then centred on the answer for all of them.
_DRAWN_ROWS = 100
_NO_COVARIATE = np.empty((1, 0))


def contrast(
    data: Sample,
    models: Models,
    covariate: str,
    *,
    between: Any = None,
    quantity: Summary = "sf",
    at: Any = None,
    scale: str = "difference",
    x: Any = None,
    cause: Any = None,
    extrapolate: bool = False,
    level: float = 0.95,
    replicates: int = 200,
    seed: int = 0,
) -> xr.Dataset:
    """How a summary of the response differs between two values of a covariate.

    Every row is given the first value, and the predicted laws are averaged; then likewise the
    second. The quantity is that of each averaged law. The covariate's effect is fitted without
    shrinkage. The result is a causal effect only by design:
    if the covariate was randomised, or the others hold all that confounds it.

    Parameters
    ----------
    data
        The sample. Its rows and weights are the population that is averaged over.
    models
        As in `compare`. A fit to this sample is made again without the shrinkage, and any other
        fit is used as it is.
    covariate
        The name of the covariate.
    between
        Two of its values, the reference first. They may be left out if it has only two.
    quantity
        "sf", "cdf", "incidence", "rmst", "mean", "quantile", "hazard" or "pdf".
    at
        The time, or the level of the quantile. Several give a curve. The mean takes none.
    scale
        "difference" for the second less the first, or "ratio" for the second over the first.
    x
        One profile of the other covariates, in place of the average. Those not named are held at
        their median or commonest category.
    cause
        The cause, for "incidence". By default, the event.
    extrapolate
        Whether to take the model's word at times to which rows like some of these were not
        followed. By default the answer is NaN there, if they are over 5% of the rows.
    level
        The share of samples in which the interval should hold the truth.
    replicates
        Bootstrap refits for a model that has no posterior. 0 leaves its interval NaN.
    seed
        The seed of the draws.

    Returns
    -------
    xarray.Dataset
        `estimate`, `lower` and `upper` on (model), or on (at, model) for a curve. The two summaries
        themselves are `value`, `value_lower` and `value_upper`, which also have the dimension
        `between`. What the data do not identify is NaN.
    """
    require_sample(data)
    column = covariate_position(data.covariates, covariate)
    covariate = data.covariates[column].name
    codes = two_values(data, column, between)
    points = _points(data, quantity, at)
    if scale not in ("difference", "ratio"):
        raise ValueError(f"scale must be 'difference' or 'ratio', not {scale!r}.")
    if cause is not None and quantity != "incidence":
        raise ValueError(f"{quantity!r} counts every cause. For one, use quantity='incidence'.")
    data.schema.cause_number(cause)
    check_level(level)
    if replicates:
        refuse_oversized_bootstrap(replicates, points.size)
    population = _Population.of(data, column, x, seed)
    fits = focused_fits(data, models, covariate)

    parts = []
    for fit in fits.values():
        ask = quantity, fit.schema.cause_number(cause), points
        values, draws = population.answers(
            fit.extrapolated() if extrapolate else fit, codes, *ask, replicates
        )
        parts.append(_with_intervals(values, draws, scale, level))
    variables = {
        name: (("between",) * name.startswith("value") + ("at", "model"), np.stack(part, axis=-1))
        for name, *part in zip(parts[0], *(part.values() for part in parts), strict=True)
    }
    labels = storable_labels(data.covariates[column].decode(codes))
    coordinates = {
        "between": ("between", labels, {"long_name": covariate}),
        "at": ("at", points[0], {"long_name": "level" if quantity == "quantile" else data.y_name}),
        "model": list(fits),
    }
    result = xr.Dataset(variables, coordinates)
    return stamp(
        result if np.ndim(at) else result.squeeze("at", drop=at is None),
        "contrast",
        sample=describe_sample(data),
        models={label: fit.estimator for label, fit in fits.items()},
        quantity=quantity,
        scale=scale,
        cause=cause,
        extrapolate=extrapolate,
        profile=None if x is None else data.decode(population.rows[0]),
        bands={"level": level, "replicates": replicates, "seed": seed},
    )


def focused_fits(data: Sample, models: Models, covariate: str) -> dict[str, FittedDistribution]:
    """Each model's fit to the sample, with the effect of `covariate` left whole."""

    def refitted(model: Any) -> Any:
        if not isinstance(model, FittedDistribution) or model.estimator is None:
            return model
        asked = model.schema.covariates[covariate_position(model.schema.covariates, covariate)]
        return model.estimator if is_fit_to(model, data) and not asked.of_interest else model

    if models is not None:
        models = {label: refitted(model) for label, model in label_models(models).items()}
    return fit_models(data.focused_on(covariate), models)


@dataclass(frozen=True)
class _Population:
    """The distinct rows to average over, their shares, and how many independent rows they are."""

    data: Sample
    column: int
    rows: Floats
    shares: Floats
    size: float
    seed: int

    @classmethod
    def of(cls, data: Sample, column: int, x: Any, seed: int) -> _Population:
        if x is not None:
            rows = grids.covariate_grid(data, x)
            if len(rows) != 1:
                raise ValueError(f"x must be one profile, not {len(rows)}. Call once for each.")
            rows[:, column] = data.covariates[column].typical
            if not within_reach(data.covariates, rows)[0]:
                raise ValueError("The profile x lies far outside the data. Give one within them.")
            return cls(data, column, rows, np.ones(1), 1.0, seed)
        weights = effective_weights(data.outcome)
        # NaN would make every row with a gap distinct.
        design = np.where(data.outlying | np.isnan(data.design), np.inf, data.design)
        design[:, column] = data.covariates[column].typical
        rows, row = np.unique(design, axis=0, return_inverse=True)
        rows[np.isinf(rows)] = np.nan
        shares = np.bincount(row.ravel(), weights) / weights.sum()
        kept, shares = _thinned(np.arange(len(rows)), shares, _AVERAGED_ROWS)
        return cls(data, column, rows[kept], shares, float(weights.sum()), seed)

    def answers(
        self,
        fit: FittedDistribution,
        codes: Floats,
        quantity: Summary,
        cause: int,
        points: Floats,
        replicates: int,
    ) -> tuple[Floats, Floats]:
        """The (2, m) estimates at the two values of the covariate, and the (draws, 2, m) ones."""
        laws = [self._law(fit, code) for code in codes]
        questions = [Question(law, quantity, cause) for law in laws]
        values = np.vstack([law.answer(q, points) for law, q in zip(laws, questions, strict=True)])
        if not can_draw(fit, replicates):
            return values, np.full((1, *values.shape), np.nan)
        ensemble = fit._band_ensemble(replicates, self.seed)
        kept, shares = self._representatives(laws)
        # The Bayesian bootstrap of Rubin (1981): the rows are a sample of the population too.
        drawn = np.random.default_rng([self.seed, 1]).dirichlet(self.size * shares, len(ensemble))
        draws = []
        for law, question, value in zip(laws, questions, values, strict=True):
            mixtures = StandardisedDraws(ensemble, law.rows[kept], drawn)
            draws.append(question.draws(mixtures, points, _NO_COVARIATE, None)[:, 0])
            if kept.size < len(law.rows):
                part = StandardisedDraws(Fits([fit]), law.rows[kept], shares[None])
                shift = value - question.draws(part, points, _NO_COVARIATE, None)[0, 0]
                draws[-1] += np.where(np.isfinite(shift), shift, 0)
        return values, np.stack(draws, axis=1).clip(*possible_range(quantity))

    def _law(self, fit: FittedDistribution, code: float) -> Standardised:
        rows, covariates = self.rows.copy(), fit.schema.covariates
        rows[:, self.column] = code
        # A fit to other data has its own order of columns and of categories.
        columns = split_query(covariates, self.data.decode(rows))
        rows = np.column_stack(list(map(Covariate.encode, covariates, columns)))
        if not (near := within_reach(covariates, rows)).all():
            raise ValueError(
                f"{1 - self.shares @ near:.1%} of the rows lie far outside the data of a fit. "
                "Give its estimator, or only the rows that it covers."
            )
        return Standardised(fit, rows, self.shares, self.data.recording.grid)

    def _representatives(self, laws: list[Standardised]) -> tuple[Any, Floats]:
        """Rows spread evenly over the predicted risk, with their shares."""
        if len(self.rows) <= _DRAWN_ROWS:
            return np.arange(len(self.rows)), self.shares
        times = np.quantile(self.data.y[self.data.event], [0.2, 0.5, 0.8])
        times = laws[0]._clip(np.tile(times, (len(self.rows), 1)))
        survival = sum(law.fit._sf(times, law.rows).sum(axis=1) for law in laws)
        return _thinned(np.argsort(survival, kind="stable"), self.shares, _DRAWN_ROWS)


def _thinned(order: Any, shares: Floats, most: int) -> tuple[Any, Floats]:
    """At most `most` rows at even steps of the shares, in this order, and what each stands for."""
    if order.size <= most:
        return order, shares[order]
    steps = np.searchsorted(np.cumsum(shares[order]), (np.arange(most) + 0.5) / most)
    kept, counts = np.unique(steps, return_counts=True)
    return order[kept], counts / most


def _with_intervals(values: Floats, draws: Floats, scale: str, level: float) -> dict[str, Floats]:
    def effect(pairs: Floats) -> Floats:
        first, second = np.moveaxis(pairs, -2, 0)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(second / first if scale == "ratio" else second - first)

    def ends(estimate: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        lower, upper = percentile_band(low, level)[..., 0], percentile_band(high, level)[..., 1]
        return np.minimum(lower, estimate), np.maximum(upper, estimate)

    # Where neither curve of a draw reaches a quantile, its effect could be anything.
    unreached, effects = np.isinf(draws).all(axis=1), effect(draws)
    low = np.where(unreached, 0 if scale == "ratio" else -np.inf, effects)
    lower, upper = ends(effect(values), low, np.where(unreached, np.inf, effects))
    value_lower, value_upper = ends(values, draws, draws)
    return {
        "estimate": effect(values),
        "lower": lower,
        "upper": upper,
        "value": values,
        "value_lower": value_lower,
        "value_upper": value_upper,
    }


def two_values(data: Sample, column: int, between: Any) -> Floats:
    """The codes of `between`, checked, or of the only two values of the covariate."""
    covariate, observed = data.covariates[column], data.design[:, column]
    if between is None:
        codes = np.unique(observed[~np.isnan(observed)])
        if codes.size != 2:
            raise ValueError(
                f"{covariate.name!r} has {codes.size:,} values. Name two of them with between=…."
            )
        return codes
    codes = covariate.encode(as_list(between))
    if codes.shape != (2,) or np.isnan(codes).any() or codes[0] == codes[1]:
        raise ValueError(f"between must be two different values, not {between!r}.")
    if not within_reach([covariate], codes[:, None]).all():
        raise ValueError(
            f"{covariate.name!r} runs from {covariate.low:g} to {covariate.high:g}, so the data "
            f"cannot compare {between!r}. Give values in that range."
        )
    return codes


def _points(data: Sample, quantity: Summary, at: Any) -> Floats:
    if quantity not in SUMMARIES:
        raise ValueError(f"There is no quantity {quantity!r}. {suggest(quantity, SUMMARIES)}")
    if quantity == "mean":
        if at is not None:
            raise ValueError("The mean takes no at=…. For the mean up to a time, use 'rmst'.")
        return np.zeros((1, 1))
    if at is None:
        what = "level, such as at=0.5" if quantity == "quantile" else "time with at=…"
        raise ValueError(f"A contrast of {quantity!r} needs its {what}.")
    points = grids.finite_values(data, at, "at")
    refuse_above(MAX_POINTS, points.size, "values of at", "Use fewer.")
    check_quantile_levels(points if quantity == "quantile" else 0)
    return points[None]
