"""Tell how many fits are done, and how long the rest will take."""

import sys
import time
from collections.abc import Callable

_QUIET_SECONDS = 3.0
_LOG_SECONDS = 15.0

Show = bool | Callable[[str], None]


class Progress:
    """Shows the status on stderr, or gives it to a function. A quick run shows nothing."""

    def __init__(self, show: Show, done: int, total: int) -> None:
        self._show, self._done, self._total = show, done, total
        self._live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._began, self._stored, self._shown = time.monotonic(), done, False
        self._due = self._began + _QUIET_SECONDS

    def advance(self, fits: int) -> None:
        self._done += fits
        if (now := time.monotonic()) >= self._due:
            self._due, self._shown = now + (0.5 if self._live else _LOG_SECONDS), True
            left = (now - self._began) * (self._total - self._done) / (self._done - self._stored)
            self._tell(f", about {_duration(left)} left" if left else "", end="")

    def finish(self) -> None:
        if self._shown or callable(self._show):
            self._tell("", end="\n")

    def _tell(self, remark: str, end: str) -> None:
        status = f"{self._done:,} of {self._total:,} fits{remark}"
        if callable(self._show):
            self._show(status)
        elif self._show:
            line = f"\r{status:<60}" if self._live else status
            print(line, end=end if self._live else "\n", file=sys.stderr, flush=True)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
