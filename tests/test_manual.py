"""The manual's code and the examples run as they are printed, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import cdcompare as cdc

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
# These two only bring the README and the changelog into the built manual.
INCLUDES = {ROOT / "docs/index.md", ROOT / "docs/changelog.md"}
TOPICS = sorted(set(ROOT.glob("docs/*.md")) - INCLUDES)
PAGES = [README, ROOT / "CHANGELOG.md", *TOPICS]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))


def run(*arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path):
    (tmp_path / "page.py").write_text(code_of(page), "utf-8")
    run("page.py", folder=tmp_path)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(script, tmp_path):
    run(script, folder=tmp_path)


def test_the_example_plan_runs(tmp_path):
    command = "from cdcompare.cli import main; main()"
    run("-c", command, "study", ROOT / "examples/plan/plan.toml", "--out", "out", folder=tmp_path)
    assert list(tmp_path.glob("out/*.csv"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = README.read_text("utf-8")
    assert [page.name for page in TOPICS if f"docs/{page.name}" not in readme] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert set(cdc.__all__) - set(re.findall(r":: cdcompare\.(\w+)", reference)) == set()
