"""Cross-validate several models on many real data sets."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement, islice
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from cdcompare.data.sample import Sample
from cdcompare.evaluation.fitting import DEFAULT_MODELS
from cdcompare.evaluation.mean_ranks import DIMS, KIND
from cdcompare.evaluation.metadata import describe_sample, stamp
from cdcompare.evaluation.models import Models, resolve_models
from cdcompare.evaluation.scoring.cross_validation import score_fold
from cdcompare.evaluation.scoring.errors import RowDesign
from cdcompare.evaluation.scoring.folds import Folds
from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.plumbing.limits import refuse_above
from cdcompare.protocol import Estimator, UnsupportedSampleError
from cdcompare.simulation.design import MAX_FITS, whole_number
from cdcompare.simulation.experiment import SAME_TO, Experiment, Source
from cdcompare.simulation.store import Record
from cdcompare.simulation.totals import Measurement, Row, Series, Totals

_SCORES = "log_score", "brier"


def benchmark(
    datasets: Mapping[str, Sample],
    models: Models = None,
    folds: int = 5,
    repeats: int = 1,
    *,
    seed: int = 0,
    workers: Any = 1,
    store: str | PathLike[str] | None = None,
    progress: bool | Callable[[str], None] = True,
) -> xr.Dataset:
    """Score every model on the same held-out rows of each data set.

    A model that refuses a data set, or fails on it, is recorded as such and stops nothing. Apart
    from `seconds`, the result does not depend on the workers or on the other models.

    Parameters
    ----------
    datasets
        A `Sample` for each label.
    models
        Names, estimators or plain functions, in a list or by label. By default the package's own.
    folds
        How many folds to deal, as in `cross_validate`.
    repeats
        How many times to deal them afresh.
    seed
        Repeat r has the folds of `cross_validate(…, seed=seed + r)`.
    workers
        A number of processes, -1 for one on each core, or a Dask client.
    store
        A folder that keeps results as they arrive. A later call computes only what it lacks.
    progress
        Whether to show progress on stderr, or a function to give each line to.

    Returns
    -------
    xarray.Dataset
        `log_score` and `brier` (means over the fold's rows), `seconds`, `failed`, `refused` and
        `message` on (dataset, repeat, fold, model), for `rank` and `summarize`.
    """
    folds, seed = whole_number("folds", folds, 2), whole_number("seed", seed, 0)
    repeats = whole_number("repeats", repeats, 1)
    samples = _checked(datasets)
    estimators = resolve_models(list(DEFAULT_MODELS) if models is None else models)
    fits = len(samples) * len(estimators) * folds * repeats
    refuse_above(MAX_FITS, fits, "fits", "Use fewer folds or repeats.")
    sources = {label: _HeldOut(data, folds, seed) for label, data in samples.items()}
    for label, source in sources.items():
        try:
            source.split(0)
        except ValueError as error:
            raise ValueError(f"The data set {label!r} cannot be split. {error}") from error
    settings = {"folds": folds, "seed": seed}
    records = [source.record(label) for label, source in sources.items()]
    sizes = {label: [data.n] for label, data in samples.items()}
    experiment = Experiment(KIND, settings, sources, records, sizes, estimators, folds * repeats)
    scores = _assemble(experiment.run(workers, store, progress), samples, list(estimators), folds)
    described = {label: describe_sample(data) for label, data in samples.items()}
    return stamp(scores, KIND, **settings, repeats=repeats, datasets=described, models=estimators)


@dataclass(frozen=True)
class _HeldOut(Source):
    """The folds of one data set, repeat after repeat."""

    data: Sample
    folds: int
    seed: int

    @property
    def tolerances(self) -> dict[str, float]:
        return dict.fromkeys(_SCORES, SAME_TO)

    def split(self, repeat: int) -> Folds:
        split = Folds.of(self.data, self.folds, np.random.default_rng(self.seed + repeat))
        if len(split) < self.folds:
            raise ValueError(f"It has only {len(split)} clusters. Use no more folds than that.")
        return split

    def measure(
        self, n: int, replicate: int, models: Mapping[str, Estimator]
    ) -> dict[str, Measurement]:
        (repeat, fold), measurements = divmod(replicate, self.folds), {}
        try:
            fitted, tested = next(islice(self.split(repeat), fold, None))
            training = self.data.take(fitted)
        except ValueError as error:
            return dict.fromkeys(models, Measurement.of_failure(error, {}))
        for label, estimator in models.items():
            # For methods that draw from NumPy's global generator, as scikit-learn does by default.
            np.random.seed((self.seed + replicate) % 2**32)  # noqa: NPY002
            try:
                measurements[label] = self._score(label, estimator, training, tested, repeat)
            except Exception as error:
                refused = float(isinstance(error, UnsupportedSampleError))
                measurements[label] = Measurement.of_failure(error, {"refused": refused})
        return measurements

    def _score(
        self, label: str, estimator: Estimator, training: Sample, tested: Ints, repeat: int
    ) -> Measurement:
        data, began = self.data, time.perf_counter()
        fit = estimator.fit(training)
        # Many fits put off their work until asked, so one prediction for each row is timed too.
        fit.sf(data.y[tested], data.decode(data.design[tested]))
        row: Row = {"seconds": time.perf_counter() - began}
        scores = score_fold(data, {label: fit}, training, tested, self.seed + repeat)
        scored = ~scores["left_out"].to_numpy()
        pointwise = np.full((len(_SCORES), data.n), np.nan)
        pointwise[:, tested] = [scores[name].to_numpy()[:, 0] for name in _SCORES]
        row["rows"] = rows = float(np.sum(scored * np.asarray(scores.get("weight", 1))))
        if rows:
            row |= zip(_SCORES, pointwise[:, tested[scored]].sum(axis=1) / rows, strict=True)
        return Measurement(row, pointwise[:, data.canonical_order()])

    def record(self, label: str) -> Record:
        """A hash of the rows, whatever their order. A store holds none of the rows themselves."""
        data, outcome = self.data, self.data.outcome
        columns = [outcome.left, outcome.right, outcome.entry, outcome.cause, outcome.cluster]
        digest, order = hashlib.sha256(), data.canonical_order()
        weights = None if outcome.weights is None else outcome.weights.astype(np.float32)
        for column in (*columns, weights, data.design):
            digest.update(b"-" if column is None else column[order].astype("<f8").tobytes())
        return {"label": label, "name": digest.hexdigest(), "signature": [data.n]}


def _checked(datasets: Any) -> dict[str, Sample]:
    if not isinstance(datasets, Mapping) or not datasets:
        raise ValueError("Give the data sets by label: {'lung': sample, …}.")
    for label, data in datasets.items():
        if not isinstance(data, Sample):
            raise ValueError(
                f"The data set {label!r} is a {type(data).__name__}, not a Sample. "
                "Make one with read_table(table, x=…, y=…)."
            )
    return {str(label): data for label, data in datasets.items()}


def _assemble(
    results: Mapping[Series, Totals], samples: Mapping[str, Sample], models: list[str], folds: int
) -> xr.Dataset:
    def column(name: str) -> Any:
        table = [
            np.column_stack([results[Series(label, data.n, m)].column(name) for m in models])
            for label, data in samples.items()
        ]
        return np.reshape(table, (len(samples), -1, folds, len(models)))

    values = {name: column(name) for name in (*_SCORES, "seconds", "message")}
    errors = np.array(
        [_gap_errors(results, label, data, models) for label, data in samples.items()]
    )
    values |= {"failed": values["message"] != "", "refused": column("refused") == 1}
    return xr.Dataset(
        {name: (DIMS, table) for name, table in values.items()}
        | {
            f"{name}_gap_error": (("dataset", "model", "rival"), errors[:, j])
            for j, name in enumerate(_SCORES)
        }
        | {"rows": (DIMS[:3], np.fmax.reduce(column("rows"), axis=-1))},
        {
            "dataset": list(samples),
            "repeat": np.arange(values["failed"].shape[1]),
            "fold": np.arange(folds),
            "model": models,
            "rival": models,
            "n": ("dataset", [data.n for data in samples.values()]),
        },
    )


def _gap_errors(
    results: Mapping[Series, Totals], label: str, data: Sample, models: list[str]
) -> Floats:
    """On (score, model, rival), the standard error of a difference, as `rank` finds it.

    It is over the rows, each with its mean over the repeats. A few folds would say little of it.
    """
    outcome = data.outcome.take(data.canonical_order())
    weights = outcome.row_weights
    design = RowDesign(weights, () if outcome.cluster is None else (outcome.cluster,))
    means = [results[Series(label, data.n, model)].mean_and_variance()[0] for model in models]
    errors = np.full((len(_SCORES), len(models), len(models)), np.nan)
    for a, b in combinations_with_replacement(range(len(models)), 2):
        gaps = np.broadcast_to((means[a] - means[b]) / weights, (len(_SCORES), data.n))
        for table, gap in zip(errors, gaps, strict=True):
            if (scored := ~np.isnan(gap)).any():
                table[a, b] = table[b, a] = design.take(scored).mean(gap[scored])[1]
    return errors
