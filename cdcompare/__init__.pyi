# The public names. `__init__.py` reads this file, and loads each name on first use.
from . import testing as testing
from .bridges.posterior import from_posterior as from_posterior
from .bridges.predictive import to_arviz as to_arviz
from .bridges.pymc_model import PyMCModel as PyMCModel
from .bridges.pymc_model import to_pymc as to_pymc
from .bridges.ranking import rank as rank
from .bridges.stacking import Stack as Stack
from .bridges.survival_curves import SurvivalCurves as SurvivalCurves
from .bridges.validation import validate as validate
from .censoring.kaplan_meier import censoring_survival as censoring_survival
from .censoring.kaplan_meier import kaplan_meier as kaplan_meier
from .distribution import FittedDistribution as FittedDistribution
from .evaluation.comparison import compare as compare
from .evaluation.scoring.calibration import calibration as calibration
from .evaluation.scoring.cross_validation import cross_validate as cross_validate
from .evaluation.simulation.catalogue import scenario as scenario
from .evaluation.simulation.catalogue import scenario_names as scenario_names
from .evaluation.simulation.replicates import replicate_sample as replicate_sample
from .evaluation.simulation.results import load_study as load_study
from .evaluation.simulation.runner import study as study
from .evaluation.simulation.scenario import Scenario as Scenario
from .evaluation.simulation.summary import summarize as summarize
from .io.netcdf import load as load
from .io.netcdf import save as save
from .io.summary_tables import export_summary as export_summary
from .io.tables import read_table as read_table
from .io.tidy import write_csv as write_csv
from .projection import AdaptiveProjection as AdaptiveProjection
from .protocol import Estimator as Estimator
from .registry import estimator as estimator
from .registry import estimator_names as estimator_names
from .sample import Sample as Sample
from .spline_hazard import SplineHazard as SplineHazard

__version__: str
