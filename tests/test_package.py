"""What a user installs: the wheel, and what importing it costs."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cdcompare as cdc

ROOT = Path(__file__).parents[1]


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_demo_runs_from_a_built_wheel_outside_the_checkout(tmp_path):
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, ROOT)
    script = (
        "import cdcompare, cdcompare_baselines as b; print(cdcompare.__file__, b.__file__)\n"
        "from cdcompare.cli import main; main(['demo'])"
    )
    printed = python("-c", script, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    assert printed.splitlines()[0].count(str(site)) == 2
    assert (site / "cdcompare/py.typed").exists()
    assert list(tmp_path.glob("cdcompare-demo/*/estimates.nc"))


def test_fitting_and_comparing_load_no_heavy_library():
    script = (
        "import sys, cdcompare as cdc\n"
        "cdc.compare(cdc.Sample(x=range(40), y=[(7 * i) % 40 for i in range(40)]))\n"
        "print(*sys.modules)"
    )
    loaded = {name.split(".")[0] for name in python("-c", script).split()}
    assert not loaded & {"lifelines", "statsmodels", "arviz", "arviz_stats", "pymc", "matplotlib"}


def public_callables():
    for name in cdc.__all__:
        value = getattr(cdc, name)
        if inspect.ismodule(value):
            yield from filter(callable, (getattr(value, inner) for inner in value.__all__))
        else:
            yield value
    for name, member in inspect.getmembers(cdc.FittedDistribution, inspect.isfunction):
        if not name.startswith("_"):
            yield member


def test_the_main_names_are_public():
    assert {"Sample", "compare", "study"} < set(cdc.__all__)


@pytest.mark.parametrize("public", list(public_callables()), ids=lambda public: public.__name__)
def test_a_public_name_documents_its_parameters_and_result(public):
    text, signature = inspect.getdoc(public), inspect.signature(public)
    section = text.partition("Parameters\n----------\n")[2]
    entries = re.findall(r"^([\w, *]+?)(?: : .*)?\n    ", section, re.M)
    documented = {name.strip(" *") for entry in entries for name in entry.split(",")}
    assert set(signature.parameters) - {"self", "args", "kwargs"} <= documented
    if not inspect.isclass(public) and signature.return_annotation not in (None, "None"):
        assert "Returns\n-------\n" in text
