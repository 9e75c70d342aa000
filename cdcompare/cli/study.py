"""`cdcompare study`: run a plan, and write its results, tables and figures."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from cdcompare.cli.options import Overwrite
from cdcompare.cli.output import output_folder
from cdcompare.cli.plan_runs import SUMMARIES, Folder, Scheduler, Workers, print_tables, run_plan

_FILES = "runs.nc", *SUMMARIES, "convergence.png", "differences.png"


def study(
    plan: Annotated[Path, Argument(metavar="PLAN", help="A TOML file: scenarios, models, n, ...")],
    out: Folder = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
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
    from cdcompare.io.study_tables import study_tables
    from cdcompare.plots.study import convergence, differences, every_scenario
    from cdcompare.simulation.metrics import BAND_METRICS

    read, folder = read_plan(plan), out or Path(f"{plan.stem}-results")
    runs = run_plan(cdc.study, read, folder, _FILES, overwrite, workers, scheduler)
    metrics = [*read_settings(runs)["metrics"], *(m for m in BAND_METRICS if m in runs), "seconds"]
    summaries = [cdc.summarize(runs, metric, reference=read.reference) for metric in metrics]
    with output_folder(folder, _FILES, overwrite) as scratch:
        cdc.save(runs, scratch / "runs.nc")
        for name in SUMMARIES:
            cdc.export_summary(summaries, scratch / name)
        for plot in (convergence, differences):
            every_scenario(plot, summaries[0]).savefig(scratch / f"{plot.__name__}.png", dpi=150)
    print_tables(study_tables(summaries[0]), _FILES, folder)
