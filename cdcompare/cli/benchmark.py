"""`cdcompare benchmark`: cross-validate a plan's models on its data sets, and rank them."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from cdcompare.cli.options import Overwrite
from cdcompare.cli.output import output_folder
from cdcompare.cli.plan_runs import SUMMARIES, Folder, Scheduler, Workers, print_tables, run_plan

_FILES = "scores.nc", *SUMMARIES, "critical-difference.png"


def benchmark(
    plan: Annotated[Path, Argument(metavar="PLAN", help="A TOML file: models, datasets, ...")],
    out: Folder = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Rank models over many data sets, from a plan.

    Results are kept in DIR/store as they arrive. Run the same command again to resume a stopped
    benchmark; add --overwrite after giving a finished plan more repeats, data sets or models.

    \b
    A plan:
      models = ["spline_hazard", "cox", "methods.py:my_method"]
      folds = 5
      [datasets.lung]
      file = "lung.csv"
      x = ["age", "sex"]
      y = "time"
      event = "status"
      event_value = 2

    \b
    Examples:
      cdcompare benchmark plan.toml
      cdcompare benchmark plan.toml --out results --workers -1
    """
    from matplotlib.figure import Figure

    import cdcompare as cdc
    from cdcompare.io.plans import read_benchmark_plan
    from cdcompare.io.ranking_tables import benchmark_tables
    from cdcompare.plots.benchmark import critical_difference

    read, folder = read_benchmark_plan(plan), out or Path(f"{plan.stem}-results")
    scores = run_plan(cdc.benchmark, read, folder, _FILES, overwrite, workers, scheduler)
    summary = cdc.summarize(scores, reference=read.reference)
    with output_folder(folder, _FILES, overwrite, read.inputs) as scratch:
        cdc.save(scores, scratch / "scores.nc")
        for name in SUMMARIES:
            cdc.export_summary(summary, scratch / name)
        figure = Figure(figsize=(6.4, 2 + 0.35 * summary.sizes["model"]), layout="constrained")
        critical_difference(summary, figure.add_subplot())
        figure.savefig(scratch / "critical-difference.png", dpi=150)
    print_tables(benchmark_tables(summary), _FILES, folder)
