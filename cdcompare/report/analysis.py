"""Fit, compare, check and rank the models of one sample, within a budget of work."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.bootstrap import refuse_oversized_bootstrap
from cdcompare.evaluation.checks.validation import validate
from cdcompare.evaluation.comparison import compare
from cdcompare.evaluation.fitting import default_models, fit_models
from cdcompare.evaluation.models import Models, label_models
from cdcompare.evaluation.ranking import rank
from cdcompare.evaluation.scoring.calibration import calibration
from cdcompare.evaluation.scoring.cross_validation import cross_validate
from cdcompare.protocol import UnsupportedSampleError

LEVEL = 0.95
# The budget is in rows and not in seconds, so that every machine gives the same result.
TEN_FOLD_ROWS = 5000
RANKED_ROWS = 10_000
# With several covariates, each prediction of a kernel method passes over all the rows.
KERNEL_ROWS = 10_000
_ADDITIVE = ("projection", "spline_hazard")

Step = Callable[[str], None]


@dataclass(frozen=True)
class Ranking:
    """The results of `cross_validate`, `rank` and `calibration`."""

    scores: xr.Dataset
    table: Any
    calibration: xr.Dataset


@dataclass(frozen=True)
class Analysis:
    """All that a report shows. `notes` say what was left out or subsampled."""

    data: Sample
    fits: dict[str, FittedDistribution]
    estimates: xr.Dataset
    checks: xr.Dataset
    ranking: Ranking | None
    notes: list[str]

    @property
    def order(self) -> list[str]:
        """The models, best first if they were ranked."""
        return list(self.fits if self.ranking is None else self.ranking.table.index)

    @property
    def contenders(self) -> list[str]:
        """The models within two standard errors of the best, that one first."""
        if self.ranking is None:
            return self.order
        ranks = self.ranking.table
        return list(ranks.index[-ranks["elpd_diff"] <= 2 * ranks["dse"]])

    @property
    def featured(self) -> str:
        """The model to show where only one fits: a contender that passes and has bands, if any."""
        banded = (self.estimates["band_kind"] != "none").all("quantity").to_series()
        passed = self.checks["model_passed"].to_series()
        return max(self.contenders, key=lambda label: (passed[label], banded[label]))

    @property
    def timed(self) -> bool:
        """Whether the response is known to be a time to an event."""
        return self.data.censored or self.data.entry is not None


def analyse(
    data: Sample,
    models: Models = None,
    *,
    folds: int | None = None,
    replicates: int = 0,
    seed: int = 0,
    step: Step = lambda _: None,
) -> Analysis:
    """Analyse a sample. `folds=0` skips the ranking, and `step` is told what comes next."""
    most = min(data.n, RANKED_ROWS)
    if folds and not 2 <= folds <= most:
        raise ValueError(f"Cannot deal {folds:,} folds. Give 2 to {most:,}, or folds=0 for none.")
    if replicates:
        refuse_oversized_bootstrap(replicates, values=1)
    fits, notes = fit_usable(data, models, step)
    # Ranking comes first, while the fits are small: they grow tables once they are evaluated.
    ranking = None if folds == 0 else _rank(data, fits, folds, seed, step, notes)
    step("Drawing bootstrap bands" if replicates else "Evaluating the estimates")
    estimates = compare(data, fits, level=LEVEL, replicates=replicates, seed=seed)
    step("Checking against lifelines")
    checks = validate(data, fits)
    return Analysis(data, fits, estimates, checks, ranking, notes)


def fit_usable(
    data: Sample, models: Models, step: Step
) -> tuple[dict[str, FittedDistribution], list[str]]:
    """The fits by label, and notes on the default models that cannot use this sample."""
    fits: dict[str, FittedDistribution] = {}
    causes: dict[str, list[str]] = {}
    large = len(data.covariates) > 1 and data.n > KERNEL_ROWS
    for label, model in label_models(default_models(data) if models is None else models).items():
        if models is None and large and label not in _ADDITIVE:
            cause = f"too slow with several covariates past {KERNEL_ROWS:,} rows, unless named"
            causes.setdefault(cause, []).append(label)
            continue
        step(f"Fitting {label}")
        try:
            fits |= fit_models(data, {label: model})
        except UnsupportedSampleError as refusal:
            if models is not None:
                raise
            # The first sentence, less its subject, so that models with one cause share a note.
            cause = re.sub(r"^.*? (?=cannot|takes|needs)|\.( .*)?$", "", str(refusal))
            causes.setdefault(cause, []).append(label)
    return fits, [f"Left out {', '.join(labels)}: {cause}." for cause, labels in causes.items()]


def _rank(
    data: Sample,
    fits: dict[str, FittedDistribution],
    folds: int | None,
    seed: int,
    step: Step,
    notes: list[str],
) -> Ranking | None:
    """Cross-validate, on a subsample if the rows are many. Adds to `notes`."""
    folds = folds or (10 if data.n <= TEN_FOLD_ROWS and len(data.covariates) <= 1 else 5)
    models: dict[str, Any] = fits

    def announce(done: int, _: int) -> None:
        if done % len(fits) == 0:
            step(f"Cross-validated {done // len(fits)} of {folds} folds")

    step("Cross-validating")
    try:
        if data.n > RANKED_ROWS:
            drawn = np.random.default_rng(seed).choice(data.n, RANKED_ROWS, replace=False)
            data = data.take(data.canonical_order()[drawn])
            models = {label: fit.estimator for label, fit in fits.items()}
            notes.append(
                f"The ranking and the calibration use a random {RANKED_ROWS:,} of the rows. "
                "The models are fitted to all of them."
            )
        scores = cross_validate(data, models, folds=folds, seed=seed, progress=announce)
        return Ranking(scores, rank(scores), calibration(scores))
    except ValueError as error:
        # A sample can be large enough to fit, yet too small to split.
        notes.append(f"The models are not ranked. {error}")
        return None
