"""The mixture of several models that predicts held-out rows best."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from cdcompare.data.recording import ROUND_OFF
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.regions import Cells
from cdcompare.distribution.summaries import area_under_survival
from cdcompare.evaluation.fitting import default_models, fit_models, require_sample
from cdcompare.evaluation.models import Models, resolve_models
from cdcompare.evaluation.ranking import rank
from cdcompare.evaluation.scoring.completion import Completed
from cdcompare.evaluation.scoring.cross_validation import cross_validate
from cdcompare.evaluation.scoring.forecast import Forecast
from cdcompare.evaluation.scoring.outcomes import Record
from cdcompare.evaluation.user_fits import with_unit_mass
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.spelling import suggest
from cdcompare.protocol import Estimator

# The optimiser leaves weights of about this size where it means zero.
_NEGLIGIBLE_WEIGHT = 1e-6


@dataclass(frozen=True)
class Stack:
    """The stacked mixture of Yao et al. (2018), as an estimator.

    Parameters
    ----------
    models
        As in `compare`.
    weights
        A weight for each label, such as `rank(scores)["weight"]`. By default, each fit finds them
        by cross-validation, with these `folds` and this `seed`.
    folds, seed
        As in `cross_validate`.
    """

    models: Models = None
    weights: Any = None
    _: KW_ONLY
    folds: Any = 10
    seed: int = 0

    def fit(self, sample: Sample, /) -> "Mixture":
        require_sample(sample)
        # A fit given as a model stands for its estimator, or it would have seen held-out rows.
        models = None if self.models is None else resolve_models(self.models)
        if self.weights is None:
            given = rank(cross_validate(sample, models, folds=self.folds, seed=self.seed))["weight"]
        else:
            given = self.weights
        estimators = resolve_models(default_models(sample)) if models is None else models
        weights = _shares(given, list(estimators))
        fits = fit_models(sample, {label: estimators[label] for label in weights})
        return _mixture(sample, self, fits, weights)


class Mixture(FittedDistribution):
    """Σ weight × fit, up to the sample's horizon.

    Attributes
    ----------
    fits
        The fits that have any weight, by label.
    weights
        Their weights, which sum to 1.
    """

    _takes_gaps = True

    def __init__(
        self,
        data: Sample,
        estimator: Estimator | None,
        fits: Mapping[str, FittedDistribution],
        weights: Mapping[str, float],
    ) -> None:
        start = min(fit.start for fit in fits.values())
        horizon = min(data.horizon, max(fit.horizon for fit in fits.values()))
        super().__init__(data, estimator, start=start, horizon=horizon)
        self.fits, self.weights = dict(fits), dict(weights)
        self._parts = [(weights[label], self._part(fit, data)) for label, fit in fits.items()]

    def _part(self, fit: FittedDistribution, data: Sample) -> Completed:
        return Completed(with_unit_mass(fit), data)

    @property
    def interactions(self) -> list[tuple[str, ...]]:
        return list(dict.fromkeys(pair for fit in self.fits.values() for pair in fit.interactions))

    def facts(self) -> dict[str, float | str]:
        return {f"weight of {label}": weight for label, weight in self.weights.items()}

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(sum(weight * part._pdf(y, x) for weight, part in self._parts))

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return np.minimum(sum(weight * part._sf(y, x) for weight, part in self._parts), 1.0)

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._sf(y, x)

    def _incidence(self, y: Floats, x: Floats, cause: int) -> Floats:
        return np.asarray(
            sum(weight * part._incidence(y, x, cause) for weight, part in self._parts)
        )

    def _cause_shares(self, y: Floats, x: Floats) -> Floats:
        densities = np.asarray(
            sum(
                w * (part._pdf(y, x) + 1e-300) * part._cause_shares(y, x) for w, part in self._parts
            )
        )
        return np.asarray(densities / densities.sum(axis=0))

    def _refit(self, resample: Sample) -> "Mixture":
        # Repeated rows would sit on both sides of a fold, so the weights are kept.
        fits = {label: fit._refit(resample) for label, fit in self.fits.items()}
        return _mixture(resample, self.estimator, fits, self.weights)


class _RecordedMixture(Mixture):
    """The mixture for a response with ties. Its cdf steps at the `grid`'s values and the heaps."""

    def __init__(
        self,
        data: Sample,
        estimator: Estimator | None,
        fits: Mapping[str, FittedDistribution],
        weights: Mapping[str, float],
    ) -> None:
        self._record = Record.of(data, fits.values())
        self.grid = self._record.grid
        super().__init__(data, estimator, fits, weights)
        self.start = min(max(self.start, self._record.floor), float(data.y.min()))

    def _part(self, fit: FittedDistribution, data: Sample) -> Completed:
        return Forecast(fit, data, self._record)

    def _mass_below(self, x: Floats) -> Floats:
        before = self._record.cells(np.full((len(x), 1), self.start))[0]
        return self._cdf(before, x) if np.isfinite(self.start) else super()._mass_below(x)

    def _point_masses(self, x: Floats) -> tuple[Floats, Floats]:
        heaps = self._record.heaps
        if not heaps.size:
            return super()._point_masses(x)
        before, after = (
            self._sf(np.tile(end, (len(x), 1)), x) for end in self._record.cells(heaps)
        )
        return heaps, before - after

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        values, record = super()._quantile(q, x), self._record
        if self.grid is not None:
            return self.grid.nearest(values)
        heap = np.append(-np.inf, record.heaps)[record.heaps_up_to(values + record.instant)]
        return np.where(values < heap + record.instant, heap, values)

    def _knots(self, x: Floats) -> Floats:
        """Each value, and the point just before it, so that the cdf is linear between knots."""
        values = np.hstack([super()._knots(x), np.tile(self._record.heaps, (len(x), 1))])
        width = self._record.instant if self.grid is None else 2 * ROUND_OFF * self.grid.step
        return self._clip(np.sort(np.hstack([values - width, values])))

    def _mean(self, x: Floats) -> Floats:
        return area_under_survival(self, x)

    def _cells(self, x: Floats) -> Cells:
        """The smooth part alone."""
        knots, left, right, _ = super()._cells(x)
        return Cells(knots, left, right, (left + right) / 2 * np.diff(knots))


def _mixture(
    data: Sample,
    estimator: Estimator | None,
    fits: Mapping[str, FittedDistribution],
    weights: Mapping[str, float],
) -> Mixture:
    return (_RecordedMixture if data.recording.tied else Mixture)(data, estimator, fits, weights)


def _shares(weights: Any, labels: list[str]) -> dict[str, float]:
    """The weights that matter, in the order of `labels` and scaled to sum to 1."""
    if not hasattr(weights, "items"):
        raise ValueError(f"weights must map labels to numbers, such as {{{labels[0]!r}: 1}}.")
    given = {str(label): float(weight) for label, weight in weights.items()}
    if unknown := [label for label in given if label not in labels]:
        raise ValueError(
            f"{unknown[0]!r} has a weight but is no model. {suggest(unknown[0], labels)}"
        )
    total = sum(given.values())
    if not 0 < total < np.inf or min(given.values()) < 0:
        raise ValueError(f"weights must be finite, none negative and not all zero, not {given}.")
    kept = [label for label in labels if given.get(label, 0) > _NEGLIGIBLE_WEIGHT * total]
    return {label: given[label] / sum(given[other] for other in kept) for label in kept}
