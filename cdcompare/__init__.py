"""Estimate and compare conditional densities of a response that may be right-censored."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cdcompare.censoring.kaplan_meier import censoring_survival as censoring_survival
    from cdcompare.censoring.kaplan_meier import kaplan_meier as kaplan_meier
    from cdcompare.distribution import FittedDistribution as FittedDistribution
    from cdcompare.protocol import Estimator as Estimator
    from cdcompare.registry import estimator as estimator
    from cdcompare.registry import estimator_names as estimator_names
    from cdcompare.sample import Sample as Sample

# Names load on first use, so that the command answers --help without importing NumPy.
_HOMES = {
    "AdaptiveProjection": "projection",
    "Estimator": "protocol",
    "FittedDistribution": "distribution",
    "Sample": "sample",
    "Scenario": "evaluation.simulation.scenario",
    "SplineHazard": "spline_hazard",
    "censoring_survival": "censoring.kaplan_meier",
    "compare": "evaluation.comparison",
    "cross_validate": "evaluation.cross_validation",
    "estimator": "registry",
    "estimator_names": "registry",
    "kaplan_meier": "censoring.kaplan_meier",
    "load": "io.netcdf",
    "rank": "bridges.ranking",
    "read_table": "io.tables",
    "save": "io.netcdf",
    "scenario": "evaluation.simulation.catalogue",
    "load_study": "evaluation.simulation.results",
    "export_summary": "io.summary_tables",
    "calibration": "evaluation.calibration",
    "write_csv": "io.tidy",
    "Stack": "bridges.stacking",
    "from_posterior": "bridges.posterior",
    "to_arviz": "bridges.predictive",
    "PyMCModel": "bridges.pymc_model",
    "to_pymc": "bridges.pymc_model",
    "SurvivalCurves": "bridges.survival_curves",
    "scenario_names": "evaluation.simulation.catalogue",
    "replicate_sample": "evaluation.simulation.replicates",
    "study": "evaluation.simulation.runner",
    "summarize": "evaluation.simulation.summary",
    "validate": "bridges.validation",
}
__all__ = list(_HOMES)


def _register_accessor() -> None:
    if "xarray" in sys.modules:
        import_module("cdcompare.accessor")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("cdcompare")
    if name not in _HOMES:
        raise AttributeError(f"module 'cdcompare' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"cdcompare.{_HOMES[name]}"), name)
    _register_accessor()
    return value


def __dir__() -> list[str]:
    return __all__


_register_accessor()
