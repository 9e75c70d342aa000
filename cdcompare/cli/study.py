"""`cdcompare study`: run a plan, and write its results, tables and figures."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cdcompare.cli.options import Overwrite
from cdcompare.cli.output import output_folder
from cdcompare.cli.terminal import print_table, progress

_SUMMARIES = "summary.csv", "summary.md", "summary.tex"
_FILES = "runs.nc", *_SUMMARIES, "convergence.png", "differences.png"


def study(
    plan: Annotated[Path, Argument(metavar="PLAN", help="A TOML file: scenarios, models, n, ...")],
    out: Annotated[
        Path | None,
        Option("--out", metavar="DIR", help="The folder to write into.  [default: PLAN-results]"),
    ] = None,
    workers: Annotated[
        int | None, Option(help="Processes, or -1 for one on each core.  [default: the plan's]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a simulation study from a plan.

    Results are kept in DIR/store as they arrive. Run the same command again to resume a stopped
    study; add --overwrite after giving a finished plan more replicates, sizes or models.

    \b
    A plan:
      scenarios = ["example1", "cured_fraction"]
      models = ["spline_hazard", "eta2", "methods.py:my_method"]
      n = [200, 500]
      replicates = 100

    \b
    Examples:
      cdcompare study plan.toml
      cdcompare study plan.toml --out results --workers -1
    """
    import cdcompare as cdc
    from cdcompare.evaluation.metadata import read_settings
    from cdcompare.io.plans import read_plan
    from cdcompare.io.summary_tables import summary_tables
    from cdcompare.plots.study import convergence, differences, every_scenario
    from cdcompare.simulation.metrics import BAND_METRICS
    from cdcompare.simulation.workers import connect

    read = read_plan(plan)
    folder = out or Path(f"{plan.stem}-results")
    # Refuse a clash now, but hold no scratch folder through a run that may be killed.
    with output_folder(folder, _FILES, overwrite):
        pass
    with ExitStack() as stack:
        chosen = stack.enter_context(connect(scheduler)) if scheduler else workers
        if chosen is not None:
            read.arguments["workers"] = chosen
        step = stack.enter_context(progress())
        runs = cdc.study(**read.arguments, store=folder / "store", progress=step)
    metrics = [*read_settings(runs)["metrics"], *(m for m in BAND_METRICS if m in runs), "seconds"]
    summaries = [cdc.summarize(runs, metric, reference=read.reference) for metric in metrics]
    with output_folder(folder, _FILES, overwrite) as scratch:
        cdc.save(runs, scratch / "runs.nc")
        for name in _SUMMARIES:
            cdc.export_summary(summaries, scratch / name)
        for plot in (convergence, differences):
            every_scenario(plot, summaries[0]).savefig(scratch / f"{plot.__name__}.png", dpi=150)
    for table in summary_tables(summaries[0]):
        print(table.caption)
        print_table(table.header, table.rows)
        print()
    print(f"Wrote {', '.join(_FILES)} in {folder}")
