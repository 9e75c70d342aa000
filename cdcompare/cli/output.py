"""Write a command's files all together or not at all."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def output_folder(
    folder: Path, names: Iterable[str], overwrite: bool, inputs: Sequence[Path] = ()
) -> Iterator[Path]:
    """Give a scratch folder whose files move into `folder` if the block ends without an error.

    `names` are the files that the block will write, so that a clash is refused before any work.
    Other files in `folder` are never touched, and neither are `inputs`.
    """
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. Name a folder with --out.")
    _refuse_clashes(folder, names, overwrite, inputs)
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    # Inside the folder, so that each move is a rename within one file system.
    scratch = Path(tempfile.mkdtemp(prefix=".cdcompare-", dir=folder))
    try:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        old.mkdir()
        yield new
        written = sorted(path.name for path in new.iterdir())
        _refuse_clashes(folder, written, overwrite, inputs)
        _swap(written, new, folder, old)
    finally:
        shutil.rmtree(scratch)
        with suppress(OSError):
            for path in made:
                path.rmdir()


def _refuse_clashes(
    folder: Path, names: Iterable[str], overwrite: bool, inputs: Sequence[Path]
) -> None:
    clashes = [folder / name for name in names if (folder / name).exists()]
    for path in clashes:
        if path.is_dir() or any(given.exists() and path.samefile(given) for given in inputs):
            what = "a folder" if path.is_dir() else "the input"
            raise ValueError(f"{path} is {what}, and would be lost. Choose another --out.")
    if clashes and not overwrite:
        raise ValueError(
            f"{folder} already holds {', '.join(path.name for path in clashes)}. "
            "Pass --overwrite to replace them, or choose another --out."
        )


def _swap(names: Sequence[str], new: Path, folder: Path, old: Path) -> None:
    """Move the new files in. If one cannot be moved (it is open in Excel, say), undo it all."""
    moves = [(folder / name, old / name) for name in names if (folder / name).exists()]
    moves += [(new / name, folder / name) for name in names]
    try:
        for source, target in moves:
            source.replace(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.replace(source)
        raise
