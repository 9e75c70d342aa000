"""Product-limit curves of the response and of the censoring time."""

import numpy as np

from cdcompare.censoring.turnbull import turnbull
from cdcompare.data.risk_sets import RiskTable, StepCurve, weighted_curve
from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Floats


def kaplan_meier(sample: Sample) -> StepCurve:
    """The Kaplan–Meier curve of the response, left-truncated if the sample has entry times.

    It uses the sample's weights, and counts every cause as an event. If some rows are known only to
    an interval, it is Turnbull's (1976) generalisation, whose `standard_error` is too small.

    Parameters
    ----------
    sample
        The data. Its covariates are ignored.

    Returns
    -------
    StepCurve
        Call it with times to read it. It also has `before` and `standard_error`.
    """
    outcome = sample.outcome
    if outcome.bracketed.any():
        return turnbull(outcome)
    if outcome.weights is None:
        return RiskTable.of(outcome).survival_curve()
    # On this scale, Greenwood's formula counts the effective number of rows.
    return weighted_curve(outcome, outcome.weights / np.mean(outcome.weights**2))


def censoring_survival(sample: Sample, *, modified: bool = True) -> StepCurve:
    """Ḡ, the survival function of the censoring time.

    The modification of Lo, Mack and Wang (1989) counts one extra row that outlasts all the others,
    which keeps Ḡ at or above 1/(n + 1). `modified=False` gives the plain product.

    Parameters
    ----------
    sample
        The data.
    modified
        Whether to count the extra row.

    Returns
    -------
    StepCurve
        Call it with times to read it.
    """
    return RiskTable.of(sample.outcome).censoring_curve(modified)


def pooled_weights(sample: Sample, *, modified: bool = True) -> Floats:
    """δ/Ḡ(Z−) for each row. They suit censoring that does not depend on the covariates."""
    if not sample.censored:
        return np.ones(sample.n)
    table = RiskTable.of(sample.outcome)
    before = np.append(1.0, table.censoring_curve(modified).values[:-1])
    weights = np.zeros(sample.n)
    weights[table.order] = table.event / np.maximum(table.by_row(before), 1e-300)
    return weights
