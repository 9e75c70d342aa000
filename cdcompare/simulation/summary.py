"""Means over replicates and comparisons between models, each with its Monte-Carlo error."""

from collections import Counter
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from cdcompare.distribution.intervals import check_level
from cdcompare.evaluation.mean_ranks import KIND as BENCHMARK
from cdcompare.evaluation.mean_ranks import summarize_benchmark
from cdcompare.evaluation.metadata import check_format, stamp
from cdcompare.plumbing.spelling import suggest
from cdcompare.simulation.results import DIMS


def summarize(
    runs: xr.Dataset,
    metric: str | None = None,
    *,
    reference: str | None = None,
    level: float = 0.95,
    precision: float = 0.05,
) -> xr.Dataset:
    """One metric of a study on (scenario, n, model). docs/studies.md lists the variables.

    Means are over the fits that succeeded, and comparisons over the samples on which both the
    model and the reference did. For a benchmark it gives the ranks, wins and losses, Friedman test
    and timings that docs/benchmarks.md lists.

    Parameters
    ----------
    runs
        The result of `study` or `benchmark`, or a selection from it.
    metric
        Any number kept for each fit. By default the study's first metric, which is "ise",
        or a benchmark's "log_score".
    reference
        The model that the others are compared with. By default the first or, in a benchmark,
        the best on each data set.
    level
        The level of the intervals.
    precision
        The half-width, as a share of the mean, that `replicates_needed` aims for.

    Returns
    -------
    xarray.Dataset
        Means with their Monte-Carlo errors, and paired comparisons with the reference.
    """
    check_format(runs)
    check_level(level)
    if runs.attrs.get("kind") == BENCHMARK:
        return summarize_benchmark(runs, metric, reference, level)
    check_format(runs, "study", ["message", "censored_share"])
    if not precision > 0:
        raise ValueError(f"precision must be a positive share, such as 0.05, not {precision}.")
    numbers = [k for k, v in runs.items() if "model" in v.coords and "replicate" in v.coords]
    metric = _choice("metric", metric, [k for k in numbers if runs[k].dtype.kind == "f"])
    values, messages = _whole(runs[metric]), _whole(runs["message"])
    reference = _choice("reference model", reference, values["model"].values.tolist())
    mean, error, fits = _mean_and_error(values)
    margin = _critical(level, fits) * error
    spread = special.ndtri((1 + level) / 2) * error * np.sqrt(fits)
    summary = xr.Dataset(
        {
            "mean": mean,
            "mc_error": error,
            "lower": mean - margin,
            "upper": mean + margin,
            "median": _over_replicates(_median, values, float),
            "fits": fits,
            "failures": (messages != "").sum("replicate"),
            "message": _over_replicates(_commonest, messages, object),
            **_comparisons(values, values.sel(model=reference, drop=True), level),
            "replicates_needed": np.ceil((spread / (precision * mean.where(mean != 0))) ** 2),
            **_convergence(mean, error),
            "censored_share": _whole(runs["censored_share"], DIMS[:3]).mean("replicate"),
        }
    ).drop_attrs()
    settings = {"metric": metric, "reference": reference, "level": level, "precision": precision}
    return stamp(summary, "summary", **settings)


def _choice(role: str, given: str | None, options: list[Any]) -> str:
    if given is not None and given not in options:
        raise ValueError(f"The study has no {role} {given!r}. {suggest(given, options)}")
    return str(options[0] if given is None else given)


def _whole(values: xr.DataArray, dims: tuple[str, ...] = DIMS) -> xr.DataArray:
    """`values` with any dimension that a selection dropped put back."""
    return values.expand_dims([dim for dim in dims if dim not in values.dims]).transpose(*dims)


def _mean_and_error(values: xr.DataArray) -> tuple[Any, Any, Any]:
    count = values.count("replicate")
    mean = values.sum("replicate") / count.where(count > 0)
    variance = ((values - mean) ** 2).sum("replicate") / (count - 1).where(count > 1)
    return mean, np.sqrt(variance / count), count


def _critical(level: float, count: Any) -> Any:
    """Student's two-sided critical value."""
    return special.stdtrit((count - 1).where(count > 1), (1 + level) / 2)


def _comparisons(values: xr.DataArray, baseline: xr.DataArray, level: float) -> dict[str, Any]:
    differences = values - baseline
    difference, error, pairs = _mean_and_error(differences)
    critical = _critical(level, pairs)
    ours = values.where(differences.notnull())
    theirs = baseline.where(differences.notnull()).transpose(*values.dims)
    top, bottom = (mean.where(mean > 0) for mean, *_ in map(_mean_and_error, (ours, theirs)))
    ratio = top / bottom
    # The delta method on the logarithm of a ratio of paired means.
    log_error = _mean_and_error(ours / top - theirs / bottom)[1]
    return {
        "pairs": pairs,
        "difference": difference,
        "difference_error": error,
        "difference_lower": difference - critical * error,
        "difference_upper": difference + critical * error,
        "ratio": ratio,
        "ratio_lower": ratio * np.exp(-critical * log_error),
        "ratio_upper": ratio * np.exp(critical * log_error),
    }


def _convergence(mean: Any, error: Any) -> dict[str, Any]:
    """The r in mean ∝ n^(−r), by least squares. Samples of different sizes are independent."""
    mean = mean.where(mean > 0)
    sizes = np.log(mean["n"]) + 0 * mean
    centred = sizes - sizes.sum("n") / sizes.count("n").clip(1)
    spread = (centred**2).sum("n")
    weights = centred / spread.where(spread > 0)
    variance = ((weights * error / mean) ** 2).sum("n", min_count=2)
    rate = -(weights * np.log(mean)).sum("n", min_count=2)
    return {"rate": rate, "rate_error": np.sqrt(variance)}


def _over_replicates(statistic: Any, values: xr.DataArray, dtype: type) -> Any:
    each = np.vectorize(statistic, otypes=[dtype], signature="(r)->()")
    return xr.apply_ufunc(each, values, input_core_dims=[["replicate"]])


def _median(values: Any) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if known.size else np.nan


def _commonest(messages: Any) -> str:
    counts = Counter(map(str, messages[messages != ""]))
    return counts.most_common(1)[0][0] if counts else ""
