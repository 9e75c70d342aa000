"""Write a command's files all together or not at all."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".cdcompare-"


@contextmanager
def output_folder(
    folder: Path,
    names: Iterable[str],
    overwrite: bool,
    inputs: Sequence[Path] = (),
    optional: Sequence[str] = (),
) -> Iterator[Path]:
    """Give a scratch folder whose files move into `folder` if the block ends without an error.

    `names` are the files that the block will write, so that a clash is refused before any work.
    If it leaves out one that is `optional`, an earlier run's is removed. Other files in `folder`
    are never touched, and neither are `inputs`.
    """
    from filelock import FileLock

    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. Name a folder with --out.")
    _clear_killed_runs(folder)
    _refuse_clashes(folder, names, overwrite, inputs)
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    # Inside the folder, so that each move is a rename within one file system.
    scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=folder))
    try:
        with FileLock(scratch / "lock"):
            new = scratch / "new"
            new.mkdir()
            yield new
            replaced = sorted({*optional, *(path.name for path in new.iterdir())})
            _refuse_clashes(folder, replaced, overwrite, inputs)
            _swap(replaced, scratch)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            for path in made:
                path.rmdir()


def _clear_killed_runs(folder: Path) -> None:
    """Remove each scratch folder whose run is gone, as its lock shows."""
    from filelock import FileLock

    for scratch in folder.glob(f"{_PREFIX}{'?' * 8}"):
        if scratch.is_symlink() or not scratch.is_dir():
            continue
        if not {path.name for path in scratch.iterdir()} <= {"lock", "new", "old"}:
            continue
        # A lock that is held raises TimeoutError, which is an OSError.
        with suppress(OSError):
            with FileLock(scratch / "lock", blocking=False):
                if any(scratch.glob("old/*")):
                    # It was killed among its moves, when all its files were whole.
                    for path in list(scratch.glob("new/*")):
                        path.replace(folder / path.name)
            shutil.rmtree(scratch)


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


def _swap(names: Sequence[str], scratch: Path) -> None:
    """Move the new files in. If one cannot be moved (it is open in Excel, say), undo it all."""
    folder, new, old = scratch.parent, scratch / "new", scratch / "old"
    old.mkdir()
    moves = [(folder / name, old / name) for name in names if (folder / name).exists()]
    moves += [(new / name, folder / name) for name in names if (new / name).exists()]
    try:
        for source, target in moves:
            source.replace(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.replace(source)
        raise
