"""The interface of a fitted conditional distribution, and of its draws."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from cdcompare.data.follow_up import FollowUp
from cdcompare.data.recording import Grid
from cdcompare.data.sample import Sample
from cdcompare.data.schema import split_query
from cdcompare.distribution.bootstrap import (
    holding,
    percentile_band,
    refuse_oversized_bootstrap,
    resamples,
    simultaneous_band,
)
from cdcompare.distribution.broadcasting import Formula, evaluate
from cdcompare.distribution.ensemble import Ensemble, Fits
from cdcompare.distribution.formulas import QUANTITIES, Formulas, Quantity
from cdcompare.distribution.questions import Questions, check_quantile_levels
from cdcompare.distribution.shared_bands import shared_band
from cdcompare.distribution.summaries import (
    SUMMARIES,
    Question,
    Summary,
    area_under_survival,
    possible_range,
)
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.plumbing.limits import MAX_BOOTSTRAP_REPLICATES, refuse_above

# Posterior draws are cheap, and this many put a band's ends within 0.1 of a standard error.
POSTERIOR_DRAWS = 1000
_DRAWN_VALUES_AT_ONCE = 1 << 23


class Fitter(Protocol):
    """Whatever made a fit, and can make another from other rows."""

    def fit(self, sample: Sample, /) -> FittedDistribution: ...


class NoRowsError(AttributeError, ValueError):
    """The rows of a fit are needed, and it was saved without them."""


class FittedDistribution(Questions, Formulas):
    """The estimated law of Y given X = x.

    Arguments broadcast as in NumPy, and DataArrays keep their labels. `x` is left out if the sample
    had no covariate. With several, it is a table, a mapping, or an array of shape (..., p).

    The fit speaks for y in [`start`, `horizon`], and for less where `start_at` or `horizon_at` says
    so. Mass outside is reported by `mass_below` and `mass_beyond`, and is never spread over the
    rest. What the data do not identify is NaN: any value outside that range while mass remains
    there, and any value at an x far from the data.

    A subclass gives `_pdf` and `_cdf`. These and the other underscored formulas take k encoded
    covariate rows, `x` of shape (k, p), and m values for each, `y` of shape (k, m). The values lie
    in [`start`, `horizon`] and are finite.

    Parameters
    ----------
    data
        The sample that was fitted.
    estimator
        What made the fit. The bootstrap refits it.
    start, horizon
        The range of y that the fit speaks for.

    Attributes
    ----------
    schema
        The names, levels and ranges of the sample. Predictions need nothing else of it.
    """

    # Whether the draws are from a posterior under the likelihood of the data.
    _is_bayesian = False
    # The values to which the fit rounds, if it does.
    grid: Grid | None = None

    def __init__(
        self,
        data: Sample,
        estimator: Fitter | None = None,
        *,
        start: float = -np.inf,
        horizon: float = np.inf,
    ) -> None:
        self.data = data
        self.schema = data.schema
        self.estimator = estimator
        self.start = start
        self.horizon = horizon

    @cached_property
    def data(self) -> Sample:
        """The sample that was fitted, which only a fit made in this process has."""
        raise NoRowsError("A loaded fit has none of its rows. Use `schema`, or fit the data again.")

    @cached_property
    def follow_up(self) -> FollowUp:
        """The values of x at which observation starts later or ends sooner than overall."""
        return self.data.follow_up

    def horizon_at(self, x: Any = None) -> Any:
        """The time past which the data say nothing about rows like x. It is at most `horizon`.

        Parameters
        ----------
        x
            Values of the covariates.

        Returns
        -------
        ndarray or DataArray
        """
        return self._evaluate(lambda _, x: np.minimum(self._window(x)[1], self.horizon), 0.0, x)

    def start_at(self, x: Any = None) -> Any:
        """The time before which rows like x were not observed. It is at least `start`.

        Where it is later, only the hazard and answers `given` a later time are identified.

        Parameters
        ----------
        x
            Values of the covariates.

        Returns
        -------
        ndarray or DataArray
        """
        return self._evaluate(lambda _, x: np.maximum(self._window(x)[0], self.start), 0.0, x)

    def extrapolated(self) -> Self:
        """This fit, answering from `start` to `horizon` at every x on the word of its model.

        Returns
        -------
        FittedDistribution
        """
        bold = copy.copy(self)
        bold.follow_up = FollowUp()
        return bold

    def mass_beyond(self, x: Any = None) -> Any:
        """P(Y > horizon_at(x) | x).

        Parameters
        ----------
        x
            Values of the covariates.

        Returns
        -------
        ndarray or DataArray
        """

        def formula(_: Floats, x: Floats) -> Floats:
            first, last = self._window(x)
            if np.isinf(last).all() and np.isinf(first).all():
                return self._mass_beyond(x)
            survival = self._sf(self._clip(np.nan_to_num(last)), x)
            mass = np.where(last < self.horizon, survival, self._mass_beyond(x))
            return np.where(np.isnan(last) | np.isfinite(first), np.nan, mass)

        return self._evaluate(formula, 0.0, x)

    def mass_below(self, x: Any = None) -> Any:
        """P(Y < start | x).

        Parameters
        ----------
        x
            Values of the covariates.

        Returns
        -------
        ndarray or DataArray
        """
        return self._evaluate(lambda _, rows: self._mass_below(rows), 0.0, x)

    def point_masses(self, x: Any = None) -> dict[float, Any]:
        """The values that have a chance of their own, such as zeros, a cap or a favoured number.

        Parameters
        ----------
        x
            Values of the covariates.

        Returns
        -------
        dict
            The chance of each such value, in the shape of x. A rounding grid is not listed.
        """

        def chance(j: int) -> Formula:
            return lambda _, rows: self._point_masses(rows)[1][:, [j]]

        values = self._heaped_values().tolist()
        return {value: self._evaluate(chance(j), 0.0, x) for j, value in enumerate(values)}

    def sample(self, x: Any = None, *, size: int | tuple[int, ...] = (), rng: Any = None) -> Any:
        """Random responses. One that falls where the data say nothing is NaN.

        Parameters
        ----------
        x
            Values of the covariates.
        size
            How many to draw for each x.
        rng
            A seed or a Generator.

        Returns
        -------
        ndarray or DataArray
            Of shape `size` followed by the shape of x.
        """
        template = self._evaluate(lambda zeros, _: zeros.copy(), 0.0, x)
        size = size if isinstance(size, tuple) else (size,)
        levels = np.random.default_rng(rng).random(size + template.shape)
        if not hasattr(template, "dims"):
            return self.quantile(levels, x)
        dims = ["draw"] if len(size) == 1 else [f"draw_{axis}" for axis in range(len(size))]
        levels = type(template)(levels, template.coords, (*dims, *template.dims))
        return self.quantile(levels, x).transpose(*dims, ...)

    def hdr(self, level: float, x: Any = None) -> Any:
        """The highest-density region: the smallest set of y that holds `level` of the mass.

        It is sought within [`start`, `horizon`], and is NaN if that holds less than `level`.

        Parameters
        ----------
        level
            The mass to hold.
        x
            Values of the covariates.

        Returns
        -------
        ndarray or DataArray
            (lower, upper) pairs, of shape `(*x.shape, intervals, 2)`, padded with NaN.
        """
        check_level(level)

        def formula(_: Floats, x: Floats) -> Floats:
            regions, (first, last) = self._regions(level, x), self._window(x)
            unseen = (
                np.isfinite(first) | np.isnan(last) | (regions[..., 1] > last[..., None]).any(-1)
            )
            return np.where(unseen[..., None, None], np.nan, regions)

        return self._evaluate(formula, 0.0, x, extra_dims=("interval", "bound"), in_blocks=False)

    def draws(self, count: int = 200, rng: Any = None) -> Draws:
        """Draws of the whole fit: from its posterior if it has one, and else by the bootstrap.

        Parameters
        ----------
        count
            How many to draw.
        rng
            A seed or a Generator.

        Returns
        -------
        Draws
            A sequence of fits. Its own `sf`, `quantile` and so on answer for all of them at once.
        """
        if not isinstance(count, int | np.integer) or count < 1:
            raise ValueError(f"The number of draws must be a whole number from 1, not {count!r}.")
        refuse_above(MAX_BOOTSTRAP_REPLICATES, count, "draws", "Use fewer.")
        return Draws(self, self._ensemble(count, np.random.default_rng(rng)))

    def interval(
        self,
        quantity: Summary,
        y: Any = None,
        x: Any = None,
        level: float = 0.95,
        *,
        given: Any = None,
        cause: Any = None,
        simultaneous: bool = False,
        replicates: int = 200,
        seed: int = 0,
    ) -> tuple[Any, Any]:
        """A band for any answer of the fit. `band_kind` says how it is made.

        Parameters
        ----------
        quantity
            "pdf", "cdf", "sf", "hazard", "incidence", "quantile", "mean" or "rmst".
        y
            The first argument of that method: times, or levels. The mean has none.
        x
            Values of the covariates.
        given
            A time that is known to have been passed. The answer is then for Y > given.
        cause
            The cause, for "incidence".
        simultaneous
            Whether the band must hold at all the values of y at once, for each x.
        level
            The share of samples in which the band should hold the truth.
        replicates, seed
            The number of refits if the band is by the bootstrap, and the seed of any draws.

        Returns
        -------
        lower, upper
            The upper end of a quantile is infinite if it may lie past the horizon.
        """
        if quantity not in SUMMARIES:
            raise ValueError(f"No band for {quantity!r}. Choose from {SUMMARIES}.")
        if quantity == "mean":
            y, x = 0.0, y if x is None and self.schema.covariates else x
        elif y is None:
            raise ValueError(f"A band for {quantity!r} needs the values at which to make it.")
        number, pointwise = self.schema.cause_number(cause), given is None and not simultaneous
        curve: Any = "cdf" if quantity == "incidence" and not self.schema.causes else quantity
        if curve in QUANTITIES and pointwise:
            return self.intervals([curve], y, x, level, replicates=replicates, seed=seed)[curve]
        check_level(level)
        check_quantile_levels(y if quantity == "quantile" else 0)
        analytic = quantity == "incidence" and pointwise and self.band_kind("cdf") == "analytic"
        ensemble = None if analytic else self._band_ensemble(replicates, seed)
        question = Question(self, quantity, number)

        def formula(at: Floats, x: Floats, given: Floats | None = None) -> Floats:
            if ensemble is None:
                ends = self._incidence_band(at, x, number, level)
            else:
                band = simultaneous_band if simultaneous else percentile_band
                ends = self._by_draws(question, ensemble, band, level, at, x, given)
            return holding(self._identified(question, at, x, given), ends)

        ends = self._evaluate(formula, y, x, given, extra_dims=("bound",), in_blocks=False)
        return ends[..., 0][()], ends[..., 1][()]

    def intervals(
        self,
        quantities: Sequence[Quantity],
        y: Any,
        x: Any = None,
        level: float = 0.95,
        *,
        replicates: int = 200,
        seed: int = 0,
    ) -> dict[Quantity, tuple[Any, Any]]:
        """Pointwise bands for several curves, which share one set of bootstrap refits.

        Parameters
        ----------
        quantities
            Any of "pdf", "cdf", "sf" and "hazard".
        y
            Values of the response.
        x
            Values of the covariates.
        level
            The share of samples in which the band should hold the truth.
        replicates, seed
            The number of refits if the band is by the bootstrap, and the seed of any draws.

        Returns
        -------
        dict
            (lower, upper) by quantity.
        """
        check_level(level)
        if unknown := [name for name in quantities if name not in QUANTITIES]:
            raise ValueError(f"No band for {unknown[0]!r}. Choose from {QUANTITIES}.")
        resampled = [name for name in quantities if self.band_kind(name) == "bootstrap"]
        if resampled:
            parts = [y, *split_query(self.schema.covariates, x)]
            refuse_oversized_bootstrap(replicates, len(resampled) * _broadcast_size(parts))

        def formula(y: Floats, x: Floats) -> Floats:
            bands = self._bands(quantities, y, x, level, replicates, seed)
            first, last = self._window(x)
            for name in quantities if np.isfinite(first).any() or not np.isinf(last).all() else ():
                bands[name][Question(self, name).unobserved(y, y, x, None, first, last)] = np.nan
            return np.stack([bands[name] for name in quantities], axis=2)

        ends = self._evaluate(
            formula, y, x, extra_dims=("quantity", "bound"), in_blocks=not resampled
        )
        return {
            name: (ends[..., j, 0][()], ends[..., j, 1][()]) for j, name in enumerate(quantities)
        }

    def band_kind(self, quantity: Quantity) -> str:
        """How `interval` makes the band of a curve.

        Parameters
        ----------
        quantity
            "pdf", "cdf", "sf" or "hazard".

        Returns
        -------
        str
            "bootstrap", "analytic" or "credible".
        """
        return "bootstrap"

    @property
    def has_posterior(self) -> bool:
        """Whether `draws` come from a posterior or a sampling law, with no refit."""
        return type(self)._ensemble is not FittedDistribution._ensemble

    @property
    def interactions(self) -> list[tuple[str, ...]]:
        """The names of the covariates in each interaction that the method found or was given."""
        return []

    def facts(self) -> dict[str, float | str]:
        """What the method chose from the data, such as its dimensions or bandwidths.

        Returns
        -------
        dict
        """
        return {}

    def __repr__(self) -> str:
        facts = self.facts() | ({"horizon": self.horizon} if np.isfinite(self.horizon) else {})
        listed = [f"{k}={v!r}" if isinstance(v, str) else f"{k}={v:.4g}" for k, v in facts.items()]
        method = type(self if self.estimator is None else self.estimator).__name__
        rows = vars(self).get("data") or f"{self.schema.n:,} rows"
        return f"<{method} fitted to {rows}{': ' if listed else ''}{', '.join(listed)}>"

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        """The (k, m, 2) ends of a band whose `band_kind` is not "bootstrap"."""
        raise NotImplementedError(f"{type(self).__name__} has no formula for a {quantity} band.")

    def _incidence_band(self, y: Floats, x: Floats, cause: int, level: float) -> Floats:
        """The same for one of several causes, at any y."""
        raise NotImplementedError

    def _hazard_covariance(self, y: Floats, x: Floats) -> Floats:
        """The (k, m, m) covariance of the cumulative hazard, which a competing cause needs."""
        raise NotImplementedError

    def _refit(self, resample: Sample) -> FittedDistribution:
        """One bootstrap fit. Override it to keep tuning that ties in a resample would upset."""
        if self.estimator is None:
            raise ValueError("This fit has no estimator to refit, so it has no bootstrap band.")
        return self.estimator.fit(resample)

    def _ensemble(self, count: int, rng: np.random.Generator) -> Ensemble:
        """Draws of the fit. A fit with a posterior overrides this."""
        return Fits([self._refit(resample) for resample in resamples(self.data, count, rng)])

    def _window(self, x: Floats) -> tuple[Floats, Floats]:
        """Columns of the times between which rows like x were observed; infinite if as overall.

        The second is NaN for a row of which the fit can say nothing.
        """
        first, last = self.follow_up.at(x)
        return first, np.where(self._answers(x), last, np.nan)

    def _answers(self, x: Floats) -> Any:
        """A column of flags for the rows within reach at which the method can be trusted."""
        return True

    def _evaluate(
        self, formula: Callable[..., Floats], values: Any, x: Any, given: Any = None, **options: Any
    ) -> Any:
        count = len(self.schema.covariates)

        def on_rows(values: Floats, design: Floats) -> Floats:
            times = () if given is None else (design[:, count:],)
            return formula(values, self._rows(design[:, :count]), *times)

        return evaluate(
            on_rows,
            self.schema.covariates,
            values,
            x,
            given=given,
            unit=self.schema.y_unit,
            block=self._block,
            **options,
        )

    def _answer(
        self, summary: Summary, at: Any, x: Any, given: Any = None, cause: Any = None
    ) -> Any:
        question = Question(self, summary, self.schema.cause_number(cause))
        return self._evaluate(lambda *rows: self._identified(question, *rows), at, x, given)

    def _identified(
        self, question: Question, at: Floats, x: Floats, given: Floats | None = None
    ) -> Floats:
        """The estimate, with NaN wherever the data cannot know it."""
        values, (first, last) = question.estimate(at, x, given), self._window(x)
        if np.isinf(first).all() and np.isinf(last).all():
            return values
        return np.where(question.unobserved(at, values, x, given, first, last), np.nan, values)

    def _band_ensemble(self, replicates: int, seed: int) -> Ensemble:
        if not self.has_posterior:
            refuse_oversized_bootstrap(replicates, values=1)
        count = POSTERIOR_DRAWS if self.has_posterior else replicates
        return self._ensemble(count, np.random.default_rng(seed))

    def _by_draws(
        self,
        question: Question,
        ensemble: Ensemble,
        band: Callable[[Floats, float], Floats],
        level: float,
        at: Floats,
        x: Floats,
        given: Floats | None = None,
    ) -> Floats:
        def by_row(at: Floats, x: Floats) -> Floats:
            ends, size = [], max(_DRAWN_VALUES_AT_ONCE // (len(ensemble) * at.shape[1]), 1)
            for rows in blocks(len(x), size):
                passed = None if given is None else given[rows]
                ends.append(band(question.draws(ensemble, at[rows], x[rows], passed), level))
            return np.concatenate(ends)

        # The band of a quantile may be infinite, and so cannot be interpolated.
        if given is not None or question.summary == "quantile":
            ends = by_row(at, x)
        else:
            ends = shared_band(by_row, question.estimate, at, x)
        return ends.clip(*possible_range(question.summary))

    def _bands(
        self,
        quantities: Sequence[Quantity],
        y: Floats,
        x: Floats,
        level: float,
        replicates: int,
        seed: int,
    ) -> dict[Quantity, Floats]:
        """The (k, m, 2) pointwise bands, at any y."""
        resampled = [name for name in quantities if self.band_kind(name) == "bootstrap"]
        bands = self._bootstrap(resampled, y, x, level, replicates, seed) if resampled else {}
        for name in (name for name in quantities if name not in bands):
            ends = np.moveaxis(self._band(name, self._clip(y), x, level), -1, 0)
            bands[name] = np.moveaxis(self._rule_outside(name, ends, y, x), 0, -1)
        return bands

    def _bootstrap(
        self,
        quantities: Sequence[Quantity],
        y: Floats,
        x: Floats,
        level: float,
        replicates: int,
        seed: int,
    ) -> dict[Quantity, Floats]:
        # One refit at a time, since a refit may be as large as the sample.
        refits = map(self._refit, resamples(self.data, replicates, np.random.default_rng(seed)))
        values = [[fit._value(name, y, fit._rows(x)) for name in quantities] for fit in refits]
        bands = percentile_band(np.array(values), level)
        for name, band in zip(quantities, bands, strict=True):
            band[np.isnan(self._value(name, y, x))] = np.nan
        return dict(zip(quantities, bands, strict=True))


class Draws(Questions):
    """Draws of a fit. Each answer has the draws on a new first axis, and `draws[i]` is one fit.

    Attributes
    ----------
    kind
        "posterior" or "bootstrap".
    """

    def __init__(self, fit: FittedDistribution, ensemble: Ensemble) -> None:
        self.fit, self._ensemble = fit, ensemble
        self.kind = "posterior" if fit.has_posterior else "bootstrap"

    def __len__(self) -> int:
        return len(self._ensemble)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Draws(self.fit, self._ensemble.take(index))
        first = range(len(self))[index]
        return _Draw(self.fit, self._ensemble.take(slice(first, first + 1)))

    def __iter__(self) -> Iterator[FittedDistribution]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<{len(self):,} {self.kind} draws of {self.fit!r}>"

    def _answer(
        self, summary: Summary, at: Any, x: Any, given: Any = None, cause: Any = None
    ) -> Any:
        fit = self.fit
        question = Question(fit, summary, fit.schema.cause_number(cause))

        def formula(at: Floats, x: Floats, given: Floats | None = None) -> Floats:
            unknown = np.isnan(fit._identified(question, at, x, given))
            values = np.where(unknown, np.nan, question.draws(self._ensemble, at, x, given))
            return np.moveaxis(values, 0, -1)

        values = fit._evaluate(formula, at, x, given, extra_dims=("draw",))
        return (
            values.transpose("draw", ...) if hasattr(values, "dims") else np.moveaxis(values, -1, 0)
        )


class _Draw(FittedDistribution):
    """One draw as a fit of its own."""

    _takes_gaps = True

    def __init__(self, fit: FittedDistribution, one: Ensemble) -> None:
        self.schema, self.start, self.horizon = fit.schema, fit.start, fit.horizon
        self.estimator, self.follow_up, self._fit, self._one = None, fit.follow_up, fit, one
        self.grid = fit.grid

    def __repr__(self) -> str:
        return f"<a draw of {self._fit!r}>"

    @cached_property
    def data(self) -> Sample:
        return self._fit.data

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(self._one.pdf(y, self._fit._rows(x))[0])

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(self._one.sf(y, self._fit._rows(x))[0])

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._sf(y, x)

    def _incidence(self, y: Floats, x: Floats, cause: int) -> Floats:
        return np.asarray(self._one.incidence(y, self._fit._rows(x), cause)[0])

    def _mass_below(self, x: Floats) -> Floats:
        return self._fit._mass_below(self._fit._rows(x))

    def _knots(self, x: Floats) -> Floats:
        return self._fit._knots(self._fit._rows(x))

    def _mean(self, x: Floats) -> Floats:
        return area_under_survival(self, x)


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, such as 0.95, not {level}.")


def _broadcast_size(parts: Sequence[Any]) -> int:
    labelled = {dim: size for part in parts for dim, size in getattr(part, "sizes", {}).items()}
    shape = labelled.values() or np.broadcast_shapes(*map(np.shape, parts))
    return int(np.prod(list(shape), dtype=float))
