"""The mixture of several models that predicts held-out rows best."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.evaluation.fitting import default_models, fit_models, require_sample
from cdcompare.evaluation.jumps import JumpingFit
from cdcompare.evaluation.models import Models, resolve_models
from cdcompare.evaluation.ranking import rank
from cdcompare.evaluation.record import Record
from cdcompare.evaluation.scoring.completion import Completed
from cdcompare.evaluation.scoring.cross_validation import cross_validate
from cdcompare.evaluation.scoring.forecast import Forecast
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
        return Mixture(sample, self, fits, weights)


class Mixture(JumpingFit):
    """Σ weight × fit, up to the sample's horizon.

    Attributes
    ----------
    fits
        The fits that have any weight, by label.
    weights
        Their weights, which sum to 1.
    grid
        The values at which the cdf steps, if the response is rounded.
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
        self._record = Record.of(data, fits.values())
        self.grid = self._record.grid
        if self._record.tied:
            self.start = min(max(start, self._record.floor), float(data.y.min()))
        self._parts = [(weights[label], self._part(fit, data)) for label, fit in fits.items()]

    def _part(self, fit: FittedDistribution, data: Sample) -> Completed:
        if self._record.tied:
            return Forecast(fit, data, self._record)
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
        return Mixture(resample, self.estimator, fits, self.weights)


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
