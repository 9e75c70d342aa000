"""Print and save an analysis, in the same way for every command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from cdcompare.cli.terminal import print_table

if TYPE_CHECKING:
    import xarray as xr

    from cdcompare.data.sample import Sample
    from cdcompare.report.analysis import Analysis

FILES = ("estimates.nc", "estimates.csv", "report.html")


def write_analysis(analysis: Analysis, folder: Path, source: str, command: str) -> None:
    from cdcompare.io.netcdf import save
    from cdcompare.io.tidy import write_csv
    from cdcompare.report.page import render

    dataset, table, page = (folder / name for name in FILES)
    save(analysis.estimates, dataset)
    write_csv(analysis.estimates, table)
    page.write_text(render(analysis, source, command), encoding="utf-8")


def print_written(folder: Path) -> None:
    *others, page = FILES
    print(f"Wrote {folder / page}, with {' and '.join(others)} beside it")


def print_analysis(analysis: Analysis) -> None:
    from cdcompare.report import summary

    print_sample(analysis.data)
    print_table(*summary.model_table(analysis))
    print(*filter(None, [summary.ranking_verdict(analysis)]), "", sep="\n")
    print_checks(analysis.checks, summary.notes(analysis))


def print_sample(data: Sample) -> None:
    from cdcompare.report import summary

    print(summary.title(data))
    print_table(
        None, [(name, value, f"({why})") for name, value, why in summary.sample_facts(data)]
    )
    print()


def print_checks(checks: xr.Dataset, notes: list[str]) -> None:
    from cdcompare.report import summary

    print_table(*summary.check_table(checks))
    print(summary.check_verdict(checks))
    if notes:
        print("", *(f"Note: {note}" for note in notes), sep="\n")
