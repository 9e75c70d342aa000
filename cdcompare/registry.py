"""Estimators by name, from the entry-point group `cdcompare.estimators`."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cdcompare.protocol import Estimator

_MOST_LISTED = 25


@cache
def _registered() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="cdcompare.estimators")}


def estimator_names() -> list[str]:
    """The names that `estimator` accepts, those of other installed packages included."""
    return sorted(_registered())


def estimator(name: str, **settings: Any) -> Estimator:
    """The registered estimator called `name`, with its defaults or the given settings."""
    if name not in _registered():
        raise ValueError(f"Unknown model {name!r}. {suggest(name, estimator_names())}")
    made: Estimator = _registered()[name].load()(**settings)
    return made


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence offering the valid names nearest to a misspelt one, or else a list of them."""
    folded = {str(option).casefold(): str(option) for option in valid}
    near = [folded[match] for match in get_close_matches(str(name).casefold(), folded)]
    if near:
        return f"Did you mean {' or '.join(map(repr, near))}?"
    listed = ", ".join(map(repr, list(folded.values())[:_MOST_LISTED]))
    rest = len(folded) - _MOST_LISTED
    return f"Choose from {listed}{f' and {rest} more' if rest > 0 else ''}."
