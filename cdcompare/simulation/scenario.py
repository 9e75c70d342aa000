"""A way to draw samples, with the exact truth that estimates are measured against."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, stats

from cdcompare.data.responses import CELL_STARTS
from cdcompare.data.sample import Sample
from cdcompare.evaluation.user_fits import accepts
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.plumbing.spelling import suggest
from cdcompare.simulation.coarsening import Rounding, are_visits, is_timetable
from cdcompare.simulation.dependence import correlated
from cdcompare.simulation.laws import FirstEvent, TrueLaw, ask, covariate_quantiles, given
from cdcompare.simulation.sampling import CENSORED, EVENT, draw_columns, has_ended

_UNIFORM, _EXPONENTIAL = stats.uniform(), stats.expon()
_QUADRATURE_POINTS = 1 << 14
_ENTRY_POINTS = 64
_LOG_SCALE_REACH = 50.0


@dataclass(frozen=True, eq=False, repr=False)
class Scenario:
    """The law of the covariates and of the response given them, and how it is observed.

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
        For several covariates, a mapping from names to those.
    correlation
        Between the normal scores of several covariates: one number for every pair, or a matrix.
    censoring
        The distribution of the censoring time, or a function from x to it.
    censoring_rate
        The share of rows to censor, for any cause. The censoring times, exponential by default, are
        scaled to reach it.
    follow_up
        The time at which every remaining row is censored.
    cured
        The share that never has the event, or a function from x to it.
    point_masses
        For each value that has a chance of its own, that chance or a function from x to it.
    competing
        By name, the law of the time to each other cause, given as `law` is. The times are
        independent given x, and the first is seen. The cause of `law` is called "event".
    entry
        The distribution of the time of delayed entry, or a function from x to it. A row that ends
        sooner is never seen. A negative time counts as 0, and censoring times count from entry.
    step
        Times are recorded as multiples of this.
    rounding
        Whether they are rounded "up", "down" or to the "nearest" multiple.
    declared
        Whether the sample says that it is rounded. If so, the truth is the law of the continuous
        time. If not, it is the law of the recorded value.
    visits
        For interval censoring, a list of the times at which rows are seen, or the distribution of
        the gap between visits. A row is also seen as it is censored, and the last listed visit ends
        follow-up.
    detection_limit
        For left censoring, the value below which a response is known only to be below it.
    selection
        A function of the observed `(y, event, x)` that gives each row's chance of being sampled.
        Its inverse is the row's weight. The truth and `censoring_rate` are the population's.
    cluster_size, cluster_correlation
        How many rows share a cluster, and the correlation of their responses' normal scores given
        x. Each row keeps its law.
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
    correlation: Any = None
    censoring: Any = None
    censoring_rate: float | None = None
    follow_up: float = np.inf
    cured: Any = 0.0
    point_masses: Mapping[float, Any] | None = None
    competing: Mapping[str, Any] | None = None
    entry: Any = None
    step: float = 0.0
    rounding: str = "nearest"
    declared: bool = False
    visits: Any = None
    detection_limit: float | None = None
    selection: Callable[[Floats, Bools, Any], Any] | None = None
    cluster_size: int = 1
    cluster_correlation: float = 0.5
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ValueError("A scenario needs a name first: Scenario('mine', law).")
        if fault := next((fault for fault, found in self._faults().items() if found), None):
            raise ValueError(fault)
        # Finding the rate also solves for the scale, so an unreachable rate is refused here.
        if np.isnan(self.expected_censoring):
            raise ValueError(
                f"The scenario {self.name!r} gives NaN. Check that the parameters of its "
                "distributions are valid at every x."
            )
        cured = math.prod(law.cured for law in self.response(self.population()[0]).causes)
        if np.any(cured) and np.isinf([self.last_time, self.censoring_scale]).all():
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

    @property
    def causes(self) -> tuple[str, ...]:
        """The name of each cause, the event's first. It is empty unless causes compete."""
        return (EVENT, *self.competing) if self.competing else ()

    def pdf(self, y: Any, x: Any = None) -> Any:
        """The true density of the first event, without any point mass."""
        return self.response(x).pdf(self.rounder.middle(y) if self.on_grid else y)

    def sf(self, y: Any, x: Any = None) -> Any:
        """The true chance of no event by y. It steps if the truth is that of rounded values."""
        return self.response(x).sf(self.rounder.last_time(y) if self.on_grid else y)

    def hazard(self, y: Any, x: Any = None) -> Any:
        """The true hazard of any event; NaN where no mass is left."""
        survival = self.response(x).sf(self.rounder.middle(y) if self.on_grid else y)
        return self.pdf(y, x) / np.where(survival > 0, survival, np.nan)

    def incidence(self, y: Any, x: Any = None, cause: str = EVENT) -> Any:
        """The true chance that the first event comes by y, and has this cause."""
        causes = self.causes or (EVENT,)
        if cause not in causes:
            raise ValueError(f"{self.name!r} has no cause {cause!r}. {suggest(cause, causes)}")
        time = self.rounder.last_time(y) if self.on_grid else y
        return self.response(x).incidence(time, causes.index(cause))

    def at_risk(self, y: Any, x: Any = None) -> Any:
        """The chance that a sampled row has entered by y, and has neither ended nor left."""
        followed: Any = 0.0
        entered: Any = 0.0
        law, points = self.response(x), 1 if self.entry is None else _ENTRY_POINTS
        for level in (np.arange(points) + 0.5) / points:
            entry = self.entry_times(x, np.array(level))[1]
            stays: Any = ((entry == 0) | (entry < y)) & (np.asarray(y) < self.last_time)
            if np.isfinite(self.censoring_scale):
                stays = stays * ask(self._censoring(x), "sf", (y - entry) / self.censoring_scale)
            followed, entered = followed + stays, entered + self._entering(law, entry)
        return law.sf(y) * followed / entered

    def sample(self, n: int, rng: Any = None) -> Sample:
        """Draw n rows. `rng` is a seed or a Generator."""
        return Sample(**self.columns(n, rng))

    def columns(self, n: int, rng: Any = None) -> dict[str, Any]:
        """The same rows as plain arrays, in a dict of the arguments of `Sample`."""
        return draw_columns(self, n, np.random.default_rng(rng))

    def draw(self, n: int, rng: Any = None) -> tuple[Any, Floats, Bools]:
        """Of those, the covariates, the observed times (an interval's end) and the event flags."""
        columns = self.columns(n, rng)
        event = has_ended(columns)
        y = columns["y"] if "y" in columns else np.where(event, columns["right"], columns["left"])
        return columns["x"], y, event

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

    @property
    def rounder(self) -> Rounding:
        return Rounding(self.step, self.rounding)

    @property
    def on_grid(self) -> bool:
        """Whether the truth is the law of a rounded value."""
        return bool(self.step) and not self.declared

    @property
    def last_time(self) -> float:
        """When all follow-up has ended."""
        listed = is_timetable(self.visits) and len(self.visits)
        return float(min(self.follow_up, max(self.visits) if listed else np.inf))

    def response(self, x: Any) -> FirstEvent:
        masses = {value: given(share, x) for value, share in (self.point_masses or {}).items()}
        others = [TrueLaw(given(law, x)) for law in (self.competing or {}).values()]
        return FirstEvent([TrueLaw(given(self.law, x), given(self.cured, x), masses), *others])

    def entry_times(self, x: Any, levels: Floats) -> tuple[Any, Any]:
        """At these quantile levels: the entry as it is recorded, and the time that it means."""
        if self.entry is None:
            return 0.0, 0.0
        entry = np.maximum(ask(given(self.entry, x), "ppf", levels), 0)
        if not self.on_grid:
            return entry, entry
        recorded = self.rounder.record(entry)
        return recorded, np.where(recorded > 0, self._after_events(entry), 0.0)

    def limits(self, x: Any, levels: Floats, entry: Any) -> Callable[[float], Any]:
        """When the rows' follow-up ends, as a function of the factor on their censoring times."""
        times = ask(self._censoring(x), "ppf", levels)
        if self.censoring_rate is not None and (times <= 0).any():
            raise ValueError("To be scaled to a rate, censoring times must be positive.")
        return lambda scale: self._after_events(np.minimum(entry + scale * times, self.last_time))

    def covariates_at(self, levels: Floats) -> Any:
        """The covariates at (p, k) independent quantile levels, in the form that `law` takes."""
        laws = zip(self.covariates.items(), correlated(levels, self.correlation), strict=True)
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

    def _censoring(self, x: Any) -> Any:
        return _EXPONENTIAL if self.censoring is None else given(self.censoring, x)

    def _after_events(self, time: Any) -> Any:
        """At one recorded value, events come before censorings and entries, as in Kaplan–Meier."""
        return self.rounder.last_time(self.rounder.record(time)) if self.on_grid else time

    def _entering(self, law: FirstEvent, entry: Any) -> Any:
        """The chance that a row with this time of entry is seen at all."""
        return np.where(entry > 0, law.sf(entry) * (entry < self.last_time), 1.0)

    def _censored_share(self) -> Callable[[float], Any]:
        """The censored share, as a function of the factor on the censoring times."""
        x, levels = self.population()
        law, entry = self.response(x), self.entry_times(x, levels[1])[1]
        entering, limits = self._entering(law, entry), self.limits(x, levels[0], entry)
        if not entering.any():
            raise ValueError(f"No row of {self.name!r} lasts until its entry. Make entry earlier.")
        return lambda scale: np.mean(law.sf(limits(scale)) * (entering > 0)) / entering.mean()

    def _faults(self) -> dict[str, Any]:
        """Each message, and whether it applies."""
        bracketed = self.visits is not None or self.detection_limit is not None
        names = list(self.competing) if isinstance(self.competing, Mapping) else [EVENT]
        ranges = {"x_range": self.x_range, "y_range": self.y_range}
        return {
            f"{role} must be two finite numbers (low, high), not {ends}.": ends is not None
            and not (len(ends) == 2 and -np.inf < ends[0] < ends[1] < np.inf)
            for role, ends in ranges.items()
        } | {
            f"step must be 0 or a positive number, not {self.step}.": not 0 <= self.step < np.inf,
            f"rounding must be 'up', 'down' or 'nearest', not {self.rounding!r}.": self.rounding
            not in CELL_STARTS,
            "rounding and declared need a step. Give step=….": not self.step
            and (self.declared or self.rounding != "nearest"),
            "Times that are known only to an interval are not rounded. Leave out step.": bracketed
            and self.step,
            "visits must list times, or be the distribution of a positive gap.": not (
                self.visits is None or are_visits(self.visits)
            ),
            "With visits=[], a row is seen only as it is censored. Give censoring too.": (
                is_timetable(self.visits) and not len(self.visits) and self.follow_up == np.inf
            )
            and not (self.censoring is not None or self.censoring_rate),
            "point_masses must map each value to its chance, such as {0: 0.3}.": not isinstance(
                self.point_masses, Mapping | None
            ),
            "competing must map names other than 'event' and 'censored' to laws.": self.competing
            is not None
            and {EVENT, CENSORED} & set(names),
            "selection must be a function of (y, event, x).": self.selection is not None
            and not (callable(self.selection) and accepts(self.selection, 3)),
            "cluster_size must be a whole number of at least 1.": not (
                isinstance(self.cluster_size, int | np.integer) and self.cluster_size >= 1
            ),
            "cluster_correlation must be from 0 to below 1.": not 0 <= self.cluster_correlation < 1,
        }
