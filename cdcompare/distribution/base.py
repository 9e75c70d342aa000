"""The interface of a fitted conditional distribution, and of its draws."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from cdcompare.data.follow_up import FollowUp
from cdcompare.data.recording import Grid
from cdcompare.data.sample import Sample
from cdcompare.distribution.broadcasting import Formula
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.distribution.intervals import Intervals, check_level
from cdcompare.distribution.questions import Questions
from cdcompare.distribution.summaries import (
    Question,
    Summary,
    area_under_survival,
)
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.limits import MAX_BOOTSTRAP_REPLICATES, refuse_above


class Fitter(Protocol):
    """Whatever made a fit, and can make another from other rows."""

    def fit(self, sample: Sample, /) -> FittedDistribution: ...


class FittedDistribution(Intervals):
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

    def _refit(self, resample: Sample) -> FittedDistribution:
        """One bootstrap fit. Override it to keep tuning that ties in a resample would upset."""
        if self.estimator is None:
            raise ValueError("This fit has no estimator to refit, so it has no bootstrap band.")
        return self.estimator.fit(resample)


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
