"""`cdcompare reproduce`: the tables, figures and theorems of the two papers."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cdcompare.cli.options import Out, Overwrite
from cdcompare.cli.output import output_folder
from cdcompare.cli.plan_runs import print_tables
from cdcompare.cli.terminal import progress


def reproduce(
    out: Out = Path("cdcompare-reproduction"),
    replicates: Annotated[
        int, Option(help="Samples for each cell; a tenth of them for the oracle inequality.")
    ] = 500,
    workers: Annotated[int, Option(help="Processes, or -1 for one on each core.")] = -1,
    seed: Annotated[int, Option(help="The seed of the samples.")] = 0,
    printed_constants: Annotated[
        bool,
        Option(
            "--printed-constants",
            help="Censor with the paper's constants, which exceed the rates that it states.",
        ),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Remake the papers' tables and figures, and test their theorems.

    Tables 1 and 2 and Figures 1 to 4 of Brunel, Comte and Lacour (2007), with the printed values
    beside ours, and Figure 1 of Patil, Wells and Marron (1994). Then the oracle inequality and the
    rate of the first paper, and the bias and variance of the second, beside simulated values.

    \b
    Examples:
      cdcompare reproduce
      cdcompare reproduce --replicates 50 --out quick
    """
    from cdcompare.io.summary_tables import write_rows, write_tables
    from cdcompare.report.paper_asymptotics import asymptotics_tables, simulate_asymptotics
    from cdcompare.report.paper_figures import FIGURES
    from cdcompare.report.paper_oracle import oracle_tables, simulate_oracle
    from cdcompare.report.paper_tables import paper_tables, simulate_tables

    names = ["tables.csv", "tables.md", "tables.tex", *FIGURES]
    names += ["bcl-theorems.csv", "pwm-theorem.csv", "theorems.md", "theorems.tex"]
    with output_folder(out, names, overwrite) as scratch, progress() as step:
        cells = simulate_tables(replicates, seed, workers, printed_constants, step)
        risks = simulate_oracle(max(replicates // 10, 2), seed, workers, step)
        moments = simulate_asymptotics(replicates, seed, workers, step)
        for name, rows in {"tables": cells, "bcl-theorems": risks, "pwm-theorem": moments}.items():
            write_rows(rows, scratch / f"{name}.csv")
        tables, theorems = paper_tables(cells), oracle_tables(risks) + asymptotics_tables(moments)
        for suffix in ("md", "tex"):
            write_tables(tables, scratch / f"tables.{suffix}")
            write_tables(theorems, scratch / f"theorems.{suffix}")
        step("Drawing the figures")
        for name, draw in FIGURES.items():
            draw(seed).savefig(scratch / name, dpi=150)
    print_tables(tables + theorems, names, out)
