"""Tables of text, and the small phrases that fill them."""

from typing import NamedTuple

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats

UNKNOWN = "–"


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    caption: str = ""


def listed(names: list[str]) -> str:
    """Names as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 or share < 0.0005 else f"{share:.1%}"


def chance(estimate: Floats) -> str:
    """As in "44% (40 to 48)", with a decimal where the band is narrow or the chance is small."""
    share, lower, upper = estimate
    fine = share < 0.0995 or upper - lower < 0.04
    return with_interval(100 * estimate, f".{fine:d}f", "%")


def with_interval(estimate: Floats, style: str, unit: str = "") -> str:
    """A value and the two ends of its interval, any of which may be NaN."""
    value, lower, upper = estimate

    def text(number: float) -> str:
        words = f"{number:{style}}" if np.isfinite(number) else "not reached"
        return words.replace("-", "−")

    if np.isnan(value):
        return UNKNOWN
    return text(value) + unit + ("" if np.isnan(lower) else f" ({text(lower)} to {text(upper)})")


def decimals(data: Sample) -> int:
    """Enough for a value of the response."""
    quartiles = np.ptp(np.quantile(data.y, [0.25, 0.75])) or data.schema.span
    return max(0, 2 - int(np.floor(np.log10(quartiles))))


def chance_name(data: Sample, timed: bool) -> str:
    """What the chances of a report are, to be followed by a value of the response."""
    if data.causes:
        return f"{cause_name(data.causes[0])} by"
    return "event-free at" if timed else f"{data.y_name} above"


def cause_name(code: object) -> str:
    return code if isinstance(code, str) else f"cause {code}"
