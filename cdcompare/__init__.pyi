# The public names. `__init__.py` reads this file, and loads each name on first use.
from . import testing as testing
from .censoring.kaplan_meier import censoring_survival as censoring_survival
from .censoring.kaplan_meier import kaplan_meier as kaplan_meier
from .data.sample import Sample as Sample
from .distribution import FittedDistribution as FittedDistribution
from .evaluation.checks.validation import validate as validate
from .evaluation.comparison import compare as compare
from .evaluation.ranking import rank as rank
from .evaluation.registry import estimator as estimator
from .evaluation.registry import estimator_names as estimator_names
from .evaluation.scoring.calibration import calibration as calibration
from .evaluation.scoring.cross_validation import cross_validate as cross_validate
from .evaluation.stacking import Stack as Stack
from .interop.arviz.posterior import from_posterior as from_posterior
from .interop.arviz.predictive import to_arviz as to_arviz
from .interop.pymc.model import PyMCModel as PyMCModel
from .interop.pymc.model import to_pymc as to_pymc
from .interop.sklearn.survival_curves import SurvivalCurves as SurvivalCurves
from .io.netcdf import load as load
from .io.netcdf import save as save
from .io.summary_tables import export_summary as export_summary
from .io.tables import read_table as read_table
from .io.tidy import write_csv as write_csv
from .projection import AdaptiveProjection as AdaptiveProjection
from .protocol import Estimator as Estimator
from .simulation.catalogue import scenario as scenario
from .simulation.catalogue import scenario_names as scenario_names
from .simulation.replicates import replicate_sample as replicate_sample
from .simulation.results import load_study as load_study
from .simulation.runner import study as study
from .simulation.scenario import Scenario as Scenario
from .simulation.summary import summarize as summarize
from .spline_hazard import SplineHazard as SplineHazard

__version__: str
