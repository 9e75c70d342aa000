"""The options that say which file to read and how, shared by `compare` and `validate`."""

from __future__ import annotations

import inspect
import re
import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from cdcompare.data.sample import Sample


def _option(flag: str, metavar: str, words: str) -> Any:
    return Option(flag, metavar=metavar, help=words, show_default=False)


@dataclass(frozen=True)
class Source:
    """A file, and the arguments of `read_table`."""

    file: Annotated[
        Path, Argument(metavar="FILE", help="A CSV, TSV, Excel, Parquet, SPSS, SAS or Stata file.")
    ]
    y: Annotated[str | None, _option("--y", "COLUMN", "The response, such as a time.")] = None
    x: Annotated[
        list[str] | None,
        _option(
            "--x",
            "COLUMN",
            "A covariate. Repeat for several; pictures vary the first. "
            "Three dots (--x ...) stand for all the other columns.",
        ),
    ] = None
    exclude: Annotated[
        list[str] | None, _option("--exclude", "COLUMN", "A column that --x ... leaves out.")
    ] = None
    event: Annotated[
        str | None, _option("--event", "COLUMN", "The status: 1 for an event, 0 if censored.")
    ] = None
    event_value: Annotated[
        list[str] | None,
        _option("--event-value", "CODE", "The status that means an event. Repeat for several."),
    ] = None
    competing: Annotated[
        list[str] | None,
        _option("--competing", "CODE", "A status that rules out the event, as death does relapse."),
    ] = None
    censored_value: Annotated[
        list[str] | None,
        _option(
            "--censored-value", "CODE", "A status that means censored; '' for a blank. Repeatable."
        ),
    ] = None
    entry: Annotated[
        str | None, _option("--entry", "COLUMN", "For delayed entry, when observation began.")
    ] = None
    start: Annotated[
        str | None, _option("--start", "COLUMN", "With --end, in place of --y: numbers or dates.")
    ] = None
    end: Annotated[str | None, _option("--end", "COLUMN", "The response is end less start.")] = None
    left: Annotated[
        str | None,
        _option("--left", "COLUMN", "With --right, in place of --y: the last time event-free."),
    ] = None
    right: Annotated[
        str | None,
        _option("--right", "COLUMN", "The first time after the event; blank if censored."),
    ] = None
    follow_up_end: Annotated[
        str | None,
        _option(
            "--follow-up-end",
            "WHEN",
            "When the rows with a blank or open end were censored: a date, a number or a column.",
        ),
    ] = None
    rounding: Annotated[
        str | None,
        _option("--rounding", "WAY", "How a continuous response was rounded: up, down or nearest."),
    ] = None
    step: Annotated[float | None, _option("--step", "NUMBER", "The step of that rounding.")] = None
    weights: Annotated[str | None, _option("--weights", "COLUMN", "Sampling weights.")] = None
    counts: Annotated[
        str | None, _option("--counts", "COLUMN", "How many identical rows each row stands for.")
    ] = None
    cluster: Annotated[
        str | None, _option("--cluster", "COLUMN", "A label that dependent rows share.")
    ] = None
    categorical: Annotated[
        list[str] | None,
        _option("--categorical", "COLUMN", "A covariate whose numbers are codes. Repeatable."),
    ] = None
    dropna: Annotated[bool, Option("--dropna", help="Drop the rows with a missing value.")] = False
    missing: Annotated[
        list[str] | None,
        _option(
            "--missing", "[COLUMN=]CODE", "A code for a missing value, as in age=99. Repeatable."
        ),
    ] = None
    real: Annotated[
        list[str] | None,
        _option("--real", "[COLUMN=]VALUE", "A value that looks like such a code but is true."),
    ] = None
    lower: Annotated[
        float | None, _option("--lower", "NUMBER", "The least possible response, such as -inf.")
    ] = None
    sheet: Annotated[str | None, _option("--sheet", "NAME", "The sheet of a workbook.")] = None
    sep: Annotated[str | None, _option("--sep", "CHAR", "The separator between fields.")] = None
    decimal: Annotated[str | None, _option("--decimal", "CHAR", "The decimal mark.")] = None
    encoding: Annotated[
        str | None, _option("--encoding", "NAME", "The text encoding, if not UTF-8.")
    ] = None
    date_order: Annotated[
        str | None, _option("--date-order", "ORDER", "How dates are written: dmy, mdy or ymd.")
    ] = None

    def read(self) -> Sample:
        from cdcompare.io.tables import read_table

        given = {name: value for name, value in asdict(self).items() if value is not None}
        for option in given.keys() & {"missing", "real"}:
            given[option] = [by_column(code) for code in given[option]]
        return read_table(given.pop("file"), **given)

    def command(self, name: str, **others: Any) -> str:
        """The command line that has these options, without the folders of the user's machine."""
        options = asdict(self) | others
        words = ["cdcompare", name, options.pop("file").name]
        for option, given in options.items():
            for value in given if isinstance(given, list) else [given]:
                if value is not None and value is not False:
                    words += [_flag(option)] + ([] if value is True else [str(value)])
        return shlex.join(words)


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `Source`, gathered as its first argument.

    In its error messages, the library's `event_value=2` becomes `--event-value 2`, and
    `missing={'age': 99}` becomes `--missing age=99`.
    """
    shared = inspect.signature(Source, eval_str=True).parameters
    _, *own = inspect.signature(command).parameters.values()
    parameters = [*shared.values(), *own]
    names = "|".join(parameter.name for parameter in parameters)
    keyword = re.compile(rf"(?<![\w'-])({names})=(?:(True)|\{{'([^']*)': ([^}}]*)\}})?")

    @wraps(command)
    def run(**options: Any) -> None:
        try:
            command(Source(**{name: options.pop(name) for name in shared}), **options)
        except ValueError as error:
            error.args = (keyword.sub(_as_option, str(error)),)
            raise

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def _as_option(keyword: re.Match[str]) -> str:
    name, switch, column, code = keyword.groups()
    if switch:
        return _flag(name)
    return f"{_flag(name)} {'' if column is None else shlex.quote(f'{column}={code}')}"


def by_column(code: str) -> Any:
    """`age=99` as the mapping that `missing` and `real` take. A bare code stays as it is."""
    column, _, value = code.rpartition("=")
    return {column: value} if column else code


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
