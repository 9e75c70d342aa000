"""Estimate and compare conditional densities of a response that may be right-censored."""

import sys
from importlib import import_module
from typing import Any

import lazy_loader

# Names load on first use, so that the command answers --help without importing NumPy.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _register_accessor() -> None:
    if "xarray" in sys.modules:
        import_module("cdcompare.plots.accessor")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("cdcompare")
    value = _load(name)
    _register_accessor()
    return value


_register_accessor()
