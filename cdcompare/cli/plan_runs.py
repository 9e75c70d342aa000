"""What the commands that run a plan share."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cdcompare.cli.output import output_folder
from cdcompare.cli.terminal import print_table, progress

if TYPE_CHECKING:
    import xarray as xr

    from cdcompare.io.captioned import Captioned
    from cdcompare.io.plans import Plan

SUMMARIES = "summary.csv", "summary.md", "summary.tex"

Folder = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="The folder to write into.  [default: PLAN-results]"),
]
Workers = Annotated[
    int | None, Option(help="Processes, or -1 for one on each core.  [default: the plan's]")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]


def run_plan(
    run: Callable[..., xr.Dataset],
    plan: Plan,
    folder: Path,
    files: Sequence[str],
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
) -> xr.Dataset:
    """Call `run` with its store in `folder`, after checking that `files` can be written there."""
    from cdcompare.simulation.workers import connect

    # Refuse a clash now, but hold no scratch folder through a run that may be killed.
    with output_folder(folder, files, overwrite, plan.inputs):
        pass
    with ExitStack() as stack:
        chosen = stack.enter_context(connect(scheduler)) if scheduler else workers
        arguments = plan.arguments if chosen is None else plan.arguments | {"workers": chosen}
        return run(**arguments, store=folder / "store", progress=stack.enter_context(progress()))


def print_tables(tables: Iterable[Captioned], files: Sequence[str], folder: Path) -> None:
    for table in tables:
        header, *rows = table.lines()
        print(textwrap.fill(table.caption, 100))
        print_table(header, rows)
        print()
    print(f"Wrote {', '.join(files)} in {folder}")
