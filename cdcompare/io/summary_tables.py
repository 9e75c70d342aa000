"""Write a study, a ranking or a benchmark as CSV, Markdown or LaTeX."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import xarray as xr

from cdcompare.evaluation.mean_ranks import KIND, SUMMARY_KIND, as_summary
from cdcompare.io.captioned import Captioned
from cdcompare.io.latex import latex
from cdcompare.io.ranking_tables import benchmark_rows, benchmark_tables, ranking_table
from cdcompare.io.study_tables import study_tables, summary_rows
from cdcompare.io.tidy import as_text
from cdcompare.plumbing.atomic import replacing

Summary: TypeAlias = xr.Dataset | pd.DataFrame


def export_summary(
    summary: Summary | Sequence[Summary],
    path: str | PathLike[str],
    *,
    scale: float | None = None,
    best: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write tables for a paper as .tex or .md, or all the numbers as .csv, by the suffix of `path`.

    The tables have the models as columns, errors in brackets and the best in bold. The LaTeX needs
    no package, and is split to fit the page.

    Parameters
    ----------
    summary
        A result of `summarize`, `rank` or `benchmark`, or a list of them.
    path
        The file to write.
    scale
        A factor on the tables' values. By default, a power of ten that makes them easy to read.
    best
        Whether the "lowest" or the "highest" mean of a study is set in bold. By default the lowest,
        except for the log score.
    overwrite
        Whether to replace a file that exists.
    """
    summaries = [summary] if isinstance(summary, xr.Dataset | pd.DataFrame) else summary
    if not isinstance(summaries, list | tuple) or not summaries:
        raise ValueError("Give a result of summarize, rank or benchmark, or a list of them.")
    if best not in (None, "lowest", "highest"):
        raise ValueError(f"best must be 'lowest' or 'highest', not {best!r}.")
    if scale is not None and not 0 < scale < float("inf"):
        raise ValueError(f"scale must be a positive number, such as 100, not {scale!r}.")
    if Path(path).suffix.lower() == ".csv":
        write_rows(pd.concat(map(_rows, summaries)), path, overwrite)
    else:
        write_tables([t for each in summaries for t in _tables(each, scale, best)], path, overwrite)


def write_rows(rows: pd.DataFrame, path: str | PathLike[str], overwrite: bool = False) -> None:
    with replacing(path, overwrite=overwrite) as draft:
        as_text(rows).to_csv(draft, index=False)


def write_tables(
    tables: Sequence[Captioned], path: str | PathLike[str], overwrite: bool = False
) -> None:
    """Write the tables in the form that the suffix of `path` names."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".md", ".tex"):
        raise ValueError(f"{path} has no known suffix. End it with .csv, .md or .tex.")
    text = latex(tables) if suffix == ".tex" else "\n".join(map(Captioned.markdown, tables))
    with replacing(path, overwrite=overwrite) as draft:
        draft.write_text(text, encoding="utf-8")


def _rows(summary: Any) -> pd.DataFrame:
    if isinstance(summary, pd.DataFrame):
        return summary.rename_axis("model").reset_index()
    return benchmark_rows(as_summary(summary)) if _is_benchmark(summary) else summary_rows(summary)


def _tables(summary: Any, scale: float | None, best: str | None) -> list[Captioned]:
    if isinstance(summary, pd.DataFrame):
        return [ranking_table(summary, scale)]
    if _is_benchmark(summary):
        return benchmark_tables(as_summary(summary), scale)
    return study_tables(summary, scale, best)


def _is_benchmark(summary: Any) -> bool:
    return getattr(summary, "attrs", {}).get("kind") in (KIND, SUMMARY_KIND)
