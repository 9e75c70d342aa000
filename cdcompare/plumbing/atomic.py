"""Write a file whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: str | PathLike[str], *, overwrite: bool = True) -> Iterator[Path]:
    """Give a draft path to write to. The draft becomes `path` if the block ends without error."""
    target = Path(path).resolve()
    if target.exists() and not overwrite:
        raise ValueError(f"{path} exists. Choose another name, or replace it with overwrite=True.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid4().hex}.part")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
