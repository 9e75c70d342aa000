"""Fit, compare, check and rank the models of one sample, within a budget of work."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.bootstrap import refuse_oversized_bootstrap
from cdcompare.evaluation.checks.validation import validate
from cdcompare.evaluation.comparison import compare
from cdcompare.evaluation.fitting import default_models, fit_models, is_timed
from cdcompare.evaluation.importance import importance
from cdcompare.evaluation.metadata import read_settings
from cdcompare.evaluation.models import Models, label_models
from cdcompare.evaluation.ranking import rank
from cdcompare.evaluation.scoring.calibration import calibration
from cdcompare.evaluation.scoring.cross_validation import cross_validate
from cdcompare.protocol import UnsupportedSampleError
from cdcompare.report.request import Contrasts, Request

LEVEL = 0.95
# The budget is in rows and not in seconds, so that every machine gives the same result.
RANKED_ROWS = 10_000
# With several covariates, each prediction of a kernel method passes over all the rows.
KERNEL_ROWS = 10_000
SHUFFLED_COVARIATES = 100
_SCALABLE = ("projection", "spline_hazard", "cox")

Step = Callable[[str], None]


@dataclass(frozen=True)
class Ranking:
    """The results of `cross_validate`, `rank` and `calibration`."""

    scores: xr.Dataset
    table: Any
    calibration: xr.Dataset


@dataclass(frozen=True)
class Analysis:
    """All that a report shows. `notes` say what was left out or subsampled.

    `contrasts` and `importance` are those of the featured model.
    """

    data: Sample
    request: Request
    fits: dict[str, FittedDistribution]
    estimates: xr.Dataset
    checks: xr.Dataset
    ranking: Ranking | None
    notes: list[str]
    contrasts: Sequence[Contrasts] = ()
    importance: xr.Dataset | None = None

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

    @cached_property
    def passing(self) -> list[str]:
        """The models that pass their check, best first."""
        passed = self.checks["model_passed"].to_series()
        return [label for label in self.order if passed[label]]

    @cached_property
    def featured(self) -> str | None:
        """Whose answers are shown: of the models that pass, the best, or its equal with bands."""
        banded = (self.estimates["band_kind"] != "none").all("quantity").to_series()
        equals = [label for label in self.contenders if label in self.passing] or self.passing[:1]
        return max(equals, key=lambda label: banded[label], default=None)

    @property
    def timed(self) -> bool:
        """Whether the response is known to be a time to an event."""
        return is_timed(self.data)

    @property
    def bands(self) -> dict[str, Any]:
        """The arguments that make a band as those of the estimates were made."""
        return dict(read_settings(self.estimates)["bands"])


def analyse(
    data: Sample,
    models: Models = None,
    *,
    at: Sequence[float] | None = None,
    contrast: str | None = None,
    between: Sequence[Any] | None = None,
    folds: int = 5,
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
    request = Request.of(data, at, contrast, between)
    data = data if contrast is None else data.focused_on(contrast)
    fits, notes = fit_usable(data, models, step)
    scored = data if folds == 0 else _scored_rows(data, seed, notes)
    # Ranking comes first, while the fits are small: they grow tables once they are evaluated.
    refitted = fits if scored is data else {label: fit.estimator for label, fit in fits.items()}
    ranking = None if folds == 0 else _rank(scored, refitted, folds, seed, step, notes)
    step("Drawing bootstrap bands" if replicates else "Evaluating the estimates")
    estimates = compare(data, fits, level=LEVEL, replicates=replicates, seed=seed)
    step("Checking the models")
    checks = validate(data, fits, by=request.groups)
    analysis = Analysis(data, request, fits, estimates, checks, ranking, notes)
    if (label := analysis.featured) is None:
        return analysis
    step("Estimating the contrast")
    contrasts = request.contrasts(data, {label: fits[label]}, analysis.bands)
    worth = None
    if ranking is not None and len(data.covariates) > SHUFFLED_COVARIATES:
        notes.append(f"Importance is left out past {SHUFFLED_COVARIATES} covariates.")
    elif ranking is not None and len(data.covariates) > 1:
        step("Weighing the covariates")
        worth = importance(scored, {label: refitted[label]}, folds, seed)
    return replace(analysis, contrasts=contrasts, importance=worth)


def fit_usable(
    data: Sample, models: Models, step: Step
) -> tuple[dict[str, FittedDistribution], list[str]]:
    """The fits by label, and notes on the default models that cannot use this sample."""
    fits: dict[str, FittedDistribution] = {}
    causes: dict[str, list[str]] = {}
    large = len(data.covariates) > 1 and data.n > KERNEL_ROWS
    for label, model in label_models(default_models(data) if models is None else models).items():
        if models is None and large and label not in _SCALABLE:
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


def _scored_rows(data: Sample, seed: int, notes: list[str]) -> Sample:
    """The sample or, if its rows are many, a subsample. Adds to `notes`."""
    if data.n <= RANKED_ROWS:
        return data
    notes.append(
        f"The held-out scores use a random {RANKED_ROWS:,} of the rows. "
        "The models are fitted to all of them."
    )
    drawn = np.random.default_rng(seed).choice(data.n, RANKED_ROWS, replace=False)
    # A cause that is too rare to have been drawn keeps its rows.
    kinds = data.event if data.outcome.cause is None else data.outcome.cause
    rows = data.canonical_order()[drawn]
    absent = np.flatnonzero(~np.isin(kinds, kinds[rows]))
    return data.take(np.append(rows, absent))


def _rank(
    data: Sample,
    models: dict[str, Any],
    folds: int,
    seed: int,
    step: Step,
    notes: list[str],
) -> Ranking | None:
    """Cross-validate. Adds to `notes`."""

    def announce(done: int, _: int) -> None:
        if done % len(models) == 0:
            step(f"Cross-validated {done // len(models)} of {folds} folds")

    step("Cross-validating")
    try:
        scores = cross_validate(data, models, folds=folds, seed=seed, progress=announce)
        return Ranking(scores, rank(scores), calibration(scores))
    except ValueError as error:
        # A sample can be large enough to fit, yet too small to split.
        notes.append(f"The models are not ranked. {error}")
        return None
