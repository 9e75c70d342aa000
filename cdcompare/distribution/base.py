"""The interface of a fitted conditional distribution, documented once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, Protocol, get_args

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.data.schema import split_query
from cdcompare.distribution.bootstrap import percentile_band, refuse_oversized_bootstrap
from cdcompare.distribution.broadcasting import Formula, evaluate
from cdcompare.distribution.regions import highest_density_intervals
from cdcompare.numerics.arrays import Floats

Quantity = Literal["pdf", "cdf", "sf", "hazard"]
QUANTITIES: tuple[Quantity, ...] = get_args(Quantity)

_NEGLIGIBLE_MASS = 1e-6


class Fitter(Protocol):
    """Whatever made a fit, and can make another from other rows."""

    def fit(self, sample: Sample, /) -> FittedDistribution: ...


class FittedDistribution(ABC):
    """The estimated law of Y given X = x.

    Arguments broadcast as in NumPy, and DataArrays keep their labels. `x` is left out if the sample
    had no covariate. With several, it is a table, a mapping, or an array of shape (..., p).

    The fit speaks for y in [`start`, `horizon`]. Mass outside is reported by `mass_below` and
    `mass_beyond`, and is never spread over the rest. What the data do not identify is NaN: any
    value outside that range while mass remains there, and any value at an x far from the data.

    A subclass gives `_pdf` and `_cdf`. These and the other underscored formulas take k encoded
    covariate rows, `x` of shape (k, p), and m values for each, `y` of shape (k, m). The values lie
    in [`start`, `horizon`] and are finite.
    """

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

    def pdf(self, y: Any, x: Any = None) -> Any:
        """The density π(x, y)."""
        return self._evaluate(partial(self._value, "pdf"), y, x)

    def cdf(self, y: Any, x: Any = None) -> Any:
        """P(Y ≤ y | x)."""
        return self._evaluate(partial(self._value, "cdf"), y, x)

    def sf(self, y: Any, x: Any = None) -> Any:
        """The survival function P(Y > y | x)."""
        return self._evaluate(partial(self._value, "sf"), y, x)

    def hazard(self, y: Any, x: Any = None) -> Any:
        """The density over the survival function; NaN where no mass is left."""
        return self._evaluate(partial(self._value, "hazard"), y, x)

    def quantile(self, q: Any, x: Any = None) -> Any:
        """The least y with cdf(y, x) ≥ q; NaN if that lies outside [`start`, `horizon`]."""
        if np.any((np.asarray(q) < 0) | (np.asarray(q) > 1)):
            raise ValueError("Quantile levels must lie between 0 and 1.")
        return self._evaluate(self._quantile, q, x)

    def mean(self, x: Any = None) -> Any:
        """E[Y | x]; NaN while mass lies outside [`start`, `horizon`]."""
        return self._evaluate(lambda _, rows: self._mean(rows), np.zeros(()), x)

    def mass_beyond(self, x: Any = None) -> Any:
        """P(Y > horizon | x)."""
        return self._evaluate(lambda _, rows: self._mass_beyond(rows), 0.0, x)

    def mass_below(self, x: Any = None) -> Any:
        """P(Y < start | x)."""
        return self._evaluate(lambda _, rows: self._mass_below(rows), 0.0, x)

    def sample(self, x: Any = None, *, size: int | tuple[int, ...] = (), rng: Any = None) -> Any:
        """Random draws, of shape `size` followed by the shape of x.

        A draw that falls outside [`start`, `horizon`] is NaN. `rng` is a seed or a Generator.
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

        Returns (lower, upper) pairs, of shape (*x.shape, intervals, 2), padded with NaN. The region
        is sought within [`start`, `horizon`], and is NaN if that holds less than `level`.
        """
        check_level(level)
        return evaluate(
            lambda _, rows: self._regions(level, rows),
            self.schema.covariates,
            0.0,
            x,
            extra_dims=("interval", "bound"),
            in_blocks=False,
        )

    def interval(
        self,
        quantity: Quantity,
        y: Any,
        x: Any = None,
        level: float = 0.95,
        *,
        replicates: int = 200,
        seed: int = 0,
    ) -> tuple[Any, Any]:
        """A pointwise band (lower, upper) for "pdf", "cdf", "sf" or "hazard".

        `band_kind` says how it is made. `replicates` and `seed` apply to the bootstrap.
        """
        return self.intervals([quantity], y, x, level, replicates=replicates, seed=seed)[quantity]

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
        """`interval` for several quantities, which share one set of bootstrap refits."""
        check_level(level)
        if unknown := [name for name in quantities if name not in QUANTITIES]:
            raise ValueError(f"No band for {unknown[0]!r}. Choose from {QUANTITIES}.")
        resampled = [name for name in quantities if self.band_kind(name) == "bootstrap"]
        if resampled:
            parts = [y, *split_query(self.schema.covariates, x)]
            refuse_oversized_bootstrap(replicates, len(resampled) * _broadcast_size(parts))

        def formula(y: Floats, x: Floats) -> Floats:
            bands = self._bootstrap(resampled, y, x, level, replicates, seed) if resampled else {}
            stacked = [
                bands[name] if name in bands else self._formula_band(name, y, x, level)
                for name in quantities
            ]
            return np.stack(stacked, axis=2)

        extra = ("quantity", "bound")
        ends = evaluate(formula, self.schema.covariates, y, x, extra, in_blocks=not resampled)
        return {
            name: (ends[..., j, 0][()], ends[..., j, 1][()]) for j, name in enumerate(quantities)
        }

    def band_kind(self, quantity: Quantity) -> str:
        """How `interval` makes this band: "bootstrap", "analytic" or "credible"."""
        return "bootstrap"

    def facts(self) -> dict[str, float | str]:
        """What the method chose from the data, such as its dimensions or bandwidths."""
        return {}

    def __repr__(self) -> str:
        facts = self.facts() | ({"horizon": self.horizon} if np.isfinite(self.horizon) else {})
        listed = [f"{k}={v!r}" if isinstance(v, str) else f"{k}={v:.4g}" for k, v in facts.items()]
        method = type(self if self.estimator is None else self.estimator).__name__
        return f"<{method} fitted to {self.data!r}{': ' if listed else ''}{', '.join(listed)}>"

    @abstractmethod
    def _pdf(self, y: Floats, x: Floats) -> Floats: ...

    @abstractmethod
    def _cdf(self, y: Floats, x: Floats) -> Floats: ...

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._cdf(y, x)

    def _hazard(self, y: Floats, x: Floats) -> Floats:
        survival = self._sf(y, x)
        return self._pdf(y, x) / np.where(survival > 0, survival, np.nan)

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        # Bisecting on an asinh scale reaches far into the tails, and keeps precision in the bulk.
        centre, scale = np.mean(self.schema.bulk), self.schema.span
        ends = np.clip(np.arcsinh((np.array([self.start, self.horizon]) - centre) / scale), -30, 30)
        low, high = np.full(q.shape, ends[0]), np.full(q.shape, ends[1])

        def response(position: Floats) -> Floats:
            y: Floats = centre + scale * np.sinh(position)
            return np.clip(y, self.start, self.horizon)

        for _ in range(55):
            middle = (low + high) / 2
            reached = self._cdf(response(middle), x) >= q
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        known = (q >= self._mass_below(x) - 1e-12) & (q <= 1 - self._mass_beyond(x) + 1e-12)
        return np.where(known, response(high), np.nan)

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        """The (k, m, 2) ends of a band whose `band_kind` is not "bootstrap"."""
        raise NotImplementedError(f"{type(self).__name__} has no formula for a {quantity} band.")

    def _refit(self, resample: Sample) -> FittedDistribution:
        """One bootstrap fit. Override it to keep tuning that ties in a resample would upset."""
        if self.estimator is None:
            raise ValueError("This fit has no estimator to refit, so it has no bootstrap band.")
        return self.estimator.fit(resample)

    def _knots(self, x: Floats) -> Floats:
        """For each row, increasing values of y between which the density is close to linear."""
        share = np.clip((1 - np.cos(np.linspace(0, np.pi, 513))) / 2, 1e-9, 1 - 1e-9)
        below = self._mass_below(x)
        return self._quantile(below + share * (1 - below - self._mass_beyond(x)), x)

    def _evaluate(self, formula: Formula, values: Any, x: Any) -> Any:
        return evaluate(formula, self.schema.covariates, values, x)

    def _mass_below(self, x: Floats) -> Floats:
        ends = np.full((len(x), 1), self.start)
        return self._cdf(ends, x) if np.isfinite(self.start) else np.zeros_like(ends)

    def _mass_beyond(self, x: Floats) -> Floats:
        ends = np.full((len(x), 1), self.horizon)
        return self._sf(ends, x) if np.isfinite(self.horizon) else np.zeros_like(ends)

    def _value(self, quantity: Quantity, y: Floats, x: Floats) -> Floats:
        """A quantity at any y: its formula within the identified range, and the rule outside."""
        formula: Formula = getattr(self, f"_{quantity}")
        return self._rule_outside(quantity, formula(self._clip(y), x), y, x)

    def _formula_band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        ends = np.moveaxis(self._band(quantity, self._clip(y), x, level), -1, 0)
        return np.moveaxis(self._rule_outside(quantity, ends, y, x), 0, -1)

    def _clip(self, y: Floats) -> Floats:
        far = 1e30 * np.abs(self.schema.bulk).max()
        return np.clip(y, max(self.start, -far), min(self.horizon, far))

    def _rule_outside(self, quantity: Quantity, values: Floats, y: Floats, x: Floats) -> Floats:
        if (early := y < self.start).any():
            known = np.where(
                self._mass_below(x) > _NEGLIGIBLE_MASS, np.nan, float(quantity == "sf")
            )
            values = np.where(early, known, values)
        if (late := y > self.horizon).any():
            limit = {"pdf": 0.0, "cdf": 1.0, "sf": 0.0, "hazard": np.nan}[quantity]
            known = np.where(self._mass_beyond(x) > _NEGLIGIBLE_MASS, np.nan, limit)
            values = np.where(late, known, values)
        return values

    def _bootstrap(
        self,
        quantities: Sequence[Quantity],
        y: Floats,
        x: Floats,
        level: float,
        replicates: int,
        seed: int,
    ) -> dict[Quantity, Floats]:
        def statistic(resample: Sample) -> Floats:
            refit = self._refit(resample)
            return np.stack([refit._value(name, y, x) for name in quantities])

        bands = percentile_band(statistic, self.data, level, replicates, seed)
        for name, band in zip(quantities, bands, strict=True):
            band[np.isnan(self._value(name, y, x))] = np.nan
        return dict(zip(quantities, bands, strict=True))

    def _cells(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Knots, the density just inside both ends of each cell, and each cell's mass."""
        knots = self._knots(x)
        inset = 1e-6 * np.diff(knots)
        left, right = self._pdf(knots[:, :-1] + inset, x), self._pdf(knots[:, 1:] - inset, x)
        return knots, left, right, np.diff(self._cdf(knots, x))

    def _mean(self, x: Floats) -> Floats:
        means = []
        for rows in np.array_split(x, len(x) // 256 + 1):
            knots, left, right, masses = self._cells(rows)
            tilt = (right - left) / np.maximum(right + left, 1e-300)
            centres = knots[:, :-1] + np.diff(knots) * (1 / 2 + tilt / 6)
            means.append((centres * masses).sum(axis=1, keepdims=True))
        outside = self._mass_below(x) + self._mass_beyond(x)
        return np.where(outside > _NEGLIGIBLE_MASS, np.nan, np.concatenate(means))

    def _regions(self, level: float, x: Floats) -> Floats:
        regions = [
            highest_density_intervals(knots, left, right, masses, level)
            for rows in np.array_split(x, len(x) // 256 + 1)
            for knots, left, right, masses in zip(*self._cells(rows), strict=True)
        ]
        padded = np.full((len(x), 1, max(1, *map(len, regions)), 2), np.nan)
        for row, region in zip(padded, regions, strict=True):
            row[0, : len(region)] = region
        return padded


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, such as 0.95, not {level}.")


def _broadcast_size(parts: Sequence[Any]) -> int:
    labelled = {dim: size for part in parts for dim, size in getattr(part, "sizes", {}).items()}
    shape = labelled.values() or np.broadcast_shapes(*map(np.shape, parts))
    return int(np.prod(list(shape), dtype=float))
