"""The commands, gathered, and the one place where errors become messages."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import cdcompare
from cdcompare.cli.benchmark import benchmark
from cdcompare.cli.compare import compare
from cdcompare.cli.demo import demo
from cdcompare.cli.predict import predict
from cdcompare.cli.reproduce import reproduce
from cdcompare.cli.score import score
from cdcompare.cli.study import study
from cdcompare.cli.validate import validate

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (demo, compare, validate, predict, score, study, benchmark, reproduce):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cdcompare {cdcompare.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Estimate and compare conditional densities of a response that may be right-censored.

    \b
    Examples:
      cdcompare demo
      cdcompare compare lung.csv --x age --y time --event status --event-value 2 --out lung
      cdcompare compare --help
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. The exit status is 1 for a failed check and 2 for an error."""
    if arguments is None:
        # The collector would walk every imported library again and again, and once more at exit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A column name that the terminal cannot show must not undo a finished run.
        sys.stdout.reconfigure(errors="replace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _print_warning
            app(arguments, prog_name="cdcompare")
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        print("Error:", *getattr(error, "__notes__", ()), _describe(error), file=sys.stderr)
        sys.exit(2)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {error.filename}"
    if isinstance(error, ValueError | OSError | ImportError):
        return str(error)
    return f"Unexpected {error!r}. Set PYTHONDEVMODE=1 to see where it arose."


def _print_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)
