import subprocess
import sys
from pathlib import Path

import pytest

from cdcompare.cli.output import output_folder


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_text() for p in folder.rglob("*")}


def write(folder, overwrite=False, inputs=(), then=lambda: None):
    with output_folder(folder, ["a", "b"], overwrite, inputs) as scratch:
        (scratch / "a").write_text("new")
        (scratch / "b").write_text("new")
        then()


@pytest.fixture
def used(tmp_path):
    for name in ("a", "b", "notes"):
        (tmp_path / name).write_text("old")
    return tmp_path


def interrupt():
    raise KeyboardInterrupt


def test_makes_the_folder_and_leaves_no_scratch(tmp_path):
    write(tmp_path / "deep" / "out")
    assert contents(tmp_path / "deep" / "out") == {"a": "new", "b": "new"}


def test_refuses_to_replace_before_any_work(used):
    with pytest.raises(ValueError, match=r"already holds a, b\. Pass --overwrite"):
        write(used, then=lambda: pytest.fail("the work began"))
    assert contents(used) == {"a": "old", "b": "old", "notes": "old"}


def test_overwrite_keeps_other_files(used):
    write(used, overwrite=True)
    assert contents(used) == {"a": "new", "b": "new", "notes": "old"}


def test_overwrite_never_replaces_the_input(used):
    with pytest.raises(ValueError, match="is the input"):
        write(used, overwrite=True, inputs=[used / "b"])


def test_a_file_that_appears_during_the_run_is_not_replaced(tmp_path):
    with pytest.raises(ValueError, match="already holds b"):
        write(tmp_path, then=lambda: (tmp_path / "b").write_text("theirs"))
    assert contents(tmp_path) == {"b": "theirs"}


def test_a_failed_run_changes_nothing(used):
    for folder in (used, used / "deep" / "out"):
        with pytest.raises(KeyboardInterrupt):
            write(folder, overwrite=True, then=interrupt)
    assert contents(used) == {"a": "old", "b": "old", "notes": "old"}


@pytest.mark.parametrize("failing", range(4))
def test_a_failed_move_is_undone(used, monkeypatch, failing):
    replace, calls = Path.replace, iter(range(100))

    def locked(source, target):
        if next(calls) == failing:
            raise PermissionError("open in another program")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(PermissionError):
        write(used, overwrite=True)
    assert contents(used) == {"a": "old", "b": "old", "notes": "old"}


def test_an_earlier_runs_optional_file_does_not_outlive_it(used):
    with output_folder(used, ["a", "b"], True, optional=["b"]) as scratch:
        (scratch / "a").write_text("new")
    assert contents(used) == {"a": "new", "notes": "old"}


KILLED = """
import os, sys
from pathlib import Path
from cdcompare.cli.output import output_folder
with output_folder(Path(sys.argv[1]), "ab", True) as scratch:
    for name in "ab":
        (scratch / name).write_text("new")
    moves, replace = iter(range(int(sys.argv[2]))), Path.replace
    Path.replace = lambda *paths: os._exit(9) if next(moves, None) is None else replace(*paths)
"""


@pytest.mark.parametrize(("moves", "left"), [(0, "old"), (1, "new"), (3, "new")])
def test_the_next_run_clears_a_killed_one_and_leaves_one_whole_set(used, moves, left):
    assert subprocess.run([sys.executable, "-c", KILLED, used, str(moves)]).returncode == 9
    with pytest.raises(ValueError, match="already holds a, b"):
        write(used)
    assert contents(used) == {"a": left, "b": left, "notes": "old"}


def test_a_live_run_is_not_cleared(tmp_path):
    with output_folder(tmp_path, ["c"], False) as scratch:
        (scratch / "c").write_text("slow")
        write(tmp_path)
    assert contents(tmp_path) == {"a": "new", "b": "new", "c": "slow"}
