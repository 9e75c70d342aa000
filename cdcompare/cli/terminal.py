"""What the commands show: results on stdout, progress and errors on stderr."""

import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

_PATIENCE_SECONDS = 3
_NARROWEST = 28


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Give a function that announces each step.

    A terminal gets one live line. A log gets a line every few seconds, so quick work is silent.
    """
    if not sys.stderr.isatty():
        last = time.monotonic()

        def log(step: str) -> None:
            nonlocal last
            if time.monotonic() - last > _PATIENCE_SECONDS:
                last = time.monotonic()
                print(f"{step} ...", file=sys.stderr, flush=True)

        yield log
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as line:
        task = line.add_task("Starting")
        yield lambda step: line.update(task, description=step)


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns. A terminal gets the last one wrapped; a pipe gets whole lines."""
    lines = [list(row) for row in ([header] if header else []) + list(rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    indent = sum(widths[:-1]) + 2 * len(widths[:-1])
    if sys.stdout.isatty() and (room := shutil.get_terminal_size().columns - indent) >= _NARROWEST:
        widths[-1] = min(widths[-1], room)
        for line in lines:
            line[-1] = ("\n" + " " * indent).join(textwrap.wrap(line[-1], room))
    if header:
        lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
