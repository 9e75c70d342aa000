"""`cdcompare predict`: a saved model's answers for the rows of a new file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cdcompare.cli.options import Overwrite
from cdcompare.cli.table_options import by_column
from cdcompare.cli.terminal import progress

_QUARTILES = (0.25, 0.5, 0.75)


def predict(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A model.nc that `compare` or `save` wrote.")
    ],
    file: Annotated[Path, Argument(metavar="FILE", help="A table with the model's covariates.")],
    identifier: Annotated[
        str | None,
        Option("--id", metavar="COLUMN", help="A column to copy. [default: row numbers]"),
    ] = None,
    at: Annotated[
        list[float] | None,
        Option(metavar="TIME", help="A time for survival. Repeatable. [default: round times]"),
    ] = None,
    quantile: Annotated[
        list[float] | None,
        Option(metavar="SHARE", help="A quantile, such as 0.5. Repeatable. [default: quartiles]"),
    ] = None,
    level: Annotated[float, Option(metavar="SHARE", help="The level of the intervals.")] = 0.95,
    missing: Annotated[
        list[str] | None, Option(metavar="CODE", help="A code for a missing value, or COLUMN=CODE.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    sep: Annotated[str | None, Option(metavar="CHAR", help="The separator between fields.")] = None,
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark.")] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="The text encoding.")] = "utf-8",
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")] = Path(
        "predictions.csv"
    ),
    overwrite: Overwrite = False,
) -> None:
    """Predict for each row of a new file from a saved model.

    Writes survival with its interval, the incidence of any competing causes, and quantiles. A cell
    is empty where the model's data cannot know the answer.

    \b
    Examples:
      cdcompare predict results/model.nc new.csv --id patient --at 365 --at 1826
    """
    from cdcompare.io.netcdf import load_model
    from cdcompare.io.new_rows import read_covariates
    from cdcompare.io.predictions import default_times, predictions
    from cdcompare.io.tidy import write_rows

    if out.exists() and any(given.exists() and out.samefile(given) for given in (model, file)):
        raise ValueError(f"{out} is the input, and would be lost. Choose another --out.")
    if out.exists() and not overwrite:
        raise ValueError(f"{out} exists. Pass --overwrite to replace it, or choose another --out.")
    with progress() as step:
        step(f"Reading {file.name}")
        fit, codes = load_model(model), [by_column(code) for code in missing or ()]
        rows = read_covariates(
            file,
            fit.schema,
            identifier=identifier,
            missing=codes,
            sheet=sheet,
            sep=sep,
            decimal=decimal,
            encoding=encoding,
        )
        table = predictions(
            fit,
            rows,
            at or default_times(fit),
            quantile or _QUARTILES,
            level,
            lambda share: step(f"Predicted {share:.0%} of {len(rows):,} rows"),
        )
        write_rows(table.reset_index(allow_duplicates=True), out, overwrite)
    print(f"Wrote {out}: {len(table):,} rows")
    if blank := int(table.filter(like="survival").isna().any(axis=1).sum()):
        print(f"{blank:,} lack a survival: the time is past follow-up, or x is far from the data.")
