"""What the kernel estimators return."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.distribution import Curves, Quantity, TabulatedDistribution
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.numerics.blocks import blocks
from cdcompare.protocol import Estimator
from cdcompare_baselines.grid import is_dear, refined_grid
from cdcompare_baselines.ratio import Ratio

# At the best bandwidth for estimation the bias is as large as the noise, and bands would miss.
_UNDERSMOOTHING = 0.6
# Where a sample has no rows it might have had three, and no resample shows that.
_UNSEEN_ROWS = 3
_FEW_ROWS = 128
# How far outside the range of a covariate a fit answers, as a share of that range.
_REACH = 0.1


class KernelFit(TabulatedDistribution):
    """A kernel estimate. `chosen` says which of its bandwidths came from the data."""

    def __init__(self, ratio: Ratio, estimator: Estimator | None, chosen: Bools) -> None:
        support = ratio.support
        super().__init__(ratio.rows.sample, estimator, start=support.start, horizon=support.horizon)
        self._ratio, self._chosen = ratio, chosen
        self._rows_at_once = ratio.rows_at_once

    @property
    def bandwidths(self) -> tuple[float, ...]:
        """One bandwidth for each covariate, and lastly that of the response."""
        return tuple(self._ratio.bandwidths.tolist())

    def facts(self) -> dict[str, float | str]:
        names = [covariate.name for covariate in self.schema.covariates]
        keys = ["bandwidth_x"] if len(names) == 1 else [f"bandwidth_x_{name}" for name in names]
        facts: dict[str, float | str] = dict(
            zip([*keys, "bandwidth_y"], self.bandwidths, strict=True)
        )
        return facts | {"effective_sample_size": self._effective_sample_size}

    def band_kind(self, quantity: Quantity) -> str:
        analytic = self._ratio.method.form == "eta2" and quantity == self._target
        return "analytic" if analytic else "bootstrap"

    def standard_error(self, y: Any, x: Any = None) -> Any:
        """The martingale standard error of η₂'s target, the hazard or the density."""
        if self._ratio.method.form != "eta2":
            raise ValueError("Only Eta2 has a martingale standard error. Use interval instead.")

        def formula(y: Floats, x: Floats) -> Floats:
            unknown = np.isnan(self._value(self._target, y, x))
            return np.where(unknown, np.nan, self._standard_error(y, x) * (y >= self.start))

        return self._evaluate(formula, y, x)

    @property
    def _target(self) -> Quantity:
        return "hazard" if self._ratio.method.hazard else "pdf"

    @cached_property
    def _effective_sample_size(self) -> float:
        """The median over evenly spaced rows, in the order of their covariates."""
        design = self.data.design
        design = design[np.lexsort(design.T)] if design.shape[1] > 1 else np.sort(design, axis=0)
        typical = design[(np.arange(0.5, 15) * (len(design) / 15)).astype(int)]
        return float(np.median(self._by_rows(self._ratio.effective_sample_sizes, typical)))

    def _answers(self, x: Floats) -> Any:
        """A local average carries no trend past the data, so it stops closer to them."""
        if not self._ratio.method.corrected:
            return True
        low, high = np.array([(c.low, c.high) for c in self.schema.covariates]).reshape(-1, 2).T
        return (np.abs(x - np.clip(x, low, high)) <= _REACH * (high - low)).all(axis=1)[:, None]

    def _curves(self, x: Floats) -> Curves:
        return Curves(self._ratio.support.knots, *self._ratio.distributions(x))

    @cached_property
    def _refined(self) -> tuple[Floats, Curves] | None:
        return refined_grid(self._ratio, insist=bool(self._chosen.all()))

    @cached_property
    def _table(self) -> tuple[Floats, Curves]:
        return self._refined or super()._table

    def _tabulates(self, x: Floats) -> bool:
        if x.shape[1] != 1 or self._ratio.rows.categorical[0]:
            return len(self.schema.covariates) <= 1
        # For a few rows, a large table would not pay, nor any for a refit, which is asked once.
        direct = len(x) <= _FEW_ROWS and (self.estimator is None or is_dear(self._ratio))
        return not direct and self._refined is not None

    def _refit(self, resample: Sample) -> KernelFit:
        ratio = self._ratio
        powers = self._chosen * (1 + np.append(ratio.rows.categorical, False))
        bandwidths = ratio.bandwidths * _UNDERSMOOTHING**powers
        if self._chosen[-1]:
            bandwidths[-1] = max(bandwidths[-1], self.schema.step)
        return KernelFit(Ratio(ratio.rows.with_sample(resample), bandwidths), None, self._chosen)

    def _bootstrap(
        self, quantities: Sequence[Quantity], y: Floats, x: Floats, *settings: Any
    ) -> dict[Quantity, Floats]:
        bands = super()._bootstrap(quantities, y, x, *settings)
        return {name: self._widened(name, band, y, x) for name, band in bands.items()}

    @cached_property
    def _undersmoothed(self) -> KernelFit:
        return self._refit(self.data)

    def _band(self, quantity: Quantity, y: Floats, x: Floats, level: float) -> Floats:
        centre = self._undersmoothed._value(quantity, y, x)
        spread = NormalDist().inv_cdf((1 + level) / 2) * self._undersmoothed._standard_error(y, x)
        # On the square-root scale, a smoothed count has a variance that is free of its mean.
        root = np.sqrt(np.nan_to_num(centre))
        half = spread / np.maximum(2 * root, np.sqrt(spread) + 1e-150)
        band = np.stack([np.maximum(root - half, 0), root + half], axis=-1) ** 2
        return self._widened(quantity, band, y, x)

    def _widened(self, quantity: Quantity, band: Floats, y: Floats, x: Floats) -> Floats:
        """The band, made to hold the estimate and, in quadrature, a few rows more or fewer."""
        ratio, estimate = self._ratio, self._value(quantity, y, x)
        inside = (y > self.start) & (y <= self.horizon)
        margin = inside * _UNSEEN_ROWS / self._by_rows(ratio.effective_sample_sizes, x)[:, None]
        if quantity in ("pdf", "hazard"):
            scale = ratio.rows.scales[-1]
            width = ratio.bandwidths[-1] * scale.widening(scale.forward(self._clip(y)))
            if quantity == "hazard":
                margin /= np.maximum(self._sf(self._clip(y), x), 1e-12)
            margin *= ratio.method.kernel.roughness / width
        below = np.hypot(np.maximum(estimate - band[..., 0], 0), margin)
        above = np.hypot(np.maximum(band[..., 1] - estimate, 0), margin)
        most = 1 if quantity in ("cdf", "sf") else np.inf
        return np.stack([np.maximum(estimate - below, 0), np.minimum(estimate + above, most)], -1)

    def _by_rows(self, formula: Callable[[Floats], Floats], x: Floats) -> Floats:
        return np.concatenate([formula(x[block]) for block in blocks(len(x), self._rows_at_once)])

    def _standard_error(self, y: Floats, x: Floats) -> Floats:
        errors = np.empty(y.shape)
        for block in blocks(len(x), self._rows_at_once):
            table = self._ratio.standard_errors(x[block])
            knots = self._ratio.support.knots[: table.shape[1]]
            errors[block] = [np.interp(v, knots, e) for v, e in zip(y[block], table, strict=True)]
        return errors
