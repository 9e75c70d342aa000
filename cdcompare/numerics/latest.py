"""Keep what was made for the latest rows, since the next question is often about the same ones."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from cdcompare.numerics.arrays import Floats

Owner = TypeVar("Owner")
Made = TypeVar("Made")
_KEPT = 2


def keeps_latest(method: Callable[[Owner, Floats], Made]) -> Callable[[Owner, Floats], Made]:
    """A method of some rows that runs only if they are new. Its result must not be changed."""

    @wraps(method)
    def remembering(owner: Owner, x: Floats) -> Made:
        latest = owner.__dict__.setdefault("_latest", {})
        key = x.shape, x.flags.f_contiguous, x.tobytes("A")
        kept: list[tuple[Any, Made]] = latest.get(method.__name__, [])
        found = next((pair for pair in kept if pair[0] == key), None) or (key, method(owner, x))
        latest[method.__name__] = [found, *(pair for pair in kept if pair is not found)][:_KEPT]
        return found[1]

    return remembering


def forget_latest(owner: object) -> None:
    """Let go of all that `keeps_latest` holds for this object."""
    vars(owner).pop("_latest", None)
