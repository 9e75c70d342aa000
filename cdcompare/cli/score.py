"""`cdcompare score`: how well saved models predict a new file."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import cdcompare
from cdcompare.cli.options import Overwrite
from cdcompare.cli.output import output_folder
from cdcompare.cli.results import print_sample
from cdcompare.cli.table_options import Source, reads_table
from cdcompare.cli.terminal import print_table

FILES = ("scores.nc", "scores.csv", "calibration.png")
_HEADINGS = {
    "concordance": "concordance",
    "auc": "AUC",
    "brier_at": "Brier",
    "calibration_slope": "slope",
    "observed_over_expected": "observed/expected",
}

Saved = Annotated[Path, Argument(metavar="MODEL", help="A saved fit, such as model.nc.")]
Against = Annotated[
    list[Path] | None,
    Option(metavar="MODEL", help="Another saved fit to compare. Repeatable.", show_default=False),
]
At = Annotated[
    list[float] | None,
    Option(
        metavar="TIME", help="A time at which to judge the risk. Repeatable.", show_default=False
    ),
]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="A folder for the scores and the plot.", show_default=False),
]


def _model_first(command: Callable[..., None]) -> Callable[..., None]:
    """Typer takes its arguments in the order of the signature."""
    given = inspect.signature(command).parameters.values()
    named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in given]
    named.sort(key=lambda parameter: parameter.name != "saved")
    command.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    return command


@_model_first
@reads_table
def score(
    source: Source,
    *,
    saved: Saved,
    against: Against = None,
    at: At = None,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Validate a saved model on a new file. Nothing is refitted.

    The covariates and the response are found under the names that the model knows. With --out,
    writes scores.nc, scores.csv and, with --at, calibration.png.

    \b
    Examples:
      cdcompare score results/model.nc cohort2.csv --event died --at 365 --at 1825
      cdcompare score new.nc cohort2.csv --y days --event died --against old.nc --out validation
    """
    paths = [saved, *(against or [])]
    inputs, files = [source.file, *paths], FILES if at else FILES[:-1]
    with nullcontext() if out is None else output_folder(out, files, overwrite, inputs) as folder:
        fits = _load(paths)
        data = _read(source, [fit.schema for fit in fits.values()])
        scores = cdcompare.score(fits, data, at=at or None)
        summary = _summary(scores)
        if folder is not None:
            _write(scores, summary, folder)
    print_sample(data)
    _print(scores, summary)
    if out is not None:
        print(f"\nWrote {', '.join(files)} in {out}")


def _load(paths: list[Path]) -> dict[str, Any]:
    from cdcompare.io.netcdf import load_model

    stems = [path.stem for path in paths]
    return {p.stem if stems.count(p.stem) == 1 else str(p): load_model(p) for p in paths}


def _read(source: Source, schemas: list[Any]) -> Any:
    """The sample, with the columns that the models know in place of any that are not named."""
    covariates = {c.name: c for schema in schemas for c in schema.covariates}
    x = source.x or list(covariates)
    coded = [name for name in x if name in covariates and covariates[name].levels]
    data = replace(
        source,
        x=x or None,
        y=source.y or (None if source.end or source.right else schemas[0].y_name),
        categorical=list(dict.fromkeys([*coded, *(source.categorical or [])])) or None,
    ).read()
    if not (source.event or source.right or data.censored) and any(s.events < s.n for s in schemas):
        raise ValueError(
            "The model was fitted to censored data, and here every row would count as an event. "
            "Name the status column with event=…."
        )
    return data


def _summary(scores: Any) -> Any:
    """A Dataset on (model), and on (model, time) if times were chosen, with none of the rows."""
    table = cdcompare.rank(scores)[["elpd", "se", "elpd_diff", "dse"]].rename_axis("model")
    summary = table.to_xarray().assign(
        integrated_brier=scores["brier"].mean("obs"),
        pit_p=cdcompare.calibration(scores)["pit_p"].sel(band="all", drop=True),
        defended=scores["defended"].sum("obs"),
    )
    names = [name + end for name in _HEADINGS for end in ("", "_se") if name in scores]
    return summary.assign({name: scores[name] for name in names})


def _write(scores: Any, summary: Any, folder: Path) -> None:
    from cdcompare.io.tidy import write_rows
    from cdcompare.plots.risk_calibration import risk_calibration
    from cdcompare.report.canvas import house_style, panels

    cdcompare.save(scores, folder / FILES[0])
    write_rows(summary.to_dataframe().reset_index(), folder / FILES[1], overwrite=False)
    if "time" in scores.dims:
        with house_style():
            figure, axes = panels(scores.sizes["time"], columns=2, height=3.6)
            for time, ax in zip(scores["time"].to_numpy().tolist(), axes, strict=True):
                risk_calibration(scores, time, ax=ax)
            figure.savefig(folder / FILES[2], dpi=150)


def _print(scores: Any, summary: Any) -> None:
    if left_out := int(scores["left_out"].sum()):
        print(f"Left out: {left_out:,} rows with a covariate far from the fitted data.")
    print()
    print_table(
        ["model", "log score", "less the best", "integrated Brier", "calibration p", "ruled out"],
        (
            [
                str(label),
                _with_error(row, "elpd", "se", 1),
                _with_error(row, "elpd_diff", "dse", 1),
                f"{row['integrated_brier']:.4f}",
                f"{row['pit_p']:.2g}",
                f"{row['defended']:,.0f} rows",
            ]
            for label, row in summary.drop_dims("time", errors="ignore").to_dataframe().iterrows()
        ),
    )
    if "time" in summary.dims:
        print()
        print_table(
            ["time", "model", *_HEADINGS.values()],
            (
                [f"{time:g}", label, *(_with_error(row, n, f"{n}_se", 3) for n in _HEADINGS)]
                for (time, label), row in summary.to_dataframe(["time", "model"]).iterrows()
            ),
        )
    print("\nStandard errors are in brackets.")


def _with_error(row: Mapping[str, float], value: str, error: str, digits: int) -> str:
    return f"{row[value]:.{digits}f} ({row[error]:.{digits}f})"
