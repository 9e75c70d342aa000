"""`cdcompare compare`: from a file to estimates, a ranking, checks and a report."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cdcompare.cli.options import Model, Out, Overwrite
from cdcompare.cli.output import output_folder
from cdcompare.cli.results import FILES, MODEL, print_analysis, print_written, write_analysis
from cdcompare.cli.table_options import Source, reads_table
from cdcompare.cli.terminal import progress

Folds = Annotated[
    int, Option(min=0, metavar="N", help="Folds of cross-validation; 0 skips the ranking.")
]
At = Annotated[
    list[float] | None,
    Option(
        metavar="TIME",
        help="A time at which to quote chances. Repeat for several. [default: a few round ones]",
        show_default=False,
    ),
]
Contrast = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="The covariate whose effect is wanted. [default: the first, if it has two values]",
        show_default=False,
    ),
]
Between = Annotated[
    tuple[str, str] | None,
    Option(
        metavar="FIRST SECOND",
        help="Its two values, the reference first. [default: each category against the first, or "
        "the quartiles]",
        show_default=False,
    ),
]
Replicates = Annotated[
    int, Option(min=0, metavar="N", help="Bootstrap refits for bands that have no formula.")
]
Seed = Annotated[int, Option(min=0, metavar="N", help="The seed of the folds and the bootstrap.")]


@reads_table
def compare(
    source: Source,
    at: At = None,
    contrast: Contrast = None,
    between: Between = None,
    model: Model = None,
    folds: Folds = 5,
    replicates: Replicates = 0,
    seed: Seed = 0,
    out: Out = Path("results"),
    overwrite: Overwrite = False,
) -> None:
    """Estimate, rank and check several models on a file.

    Prints a summary, and writes report.html, estimates.nc, estimates.csv and model.nc.

    \b
    Examples:
      cdcompare compare geyser.csv --x waiting --y duration --out geyser
      cdcompare compare lung.csv --x age --y time --event status --event-value 2 --out lung
      cdcompare compare trial.csv --x age --x arm --y days --event died --contrast arm --at 365
      cdcompare compare trial.xlsx --x age --x arm --start randomised --end seen --event died
      cdcompare compare home.csv --x sex --y exit --entry entry --event died --model cox
    """
    with (
        output_folder(out, FILES, overwrite, [source.file], [MODEL]) as scratch,
        progress() as step,
    ):
        step(f"Reading {source.file.name}")
        data = source.read()
        from cdcompare.report.analysis import analyse

        asked: dict[str, Any] = {"at": at, "contrast": contrast, "folds": folds}
        analysis = analyse(
            data, model, **asked, between=between, replicates=replicates, seed=seed, step=step
        )
        step("Writing the report")
        command = source.command(
            "compare", model=model, **asked, replicates=replicates or None, seed=seed or None
        )
        command += f" --between {shlex.join(between)}" if between else ""
        write_analysis(analysis, scratch, source.file.name, command)
    print_analysis(analysis)
    print()
    print_written(out)
