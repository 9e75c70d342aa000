"""`cdcompare validate`: the checks alone, with an exit status for scripts."""

from typing import Annotated

from typer import Exit, Option

from cdcompare.cli.options import Model
from cdcompare.cli.results import print_checks, print_sample
from cdcompare.cli.table_options import Source, reads_table
from cdcompare.cli.terminal import print_table, progress

By = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Also list each model's largest gap in this covariate's bands."),
]


@reads_table
def validate(source: Source, model: Model = None, by: By = None) -> None:
    """Check whether each model fits the data, and say where it does not.

    Writes nothing. Exits with 1 if a check fails, and with 2 if the input is refused.

    \b
    Examples:
      cdcompare validate lung.csv --x age --y time --event status --event-value 2
      cdcompare validate trial.csv --x age --x arm --y days --event died --model cox --by arm
    """
    with progress() as step:
        step(f"Reading {source.file.name}")
        data = source.read()
        from cdcompare.evaluation.checks import validation
        from cdcompare.report import summary
        from cdcompare.report.analysis import fit_usable

        fits, notes = fit_usable(data, model, step)
        step("Checking the models")
        checks = validation.validate(data, fits, by=by)
    print_sample(data)
    if by is not None:
        print_table(*summary.gap_table(checks)[:2])
        print()
    print_checks(checks, notes)
    if not checks["passed"]:
        raise Exit(1)
