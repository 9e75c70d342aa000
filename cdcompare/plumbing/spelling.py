"""Help with a misspelt name."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 25


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence offering the valid names nearest to a misspelt one, or else a list of them."""
    folded = {str(option).casefold(): str(option) for option in valid}
    near = [folded[match] for match in get_close_matches(str(name).casefold(), folded)]
    if near:
        return f"Did you mean {' or '.join(map(repr, near))}?"
    listed = ", ".join(map(repr, list(folded.values())[:_MOST_LISTED]))
    rest = len(folded) - _MOST_LISTED
    return f"Choose from {listed}{f' and {rest} more' if rest > 0 else ''}."
