"""A study's summary as CSV, Markdown or LaTeX."""

from collections.abc import Sequence
from math import floor, isfinite, log10
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from cdcompare.evaluation.metadata import check_format, read_settings
from cdcompare.io.text_tables import Table
from cdcompare.io.tidy import as_text
from cdcompare.plumbing.atomic import replacing

_KEYS = ["scenario", "n", "model"]
_RENDERERS = {".md": Table.markdown, ".tex": Table.latex}


def export_summary(
    summary: xr.Dataset | Sequence[xr.Dataset],
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
) -> None:
    """Write a result of `summarize`, or several, as .csv, .md or .tex, by the suffix of `path`.

    Parameters
    ----------
    summary
        One result of `summarize`, or a list of them.
    path
        The file to write.
    overwrite
        Whether to replace a file that exists.
    """
    summaries = [summary] if isinstance(summary, xr.Dataset) else summary
    if Path(path).suffix.lower() == ".csv":
        write_tables(pd.concat(map(summary_rows, summaries)), path, overwrite)
    else:
        write_tables([t for each in summaries for t in summary_tables(each)], path, overwrite)


def write_tables(
    content: pd.DataFrame | list[Table], path: str | PathLike[str], overwrite: bool = False
) -> None:
    """Write rows as CSV, or tables in the form that the suffix of `path` names."""
    render = _RENDERERS.get(Path(path).suffix.lower())
    if isinstance(content, list) and render is None:
        raise ValueError(f"{path} has no known suffix. End it with .csv, .md or .tex.")
    with replacing(path, overwrite=overwrite) as draft:
        if render is None:
            as_text(content).to_csv(draft, index=False)
        else:
            draft.write_text("\n".join(map(render, content)), encoding="utf-8")


def summary_rows(summary: xr.Dataset) -> pd.DataFrame:
    """One row for each scenario, size and model."""
    check_format(summary, "summary")
    settings = read_settings(summary)
    whole = summary.expand_dims([key for key in _KEYS if key not in summary.dims])
    rows = whole.to_dataframe(_KEYS).reset_index()
    rows.insert(0, "metric", settings["metric"])
    return rows.assign(reference=settings["reference"], level=settings["level"])


def summary_tables(summary: xr.Dataset) -> list[Table]:
    """A table for each scenario, then the rates of convergence and the failures, if any."""
    rows, settings = summary_rows(summary), read_settings(summary)
    tables = [_scenario_table(part, settings) for _, part in rows.groupby("scenario", sort=False)]
    rates = rows.dropna(subset="rate").drop_duplicates(["scenario", "model"])
    if len(rates):
        tables.append(
            Table(
                f"The rate r at which the mean {settings['metric']} falls, as n to the power -r.",
                ["scenario", "model", "rate (MC error)"],
                [
                    [r.scenario, r.model, with_error(r.rate, r.rate_error)]
                    for r in rates.itertuples()
                ],
                labels=2,
            )
        )
    if len(failed := rows[rows["failures"] > 0]):
        tables.append(
            Table(
                "Fits that failed, which the means leave out.",
                ["scenario", "n", "model", "failures", "commonest message"],
                failed[[*_KEYS, "failures", "message"]].astype(str).to_numpy().tolist(),
                labels=5,
            )
        )
    return tables


def with_error(value: float, error: float) -> str:
    """A value and its standard error, to the error's second digit."""
    shown = _rounded(error, value, error)
    return f"{shown[0]} ({shown[1]})" if isfinite(error) else shown[0]


def _scenario_table(rows: pd.DataFrame, settings: dict[str, Any]) -> Table:
    first, reference = rows.iloc[0], settings["reference"]
    caption = (
        f"Mean {settings['metric']} in {first['scenario']} (censored rows: "
        f"{rows['censored_share'].mean():.1%}). Differences from {reference} and ratios to it are "
        f"paired, with {100 * settings['level']:g}% intervals. Needed: the replicates that would "
        f"give the mean to within {100 * settings['precision']:g}%."
    )
    header = ["n", "model", "mean (MC error)", "difference", "ratio", "failed", "needed"]
    cells = [
        [
            str(row.n),
            row.model,
            with_error(row.mean, row.mc_error),
            *("" if row.model == reference else _interval(row, name) for name in header[3:5]),
            f"{row.failures} of {row.failures + row.fits}",
            f"{row.replicates_needed:.0f}" if isfinite(row.replicates_needed) else "",
        ]
        for row in rows.itertuples()
    ]
    return Table(caption, header, cells, labels=2)


def _interval(row: Any, name: str) -> str:
    value, lower, upper = (getattr(row, name + end) for end in ("", "_lower", "_upper"))
    shown = _rounded(upper - lower, value, lower, upper)
    return f"{shown[0]} ({shown[1]} to {shown[2]})" if isfinite(upper - lower) else shown[0]


def _rounded(uncertainty: float, *values: float) -> list[str]:
    places = 1 - floor(log10(uncertainty)) if 1e-9 < uncertainty < 1e9 else None
    form = ".3g" if places is None else f"z.{max(places, 0)}f"
    return [format(value, form) if isfinite(value) else "" for value in values]
