"""What a user installs: the wheel, and what importing it costs."""

import os
import subprocess
import sys
from pathlib import Path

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


def test_every_public_name_loads_and_is_documented():
    assert {"Sample", "compare", "study"} < set(cdc.__all__)
    assert [name for name in cdc.__all__ if not getattr(cdc, name).__doc__] == []
