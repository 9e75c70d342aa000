"""`cdcompare reproduce`: the tables and figures of the two papers."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cdcompare.cli.options import Out, Overwrite
from cdcompare.cli.output import output_folder
from cdcompare.cli.terminal import print_table, progress


def reproduce(
    out: Out = Path("cdcompare-reproduction"),
    replicates: Annotated[int, Option(help="Samples for each cell of the tables.")] = 500,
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
    """Remake the papers' tables and figures.

    Tables 1 and 2 and Figures 1 to 4 of Brunel, Comte and Lacour (2007), with the printed values
    beside ours, and Figure 1 of Patil, Wells and Marron (1994).

    \b
    Examples:
      cdcompare reproduce
      cdcompare reproduce --replicates 50 --out quick
    """
    from cdcompare.io.summary_tables import write_tables
    from cdcompare.report.paper_figures import FIGURES
    from cdcompare.report.paper_tables import paper_tables, simulate_tables

    names = ["tables.csv", "tables.md", "tables.tex", *FIGURES]
    with output_folder(out, names, overwrite) as scratch, progress() as step:
        cells = simulate_tables(replicates, seed, workers, printed_constants, step)
        tables = paper_tables(cells)
        write_tables(cells, scratch / "tables.csv")
        write_tables(tables, scratch / "tables.md")
        write_tables(tables, scratch / "tables.tex")
        step("Drawing the figures")
        for name, draw in FIGURES.items():
            draw(seed).savefig(scratch / name, dpi=150)
    for table in tables:
        print(table.caption)
        print_table(table.header, table.rows)
        print()
    print(f"Wrote {', '.join(names)} in {out}")
