"""Match the names that users type with those of their columns, alike in reading and predicting."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from cdcompare.plumbing.spelling import suggest


def fold_name(name: Any) -> str:
    """The form in which two spellings of a column's name are equal."""
    return re.sub(r"[\s_\ufeff]", "", unicodedata.normalize("NFKC", str(name))).casefold()


def find_columns(header: Iterable[Any], names: Iterable[str]) -> list[int | None]:
    """Where each name is: as it is spelt, or else ignoring spaces, underscores and letter case."""
    spelt, folded = defaultdict(list), defaultdict(list)
    for j, cell in enumerate(header):
        spelt[str(cell)].append(j)
        folded[fold_name(cell)].append(j)
    positions: list[int | None] = []
    claimed: dict[int, str] = {}
    for name in names:
        found = spelt.get(name) or folded.get(fold_name(name), [])
        if len(found) > 1:
            raise ValueError(
                f"Columns {found[0] + 1} and {found[1] + 1} are both called {name!r}. Rename one."
            )
        if found and found[0] in claimed:
            raise ValueError(
                f"{name!r} and {claimed[found[0]]!r} are the same column. Give it once."
            )
        claimed |= dict.fromkeys(found, name)
        positions.append(found[0] if found else None)
    return positions


def column_positions(header: Iterable[Any], names: Iterable[str]) -> list[int]:
    """`find_columns`, refusing a name that is not there."""
    header, names = list(header), list(names)
    positions = find_columns(header, names)
    if None in positions:
        name = names[positions.index(None)]
        known = [text for cell in header if (text := str(cell).strip())]
        mend = suggest(name, known) if known else "The table is empty."
        if len(known) == 1 and re.search(r"[\s:]", known[0]):
            mend += " If that is several columns, name their separator with sep=…."
        raise ValueError(f"There is no column {name!r}. {mend}")
    return [j for j in positions if j is not None]
