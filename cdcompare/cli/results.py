"""Print and save an analysis, in the same way for every command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from cdcompare.cli.terminal import print_table

if TYPE_CHECKING:
    import xarray as xr

    from cdcompare.data.sample import Sample
    from cdcompare.report.analysis import Analysis

MODEL = "model.nc"
FILES = ("estimates.nc", "estimates.csv", MODEL, "report.html")


def write_analysis(analysis: Analysis, folder: Path, source: str, command: str) -> None:
    from cdcompare.io.netcdf import save
    from cdcompare.io.tidy import write_csv
    from cdcompare.report.page import render

    dataset, table, model, page = (folder / name for name in FILES)
    save(analysis.estimates, dataset)
    write_csv(analysis.estimates, table)
    if analysis.featured is not None:
        try:
            save(analysis.fits[analysis.featured], model)
        except ValueError as refusal:
            analysis.notes.append(f"{MODEL} is not written. {refusal}")
    page.write_text(render(analysis, source, command), encoding="utf-8")


def print_written(folder: Path) -> None:
    from cdcompare.report.words import listed

    *others, page = (name for name in FILES if (folder / name).exists())
    print(f"Wrote {folder / page}, with {listed(others)} beside it")


def print_analysis(analysis: Analysis) -> None:
    from cdcompare.report import contrast_tables, summary

    print_sample(analysis.data)
    for found in analysis.contrasts:
        print_table(*contrast_tables.table(analysis, found)[:2])
        print()
    if analysis.contrasts:
        print(contrast_tables.CAUTION.format(name=analysis.request.groups), end="\n\n")
    if analysis.ranking is not None:
        print_table(*summary.model_table(analysis)[:2])
    verdicts = summary.ranking_verdict(analysis), summary.featured_verdict(analysis)
    print(*filter(None, verdicts), "", sep="\n")
    print_checks(analysis.checks, summary.notes(analysis))


def print_sample(data: Sample) -> None:
    from cdcompare.report import cohort

    print(cohort.title(data))
    facts = cohort.sample_facts(data) + cohort.column_facts(data)
    print_table(None, [(name, value, f"({why})") for name, value, why in facts])
    print()


def print_checks(checks: xr.Dataset, notes: list[str]) -> None:
    from cdcompare.report import summary

    print_table(*summary.check_table(checks)[:2])
    print(summary.check_verdict(checks), end="\n\n")
    print_table(*summary.check_table(checks, self_tests=True)[:2])
    if notes:
        print("", *(f"Note: {note}" for note in notes), sep="\n")
