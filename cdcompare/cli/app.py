"""The commands, gathered, and the one place where errors become messages."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import cdcompare

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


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
    """Estimate and compare conditional densities of a response that may be right-censored."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. The exit status is 1 for a failed check and 2 for bad input."""
    try:
        app(arguments, prog_name="cdcompare")
    except (ValueError, OSError, ImportError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
