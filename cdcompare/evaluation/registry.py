"""Estimators by name, from the entry-point group `cdcompare.estimators`."""

from __future__ import annotations

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any

from cdcompare.plumbing.spelling import suggest

if TYPE_CHECKING:
    from cdcompare.protocol import Estimator


@cache
def _registered() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="cdcompare.estimators")}


def estimator_names() -> list[str]:
    """The names that `estimator` accepts, those of other installed packages included.

    Returns
    -------
    list of str
    """
    return sorted(_registered())


def estimator(name: str, **settings: Any) -> Estimator:
    """The registered estimator called `name`, with its defaults or the given settings.

    Parameters
    ----------
    name
        One of `estimator_names()`.
    **settings
        The arguments of the estimator's class.

    Returns
    -------
    Estimator
    """
    if name not in _registered():
        raise ValueError(f"Unknown model {name!r}. {suggest(name, estimator_names())}")
    made: Estimator = _registered()[name].load()(**settings)
    return made
