"""A way to draw samples, with the exact truth that estimates are measured against."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, stats

from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.simulation.laws import TrueLaw, ask, covariate_quantiles, given

_UNIFORM, _EXPONENTIAL = stats.uniform(), stats.expon()
_QUADRATURE_POINTS = 1 << 14
_LOG_SCALE_REACH = 50.0


@dataclass(frozen=True, eq=False, repr=False)
class Scenario:
    """The law of the covariates, of the response given them, and of the censoring.

    Parameters
    ----------
    name
        Labels the results and, with the study's seed, seeds the samples.
    law
        A function from x to a scipy.stats distribution, or to a list of (weight, distribution)
        pairs. x is an array, or a dict of arrays if there are several covariates. For no covariate,
        give the distribution or the list itself.
    covariate
        The distribution of x, uniform on [0, 1] by default, or a list of equally likely categories.
        For several independent covariates, a mapping from names to those.
    censoring
        The distribution of the censoring time, or a function from x to it.
    censoring_rate
        The share of rows to censor, for any cause. The censoring times, exponential by default, are
        scaled to reach it.
    follow_up
        The time at which every remaining row is censored.
    cured
        The share that never has the event, or a function from x to it.
    step
        Observed times are rounded to multiples of this. The truth is not.
    x_range
        Where errors are integrated, for a lone continuous covariate. By default its support, with
        an unbounded side cut at the 2.5% or 97.5% point.
    y_range
        The same for y. By default the central 99% of the events before `follow_up`.
    """

    name: str
    law: Any
    _: KW_ONLY
    covariate: Any = None
    censoring: Any = None
    censoring_rate: float | None = None
    follow_up: float = np.inf
    cured: Any = 0.0
    step: float = 0.0
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ValueError("A scenario needs a name first: Scenario('mine', law).")
        for role, ends in {"x_range": self.x_range, "y_range": self.y_range}.items():
            if ends is not None and not (len(ends) == 2 and -np.inf < ends[0] < ends[1] < np.inf):
                raise ValueError(f"{role} must be two finite numbers (low, high), not {ends}.")
        if not 0 <= self.step < np.inf:
            raise ValueError(f"step must be 0 or a positive number, not {self.step}.")
        # Finding the rate also solves for the scale, so an unreachable rate is refused here.
        if np.isnan(self.expected_censoring):
            raise ValueError(
                f"The scenario {self.name!r} gives NaN. Check that the parameters of its "
                "distributions are valid at every x."
            )
        if np.any(given(self.cured, self.population()[0])) and not self._follow_up_ends:
            raise ValueError(
                f"The cured rows of {self.name!r} would be followed for ever. "
                "Give follow_up or censoring."
            )

    @property
    def covariates(self) -> dict[str, Any]:
        """The law of each covariate, by name."""
        if isinstance(self.covariate, Mapping):
            return dict(self.covariate)
        if self.covariate is not None:
            return {"x": self.covariate}
        return {"x": _UNIFORM} if callable(self.law) and not hasattr(self.law, "ppf") else {}

    def pdf(self, y: Any, x: Any = None) -> Any:
        """The true density."""
        return self.response(x).pdf(y)

    def sf(self, y: Any, x: Any = None) -> Any:
        """The true survival function."""
        return self.response(x).sf(y)

    def hazard(self, y: Any, x: Any = None) -> Any:
        """The true hazard; NaN where no mass is left."""
        survival = self.sf(y, x)
        return self.pdf(y, x) / np.where(survival > 0, survival, np.nan)

    def at_risk(self, y: Any, x: Any = None) -> Any:
        """The chance that a row has neither had its event nor been censored by y."""
        followed: Any = np.asarray(y) < self.follow_up
        if np.isfinite(self.censoring_scale):
            followed = followed * ask(self._censoring(x), "sf", y / self.censoring_scale)
        return self.sf(y, x) * followed

    def sample(self, n: int, rng: Any = None) -> Sample:
        """Draw n rows. `rng` is a seed or a Generator."""
        return as_sample(*self.draw(n, rng))

    def draw(self, n: int, rng: Any = None) -> tuple[Any, Floats, Bools]:
        """The covariates, observed times and event flags of n rows, as plain arrays."""
        levels = np.random.default_rng(rng).random((3 + len(self.covariates), n))
        x = self.covariates_at(levels[3:])
        y = self.response(x).draw(levels[0], levels[1])
        limit: Any = self.follow_up
        if np.isfinite(self.censoring_scale):
            times = self.censoring_scale * ask(self._censoring(x), "ppf", levels[2])
            limit = np.minimum(limit, times)
        observed = np.minimum(y, limit)
        return x, np.round(observed / self.step) * self.step if self.step else observed, y <= limit

    def censored_at(self, rate: float) -> "Scenario":
        """This scenario with another censoring rate. Equal seeds give the same x and events."""
        return replace(self, censoring_rate=rate)

    @cached_property
    def censoring_scale(self) -> float:
        """The factor on the censoring times: their mean if exponential, and infinite if none."""
        rate = self.censoring_rate
        if rate is None:
            return np.inf if self.censoring is None else 1.0
        if not 0 <= rate < 1:
            raise ValueError(
                f"A censoring rate of {rate} is unreachable. "
                "Give a share from 0 to below 1, such as 0.4 for 40%."
            )
        share = self._censored_share()
        least, most = share(np.inf), share(np.exp(-_LOG_SCALE_REACH))
        if np.isnan(least + most) or abs(rate - least) < 1e-9:
            return np.inf
        if not least < rate < most:
            raise ValueError(
                f"A censoring rate of {100 * rate:g}% is unreachable in {self.name!r}. "
                f"Choose one between {least:.1%} and {most:.1%}."
            )
        reach = -_LOG_SCALE_REACH, _LOG_SCALE_REACH
        return float(np.exp(optimize.brentq(lambda log: share(np.exp(log)) - rate, *reach)))

    @cached_property
    def expected_censoring(self) -> float:
        """The chance that a row is censored."""
        return float(self._censored_share()(self.censoring_scale))

    def response(self, x: Any) -> TrueLaw:
        return TrueLaw(given(self.law, x), given(self.cured, x))

    def covariates_at(self, levels: Floats) -> Any:
        """The covariates at (p, k) quantile levels, in the form that `law` takes."""
        laws = zip(self.covariates.items(), levels, strict=True)
        columns = {name: covariate_quantiles(law, row) for (name, law), row in laws}
        return columns if len(columns) > 1 else next(iter(columns.values()), None)

    def population(self) -> tuple[Any, Floats]:
        """Evenly spread covariate rows, and two levels for each, to take expectations over."""
        points = stats.qmc.Sobol(2 + len(self.covariates), scramble=False)
        levels = points.random(_QUADRATURE_POINTS).T + 0.5 / _QUADRATURE_POINTS
        return self.covariates_at(levels[2:]), levels[:2]

    def __repr__(self) -> str:
        return (
            f"Scenario({self.name!r}, x={list(self.covariates)}, "
            f"{self.expected_censoring:.0%} censored)"
        )

    @property
    def _follow_up_ends(self) -> bool:
        return bool(np.isfinite([self.follow_up, self.censoring_scale]).any())

    def _censoring(self, x: Any) -> Any:
        return _EXPONENTIAL if self.censoring is None else given(self.censoring, x)

    def _censored_share(self) -> Any:
        """The censored share, as a function of the factor on the censoring times."""
        x, levels = self.population()
        response, times = self.response(x), ask(self._censoring(x), "ppf", levels[0])
        if self.censoring_rate is not None and (times <= 0).any():
            raise ValueError("To be scaled to a rate, censoring times must be positive.")
        return lambda scale: np.mean(response.sf(np.minimum(scale * times, self.follow_up)))


def as_sample(x: Any, y: Floats, event: Bools) -> Sample:
    """Drawn rows as an analyst would enter them: bounded at 0 unless a value is negative."""
    return Sample(x=x, y=y, event=event, lower=0.0 if y.min() >= 0 else -np.inf)
