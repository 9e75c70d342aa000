"""Compare models over many data sets by their ranks (Demšar, 2006)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from scipy import stats

from cdcompare.evaluation.metadata import check_format, read_settings, stamp
from cdcompare.numerics.arrays import Floats
from cdcompare.plumbing.spelling import suggest

if TYPE_CHECKING:
    import pandas as pd

KIND, SUMMARY_KIND = "benchmark", "benchmark_summary"
DIMS = "dataset", "repeat", "fold", "model"

_HIGHER_IS_BETTER = {"log_score": True, "brier": False, "seconds": False}
_FOLDS = ["repeat", "fold"]
_STANDINGS = "mean_rank", "best_on", "wins", "losses", "refused_on", "failed_on", "relative_time"
_TEST = "friedman_statistic", "friedman_p", "critical_difference"
_PERMUTATIONS = 9999
# Scores that differ by less than this share of their size are tied.
_ROUND_OFF = 1e-9


def mean_ranks(result: xr.Dataset) -> pd.DataFrame:
    """The models of a benchmark from best to worst, with the Friedman test in `attrs`."""
    summary = as_summary(result)
    table = summary[list(_STANDINGS)].reset_coords(drop=True).to_dataframe()
    table["seconds"] = summary["seconds"].sum("dataset", min_count=1).to_numpy()
    table = table.sort_values("mean_rank", kind="stable")
    table.insert(0, "rank", np.arange(len(table)))
    table.attrs = {name: summary[name].item() for name in (*_TEST, "datasets")}
    table.attrs["level"] = read_settings(summary)["level"]
    return table


def as_summary(result: xr.Dataset) -> xr.Dataset:
    """The summary of a benchmark, or the summary that was given."""
    check_format(result)
    return result if result.attrs.get("kind") == SUMMARY_KIND else summarize_benchmark(result)


def summarize_benchmark(
    result: xr.Dataset, metric: str | None = None, reference: str | None = None, level: float = 0.95
) -> xr.Dataset:
    """docs/benchmarks.md lists the variables."""
    metric = metric or "log_score"
    if metric not in _HIGHER_IS_BETTER:
        raise ValueError(f"A benchmark has no {metric!r}. {suggest(metric, _HIGHER_IS_BETTER)}")
    check_format(result, KIND, [metric, "seconds", "rows", "failed", "refused", "message"])
    selected = [dim for dim in DIMS if dim not in result.dims]
    result = result.expand_dims(selected).transpose(*DIMS, ...)
    models = result["model"].to_numpy().tolist()
    if reference is not None and reference not in models:
        raise ValueError(f"The benchmark has no model {reference!r}. {suggest(reference, models)}")
    # The folds that a model survives are the easy ones, so it has a mean only if it survives all.
    finished = ~result["failed"].any(_FOLDS)
    values, rows = result[metric].where(finished), result["rows"].fillna(0)
    mean = values.weighted(rows).mean(_FOLDS)
    loss = (-mean if _HIGHER_IS_BETTER[metric] else mean).fillna(np.inf)
    compared = mean.notnull().any("model")
    if not compared.any():
        raise ValueError(f"No model has a {metric} on any data set. See the result's `message`.")
    baseline = loss.argmin("model") if reference is None else models.index(reference)
    difference = mean - mean.isel(model=baseline).drop_vars("model")
    error = np.nan * difference
    if f"{metric}_gap_error" in result:
        errors = result[f"{metric}_gap_error"].squeeze(
            [d for d in _FOLDS if d in selected], drop=True
        )
        error = errors.sel(rival=models).isel(rival=baseline).drop_vars("rival")
    ranks = loss.copy(data=_ranks(loss.to_numpy())).where(compared)
    beats = (ranks < ranks.rename(model="rival")).sum("dataset")
    # The median ignores a first fit that had to import a library.
    seconds = result["seconds"].fillna(0).median(_FOLDS).where(finished)
    slower: Any = np.log(seconds / seconds.min("model"))
    refused = result["refused"].any(_FOLDS)
    summary = xr.Dataset(
        {
            "mean": mean,
            "difference": difference,
            "difference_error": error.where(difference.notnull()),
            "rank": ranks,
            "seconds": seconds,
            "failures": result["failed"].sum(_FOLDS),
            "message": (
                ("dataset", "model"),
                result["message"].to_numpy().astype(object).max(axis=(1, 2)),
            ),
            "mean_rank": ranks.mean("dataset"),
            "best_on": (ranks == ranks.min("model")).sum("dataset"),
            "beats": beats,
            "wins": beats.sum("rival"),
            "losses": beats.sum("model").rename(rival="model"),
            "refused_on": refused.sum("dataset"),
            "failed_on": (~finished & ~refused).sum("dataset"),
            "relative_time": np.exp(slower.mean("dataset")),
            "datasets": compared.sum(),
            **dict(zip(_TEST, _friedman(ranks.dropna("dataset").to_numpy(), level), strict=True)),
        }
    ).drop_attrs()
    return stamp(summary, SUMMARY_KIND, metric=metric, reference=reference, level=level)


def _ranks(loss: Floats) -> Floats:
    """From 1 within each row. Models with no score share the last places."""
    own, rival = loss[:, :, None], loss[:, None, :]
    tied = np.isclose(own, rival, rtol=_ROUND_OFF, atol=0)
    return np.asarray(0.5 + np.where(tied, 0.5, rival < own).sum(axis=2))


def _friedman(ranks: Floats, level: float) -> tuple[float, float, float]:
    """The statistic, its p-value, and Nemenyi's critical difference of mean ranks.

    The p-value is by permutation, since the χ² law is far off for a handful of data sets.
    """
    datasets, models = ranks.shape
    if models < 2:
        return np.nan, np.nan, np.nan
    studentised = stats.studentized_range.ppf(level, models, np.inf)
    critical = float(studentised * np.sqrt(models * (models + 1) / (12 * datasets)))
    centred = ranks - (models + 1) / 2
    if not centred.any():
        return 0.0, 1.0, critical
    rng, totals = np.random.default_rng(0), np.zeros((_PERMUTATIONS, models))
    for row in centred:
        totals += rng.permuted(np.tile(row, (_PERMUTATIONS, 1)), axis=1)
    spread = np.sum(centred.sum(axis=0) ** 2)
    p = (1 + np.sum(np.sum(totals**2, axis=1) >= spread)) / (1 + _PERMUTATIONS)
    return float((models - 1) * spread / np.sum(centred**2)), float(p), critical
