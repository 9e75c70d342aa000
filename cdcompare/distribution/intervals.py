"""The bands of a fit: by a formula where it has one, and else from its draws."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.data.schema import split_query
from cdcompare.distribution.answers import Answers
from cdcompare.distribution.bootstrap import (
    holding,
    percentile_band,
    refuse_oversized_bootstrap,
    resamples,
    simultaneous_band,
)
from cdcompare.distribution.ensemble import Ensemble, Fits
from cdcompare.distribution.formulas import QUANTITIES, Formulas, Quantity
from cdcompare.distribution.questions import check_quantile_levels
from cdcompare.distribution.shared_bands import shared_band
from cdcompare.distribution.summaries import (
    SUMMARIES,
    Question,
    Summary,
    possible_range,
)
from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.blocks import blocks

# Posterior draws are cheap, and this many put a band's ends within 0.1 of a standard error.
POSTERIOR_DRAWS = 1000
_DRAWN_VALUES_AT_ONCE = 1 << 23


class Intervals(Answers):
    """An analytic band needs `band_kind` and `_band`; a posterior needs `_ensemble`."""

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
        return type(self)._ensemble is not Intervals._ensemble

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        """The (k, m, 2) ends of a band whose `band_kind` is not "bootstrap"."""
        raise NotImplementedError(f"{type(self).__name__} has no formula for a {quantity} band.")

    def _incidence_band(self, y: Floats, x: Floats, cause: int, level: float) -> Floats:
        """The same for one of several causes, at any y."""
        raise NotImplementedError

    def _hazard_covariance(self, y: Floats, x: Floats) -> Floats:
        """The (k, m, m) covariance of the cumulative hazard, which a competing cause needs."""
        raise NotImplementedError

    @abstractmethod
    def _refit(self, resample: Sample) -> Formulas: ...

    def _ensemble(self, count: int, rng: np.random.Generator) -> Ensemble:
        """Draws of the fit. A fit with a posterior overrides this."""
        return Fits([self._refit(resample) for resample in resamples(self.data, count, rng)])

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


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, such as 0.95, not {level}.")


def _broadcast_size(parts: Sequence[Any]) -> int:
    labelled = {dim: size for part in parts for dim, size in getattr(part, "sizes", {}).items()}
    shape = labelled.values() or np.broadcast_shapes(*map(np.shape, parts))
    return int(np.prod(list(shape), dtype=float))
