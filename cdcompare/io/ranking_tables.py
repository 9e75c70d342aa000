"""A ranking, or a benchmark, as the tables of a paper, with the models as columns."""

import numpy as np
import pandas as pd
import xarray as xr

from cdcompare.evaluation.mean_ranks import mean_ranks
from cdcompare.evaluation.metadata import read_settings
from cdcompare.io.captioned import Captioned
from cdcompare.io.study_tables import failure_tables
from cdcompare.io.table_numbers import decimals, lowest, power_of_ten, times, with_errors

_KEYS = ["dataset", "model"]


def ranking_table(ranking: pd.DataFrame, scale: float | None = None) -> Captioned:
    """A result of `rank`."""
    if "mean_rank" in ranking:
        return _standings(ranking)
    if absent := {"elpd", "se", "elpd_diff", "dse", "weight"} - set(ranking):
        raise ValueError(f"This table has no {min(absent)!r}. Give a result of rank, as it is.")
    scale = 1 if scale is None else scale
    scaled = scale * ranking[["elpd", "se", "elpd_diff", "dse"]]
    rows = {
        "log score": with_errors(scaled["elpd"], scaled["se"], 1),
        "less the best": with_errors(scaled["elpd_diff"], scaled["dse"].replace(0, np.nan), 1),
        "weight": with_errors(ranking["weight"], places=2),
    }
    caption = (
        f"Total held-out log score{times(scale)} (standard error), and "
        "each model's weight in the mixture that predicts best."
    )
    return _first_row_marked(caption, rows, ranking.index, lowest(-ranking["elpd"]))


def benchmark_rows(summary: xr.Dataset) -> pd.DataFrame:
    """One row for each data set and model."""
    each = [name for name, values in summary.items() if set(values.dims) == set(_KEYS)]
    rows = summary[[*each, "mean_rank"]].to_dataframe(_KEYS).reset_index()
    rows.insert(0, "metric", read_settings(summary)["metric"])
    return rows


def benchmark_tables(summary: xr.Dataset, scale: float | None = None) -> list[Captioned]:
    """The standings, the scores and the times on each data set, and any failures."""
    settings, ranking = read_settings(summary), mean_ranks(summary)
    ordered = summary.sel(model=ranking.index.to_numpy()).rename(dataset="data set")
    gaps, errors, ranks, seconds, messages = (
        ordered[name].transpose("data set", "model").to_pandas()
        for name in ("difference", "difference_error", "rank", "seconds", "message")
    )
    scale = power_of_ten(gaps) if scale is None else scale
    places = max(decimals(scale * gaps.abs().replace(0, np.nan).stack().median()) - 1, 0)
    absent = messages.map(lambda m: "refused" if m.startswith("UnsupportedSample") else "failed")
    scores = absent.where(
        messages != "", with_errors(scale * gaps, scale * errors.replace(0, np.nan), places)
    )
    caption = (
        f"Held-out {settings['metric']} per row{times(scale)}, less that of "
        f"{settings['reference'] or 'the best model'} (standard error)."
    )
    timings = absent.where(messages != "", with_errors(seconds))
    return [
        _standings(ranking),
        Captioned(caption, scores, lowest(ranks)),
        Captioned(
            "Median seconds to fit and predict one fold.",
            timings,
            lowest(seconds),
        ),
        *failure_tables(benchmark_rows(summary), _KEYS, "Folds that a model refused or failed on."),
    ]


def _standings(ranking: pd.DataFrame) -> Captioned:
    counts = ["best_on", "wins", "losses", "refused_on", "failed_on"]
    rows = {
        "mean rank": with_errors(ranking["mean_rank"], places=2),
        **{name.replace("_", " "): ranking[name].astype(str).to_numpy() for name in counts},
        "relative time": with_errors(ranking["relative_time"], places=1),
    }
    test = ranking.attrs
    caption = (
        "Ranks over the data sets, where a model with no score is last. Wins and losses count "
        "each rival on each data set. Time is a multiple of the quickest model's."
    )
    if np.isfinite(test.get("friedman_p", np.nan)):
        caption += (
            f" Friedman's test on {test['datasets']} data sets gives p = {test['friedman_p']:.2g}, "
            f"and Nemenyi's {100 * test['level']:g}% critical difference of mean ranks is "
            f"{test['critical_difference']:.2f}."
        )
    return _first_row_marked(caption, rows, ranking.index, lowest(ranking["mean_rank"]))


def _first_row_marked(
    caption: str, rows: dict[str, np.ndarray], models: pd.Index, best: np.ndarray
) -> Captioned:
    cells = pd.DataFrame(rows, models).T
    return Captioned(caption, cells, np.outer(np.arange(len(rows)) == 0, best))
